"""Whatever an unlucky user does to a study, its record must not come out wrong."""

import json
import shutil

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend

from goodhart.tasks import open_study
from goodhart.vqa.probes import probe_of
from study.audit.picks import LATE
from study.record.stored import StoredStudy
from tests import samples
from tests.commands import goodhart
from tests.studies import InProcess, losses, remedy, run_of, setting, study_file, trials
from vqa_data.accuracy import accuracy


def test_a_data_set_that_is_prepared_anew_mid_study_is_not_trained_on(scene, inputs):
    data = scene.folder / "data"

    def prepare(**changes):
        shutil.rmtree(data, ignore_errors=True)
        samples.prepare(data, samples.recipe(inputs, **changes))

    prepare()
    scene.after("mine-s0-000", 1, lambda: prepare(seed=7))
    goodhart(*scene.command, "--data", data, code=1)
    assert "was prepared anew" in goodhart("status", scene.out).out
    assert len(trials(scene.out)) == 3

    prepare()
    goodhart(*scene.command, "--data", data)
    assert "test score again" in goodhart("verify", scene.out).out


def test_the_journal_is_made_from_the_record_and_never_read(scene):
    extended = *scene.command, *setting("methods.mine.ladder=[2, 5]")
    goodhart(*scene.command)
    journal = scene.out / "optuna.journal"
    journal.write_text("not a journal")

    goodhart(*extended)

    storage = optuna.storages.JournalStorage(JournalFileBackend(str(journal)))
    search = optuna.load_study(study_name="mine-s0", storage=storage)
    told = [score for trial in search.trials for score in trial.intermediate_values.values()]
    rows = [row for row in trials(scene.out) if row["method"] == "mine"]
    assert [row["strength"] for row in rows] == [0, 0, 5, 5, 2, 2]
    assert told == [row["val_all"] for row in rows]


def test_deleting_the_scores_does_not_make_a_change_blind(scene):
    goodhart(*scene.command)
    shutil.rmtree(scene.out / "sighted")

    goodhart(*scene.command, *setting("tolerance=100"))

    assert LATE in open_study(scene.out).picked("tolerance", "mine")["marks"].iloc[0]
    assert "tolerance: 1.0 -> 100.0" in goodhart("verify", scene.out).out


def test_the_baseline_and_the_margin_can_be_set_and_a_late_change_is_logged(scene):
    goodhart(*scene.command)
    goodhart(*scene.command, *setting("baseline=mine", "margin=0.5"))

    report = goodhart("report", scene.out, "--format", "json").json
    (verdict,) = report["verdicts"]
    assert (verdict["method"], verdict["reference"], verdict["margin"]) == ("butd", "mine", 0.5)
    assert "after sealed scores existed: baseline, margin" in " ".join(report["notes"])


def test_an_epoch_whose_weights_are_lost_is_replaced_on_record(scene):
    def stop():
        raise RuntimeError("stopped")

    unrepeatable = "    def start_epoch(self):\n        __import__('torch').seed()\n\n    def loss"
    scene.edit(scene.method, "    def loss", unrepeatable)
    scene.after("mine-s0-001", 1, stop)
    goodhart(*scene.command, code=1)
    first = losses(scene.out, "mine")[2]
    (weights,) = scene.out.glob("trials/mine-s0-001/saved/weights-*")
    weights.unlink()

    goodhart(*scene.command)

    assert losses(scene.out, "mine")[2] != first
    assert "test score again" in goodhart("verify", scene.out).out


def test_a_pretraining_that_does_not_repeat_is_not_mixed_with_the_old(scene, monkeypatch):
    changes = setting("methods={random_image: {ladder: [], epochs: 1}}", "pretrain.epochs=1")
    goodhart(*scene.command, *changes)
    shutil.rmtree(scene.out / "pretrained")
    monkeypatch.setattr("trainables.training.trainer.Trainer._reseed", lambda *_: None)

    refused = goodhart(*scene.command, *changes, code=2).err

    assert "started from other weights" in refused
    goodhart(*remedy(refused))
    goodhart("verify", scene.out)


def test_verify_recomputes_a_score_that_was_stored_wrongly(scene):
    goodhart(*scene.command)
    stored = StoredStudy.open(scene.out)
    run = run_of(scene.out, "mine-s0-000")
    fact = stored.sighted.scored_with(stored.info.seal)[run.ids()[2]]
    fact.scores["ood_test"]["other"] += 1
    stored.sighted.add(fact)

    printed = goodhart("verify", scene.out, code=1).out

    assert "wrong scores for mine-s0-000, epoch 2" in printed
    goodhart(*remedy(printed))
    goodhart("verify", scene.out)


def test_blind_holds_back_the_sealed_scores(small_data, tmp_path, monkeypatch):
    InProcess(monkeypatch)
    file = study_file(tmp_path, small_data.path, methods=["random_prior"])

    hidden = goodhart("run", file, "--out", tmp_path / "out", "--blind")
    shown = goodhart("run", file, "--out", tmp_path / "out")

    score = f"{trials(tmp_path / 'out')[0]['ood_test_all']:.1f}"
    assert score in shown.out
    assert score not in hidden.out + hidden.err


def test_slices_and_pairs_are_scored_also_when_they_come_later(scene, inputs):
    data = samples.prepare(scene.folder / "data", samples.recipe(inputs))
    goodhart(*scene.command, "--data", data.path)
    ids = data.questions("ood_test")["id"].tolist()[:20]
    pairs = list(zip(ids[::2], ids[1::2], strict=True))
    head = samples.write_json(scene.folder / "head.json", ids)
    twins = samples.write_json(
        scene.folder / "twins.json", [list(map(int, pair)) for pair in pairs]
    )
    recipe = samples.recipe(inputs, slice={"head": [head]}, pairs={"twins": [twins]})

    goodhart("sync", scene.out, "--data", samples.prepare(scene.folder / "more", recipe).path)

    predictions = goodhart("predict", scene.out, "--method", "butd").json
    given = {str(row["question_id"]): row["answer"] for row in predictions}
    humans = human_answers(inputs)
    credit = {key: accuracy(given[key], humans[key]) for key in ids}
    both_right = [credit[first] > 0 and credit[second] > 0 for first, second in pairs]
    same_answer = [given[first] == given[second] for first, second in pairs]

    study = open_study(scene.out)
    pick = study.picked("in_domain", "butd").iloc[0]
    assert pick["head_all"] == pytest.approx(100 * sum(credit.values()) / 20)
    assert pick["twins_both_right"] == 10 * sum(both_right)
    assert pick["twins_same_answer"] == 10 * sum(same_answer)
    assert study.record.examples("head")["id"].tolist() == ids
    assert open_study(scene.out, blind=True).table.filter(like="twins").isna().all(axis=None)


def human_answers(inputs):
    annotations = json.loads((inputs / "annotations.json").read_text())["annotations"]
    return {
        str(annotation["question_id"]): [each["answer"] for each in annotation["answers"]]
        for annotation in annotations
    }


def test_a_slice_that_has_changed_is_probed_again(scene, inputs):
    def data_with_slice(name, ids):
        file = samples.write_json(scene.folder / f"{name}.json", ids)
        return samples.prepare(scene.folder / name, samples.recipe(inputs, slice={"part": [file]}))

    def shuffled_scores(method):
        study = open_study(scene.out)
        return probe_of(study.record, study.picked("in_domain", method).iloc[0]).shuffled

    whole = samples.prepare(scene.folder / "data", samples.recipe(inputs))
    ids = whole.questions("ood_test")["id"].tolist()
    goodhart(*scene.command, "--data", data_with_slice("few", ids[:3]).path)
    before = shuffled_scores("butd")

    goodhart("sync", scene.out, "--data", data_with_slice("every", ids).path)

    after = shuffled_scores("butd")
    assert after["part_all"] == after["ood_test_all"] != before["part_all"]
    # Only `run` may import a user's method, so its probe now lacks the slice.
    assert "ood_test_all" in shuffled_scores("mine")
    assert "part_all" not in shuffled_scores("mine")
