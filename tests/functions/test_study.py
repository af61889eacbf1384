"""The study file of a function, and the other commands on its study."""

import re
import shutil
import zipfile

import pytest

import goodhart as api
from tests.commands import goodhart
from tests.functions.kit import FIRST_LINE, NOISY, OwnStudy
from tests.studies import assert_mirrored, trials
from tests.test_layout import VQA_WORD

TWO_METHODS = {"seeds": [0, 1], "methods": {"erm": {}, "mine": {"ladder": [1]}}}


def test_a_trial_has_its_method_seed_and_parameters(own):
    space = {"width": {"low": 2, "high": 8}, "kind": ["a", "b"]}
    entry = {"params": {"lr": 0.1}, "ladder": [3], "trials": 1, "space": space}
    own.settings(seeds=[7], methods={"mine": entry})
    own.function("""
        assert (trial.method, trial.seed, trial.last_epoch) == ("mine", 7, 0)
        assert trial.params.pop("lr") == 0.1 and type(trial.params["width"]) is int
        trial.report(1, predictions=each(right(trial.params["strength"])))
    """)

    own.run()

    assert own.column("val_all")[:2] == [0, 15]
    assert own.column("params")[1] == {"lr": 0.1, "width": 5, "kind": "a", "strength": 3}


def test_a_whole_default_does_not_make_a_range_of_fractions_whole(own):
    space = {"dropout": {"low": 0, "high": 0.5}, "decay": {"low": 0.5, "high": 2.5}}
    entry = {"params": {"dropout": 0, "decay": 1}, "space": space, "trials": 3}
    own.settings(methods={"erm": entry})
    own.function("trial.report(1, predictions=each(right(5)))")

    own.run()

    for params in own.column("params")[1:]:
        assert 0 < params["dropout"] < 0.5 <= params["decay"] <= 2.5


def test_a_ladder_is_refined_however_the_reports_are_numbered(own):
    own.settings(methods={"mine": {"ladder": [8], "refine": 1, "epochs": 2}})
    own.function("trial.report(0, predictions=each(right(trial.params['strength'])))")

    own.run()

    assert own.column("strength") == [0, 8, 4]


def test_an_entry_may_have_a_function_of_its_own(own):
    own.function("trial.report(1, predictions=each(right(5)))")
    other = own.folder / f"{own.module}_b.py"
    other.write_text(own.source.read_text().replace("right(5)", "right(6)"))
    own.settings(methods={"erm": {}, "other": {"train": f"{other.stem}:train"}})

    own.run()

    assert own.column("val_all") == [25, 30]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"train": "mine.py:train"}, "needs `train: module:function`"),
        ({"train": "nowhere:train"}, "there is no module nowhere"),
        ({"labels": "lost.csv"}, "lost.csv"),
        ({"data": "scenes"}, "data: unknown key"),
        ({"metric": "worst_group"}, "needs a column `group`"),
        ({"methods": {"erm": {"trials": 2}}}, "there is nothing to search"),
        ({"baseline": "eRM"}, "erm"),
    ],
)
def test_a_mistake_in_the_study_file_is_refused_before_anything_is_written(own, settings, said):
    own.function(NOISY)
    own.settings(**settings)

    assert said in own.run(code=2).err
    assert not own.out.exists()


def test_debug_shows_val_alone_and_stores_nothing(own):
    own.function(NOISY)

    printed = own.run("--debug", "erm").out

    assert len(re.findall(r"Epoch \d: val_all", printed)) == 2
    assert "test" not in printed
    assert not own.out.exists()


def test_debug_names_the_line_of_a_mistake(own):
    own.function("trial.report(1, predictions={})")

    assert f"{own.source.name}:{FIRST_LINE}" in own.run("--debug", "erm", code=2).err


def test_a_dry_run_counts_the_trials_and_runs_no_code(own):
    own.function("raise SystemExit")
    own.settings(**TWO_METHODS)

    (cost,) = api.estimate(own.file)

    assert cost.table["trials"].tolist() == [2, 4]
    assert "mine" in own.run("--dry-run").out


def test_python_takes_the_same_settings(own, monkeypatch):
    own.function("trial.report(1, predictions=each(right(15), test=3))")
    monkeypatch.chdir(own.folder)
    settings = {"name": "x", "train": f"{own.module}:train", "labels": "labels.csv"}

    results = api.run(settings | {"methods": {"erm": {}}}, quiet=True)

    assert results.trials[["val_all", "ood_test_all"]].to_numpy().tolist() == [[75, 15]]


def test_no_output_speaks_of_vqa(own):
    own.function(NOISY)
    own.settings(**TWO_METHODS)

    outputs = [own.run()]
    for command in ("report", "status", "trials", "verify", "sync"):
        outputs.append(goodhart(command, own.out))

    text = "".join(output.out + output.err for output in outputs).replace(str(own.folder), "")
    assert "mine" in text
    assert VQA_WORD.findall(text) == []


def test_sync_scores_the_predictions_again(own):
    own.function(NOISY)
    own.run()
    before = trials(own.out)
    shutil.rmtree(own.out / "sighted")

    goodhart("sync", own.out)

    assert trials(own.out) == before
    goodhart("verify", own.out)


def test_an_export_can_be_verified_and_repeated(own, tmp_path_factory):
    own.function("(trial.folder / 'private').touch()\n" + NOISY.replace("\n    ", "\n"))
    own.run()
    elsewhere = tmp_path_factory.mktemp("elsewhere")

    goodhart("export", own.out, elsewhere / "paper.zip")

    with zipfile.ZipFile(elsewhere / "paper.zip") as archive:
        assert not [name for name in archive.namelist() if "private" in name]
        archive.extractall(elsewhere)
    (received,) = [path.parent for path in elsewhere.rglob("study.json")]
    goodhart("verify", received)
    own.source.unlink()
    goodhart("run", received / "study.yaml", "--sealed", own.labels, "--out", elsewhere / "again")
    assert trials(elsewhere / "again") == trials(received) == trials(own.out)


def test_an_export_without_the_labels_has_no_sealed_label_or_prediction(own, tmp_path_factory):
    own.relabel(lambda table: table.assign(label=table["split"] + table["label"].astype(str)))
    own.function("trial.report(1, predictions={name: [name + '0'] * 20 for name in each(0)})")
    own.run()
    elsewhere = tmp_path_factory.mktemp("elsewhere")

    goodhart("export", own.out, elsewhere / "paper.zip", "--no-answers")

    shutil.unpack_archive(elsewhere / "paper.zip", elsewhere)
    (received,) = [path.parent for path in elsewhere.rglob("study.json")]
    results = api.load(received)
    assert results.trials["ood_test_all"].tolist() == [50]
    assert results.predictions("erm", split="val")["prediction"].tolist() == ["val0"] * 20
    with pytest.raises(api.InputError):
        results.predictions("erm", split="ood_test")
    assert not [path for path in received.rglob("*.*") if b"ood_test1" in path.read_bytes()]


def test_on_ray_every_epoch_reaches_mlflow_and_pruning_ends_a_function(cluster, tmp_path):
    study = OwnStudy(tmp_path)
    entry = {"trials": 7, "space": {"x": {"low": 0, "high": 1}}}
    study.settings(prune=True, max_concurrent=1, methods={"erm": entry})
    study.function("""
        is_late = trial.folder.parent.name.endswith(("006", "007"))
        os.chdir(trial.folder)
        for epoch in range(1, 5):
            trial.report(epoch, predictions=each(right(1 if is_late else 15)))
            assert os.path.samefile(".", trial.folder)
    """)

    study.run()

    assert study.column("epoch") == [1, 2, 3, 4] * 6 + [1, 2] * 2
    assert_mirrored(study.out)
