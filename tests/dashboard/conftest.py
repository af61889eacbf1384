"""A folder with a study in each state that the dashboard must show."""

import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest

import goodhart
from goodhart.vqa.details import settings_of
from study.record.folder import StudyFolder
from study.record.info import Launch, now
from study.record.log import FACTS
from study.record.stored import StoredStudy
from tests.commands import ROOT

FAILED_TRIAL = "butd-s0-000"


def scores(methods):
    """Return a table of runs, with two seeds, two trials and two epochs for each method.

    In its second trial, method number n gives up n points in-domain for 2n on the test set.
    """
    rng = np.random.default_rng(0)
    rows = []
    for number, seed, strength, epoch in product(range(methods), (0, 1), (0, 1), (1, 2)):
        in_domain = 50 + epoch - number * strength + rng.random()
        ood = 20 + epoch + 2 * number * strength + rng.random()
        rows.append(
            {
                "method": f"m{number:02d}" if number else "baseline",
                "seed": seed,
                "trial": f"t{strength}",
                "strength": strength,
                "epoch": epoch,
                "val_all": in_domain,
                "id_test_all": in_domain,
                "ood_test_all": ood,
            }
        )
    return pd.DataFrame(rows)


def import_predictions(finished, out, scratch):
    """Import some of the finished study's picks, as if they had been trained elsewhere."""
    results = goodhart.load(finished)
    rules = {1: "in_domain", 2: "oracle"}  # By the epoch that their picks stand for.
    rows = []
    for method, seed, epoch in product(("butd", "zero_out"), (0, 1), rules):
        answers = [
            results.predictions(method, rule=rules[epoch], seed=seed, split=split)
            for split in ("val", "id_test", "ood_test")
        ]
        path = scratch / f"{method}-{seed}-{epoch}.json"
        pd.concat(answers).to_json(path, orient="records")
        rows.append(
            {"method": method, "seed": seed, "trial": "t", "epoch": epoch, "predictions": str(path)}
        )
    data = finished / settings_of(StoredStudy.open(finished).info).data
    goodhart.import_runs(out, runs=pd.DataFrame(rows), data=data, quiet=True)


def writable_copy(finished, path):
    """Copy the finished study without its retraining, and open it for writing."""
    shutil.copytree(finished, path, ignore=shutil.ignore_patterns("retrained"))
    return StoredStudy.open(path).upgraded()


def plan_trials(path, count):
    """Change how many trials a study plans, as a driver would."""
    stored = StoredStudy.open(path)
    stored.root.configure(stored.info.replace(planned_trials=count))


@pytest.fixture(scope="session")
def studies(finished, tmp_path_factory):
    """Return the folder. The study called `running` has a failed trial, and its lock is held."""
    root = tmp_path_factory.mktemp("studies")
    shutil.copytree(finished, root / "a-finished")

    running = writable_copy(finished, root / "running")
    for name in ("damaged", "no-scores", "unreadable"):
        shutil.copytree(root / "running", root / name)
    (root / "damaged" / FACTS / "000099-000000001-reported.0.json").write_text("{")
    shutil.rmtree(root / "no-scores/sighted")
    shutil.rmtree(root / "unreadable/record")

    unstarted = StoredStudy.create(StudyFolder(root / "unstarted"), running.info.id)
    unstarted.root.configure(running.info)

    goodhart.import_runs(root / "scores", runs=scores(24), quiet=True)
    import_predictions(finished, root / "predictions", tmp_path_factory.mktemp("answers"))

    released = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(ROOT / "tests/released/format-2.zip", released)
    without_retraining = shutil.ignore_patterns("retrained")
    shutil.copytree(released / "studies/frozen", root / "sliced", ignore=without_retraining)

    launches = [*running.info.launches, Launch(id="again", at=now(), version=goodhart.__version__)]
    running.root.configure(running.info.replace(launches=launches, planned_trials=99))
    running.root.end(FAILED_TRIAL, "failed", "the loss is not finite")
    with running.folder.locked():
        yield root
