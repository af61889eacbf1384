"""Freeze what this checkout stores and prints. Run it once for each new format, at its release:

python -m tests.released.freeze tests/released/format-N.zip
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import typer

from goodhart.cli import app
from tests import samples
from tests.commands import BIN
from tests.released.archives import pack

HERE = Path(__file__).parent
ANNOTATIONS = "--annotations inputs/annotations.json"
SOURCES = f"--questions inputs/questions.json {ANNOTATIONS} --cues attention=inputs/cues.json"
SETUP = [
    f"prepare data {SOURCES} --objects inputs/instances.json --word-vectors inputs/glove.txt "
    "--shift 0.8 --extra-test further=inputs/further.csv --slice counting=inputs/counting.json",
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
    "score.json": f"score {ANNOTATIONS} --predictions printed/oracle.json --format json",
    "compare.json": f"compare {ANNOTATIONS} --predictions printed/honest.json "
    "--predictions printed/oracle.json --format json",
}
EXTENSION = "--set seeds=[0,1,2] --set search_seeds=[0,1,2] --set methods.mine.ladder=[1,3]"
FURTHER = "question,answer,image\nIs there a dog?,yes,3\nHow many cats?,2,4\n"
FLAG_AND_CHOICES = re.compile(r"^  (--[\w-]+)(?: [\[<](\S+\|\S+)[\]>])?", re.MULTILINE)


def goodhart(folder, command):
    return subprocess.check_output([BIN / "goodhart", *command.split()], cwd=folder)


def write_inputs(folder):
    inputs = samples.write_inputs(folder / "inputs", 160)
    (inputs / "features.tsv").unlink()
    (inputs / "further.csv").write_text(FURTHER)
    questions = json.loads((inputs / "questions.json").read_text())["questions"]
    counting = [each["question_id"] for each in questions if "many" in each["question"]]
    samples.write_json(inputs / "counting.json", counting)
    for name in ("study.yaml", "every_hook.py"):
        shutil.copy(HERE / name, folder)


def print_outputs(folder):
    printed = folder / "printed"
    printed.mkdir()
    for name, command in PRINTED.items():
        (printed / name).write_bytes(goodhart(folder, command))
    (printed / "commands.json").write_text(json.dumps(PRINTED))

    flags = {}
    for command in typer.main.get_command(app).commands:
        help_text = goodhart(folder, f"{command} --help").decode()
        flags[command] = dict(FLAG_AND_CHOICES.findall(help_text))
    (printed / "flags.json").write_text(json.dumps(flags))

    extended = shutil.copytree(folder / "studies/frozen", folder / "studies/extended")
    goodhart(folder, f"run study.yaml --out {extended} {EXTENSION}")
    (printed / "extended.json").write_bytes(goodhart(folder, f"trials {extended} --format json"))
    shutil.rmtree(extended)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder)
        for command in SETUP:
            goodhart(folder, command)
        print_outputs(folder)
        pack(folder, sys.argv[1])


if __name__ == "__main__":
    main()
