import os
import shutil
from itertools import product

import msgspec
import numpy as np
import pandas as pd
import pytest

import goodhart as api
from study.store.folder import StudyFolder
from tests.commands import ROOT


def scores(methods, seeds=(0, 1)):
    """Method number `n` gives up `n` points in-domain for `2 n` on the test set, in its second trial."""
    rng, rows = np.random.default_rng(0), []
    for n, seed, strength, epoch in product(range(methods), seeds, (0, 1), (1, 2)):
        val, test = (
            50 + epoch - n * strength + rng.random(),
            20 + epoch + 2 * n * strength + rng.random(),
        )
        rows.append(
            (
                f"m{n:02d}" if n else "baseline",
                seed,
                f"t{strength}",
                strength,
                epoch,
                val,
                val,
                test,
            )
        )
    names = [
        "method",
        "seed",
        "trial",
        "strength",
        "epoch",
        "val_all",
        "id_test_all",
        "ood_test_all",
    ]
    return pd.DataFrame(rows, columns=names)


def import_predictions(finished, out, scratch):
    study, rows = api.load(finished), []
    for method in ("butd", "zero_out"):
        for seed in (0, 1):
            for epoch, rule in enumerate(("in_domain", "oracle"), start=1):
                splits = ("val", "id_test", "ood_test")
                answers = pd.concat(
                    study.predictions(method, rule=rule, seed=seed, split=split) for split in splits
                )
                answers.to_json(path := scratch / f"{method}-{seed}-{epoch}.json", orient="records")
                rows.append(
                    {
                        "method": method,
                        "seed": seed,
                        "trial": "t",
                        "epoch": epoch,
                        "predictions": str(path),
                    }
                )
    api.import_runs(
        out, runs=pd.DataFrame(rows), data=finished / StudyFolder(finished).manifest().study.data
    )


@pytest.fixture(scope="session")
def studies(finished, tmp_path_factory):
    """A folder with a study in each state. The one called `running` has a failed trial, and its lock is held."""
    root = tmp_path_factory.mktemp("studies")
    shutil.copytree(finished, root / "a-finished")
    for name in ("damaged", "no-manifest", "no-scores", "running", "unstarted"):
        shutil.copytree(
            finished, root / name, ignore=shutil.ignore_patterns("retrained", "weights-*")
        )
    os.truncate(root / "damaged/sighted/records.parquet", 100)
    for path in root.glob("no-manifest/study.*"):
        path.unlink()
    for path in ("no-scores/sighted", "unstarted/sighted", "unstarted/trials"):
        shutil.rmtree(root / path)
    (root / "unstarted/progress.json").unlink()
    api.import_runs(root / "scores", runs=scores(24), quiet=True)
    import_predictions(finished, root / "predictions", tmp_path_factory.mktemp("answers"))
    shutil.unpack_archive(
        ROOT / "tests/released/format-2.zip", released := tmp_path_factory.mktemp("released")
    )
    shutil.copytree(
        released / "studies/frozen", root / "sliced", ignore=shutil.ignore_patterns("retrained")
    )
    running = StudyFolder(root / "running")
    progress = running.progress()
    progress.trials[0].state, progress.trials[0].error = "failed", "the loss is not finite"
    running.write_progress(msgspec.structs.replace(progress, finished=False, planned=99))
    with running.locked():
        yield root
