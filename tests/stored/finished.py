"""A real study with something of everything, and labels that would misbehave if they were not text.

Tests that only read a study unpack `finished.zip`, and need no Ray. To make that anew:

    python -m tests.stored.finished
"""

import tempfile
import zipfile
from pathlib import Path

from tests import samples
from tests.commands import goodhart
from tests.studies import HOSTILE, study_file

ARCHIVE = Path(__file__).with_suffix(".zip")
STUDY = "studies/finished"
_KEPT = "data/**/*", "unshifted/**/*", "inputs/annotations.json", f"{STUDY}/**/*"
_FURTHER = "question,answer,image\nIs there a dog?,yes,3\nWhat color is the cat?,red,4\n"

_HINT = {"method": "hint", "ladder": [2], "epochs": 1}
_METHODS = {
    "butd": {"epochs": 4},
    "inverted_prior": {},
    HOSTILE[0]: {
        "method": "random_image",
        "ladder": [5, 12],
        "refine": 1,
        "trials": 2,
        "epochs": 2,
    },
    HOSTILE[1]: _HINT,
    HOSTILE[2]: _HINT | {"params": {"cues": "fixed_random"}},
    "zero_out": {"ladder": [2], "epochs": 1},
}


def run(folder):
    """Prepare the data and run the study in this folder, and return the study's path."""
    further = folder / "extra.csv"
    further.write_text(_FURTHER)
    data = samples.tiny_data(folder, 300, extra_test={"further": [further]})
    cues = {"attention": [folder / "inputs/cues.json"]}
    recipe = samples.recipe(folder / "inputs", shift=0, cues=cues)
    unshifted = samples.prepare(folder / "unshifted", recipe)

    file = study_file(
        folder,
        data.path,
        methods=_METHODS,
        seeds=[0, 1],
        pretrain={"epochs": 4},
        layout="shrestha-2020",
        retrain_on=str(unshifted.path),
    )
    goodhart("run", file, "--out", folder / STUDY)
    return folder / STUDY


def unpack(folder):
    """Lay the stored study and its data out as `run` does, and return the study's path."""
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(folder)
    return folder / STUDY


def store():
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch))
        paths = [path for pattern in _KEPT for path in Path(scratch).glob(pattern)]
        with zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(paths):
                if path.is_file() and path.name != "mlflow.json" and ".leases" not in path.parts:
                    archive.write(path, path.relative_to(scratch))


if __name__ == "__main__":
    store()
