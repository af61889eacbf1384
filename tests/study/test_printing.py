"""What is printed gives away no credential, and does not steer the terminal."""

import io
import re

import pytest

from study.mlflow_access import in_brief, shown
from study.terminal import PrintableConsole
from study.tracking.address import for_a_shell
from tests.commands import free_port, goodhart
from tests.studies import InProcess, study_file

CLEARS_THE_SCREEN = "a\x1b[2J\x9b2J\x07\rb"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("https://s3cret@host/mlflow", "https://host/mlflow"),
        ("https://s3cret:x-oauth-basic@host", "https://host"),
        ("https://me:s3cret@host:5000", "https://host:5000"),
        ("https://me:p@s/s#s3cret@host", "https://host"),
        ("https://host/?access_token=s3cret&a=me@b", "https://host/"),
        ("https://host#s3cret", "https://host"),
        ("postgresql://host/db?sslpassword=s3cret", "postgresql://host/db"),
        ("sqlite:////me@home/mlflow.db?key=s3cret", "sqlite:////me@home/mlflow.db"),
    ],
)
def test_an_address_is_shown_without_its_credentials(uri, expected):
    assert shown(uri) == expected
    assert "s3cret" not in in_brief(OSError(f"No reply from {uri}/api"), uri)
    assert "s3cret" not in for_a_shell(uri)


def test_an_mlflow_that_is_down_does_not_give_its_token_away(tmp_path, monkeypatch):
    table = tmp_path / "runs.csv"
    table.write_text("method,trial,val_all,ood_test_all\nm,a,60,30\n")
    goodhart("import", tmp_path / "out", "--runs", table)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://s3cret@127.0.0.1:{free_port()}/?t=s3cret")

    printed = goodhart("sync", tmp_path / "out", code=1)

    assert "is behind" in printed.err
    assert "s3cret" not in printed.out + printed.err


def test_control_characters_in_names_are_spelled_out(data, tmp_path, monkeypatch):
    InProcess(monkeypatch)
    out = tmp_path / CLEARS_THE_SCREEN
    label = "a\x9b2J"  # A study file allows no lower control character.
    file = study_file(tmp_path, data.path, name=label, methods={label: {"method": "random_prior"}})

    outputs = [goodhart("run", file, "--out", out)]
    outputs += [goodhart(command, out) for command in ("status", "trials", "verify", "report")]
    outputs.append(goodhart("report", out, "--format", "markdown"))
    outputs.append(goodhart("predict", out, "--method", "other", code=2))

    for output in outputs:
        assert "u009b" in output.out + output.err
        assert not CONTROL.search(output.out + output.err)
    as_json = goodhart("trials", out, "--format", "json")
    assert not CONTROL.search(as_json.out)
    assert as_json.json[0]["method"] == label


def test_a_terminal_still_gets_our_own_colours():
    screen = io.StringIO()
    console = PrintableConsole(file=screen, force_terminal=True, color_system="standard")
    console.print("a\x1b[2J", style="bold", markup=False)
    assert screen.getvalue() == "\x1b[1ma\\u001b[2J\x1b[0m\n"
