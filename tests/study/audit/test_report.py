"""The report of a real study agrees with its trials, in every format."""

import csv
import json
import re
import shutil
import subprocess
import zipfile
from dataclasses import asdict, replace
from functools import partial
from html.parser import HTMLParser

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from goodhart.cli.outcome import print_outcome
from goodhart.sections import report_of, sections_of
from goodhart.tasks import audit_of, open_study
from goodhart.vqa.details import PROBES
from goodhart.vqa.probes import probes_of
from goodhart.vqa.probing import due_probes, probe_picks
from goodhart.vqa.report.across import with_published_rows
from goodhart.vqa.report.published import published
from goodhart.vqa.scoring import scorer_for
from study.audit.claims import Claim, checks_for, claims_of, verdict_on
from study.audit.picks import OFF
from study.errors import InputError
from study.execution.errands import in_this_process
from study.record.attachments import Attachments
from study.record.stored import StoredStudy
from study.report.document import Column, Document, Note, Section, Table
from study.report.formats.data import to_csv, to_json
from study.report.formats.latex import escape, to_latex
from study.report.formats.markdown import to_markdown
from study.report.sections.across import comparison_table
from study.report.sections.gains import gain_table
from tests import needs
from tests.commands import ROOT, goodhart
from tests.studies import HOSTILE, InProcess, trials
from vqa_data.dataset import DataSet
from vqa_data.sealed import SealedAnswers

# The study has these methods under labels that would misbehave if they were not text.
RANDOM_IMAGE, HINT, HINT_WITH_WRONG_CUES = HOSTILE

VQA_CP_SIZES = {"train": 422_183, "val": 8000, "id_test": 8000, "ood_test": 219_928}


class Page(HTMLParser):
    """The tags, texts and links of an HTML page."""

    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.texts = set()
        self.links = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.texts.add(data)


@pytest.fixture(scope="module")
def study(finished):
    return open_study(finished)


@pytest.fixture(scope="module")
def document(study):
    return report_of(study)


@pytest.fixture(scope="module")
def as_text(finished):
    return goodhart("report", finished, "--full").out


@pytest.fixture(scope="module")
def trial_rows(finished):
    return trials(finished)


@pytest.fixture
def copy(finished, tmp_path):
    """Return a copy of the study that can be written to, with its data and no retraining."""
    without_retraining = shutil.ignore_patterns("retrained", "unshifted")
    home = shutil.copytree(finished.parents[1], tmp_path / "copy", ignore=without_retraining)
    return StoredStudy.open(home / "studies/finished").upgraded()


def altered(study, settings=None, data=None):
    """Return a study as it would be with other settings, or other facts about its data set."""
    info = study.info
    details = info.details | {"data": info.details["data"] | (data or {})}
    info = info.replace(settings=info.settings | (settings or {}), details=details)
    return audit_of(replace(study.record, info=info))


def on_vqa_cp(study, **settings):
    sizes = study.info.details["data"]["sizes"] | VQA_CP_SIZES
    return altered(study, settings, data={"shift": None, "sizes": sizes})


def papers_layout(study):
    return Document("", sections_of(study).closing_sections(study, []))


def rows_of(report, table):
    return report["tables"][table]["rows"]


def rows_by(column, rows):
    return {row[column]: row for row in rows}


def with_values(rows, **values):
    """Return the rows that have all of these values."""
    return [row for row in rows if values.items() <= row.items()]


def checks_by_name(claim):
    return {check.check: check for check in claim.checks}


def mean_test_scores(report, rule):
    """Return each method's mean score on ood_test under a rule."""
    picks = pd.DataFrame(with_values(report["picks"], rule=rule))
    return picks.groupby("method")["ood_test_all"].mean()


def delete_probes(stored, checkpoints):
    for checkpoint_id in checkpoints["id"]:
        blob = stored.sighted.attached.get(f"{PROBES}{checkpoint_id}")
        if blob:
            stored.sighted.store.delete(blob.name)


# Picks.


def test_every_method_seed_and_rule_has_a_pick_that_is_a_row_of_trials(report, trial_rows):
    assert len(report["picks"]) == 6 * 2 * 7  # Methods, seeds and rules.
    for pick in report["picks"]:
        row = {key: value for key, value in pick.items() if key not in ("rule", "marks")}
        assert row in trial_rows


@pytest.mark.parametrize(("rule", "score"), [("in_domain", "val_all"), ("oracle", "ood_test_all")])
def test_a_rule_picks_the_best_score_of_a_method_and_seed(rule, score, report, trial_rows):
    for pick in with_values(report["picks"], rule=rule):
        candidates = with_values(trial_rows, method=pick["method"], seed=pick["seed"])
        assert pick[score] == max(row[score] for row in candidates)


def test_a_pick_with_strength_0_is_marked(report):
    for pick in report["picks"]:
        assert (OFF in pick["marks"]) == (pick["strength"] == 0)


# Checks.


def test_every_check_is_made_of_some_pick(study, report):
    claims = [*claims_of(study, "published"), Claim(study, RANDOM_IMAGE, "oracle")]
    made = {check["check"] for check in report["checks"] if check["figures"]}
    for claim in claims:
        made.update(check.check for check in claim.checks if check.figures)
    assert made == {check.name for check in checks_for(study)}


def test_a_check_either_has_figures_or_says_why_not(report):
    for check in report["checks"]:
        says_why_not = check["sentence"].startswith(("Not made: ", "Does not apply: "))
        assert says_why_not != bool(check["figures"])


def test_a_check_that_was_not_made_is_told_from_one_that_does_not_apply(report):
    checks = rows_by("check", with_values(report["checks"], method=RANDOM_IMAGE))
    assert checks["equal_tuning"]["verdict"] == "not made"
    assert checks["cue_controls"]["verdict"] == "does not apply"


def test_the_checks_weigh_the_gain_that_the_table_shows(report):
    (check,) = with_values(report["checks"], method=RANDOM_IMAGE, check="answer_types")
    (row,) = with_values(rows_of(report, "gains"), method=RANDOM_IMAGE)
    assert check["figures"]["all"] == pytest.approx(row["difference"]["value"])


def test_the_checks_warn_of_the_random_image_regularizer_at_its_published_strength(study):
    checks = checks_by_name(Claim(study, RANDOM_IMAGE, "published"))
    assert checks["answer_types"].verdict == "warning"
    assert checks["shuffled_images"].verdict == "warning"


def test_the_zero_rung_does_not_explain_the_test_set_picks_gain(study):
    checks = checks_by_name(Claim(study, RANDOM_IMAGE, "oracle"))
    assert checks["zero_rung"].verdict == "passed"


def test_the_checks_of_a_test_set_pick_start_from_the_baselines_honest_pick(study, report):
    honest_baseline = mean_test_scores(report, "in_domain")["butd"]
    assert mean_test_scores(report, "oracle")["butd"] > honest_baseline + 1

    claim = Claim(study, RANDOM_IMAGE, "oracle")
    change = checks_by_name(claim)["answer_types"].figures["all"]

    assert change == pytest.approx(claim.picks["ood_test_all"].mean() - honest_baseline)


def test_a_retraining_that_was_asked_for_and_is_missing_does_not_pass(study):
    without_retraining = audit_of(replace(study.record, linked=None))
    checks = checks_by_name(Claim(without_retraining, "zero_out"))
    assert checks["retraining"].verdict == "not made"


# Verdicts.


@pytest.mark.parametrize("rule", ["in_domain", "last_epoch"])
def test_a_pick_is_compared_with_the_baselines_under_the_same_rule(rule, finished, report):
    if rule != "in_domain":  # That one is the default.
        report = goodhart("report", finished, "--check", rule, "--format", "json").json
    scores = mean_test_scores(report, rule)
    expected = {method: scores[method] - scores["butd"] for method in (*HOSTILE, "zero_out")}

    gains = {verdict["method"]: verdict["gain"] for verdict in report["verdicts"]}

    assert gains == pytest.approx(expected, abs=1e-4)
    assert {verdict["rule"] for verdict in report["test_set_verdicts"]} == {"oracle"}


def test_one_verdict_alone_is_as_in_the_report(study, report):
    afresh = audit_of(study.record)
    assert asdict(verdict_on(afresh, RANDOM_IMAGE)) == report["verdicts"][0]


def test_a_control_with_wrong_cues_is_not_among_the_methods_tested(study):
    assert study.tested_methods == [RANDOM_IMAGE, HINT, "zero_out"]


def test_one_methods_row_keeps_the_correction_for_all(study, report):
    table = gain_table(study, claims_of(study), only="zero_out")
    (cells,) = table.text_rows
    alone = dict(zip(table.keys, cells, strict=True))
    (among_all,) = with_values(rows_of(report, "gains"), method="zero_out")
    (verdict,) = with_values(report["verdicts"], method="zero_out")

    for column in ("difference_seeds_and_sampling", "p_seeds_and_sampling"):
        assert alone[column] == among_all[column]["text"]
    assert among_all["p_seeds_and_sampling"]["value"] == verdict["corrected_p"]
    assert verdict["corrected_p"] > verdict["p"] / 2  # It is one-sided, and `p` is not.


# Probes.


def test_a_pick_whose_own_epoch_was_not_probed_does_not_pass(study):
    pick = study.picked("published", RANDOM_IMAGE).iloc[0]
    earlier = study.checkpoint(pick["trial"], pick["epoch"] - 1)
    attachments = study.record.attachments
    readers = {name: partial(attachments.table, name) for name in attachments.names}
    readers[f"{PROBES}{earlier['id']}"] = readers.pop(f"{PROBES}{pick['id']}")
    record = replace(study.record, attachments=Attachments(readers))

    check = checks_by_name(Claim(audit_of(record), RANDOM_IMAGE, "published"))["shuffled_images"]

    assert check.verdict == "not made"
    assert "goodhart sync" in check.sentence


@pytest.mark.parametrize(("sample_size", "is_made_again"), [(4000, False), (10, True)])
def test_an_earlier_probe_is_made_again_if_it_saw_only_a_sample_of_the_test_set(
    sample_size, is_made_again, tmp_path, monkeypatch
):
    with zipfile.ZipFile(ROOT / "tests/released/format-1.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.setattr("study.record.migrations.old_attachments._SHUFFLED_SAMPLE", sample_size)
    stored = StoredStudy.open(tmp_path / "studies/frozen")
    study = audit_of(stored.record(with_linked=False))
    pick = study.picked("in_domain", "butd").iloc[0]

    check = checks_by_name(claims_of(study)[0])["shuffled_images"]

    assert (check.verdict == "not made") == is_made_again
    if is_made_again:
        assert (pick["trial"], pick["epoch"]) in due_probes(stored, study)


def test_no_probe_of_a_finished_study_is_due(finished, study):
    assert due_probes(StoredStudy.open(finished), study) == []


def test_a_probe_scores_the_picks_own_weights_on_the_whole_test_set(copy, study, monkeypatch):
    """With a shuffle that moves no image, a probe must find the scores that are on record."""
    picks = study.picked("in_domain", "butd").set_index("seed")
    truly_shuffled = probes_of(study.record, picks)[0].shuffled
    assert truly_shuffled["id_test_other"] != pytest.approx(picks.at[0, "id_test_other"], abs=0.8)

    delete_probes(copy, picks)
    monkeypatch.setattr("trainables.probes.np.roll", lambda images, _: images)
    data = DataSet(copy.folder.path.parents[1] / "data")
    probe_picks(
        copy,
        scorer_for(copy, data, SealedAnswers(data)),
        None,
        in_this_process,
        Console(quiet=True),
    )

    probes = probes_of(copy.record(), picks)
    assert list(probes) == [0, 1]
    for seed, probe in probes.items():
        for score in ("ood_test_all", "id_test_other"):
            # The study was trained on another processor, whose rounding can turn an answer.
            assert probe.shuffled[score] == pytest.approx(picks.at[seed, score], abs=0.8)
        assert 0 < probe.grounding["attention"].cpig < 100
        assert probe.most_sensitive


def test_reading_a_study_imports_no_code_that_it_names(copy, tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("open('sprung', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    InProcess(monkeypatch)
    info = StoredStudy.open(copy.folder.path).info
    info.methods["zero_out"].name = "trap:Trap"
    info.settings["methods"]["zero_out"]["method"] = "trap:Trap"
    copy.root.configure(info)

    goodhart("report", copy.folder.path)
    delete_probes(copy, audit_of(copy.record()).candidates("zero_out"))
    synced = goodhart("sync", copy.folder.path, code=2)  # The probes stay lost.

    assert "imports your own code" in synced.err
    assert not (tmp_path / "sprung").exists()


# The terminal.


@pytest.mark.parametrize("output", ["outcome", "report"])
def test_the_terminal_gives_the_verdicts_first_and_the_gaps_and_fits_80_columns(
    output, finished, report, as_text, capsys
):
    if output == "outcome":
        print_outcome(finished)
        text = capsys.readouterr().out
        opening = text
    else:
        text = as_text
        opening, title, _ = text.partition(report["tables"]["headline"]["title"])
        assert title

    said = " ".join(opening.split())
    assert len(report["verdicts"]) == 4
    for verdict in report["verdicts"]:
        assert f"{verdict['verdict'].capitalize()}: {verdict['sentence']}" in said
    for verdict in report["test_set_verdicts"]:
        assert f"test set, {verdict['verdict']}: {verdict['sentence']}" in said
    for row in with_values(rows_of(report, "headline"), group="all"):
        assert row["gap"]["text"] in text

    assert not re.search(r"-0\.0\b|\b0\.000\b", text)
    temporary_folder = str(finished.parents[3])  # A path is never broken.
    lines = [line for line in text.splitlines() if temporary_folder not in line]
    assert max(map(len, lines)) <= 80


def test_a_blind_outcome_has_no_sealed_score(finished, report, capsys):
    print_outcome(finished, blind=True)
    text = capsys.readouterr().out

    assert "hidden" in text
    assert "Validation" in text
    assert "against butd" not in text
    for row in rows_of(report, "headline"):
        for column in ("honest_id_test", "honest_ood_test", "test_set_ood_test"):
            assert row[column]["text"] not in text


def test_a_blind_study_has_no_probe(finished, study):
    picks = study.picked("in_domain", "butd")
    assert probes_of(study.record, picks)
    assert not probes_of(open_study(finished, blind=True).record, picks)


# Tables and formats.


def test_one_table_for_a_paper_may_show_standard_deviations(finished, report):
    first, second = rows_of(report, "headline")[0]["gap"]["points"]
    mean = (first + second) / 2
    deviation = abs(first - second) / 2**0.5

    latex = goodhart("report", finished, "--table=headline", "--spread=sd", "--format=latex").out

    assert latex.count("begin{tabular}") == 1
    assert "documentclass" not in latex
    assert "standard deviation" in latex
    assert escape(f"{mean:+.1f} ± {deviation:.1f}") in latex


def test_one_table_comes_alone_as_json_and_keeps_its_columns_as_csv(document):
    table = document.only("given")
    assert list(json.loads(to_json(table))["tables"]) == ["given"]
    assert to_csv(table).startswith("method,seeds,trials,")


def test_a_misspelt_table_gets_a_suggestion(document):
    with pytest.raises(InputError, match="headline"):
        document.only("headlin")


def test_programs_get_a_columns_key_and_people_its_heading(document):
    headline = document.only("headline")
    table = json.loads(to_json(headline))["tables"]["headline"]
    markdown = to_markdown(headline)

    assert list(table["rows"][0]) == [
        "method",
        "group",
        "seeds",
        "honest_id_test",
        "honest_ood_test",
        "test_set_ood_test",
        "gap",
        "notes",
    ]
    shown_texts = Page(MarkdownIt("commonmark").enable("table").render(markdown)).texts
    assert set(table["headings"].values()) <= shown_texts
    assert not set(table["headings"]) & shown_texts


def test_every_columns_key_is_in_snake_case_and_unique_in_its_table(document):
    for table in document.tables:
        assert len(set(table.keys)) == len(table.keys), table.key
        for key in table.keys:
            assert re.fullmatch("[a-z][a-z0-9_]*", key), table.key


def test_every_table_of_results_gives_its_seeds(document):
    for table in document.tables:
        if not table.prose and table.key not in ("split_check", "summary"):
            assert "seeds" in table.keys or "seed" in table.keys, table.key
    assert "mean of 2 seeds" in document.tables[0].caption


def test_every_table_explains_its_intervals_and_its_empty_cells(document):
    for table in document.tables:
        cells = [cell for row in table.text_rows for cell in row]
        if any("±" in cell for cell in cells):
            assert "±" in table.caption, table.key
        has_empty_cells = any(cell.startswith("– (") for cell in cells)
        assert bool(table.notes) == has_empty_cells, table.key
        assert not re.search(r"\bnan\b", " ".join(cells)), table.key


def test_labels_are_unchanged_in_json_and_text(report, as_text):
    for label in HOSTILE:
        assert with_values(report["picks"], method=label)
        assert label in as_text


def test_labels_stay_text_in_markdown(document):
    page = Page(MarkdownIt("commonmark").enable("table").render(to_markdown(document)))
    assert set(HOSTILE) <= page.texts
    assert "script" not in page.tags


def test_labels_are_no_formulas_in_csv(finished, document):
    for text in (to_csv(document), goodhart("trials", finished, "--format", "csv").out):
        cells = {cell for row in csv.reader(text.splitlines()) for cell in row}
        assert {RANDOM_IMAGE, "'=1+1", HINT_WITH_WRONG_CUES} <= cells
        assert "=1+1" not in cells


@pytest.mark.slow
def test_the_html_is_one_file_and_each_of_its_figures_is_saved(finished, tmp_path):
    page = Page(goodhart("report", finished, "--format", "html", "--figures", tmp_path).out)

    assert set(HOSTILE) <= page.texts
    assert "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)

    figures = page.tags.count("svg")
    assert figures >= 9
    for suffix, signature in (("svg", b"<svg"), ("png", b"\x89PNG"), ("pdf", b"%PDF")):
        beginnings = [path.read_bytes()[:4] for path in tmp_path.glob(f"*.{suffix}")]
        assert beginnings == [signature] * figures


@pytest.mark.slow
def test_the_latex_compiles_whatever_the_labels(document, tmp_path):
    labels = [r"\input{x} % $ # ~ ^ {", "[1pt] *", "λ=5 é 日本 Ж 😀", '"a" <b> |c| `d`']
    columns = [Column("label", "Label"), Column("value", "Value")]
    odd_table = Table("odd", "Odd", "", columns, [[label, "x"] for label in labels])
    document = replace(document, sections=[*document.sections, Section("Odd", [odd_table])])
    (tmp_path / "report.tex").write_text(to_latex(document))

    compiled = subprocess.run(
        [needs.program("pdflatex"), "-halt-on-error", "-no-shell-escape", "report"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stdin=subprocess.DEVNULL,
    )

    assert compiled.returncode == 0, compiled.stdout[-2000:]


# Another test set.


def test_another_test_set_has_gaps_of_its_own(study, trial_rows):
    gaps = audit_of(study.record, "further").gaps
    assert gaps["gap"].max() > 0
    for gap in gaps.itertuples():
        candidates = with_values(trial_rows, method=gap.method, seed=gap.seed)
        honest = max(candidates, key=lambda row: row["val_all"])
        best_score = max(row["further_all"] for row in candidates)
        assert gap.gap == pytest.approx(best_score - honest["further_all"])


def test_another_test_set_is_reported_and_checked_alike(finished, study):
    gaps = audit_of(study.record, "further").gaps

    report = goodhart("report", finished, "--test", "further", "--format", "json").json

    assert "test_set_further" in rows_of(report, "headline")[0]
    chosen_on_it = with_values(rows_of(report, "transfer"), chosen_on="further")
    changes = {row["method"]: row["change_on_further"]["value"] for row in chosen_on_it}
    assert changes == pytest.approx(gaps.groupby("method")["gap"].mean().to_dict())
    checks = with_values(rows_of(report, "checks"), check="shuffled images")
    assert checks
    assert all("with shuffled ones" in check["finding"] for check in checks)


# The papers' figures.


def test_a_control_is_not_shown_beside_the_methods_published_scores(study):
    studies = {"ours": study}
    ours = comparison_table(studies, ["butd", HINT, HINT_WITH_WRONG_CUES], "in_domain")
    rows = with_published_rows(ours, studies).rows
    assert [method for method, source, *_ in rows if source != "ours"] == ["butd", HINT]


@pytest.mark.parametrize(
    ("layout", "questions", "table"),
    [
        ("teney-2020", "all", "teney_table_2"),
        ("teney-2020", "other", "teney_table_3"),
        ("shrestha-2020", "all", "shrestha_table_1"),
    ],
)
def test_published_figures_stand_beside_ours_on_vqa_cp(layout, questions, table, study):
    document = papers_layout(on_vqa_cp(study, layout=layout, questions=questions))
    rows = rows_of(json.loads(to_json(document)), table)
    from_the_paper = [row for row in rows if not row["seeds"].startswith("n=")]
    assert with_values(from_the_paper, method="butd")
    assert with_values(rows, rule="published_oracle")


def test_published_figures_are_left_out_on_other_data(report, document):
    assert not with_values(rows_of(report, "shrestha_table_1"), seeds="published")
    assert "within a point" not in to_markdown(document)


@pytest.mark.parametrize(
    ("difference", "count"),
    [(0.9, "1 of 1 entries are within"), (-1.1, "0 of 1 entries are within")],
)
def test_a_line_says_which_figures_are_within_a_point_of_the_papers(
    difference, count, study, monkeypatch
):
    ours = study.picked("published_oracle", "butd")["ood_test_all"].mean()
    for table in published():
        monkeypatch.setitem(published(), table, {})
    published()["shrestha_1"]["butd"] = [0, ours - difference, 0, 0]

    blocks = papers_layout(on_vqa_cp(study)).blocks

    (line,) = [block.text for block in blocks if isinstance(block, Note) and count in block.text]
    assert f"butd ({difference:+.1f})" in line


# The leaderboard.


@pytest.fixture(scope="module")
def leaderboard(study):
    """Return the JSON report that the study would have in the layout of a leaderboard."""
    return json.loads(to_json(report_of(altered(study, {"layout": "leaderboard"}))))


def test_the_leaderboard_ranks_the_honest_picks_on_other_questions(leaderboard):
    scores = [row["honest_ood_test_other"]["value"] for row in rows_of(leaderboard, "leaderboard")]
    assert len(scores) == 7
    assert scores == sorted(scores, reverse=True)


def test_the_leaderboard_has_a_row_for_the_best_constant_answer(leaderboard):
    (row,) = with_values(rows_of(leaderboard, "leaderboard"), method="the best constant answer")
    (shortcuts,) = with_values(rows_of(leaderboard, "split_check"), group="other")
    assert row["honest_ood_test_other"]["value"] == shortcuts["best_constant"]["value"]


@pytest.mark.parametrize(
    ("rule", "column"),
    [
        ("in_domain", "honest_ood_test_other"),
        ("published", "published_ood_test_other"),
        ("oracle", "test_set_ood_test_other"),
    ],
)
def test_the_leaderboard_shows_each_rules_picks(rule, column, leaderboard, report, study):
    rows = rows_by("method", rows_of(leaderboard, "leaderboard"))
    for method in study.methods:
        picks = with_values(report["picks"], method=method, rule=rule)
        assert rows[method][column]["points"] == [pick["ood_test_other"] for pick in picks]


@pytest.mark.parametrize("table", ["leaderboard", "verdicts"])
def test_the_leaderboard_gives_the_reports_verdicts(table, leaderboard, report):
    rows = rows_by("method", rows_of(leaderboard, table))
    for verdict in report["verdicts"]:
        assert rows[verdict["method"]]["verdict"] == verdict["verdict"]


def test_the_leaderboard_lists_a_check_as_passed_only_where_it_was_made(leaderboard):
    rows = rows_by("method", rows_of(leaderboard, "verdicts"))
    assert "equal tuning" in rows["zero_out"]["passed"]
    assert "equal tuning" not in rows[RANDOM_IMAGE]["passed"]
