"""Writes small logs, and imports them into the folder `out`."""

import json
import shlex
from pathlib import Path

import goodhart
from tests import commands


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_lines(name, records):
    write(name, "".join(json.dumps(record) + "\n" for record in records))


def run_import(arguments, code=0):
    """Return what the command printed, on one line."""
    output = commands.goodhart("import", "out", *shlex.split(arguments), code=code)
    return " ".join((output.out + output.err).split())


def refusal(arguments):
    message = run_import(arguments, code=2)
    assert not Path("out").exists()
    return message


def imported(arguments):
    run_import(arguments)
    return goodhart.load("out")


def two_picks(study, method=None, seed=None):
    """Return the trial, epoch and test score of the honest pick, and of the test-set pick."""
    picks = [study.pick(method, rule=rule, seed=seed) for rule in ("in_domain", "oracle")]
    return [(pick["trial"], pick["epoch"], round(pick["ood_test_all"], 6)) for pick in picks]
