"""Each kind of file is damaged, deleted and swapped, in a finished and in a half-finished study.

`verify` must notice. Following the remedies that it names must then give the record of an
undisturbed run. DAMAGE_SEED in the environment gives other draws.
"""

import os
import random
import shutil

import pytest

from goodhart import verify
from goodhart.tasks import open_study
from goodhart.vqa.probes import probes_of
from study.record.record import TRIAL_COLUMNS
from study.record.stored import StoredStudy
from tests import samples
from tests.commands import goodhart
from tests.studies import InProcess, remedy, run_of, study_file

METHOD = """
from trainables.methods import Method

class Mine(Method):
    fine_tunes = True

    class Params(Method.Params):
        strength: float = 1.0

    def loss(self, model, batch):
        return super().loss(model, batch) + self.params.strength * model(batch).sigmoid().mean()
"""
STOPPED_IN = "butd-s0-002"
KINDS = [
    "study.json",
    "study.yaml",
    "code/*",
    "record/facts/*-takeover.*",
    "record/facts/*-configured.*",
    "record/facts/*-started.*",
    "record/facts/*-reported.*",
    "record/facts/*-ended.*",
    "record/facts/*-attached.*",
    "record/files/*.safetensors",
    "record/files/*.parquet",
    "record/files/*.json",
    "record/files/*.py",
    "trials/*-00[01]/saved/weights-*",
    "pretrained/*/saved/weights-*",
    "sighted/record/facts/*-scored.*",
    "sighted/record/facts/*-attached.*",
    "sighted/record/files/*.safetensors",
    "sighted/record/files/*.parquet",
    "sighted/record/files/*.json",
]
ONLY_IN = {
    "finished": ["record/facts/*-finished.*", "record/snapshots/*", "sighted/record/snapshots/*"],
    "half": [f"trials/{STOPPED_IN}/saved/{kind}-002-*" for kind in ("weights", "optimizer")],
}
CASES = [(state, kind) for state, own in ONLY_IN.items() for kind in KINDS + own]


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """A finished study, the same one stopped half-way, and a stranger to swap files with."""
    home = tmp_path_factory.mktemp("damage")
    with pytest.MonkeyPatch.context() as patch:
        cluster = InProcess(patch)
        made = {
            "finished": run_study(home / "finished", 60, METHOD),
            "stranger": run_study(home / "stranger", 70, METHOD.replace("+ self", "+ 2 * self")),
        }
        cluster.after_epoch = stop_half_way
        made["half"] = run_study(home / "half", 60, METHOD, code=130)
    return made


def stop_half_way(name, epoch):
    if (name, epoch) == (STOPPED_IN, 2):
        raise KeyboardInterrupt


def run_study(folder, images, method, code=0):
    folder.mkdir()
    inputs = samples.write_inputs(folder / "inputs", images)
    unsliced = samples.prepare(folder / "unsliced", samples.recipe(inputs))
    ids = samples.write_json(
        folder / "some.json", unsliced.questions("ood_test")["id"].tolist()[:9]
    )
    data = samples.prepare(folder / "data", samples.recipe(inputs, slice={"some": [ids]}))

    (folder / "damaged_method.py").write_text(method)
    settings = {
        "methods": {
            "butd": {"epochs": 3, "trials": 3},
            "mine": {"method": "damaged_method:Mine", "ladder": [1], "epochs": 1},
        },
        "pretrain": {"epochs": 2},
        "sampler": "sobol",
        "tolerance": images,
    }
    goodhart("run", study_file(folder, data.path, **settings), "--out", folder / "study", code=code)
    return folder / "study"


@pytest.fixture
def copy_of(studies, without_summary, monkeypatch):
    """Return a function that copies a study afresh, beside its data and its code."""
    InProcess(monkeypatch)

    def copy(state):
        original = studies[state]
        monkeypatch.chdir(original.parent)
        shutil.rmtree("harmed", ignore_errors=True)
        return shutil.copytree(original, original.with_name("harmed"))

    return copy


def results(folder):
    study = open_study(folder)
    table = study.table[[*TRIAL_COLUMNS, *study.record.score_columns, "loss"]]
    return table.to_json(double_precision=15), probes_of(study.record, study.picks)


def problems(folder):
    return [str(problem) for problem in verify(folder).problems]


def damage(path, rng):
    content = path.read_bytes()
    digits = [place for place, byte in enumerate(content) if byte in b"12345678"]
    if rng.random() < 0.4 or not digits:
        path.write_bytes(content[: rng.randrange(len(content) // 2)])
    else:  # Another digit leaves most files readable.
        place = rng.choice(digits)
        path.write_bytes(content[:place] + bytes([content[place] + 1]) + content[place + 1 :])


def swap(path, candidates, rng):
    others = [other for other in candidates if other.read_bytes() != path.read_bytes()]
    path.write_bytes(rng.choice(others).read_bytes() if others else b"{}")


def can_go_unnoticed(path):
    """Tell whether a study is as whole without this file.

    A snapshot is only a copy. Without its newest fact, a study has simply not come so far.
    """
    is_newest = path == max(path.parent.iterdir())
    has_snapshot = any(path.parents[1].glob("snapshots/*"))
    is_unfinished_log = path.parent.name == "facts" and not has_snapshot
    return path.parent.name == "snapshots" or (is_unfinished_log and is_newest)


@pytest.mark.slow
@pytest.mark.parametrize(("state", "kind"), CASES)
def test_harm_is_noticed_and_repaired(state, kind, studies, copy_of):
    rng = random.Random(f"{state} {kind} {os.environ.get('DAMAGE_SEED', 0)}")
    for how in rng.sample(["damage", "delete", "swap"], 3):
        folder = copy_of(state)
        path = rng.choice(sorted(folder.glob(kind)))
        is_harmless = how == "delete" and can_go_unnoticed(path)
        if how == "delete":
            path.unlink()
        elif how == "damage":
            damage(path, rng)
        else:
            swap(path, sorted([*folder.glob(kind), *studies["stranger"].glob(kind)]), rng)

        found = problems(folder)
        assert is_harmless or any(str(path.parent) in problem for problem in found), (how, path)

    # Repairs take most of the time, so only the last harm gets one.
    may_be_a_probe = kind == "sighted/record/files/*.json"  # Only `run` probes a user's method.
    if found and not may_be_a_probe:
        goodhart(*remedy(found[0]))
    if state == "half" or may_be_a_probe:
        goodhart("run", "study.yaml", "--out", folder)
    assert problems(folder) == []
    assert results(folder) == results(studies["finished"])


@pytest.mark.parametrize(
    "kind", ["study.json", "record/facts/*-configured.*", "sighted/record/facts/*-scored.*"]
)
def test_running_again_repairs_what_has_a_copy_or_can_be_derived(kind, studies, copy_of):
    folder = copy_of("half")
    damage(max(folder.glob(kind)), random.Random(kind))

    goodhart("run", "study.yaml", "--out", folder)

    assert results(folder) == results(studies["finished"])
    assert problems(folder) == []


@pytest.mark.parametrize("lost", ["fact", "predictions"])
def test_a_search_does_not_build_on_a_damaged_trial(lost, studies, copy_of):
    folder = copy_of("half")
    run = run_of(folder, "butd-s0-000")
    name = run.files[2] if lost == "fact" else run.checkpoints[1].predictions.name
    damage(folder / name, random.Random(0))

    command = remedy(goodhart("run", "study.yaml", "--out", folder, code=2).err)
    assert command[-2:] == ["--redo", "butd-s0-000"]
    assert "--redo butd-s0-000" in goodhart("sync", folder, code=2).err

    goodhart(*command)
    assert results(folder) == results(studies["finished"])
    assert problems(folder) == []


def test_a_study_without_its_sighted_root_reads_blind_until_it_is_synced(studies, copy_of):
    folder = copy_of("finished")
    shutil.rmtree(folder / "sighted")
    assert not StoredStudy.open(folder).sighted.has_scores
    assert open_study(folder).table["ood_test_all"].isna().all()

    goodhart("sync", folder)

    assert results(folder)[0] == results(studies["finished"])[0]


def test_sync_names_the_command_that_probes_a_users_method_again(studies, copy_of):
    folder = copy_of("finished")
    pick = open_study(folder).picked("in_domain", "mine").iloc[0]
    blob = StoredStudy.open(folder).sighted.attached[f"probes/{pick['id']}"]
    damage(folder / "sighted" / blob.name, random.Random(0))

    _, _, error = goodhart("sync", folder, code=2).err.partition("Error: ")
    goodhart(*remedy(error))

    assert results(folder) == results(studies["finished"])
