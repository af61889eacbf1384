"""Each kind of file is damaged, deleted and swapped, in a finished and in a half-finished study.

`verify` must notice. Following the remedies that it names must then give the records of an undisturbed run.
"""

import json
import os
import random
import shutil

import pytest

from study.audit.study import Study
from study.commands.verifying import verify
from study.store.sighted import TRIAL_COLUMNS
from tests import samples
from tests.commands import goodhart
from tests.studies import InProcess, remedy, study_file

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
    "study.spare.json",
    "study.yaml",
    "optuna.journal",
    "progress.json",
    "answers.json",
    "priors.parquet",
    "questions/*",
    "code/*",
    "trials/*-00[01]/epoch-*",
    "trials/*-00[01]/weights-*",
    "pretrained/*/epoch-*",
    "pretrained/*/weights-*",
    "sighted/records.parquet",
    "sighted/credits/*/*",
    "sighted/answers/*",
    "sighted/seal.json",
    "sighted/subsets.json",
    "sighted/split_check.json",
]
ONLY = {
    "finished": ["sighted/probes/*", "sighted/boxes.json"],
    "half": [f"trials/{STOPPED_IN}/{kind}-002*" for kind in ("epoch", "weights", "optimizer")],
}


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """A finished study, the same one stopped half-way, and a stranger with the same file names to swap with."""
    home, found = tmp_path_factory.mktemp("damage"), {}

    def stop(name, epoch):
        if (name, epoch) == (STOPPED_IN, 2):
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        cluster = InProcess(patch)
        for name, images, strength in (
            ("finished", 60, "self"),
            ("half", 60, "self"),
            ("stranger", 70, "2 * self"),
        ):
            (folder := home / name).mkdir()
            data = samples.prepare(folder / "data", recipe_with_a_slice(folder / "inputs", images))
            (folder / "damaged_method.py").write_text(METHOD.replace("+ self", f"+ {strength}"))
            mine = {"method": "damaged_method:Mine", "ladder": [1], "epochs": 1}
            methods = {"butd": {"epochs": 3, "trials": 3}, "mine": mine}
            settings = {
                "methods": methods,
                "pretrain": {"epochs": 2},
                "sampler": "sobol",
                "tolerance": images,
            }
            cluster.after_epoch = stop if name == "half" else lambda *_: None
            file = study_file(folder, data.path, **settings)
            goodhart("run", file, "--out", folder / "study", code=130 if name == "half" else 0)
            found[name] = folder / "study"
    return found


def recipe_with_a_slice(folder, images):
    inputs = samples.write_inputs(folder, images)
    probe = samples.prepare(folder / "unsliced", samples.recipe(inputs))
    ids = samples.write_json(folder / "some.json", probe.questions("ood_test")["id"].tolist()[:9])
    return samples.recipe(inputs, slices={"some": [ids]})


def records(folder):
    study = Study.open(folder)
    probes = {
        path.name: json.loads(path.read_text()) | {"checksum": 0}
        for path in folder.glob("sighted/probes/*")
    }
    table = study.table[[*TRIAL_COLUMNS, *study.scores, "loss"]]
    return (
        table.to_json(double_precision=15),
        [(each.trial, each.values) for each in study.progress.trials],
        probes,
    )


def harm(how, path, stranger, rng):
    content = path.read_bytes()
    if how == "delete":
        path.unlink()
    elif how == "swap":
        path.write_bytes(stranger.read_bytes())
    elif rng.random() < 0.4:
        ends = [place + 1 for place in range(len(content) // 2) if content[place] == ord("\n")]
        path.write_bytes(
            content[
                : rng.choice(ends)
                if path.suffix == ".journal"
                else rng.randrange(len(content) // 2)
            ]
        )
    else:  # Another digit leaves most files readable.
        place = rng.choice([place for place, byte in enumerate(content) if byte in b"12345678"])
        path.write_bytes(content[:place] + bytes([content[place] + 1]) + content[place + 1 :])


def problems(folder):
    return [str(problem) for verification in verify(folder) for problem in verification.problems]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("state", "kind"), [(state, kind) for state in ONLY for kind in KINDS + ONLY[state]]
)
def test_harm_is_noticed_and_mended(state, kind, studies, monkeypatch):
    InProcess(monkeypatch)
    monkeypatch.setattr("study.cli.outcome.show_outcome", lambda *_: None)
    original = studies[state]
    monkeypatch.chdir(original.parent)
    rng, folder = (
        random.Random(f"{state} {kind} {os.environ.get('DAMAGE_SEED', 0)}"),
        original.with_name("harmed"),
    )
    # Mending takes the time, so it follows only the last. DAMAGE_SEED gives other draws.
    for how in rng.sample(["damage", "delete", "swap"], 3):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(original, folder)
        path = rng.choice(sorted(folder.glob(kind)))
        others = [*folder.glob(kind), *studies["stranger"].glob(kind.replace("optimizer", "w*"))]
        others = [other for other in sorted(others) if other.read_bytes() != path.read_bytes()]
        harm(how, path, rng.choice(others or [original / "study.json"]), rng)
        found = problems(folder)
        assert found, f"{how} {path}"
        # A running trial without its last record looks like one that has not come so far.
        assert str(path.parent) in found[0] or (STOPPED_IN, how) == (path.parent.name, "delete"), (
            found
        )
    goodhart(*remedy(found[0]))
    if state == "half" or "probes" in kind:  # Only `run` probes a user's method.
        goodhart("run", "study.yaml", "--out", folder)
    assert problems(folder) == []
    assert records(folder) == records(studies["finished"])


@pytest.mark.parametrize(
    "kind", ["study.json", "optuna.journal", "progress.json", "trials/*-000/epoch-*", "sighted/*.*"]
)
def test_running_again_mends_it_or_refuses(kind, studies, monkeypatch):
    InProcess(monkeypatch)
    monkeypatch.setattr("study.cli.outcome.show_outcome", lambda *_: None)
    state = "half"
    monkeypatch.chdir(studies[state].parent)
    shutil.rmtree("again", ignore_errors=True)
    folder = shutil.copytree(studies[state], studies[state].with_name("again"))
    rng = random.Random(f"{state} {kind}")
    harm("damage", rng.choice(sorted(folder.glob(kind))), None, rng)
    command = "run", "study.yaml", "--out", folder
    if kind.startswith("trials"):
        command = remedy(goodhart(*command, code=2).err)
        assert remedy(goodhart("sync", folder, code=2).err.partition("Error: ")[2]) == command
    goodhart(*command)
    assert records(folder) == records(studies["finished"])
    assert "whole and consistent" in goodhart("verify", folder).out
