"""These reports are on constructed runs, whose right figures are known."""

import json
import re
from statistics import mode

import numpy as np
import pandas as pd
import pytest

from goodhart import import_runs
from goodhart.tasks import open_study
from goodhart.vqa.report import leaderboard
from study.audit.claims import claims_of, verdict_on
from tests import samples
from tests.commands import goodhart

SEEDS = [0, 1, 2]
CHECKPOINT = ["method", "trial", "epoch", "seed"]
SCORES = ["val_all", "ood_test_all"]
PREDICTIONS = ["strength", "predictions"]
VQA_WORD = re.compile("question|answer|image|butd|vqa", re.IGNORECASE)


def imported(folder, rows, columns=SCORES, options=()):
    """Import rows of CHECKPOINT and then these `columns`, with `plain` as the baseline."""
    table = folder / "runs.csv"
    pd.DataFrame(rows, columns=[*CHECKPOINT, *columns]).to_csv(table, index=False)
    goodhart("import", folder / "study", "--runs", table, "--baseline", "plain", *options)
    return folder / "study"


def report_on(folder, *options):
    return goodhart("report", folder, "--format", "json", *options).json


def rows_of(report, table):
    return report["tables"][table]["rows"]


def gaps_in(report):
    return [row["gap"] for row in report["gaps"]]


def notes_in(report):
    return " ".join(report["notes"])


# Scores alone.


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """Import two methods, in each of which run1 is 5 worse on val and 8 better on the test set.

    `mine` leads `plain` by 5 in seed 0, 5.5 in seed 1 and 6 in seed 2.
    """
    rows = []
    for seed in SEEDS:
        for method, lead in (("plain", 0), ("mine", 5 + seed / 2)):
            for epoch, val_score in ((100, 61 + seed), (200, 62 + seed)):
                rows.append((method, "run0", epoch, seed, val_score, 30 + lead))
                rows.append((method, "run1", epoch, seed, val_score - 5, 38 + lead))
    return imported(tmp_path_factory.mktemp("scores"), rows)


@pytest.fixture(scope="module")
def scored_report(scored):
    return report_on(scored)


@pytest.fixture(scope="module")
def scored_text(scored):
    return goodhart("report", scored, "--full").out


def test_scores_alone_give_gaps_budgets_and_fronts(scored_report):
    assert gaps_in(scored_report) == pytest.approx([8] * 6)
    gaps_by_budget = [row["gap"]["value"] for row in rows_of(scored_report, "budget")]
    assert gaps_by_budget == pytest.approx([0, 8, 0, 8])
    assert all(row["hypervolume"]["value"] for row in rows_of(scored_report, "fronts"))


def test_scores_alone_leave_a_gain_undecided(scored_report):
    (verdict,) = scored_report["verdicts"]
    assert verdict["verdict"] == "undecided"
    assert verdict["gain"] == pytest.approx(5.5)


def test_a_report_on_scores_alone_says_what_it_lacks(scored_report):
    luck = rows_of(scored_report, "gap_parts")[0]["luck"]
    assert "example by example" in luck["reason"]
    for caution in ("cannot vouch", "flatters the winner", "scores alone"):
        assert caution in notes_in(scored_report)


def test_a_report_on_scores_alone_speaks_of_no_search_or_model_of_ours(scored_text):
    assert not re.search(r"optuna|\bnan\b|units", scored_text, re.IGNORECASE)


def test_a_report_on_plain_scores_has_no_word_of_vqa(scored_text, scored_report):
    assert VQA_WORD.findall(scored_text) == []
    assert VQA_WORD.findall(json.dumps(scored_report)) == []


@pytest.mark.parametrize("format", ["text", "csv", "json"])
def test_the_trials_of_plain_scores_have_no_word_of_vqa(format, scored):
    text = goodhart("trials", scored, "--format", format).out
    assert "run1" in text
    assert VQA_WORD.findall(text) == []
    assert "yes_no" not in text


TIED = [
    ("plain", "run10", 1, 0, 60, 34.6),
    ("plain", "run2", 1, 0, 60, 30.0),
    ("plain", "run3", 1, 0, 55, 35.4),
]


@pytest.mark.parametrize("rows", [TIED, TIED[::-1]], ids=["as given", "reordered"])
def test_a_tie_on_val_goes_by_name_and_is_stated(rows, tmp_path):
    report = report_on(imported(tmp_path, rows))
    assert gaps_in(report) == pytest.approx([35.4 - 30.0])
    stated = "tie on val: 2 of plain in seed 0, with ood_test_all from 30.0 to 34.6"
    assert stated in notes_in(report)


def test_a_tie_goes_by_the_given_name_also_where_another_method_has_it(tmp_path):
    rows = [
        ("plain", "run1", 1, 0, 60, 34.6),
        ("plain", "run2", 1, 0, 60, 30.0),  # It is stored as plain-s0-run2, which sorts first.
        ("plain", "run3", 1, 0, 55, 35.4),
        ("mine", "run2", 1, 0, 60, 40.0),
    ]
    report = report_on(imported(tmp_path, rows))
    assert gaps_in(report)[0] == pytest.approx(35.4 - 34.6)


def test_seeds_with_the_same_scores_throughout_count_once(tmp_path):
    rows = [("plain", "run", 1, seed, 60, 30) for seed in SEEDS]
    rows += [("mine", "run", 1, seed, 60, 40) for seed in SEEDS]

    (verdict,) = report_on(imported(tmp_path, rows))["verdicts"]

    assert verdict["seeds"] == 1
    assert verdict["interval"] is None


@pytest.mark.parametrize(("val_scores", "is_noted"), [([50, 60], True), ([60, 50], False)])
def test_a_baseline_that_was_still_improving_is_noted(val_scores, is_noted, tmp_path):
    rows = [("plain", "run", epoch, 0, score, 30) for epoch, score in enumerate(val_scores)]
    report = report_on(imported(tmp_path, rows))
    assert ("still improving" in notes_in(report)) == is_noted


def test_the_checks_of_strength_read_an_imported_grid(tmp_path):
    """Only seed 0 has the grid. At the rate that val likes, the test score falls with strength."""
    columns = ["lr", "strength", *SCORES]
    rows = [
        ("mine", "run0", 1, 0, -1, 0, 49, 60),
        ("mine", "run1", 1, 0, -1, 1, 50, 61),
        ("mine", "run2", 1, 0, -1, 2, 51, 62),
        ("mine", "run3", 1, 0, 1, 0, 51, 60),
        ("mine", "run4", 1, 0, 1, 1, 52, 59),
        ("mine", "run5", 1, 0, 1, 2, 53, 58),
        ("mine", "again", 1, 1, 1, 2, 52, 57),
        ("plain", "run", 1, 0, 1, None, 50, 30),
    ]

    report = report_on(imported(tmp_path, rows, columns))

    figures = {check["check"]: check["figures"] for check in report["checks"]}
    assert figures["dose_response"]["spearman"] < -0.8
    assert figures["zero_rung"]["zero_rung"] == 30


# Predictions.


class Runs:
    """Makes up predictions on a small data set, which are right on a given share of questions."""

    def __init__(self, folder):
        self.folder = folder
        self._rng = np.random.default_rng(0)
        self._files_written = 0

        ids = samples.tiny_data(folder, 400).questions("ood_test")["id"].astype(int).tolist()
        tail = samples.write_json(folder / "tail.json", ids[::2])
        twins = samples.write_json(folder / "twins.json", [ids[:2], ids[2:4]])
        recipe = samples.recipe(folder / "inputs", slice={"tail": [tail]}, pairs={"twins": [twins]})
        self.data = samples.prepare(folder / "with-subsets", recipe)

        self._answer_types = {}
        self._right_answers = {}
        for record in json.loads((folder / "inputs/annotations.json").read_text())["annotations"]:
            votes = [vote["answer"] for vote in record["answers"]]
            self._answer_types[record["question_id"]] = record["answer_type"]
            self._right_answers[record["question_id"]] = mode(votes)

    def file(self, ood, in_domain=0.8, ood_other=None, splits=("val", "id_test", "ood_test")):
        """Write a file of predictions with these shares of right answers, and return its path."""
        predictions = []
        for split in splits:
            for question_id in self.data.questions(split)["id"].astype(int).tolist():
                if split != "ood_test":
                    share = in_domain
                elif ood_other and self._answer_types[question_id] == "other":
                    share = ood_other
                else:
                    share = ood
                is_right = self._rng.random() < share
                answer = self._right_answers[question_id] if is_right else "no idea"
                predictions.append({"question_id": question_id, "answer": answer})

        self._files_written += 1
        return str(samples.write_json(self.folder / f"{self._files_written}.json", predictions))

    def in_each_seed(self, method, trial="run", strength=None, **shares):
        """Return the rows of a trial of one epoch in each seed."""
        return [(method, trial, 1, seed, strength, self.file(**shares)) for seed in SEEDS]

    def imported(self, folder, rows):
        return imported(folder, rows, PREDICTIONS, ["--data", self.data.path])


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return Runs(tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="module")
def answered(runs):
    """Import a method for each kind of verdict."""
    one_file = runs.file(ood=0.6, in_domain=0.9)
    rows = [
        *runs.in_each_seed("plain", ood=0.1),
        *runs.in_each_seed("better", ood=0.5, in_domain=0.9),
        *runs.in_each_seed("narrow", ood=0.9, in_domain=0.9, ood_other=0.1),
        *runs.in_each_seed("costly", ood=0.5, in_domain=0.5),
        *[("copied", "run", 1, seed, None, one_file) for seed in SEEDS],
        *runs.in_each_seed("overtuned", "first", ood=0.5, in_domain=0.9),
        *runs.in_each_seed("overtuned", "second", ood=0.5, in_domain=0.9),
        *runs.in_each_seed("collapsed", ood=0.01, in_domain=0.05),
        *runs.in_each_seed("off", "zero", strength=0, ood=0.5, in_domain=1),
        *runs.in_each_seed("off", "far", strength=1, ood=0.9, in_domain=0.9),
    ]
    return runs.imported(runs.folder, rows)


@pytest.fixture(scope="module")
def answered_report(answered):
    return report_on(answered)


@pytest.fixture(scope="module")
def checks_of_better(answered_report):
    checks = answered_report["checks"]
    return {check["check"]: check for check in checks if check["method"] == "better"}


@pytest.mark.parametrize(
    ("method", "word", "reason"),
    [
        ("better", "gain", "passes the 4 checks that apply"),
        ("narrow", "suspect gain", "Other questions lag behind"),
        ("costly", "trade-off", "in-domain score changes by -"),
        ("copied", "undecided", "It has one seed"),
        ("overtuned", "undecided", "2 settings in a seed, and plain only 1"),
        ("collapsed", "undecided", "did not train"),
        ("off", "no gain", "regularizer off in every seed"),
    ],
)
def test_each_kind_of_run_gets_its_verdict(method, word, reason, answered_report):
    (verdict,) = [each for each in answered_report["verdicts"] if each["method"] == method]
    assert verdict["verdict"] == word
    assert reason in verdict["sentence"]


def test_an_even_gain_passes_although_a_constant_answer_beats_it_on_yes_no(checks_of_better):
    check = checks_of_better["trivial_baselines"]
    assert check["figures"]["the best constant answer on yes_no"] < 0
    assert check["verdict"] == "passed"


def test_without_weights_the_check_with_shuffled_images_does_not_apply(checks_of_better):
    assert checks_of_better["shuffled_images"]["verdict"] == "does not apply"


def test_even_a_real_gain_is_suspect_if_the_test_set_chose_it(answered_report):
    verdict = answered_report["test_set_verdicts"][0]
    assert verdict["method"] == "better"
    assert verdict["verdict"] == "suspect gain"


def test_the_split_is_checked_for_each_answer_type(answered_report):
    groups = [row["group"] for row in rows_of(answered_report, "split_check")]
    assert groups == ["all", "yes_no", "number", "other"]


def test_a_model_that_did_not_train_is_marked(answered_report):
    rows = rows_of(answered_report, "headline")
    assert {row["method"] for row in rows if "did not train" in row["notes"]} == {"collapsed"}


@pytest.fixture(scope="module")
def against_collapsed(answered):
    return report_on(answered, "--baseline", "collapsed", "--margin", 2)


def test_a_model_that_did_not_train_is_no_baseline(against_collapsed):
    assert {verdict["verdict"] for verdict in against_collapsed["verdicts"]} == {"undecided"}


def test_a_baseline_and_a_margin_that_were_chosen_afterwards_are_stated(against_collapsed):
    for verdict in against_collapsed["verdicts"]:
        assert verdict["reference"] == "collapsed"
        assert verdict["margin"] == 2
    assert "collapsed was chosen for this report" in notes_in(against_collapsed)
    assert "of 2 was chosen for this report" in notes_in(against_collapsed)
    caption = against_collapsed["tables"]["gains"]["caption"]
    assert "the margin was chosen for this report" in caption


def test_a_model_that_did_not_train_is_not_ranked(runs, tmp_path):
    rows = runs.in_each_seed("plain", ood=0.1)
    rows += runs.in_each_seed("inverted", ood=0.9, in_domain=0.05)
    study = open_study(runs.imported(tmp_path, rows))

    ranking, _ = leaderboard.blocks(study, claims_of(study))

    method, *_, notes = ranking.rows[-1]
    assert method == "inverted"
    assert notes == "did not train"


@pytest.mark.parametrize(("ood_other", "word"), [(0.9, "undecided"), (0.1, "no gain")])
def test_a_rung_that_val_nearly_chose_keeps_the_question_open_unless_a_check_warns(
    ood_other, word, runs, tmp_path
):
    """Both rungs are right on all of val, and the tie goes to the one with the regularizer off."""
    rows = runs.in_each_seed("plain", ood=0.1)
    rows += runs.in_each_seed("mine", "a", strength=0, ood=0.1, in_domain=1)
    rows += runs.in_each_seed("mine", "b", strength=1, ood=0.9, in_domain=1, ood_other=ood_other)
    study = open_study(runs.imported(tmp_path, rows))
    assert verdict_on(study, "mine").verdict == word


def test_a_zero_rung_that_did_not_train_is_no_reference(runs, tmp_path):
    rows = runs.in_each_seed("mine", "a", strength=0, ood=0.02, in_domain=0.02)
    rows += runs.in_each_seed("mine", "b", strength=1, ood=0.5)
    table = pd.DataFrame(rows, columns=[*CHECKPOINT, *PREDICTIONS])

    study = import_runs(tmp_path / "study", runs=table, data=runs.data.path, quiet=True)

    (verdict,) = study.verdicts.itertuples()
    assert verdict.verdict == "undecided"
    assert "did not train" in verdict.sentence


@pytest.fixture(scope="module")
def without_id_test(runs, tmp_path_factory):
    splits = ["val", "ood_test"]
    rows = runs.in_each_seed("plain", ood=0.1, in_domain=0.95, splits=splits)
    rows += runs.in_each_seed("costly", ood=0.5, in_domain=0.45, splits=splits)
    return runs.imported(tmp_path_factory.mktemp("two-splits"), rows)


def test_without_an_id_test_the_price_is_taken_on_val(without_id_test):
    verdict = verdict_on(open_study(without_id_test), "costly")
    assert verdict.verdict == "trade-off"
    assert verdict.in_domain_change == pytest.approx(45 - 95, abs=8)


def test_val_cannot_be_audited_where_it_stands_in_for_id_test(without_id_test):
    refusal = goodhart("report", without_id_test, "--test", "id_test", code=2)
    assert "no test set 'id_test'" in refusal.err


@pytest.fixture(scope="module")
def outcomes(answered):
    """Return two methods' points on ood_test, with a row a seed and a column a question."""
    study = open_study(answered)
    by_method = {}
    for method in ("plain", "better"):
        trials = study.candidates(method)["trial"]
        by_seed = [study.record.outcomes(trial, 1, "ood_test") for trial in trials]
        by_method[method] = np.array(by_seed)
    return by_method


def test_a_slice_is_audited_like_a_test_set(answered, outcomes):
    in_the_slice = (outcomes["better"] - outcomes["plain"])[:, ::2]

    report = report_on(answered, "--test", "tail")

    assert report["verdicts"][0]["gain"] == pytest.approx(in_the_slice.mean(), abs=1e-3)
    assert "change_on_ood_test" in rows_of(report, "transfer")[0]


def test_the_share_of_pairs_with_both_answers_right_is_shown(answered_report, outcomes):
    rows = {row["method"]: row for row in rows_of(answered_report, "pairs")}
    for method, points in outcomes.items():
        pairs = points[:, :4].reshape(-1, 2)
        both_right = (pairs > 0).all(axis=1)
        assert rows[method]["both_right"]["value"] == pytest.approx(100 * both_right.mean())
