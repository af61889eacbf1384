"""No sealed label or score has any bearing on a function's search."""

import numpy as np
import pytest

from study.execution import trial
from study.record.stored import StoredStudy
from tests.commands import goodhart
from tests.functions.kit import NOISY, OwnStudy

SEARCH = {
    "prune": True,
    "seeds": [0, 1],
    "search_seeds": [0],
    "methods": {
        "erm": {},
        "mine": {"ladder": [1, 4], "refine": 1, "trials": 8, "space": {"x": {"low": 0, "high": 1}}},
    },
}


def with_sealed_labels(labels):
    return lambda table: table.assign(label=table["label"].where(table["split"] == "val", labels))


def test_scrambled_sealed_labels_change_nothing_but_the_test_scores(here, tmp_path):
    original, scrambled = OwnStudy(tmp_path / "original"), OwnStudy(tmp_path / "scrambled")
    scrambled.relabel(with_sealed_labels(np.random.default_rng(0).integers(2, size=60)))
    for study in (original, scrambled):
        study.settings(**SEARCH)
        study.function(NOISY)
        study.run()

    runs = StoredStudy.open(original.out).root.trials
    assert {run.start.origin for run in runs} == {"ladder", "refine", "search", "rerun"}
    assert "pruned" in {run.state for run in runs}
    assert scrambled.blind_results() == original.blind_results()
    assert scrambled.column("ood_test_all") != original.column("ood_test_all")


@pytest.mark.parametrize("report", ["scores=own", "outcomes={s: [x, x] for s, x in own.items()}"])
def test_other_test_scores_from_the_function_change_nothing_else(here, tmp_path, report):
    studies = []
    for test_score in ("val", "1 - val if epoch != 1 else np.nan"):
        study = OwnStudy(tmp_path / str(len(studies)))
        study.settings(labels=None, **SEARCH)
        study.function(f"""
            rng = random.Random(repr((trial.seed, sorted(trial.params.items()))))
            for epoch in range(1, 5):
                val = rng.random()
                own = dict(val=val, ood_test={test_score})
                trial.report(epoch, {report})
        """)
        study.run()
        studies.append(study)

    first, second = studies
    assert first.blind_results() == second.blind_results()
    assert first.column("ood_test_all") != second.column("ood_test_all")


def test_a_test_score_that_a_function_reports_is_stored_on_the_sighted_side_alone(own):
    own.settings(labels=None)
    own.function("trial.report(1, scores={'val': 1.5, 'ood_test': 8642 / 1000})")

    own.run()

    files = [path for path in own.out.rglob("*") if path.is_file()]
    holders = [path for path in files if b"8.642" in path.read_bytes()]
    assert {path.relative_to(own.out).parts[0] for path in holders} == {"sighted"}


def test_a_worker_is_given_no_label(own, monkeypatch):
    own.relabel(lambda table: table.assign(label="zq" + table["label"].astype(str)))
    own.function("trial.report(1, predictions={name: ['x'] * 20 for name in each(0)})")
    given = []

    def spy(self, assignment, *others, real=trial.Trial.__init__):
        given.append(repr(assignment).encode())
        real(self, assignment, *others)

    def read(self, blob, real=trial.Trial.read):
        given.append(real(self, blob))
        return given[-1]

    monkeypatch.setattr(trial.Trial, "__init__", spy)
    monkeypatch.setattr(trial.Trial, "read", read)
    own.run()

    assignment, *tables = given
    assert b"zq" not in assignment
    assert b"labels.csv" not in assignment
    assert len(tables) == 3
    assert not any(b"label" in table for table in tables)


def test_missing_sealed_labels_fail_no_trial_and_can_be_given_later(own):
    intact = own.labels.read_bytes()
    own.relabel(with_sealed_labels(None))
    own.function("trial.report(1, predictions=each(right(15), test=3))")

    assert "The study runs all the same" in own.run("--sealed", own.labels).err
    assert own.column("val_all") == [75]

    own.labels.write_bytes(intact)
    goodhart("sync", own.out)
    assert own.column("ood_test_all") == [15]
