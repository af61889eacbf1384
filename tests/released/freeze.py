"""Freezes what this checkout stores and prints. Run it once for each new format, at its release:

python -m tests.released.freeze tests/released/format-N.zip
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import typer

from study.cli import app
from tests import samples
from tests.commands import BIN

HERE = Path(__file__).parent
SOURCES = "--questions inputs/questions.json --annotations inputs/annotations.json --cues attention=inputs/cues.json"
SETUP = [
    f"prepare data {SOURCES} --objects inputs/instances.json --word-vectors inputs/glove.txt --shift 0.8 "
    "--extra-test further=inputs/further.csv --slice counting=inputs/counting.json",
    f"prepare unshifted {SOURCES} --features data --shift 0",
    "run study.yaml --out studies/frozen",
]
PRINTED = {
    "trials.json": "trials studies/frozen --format json",
    "trials.csv": "trials studies/frozen --format csv",
    "report.json": "report studies/frozen --format json",
    "report.csv": "report studies/frozen --format csv",
    "status.json": "status studies/frozen --format json",
    "inspect.json": "inspect data --format json",
    "methods.json": "methods --format json",
    "honest.json": "predict studies/frozen --method butd",
    "oracle.json": "predict studies/frozen --method mine --rule oracle --seed 1 --split ood_test",
    "score.json": "score --annotations inputs/annotations.json --predictions printed/oracle.json --format json",
    "compare.json": "compare --annotations inputs/annotations.json --predictions printed/honest.json "
    "--predictions printed/oracle.json --format json",
}
EXTENSION = "--set seeds=[0,1,2] --set search_seeds=[0,1,2] --set methods.mine.ladder=[1,3]"


def freeze(folder):
    def goodhart(command):
        return subprocess.check_output([BIN / "goodhart", *command.split()], cwd=folder)

    (samples.write_inputs(folder / "inputs", 160) / "features.tsv").unlink()
    (folder / "inputs/further.csv").write_text(
        "question,answer,image\nIs there a dog?,yes,3\nHow many cats?,2,4\n"
    )
    asked = json.loads((folder / "inputs/questions.json").read_text())["questions"]
    samples.write_json(
        folder / "inputs/counting.json",
        [q["question_id"] for q in asked if "many" in q["question"]],
    )
    for name in ("study.yaml", "every_hook.py"):
        shutil.copy(HERE / name, folder)
    for command in SETUP:
        goodhart(command)
    printed = folder / "printed"
    printed.mkdir()
    for name, command in PRINTED.items():
        (printed / name).write_bytes(goodhart(command))
    (printed / "commands.json").write_text(json.dumps(PRINTED))
    helps = {
        name: goodhart(f"{name} --help").decode() for name in typer.main.get_command(app).commands
    }
    flags = {
        name: dict(re.findall(r"^  (--[\w-]+)(?: [\[<](\S+\|\S+)[\]>])?", text, re.M))
        for name, text in helps.items()
    }
    (printed / "flags.json").write_text(json.dumps(flags))

    shutil.copytree(folder / "studies/frozen", folder / "studies/extended")
    goodhart(f"run study.yaml --out studies/extended {EXTENSION}")
    (printed / "extended.json").write_bytes(goodhart("trials studies/extended --format json"))
    shutil.rmtree(folder / "studies/extended")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        freeze(Path(scratch))
        for path in sorted(Path(scratch).rglob("*.*")):
            if path.is_file() and path.suffix not in (".db", ".lock", ".pyc"):
                archive.write(path, path.relative_to(scratch))
