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


def run(folder):
    """Prepare the data and run the study in this folder, and return the study's path."""
    (folder / "extra.csv").write_text(
        "question,answer,image\nIs there a dog?,yes,3\nWhat color is the cat?,red,4\n"
    )
    data = samples.tiny_data(
        folder, 300, extra_tests={"further": samples.QuestionFiles([folder / "extra.csv"])}
    )
    cues = {"attention": folder / "inputs/cues.json"}
    unshifted = samples.prepare(
        folder / "unshifted", samples.recipe(folder / "inputs", shift=0, cues=cues)
    )
    hint = {"method": "hint", "ladder": [2], "epochs": 1}
    methods = {
        "butd": {"epochs": 4},
        "inverted_prior": {},
        HOSTILE[0]: {
            "method": "random_image",
            "ladder": [5, 12],
            "refine": 1,
            "trials": 2,
            "epochs": 2,
        },
        HOSTILE[1]: hint,
        HOSTILE[2]: hint | {"params": {"cues": "fixed_random"}},
        "zero_out": {"ladder": [2], "epochs": 1},
    }
    settings = {
        "seeds": [0, 1],
        "pretrain": {"epochs": 4},
        "layout": "shrestha-2020",
        "retrain_on": str(unshifted.path),
    }
    goodhart(
        "run", study_file(folder, data.path, methods=methods, **settings), "--out", folder / STUDY
    )
    return folder / STUDY


def unpack(folder):
    """Lay the stored study and its data out as `run` does, and return the study's path."""
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(folder)
    return folder / STUDY


def store():
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch))
        paths = sorted(
            path for pattern in _KEPT for path in Path(scratch).glob(pattern) if path.is_file()
        )
        with zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in paths:
                if path.name not in (".lock", "mlflow.json"):
                    archive.write(path, path.relative_to(scratch))


if __name__ == "__main__":
    store()
