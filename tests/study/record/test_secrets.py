"""A marked secret goes into every place where a user's text can, and an export is searched for it.

It may turn up only in a file whose line in the printed list names that place.
"""

import io
import re
import zipfile

import pandas as pd
import pytest
import safetensors.numpy

from goodhart.tasks import open_study
from study.record.outputs import outputs_in
from study.record.stored import StoredStudy
from tests import samples
from tests.commands import goodhart
from tests.released.archives import unpack
from tests.studies import setting

# Each place's marker, and the words by which the list must own up to it.
LISTED = {
    "name": "settings",
    "label": "settings",
    "param": "settings",
    "space": "settings",
    "datafolder": "settings|data set's name",
    "comment": "source",
    "docstring": "source",
    "logged": "source",
    "oldkey": "settings that were changed",
    "question": "questions",
    "method": "settings",
    "trial": "names of your runs",
    "header": "table's columns",
}
MARKER = re.compile(rb"zq([a-z]+)qz")

METHOD = '''
from trainables.methods import Method

from secret_old_helper import X  # zqcommentqz


class Mine(Method):
    """Has zqdocstringqz."""

    class Params(Method.Params):
        strength: float = 1.0
        token: str = ""
        choice: str = ""

    def loss(self, model, batch):
        print("zq" + "printedqz")
        self.log("zqloggedqz", model(batch).mean() * X)
        if self.params.strength == 9:
            raise RuntimeError("zq" + "errorqz")
        return super().loss(model, batch)
'''


def text_of(name, content):
    """Return a file's content, with all that is compressed in it unpacked."""
    if not name.endswith(".parquet"):
        return content
    return repr(pd.read_parquet(io.BytesIO(content)).to_dict("list")).encode()


def markers_exported(folder, archive, *options):
    """Export a study, hold each marker to the printed list, and return all that were found."""
    printed = goodhart("export", folder, archive, *options).out
    table = printed.split("\n\n")[1]
    lines = dict(line.split(maxsplit=1) for line in re.sub(r"\n +", " ", table).splitlines())
    lines["report.html"] = lines["record/"] + lines["sighted/"]

    found = set()
    with zipfile.ZipFile(archive) as zip_file:
        for name in zip_file.namelist():
            (line,) = [lines[path] for path in lines if name == path or name.startswith(path)]
            text = name.encode() + text_of(name, zip_file.read(name))
            for place in {match.decode() for match in MARKER.findall(text)}:
                is_the_list = name == "contents.txt" and place in LISTED
                assert is_the_list or re.search(LISTED.get(place, "NOWHERE"), line), (place, name)
                found.add(place)
    return found, printed


def litter(folder, outside):
    outside.write_text("KEY = 'zqlinkedqz'")
    for place in ("", "code", "record", "record/files", "sighted"):
        (folder / place).mkdir(exist_ok=True)
        (folder / place / "stray.py").write_text("KEY = 'zqstrayqz'")
        (folder / place / "link.py").symlink_to(outside)


def test_a_study_that_was_run(scene, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "https://zqtokenqz@127.0.0.1:9")
    home = tmp_path / "zqhomeqz"
    home.mkdir()
    inputs = samples.write_inputs(home / "inputs")
    questions = inputs / "questions.json"
    questions.write_text(questions.read_text().replace("?", " zqquestionqz?"))
    data = samples.prepare(home / "zqdatafolderqz", samples.recipe(inputs))
    scene.method.write_text(METHOD)
    (tmp_path / "secret_old_helper.py").write_text("X = 1  # zqunusedqz")
    entry = "methods.zqlabelqz"
    command = *scene.command, "--data", data.path
    command += (
        *setting(
            "name=zqnameqz",
            "methods={zqlabelqz: {method: 'own_method:Mine', ladder: [9], epochs: 1, trials: 1}}",
            f"{entry}.space={{choice: [zqspaceqz]}}",
        ),
    )
    dropped = "methods.zqoldkeyqz={method: 'own_method:Mine', params: {token: zqdroppedqz}}"
    scene.edit(scene.method, "strength == 9", "strength == 9 or 'dropped' in self.params.token")
    goodhart(*command, *setting(f"{entry}.params.token=zqoldparamqz", dropped), code=1)
    scene.edit(scene.method, "from secret_old_helper import X", "X = 1")
    goodhart(*command, *setting(f"{entry}.params.token=zqparamqz"), "--redo", "zqlabelqz", code=1)
    study_file = scene.out / "study.yaml"
    study_file.write_text("# zqnoteqz\n" + study_file.read_text())
    litter(scene.out, tmp_path / "private.py")
    assert "zqerrorqz" in goodhart("status", scene.out).out
    assert "zqoldparamqz" in goodhart("verify", scene.out).out

    found, printed = markers_exported(scene.out, tmp_path / "paper.zip")

    assert found == LISTED.keys() - {"method", "trial", "header"}
    assert "methods.zqlabelqz.params.token" in printed


def test_runs_that_were_imported(tmp_path):
    table = tmp_path / "zqfileqz.csv"
    table.write_text(
        "method,trial,val_all,ood_test_all,zqheaderqz,lr,params\n"
        'zqmethodqz,zqtrialqz,60,30,s3://zqcellqz,0.1,"{""a"": [""zqnestedqz""]}"\n'
        "zqmethodqz,b,50,40,other,0.2,zqbareqz\n"
    )
    goodhart("import", tmp_path / "out", "--runs", table)
    litter(tmp_path / "out", tmp_path / "private.py")

    found, _ = markers_exported(tmp_path / "out", tmp_path / "paper.zip")

    assert found == {"method", "trial", "header"}
    zipfile.ZipFile(tmp_path / "paper.zip").extractall(tmp_path / "paper")
    first, second = [trial.params for trial in open_study(tmp_path / "paper").trials.values()]
    assert (first["lr"], second["lr"]) == (0.1, 0.2)
    assert first["zqheaderqz"] != second["zqheaderqz"]


@pytest.mark.slow
def test_a_study_of_an_earlier_format(tmp_path):
    folder = unpack("format-2", tmp_path) / "studies/frozen"
    litter(folder, tmp_path / "private.py")
    assert markers_exported(folder, tmp_path / "paper.zip")[0] == set()


@pytest.mark.slow
def test_no_test_question_has_a_prediction_in_an_export_without_answers(finished, tmp_path):
    """Given its predictions, each exact score would be an equation in the answers."""
    goodhart("export", finished, tmp_path / "paper.zip", "--no-answers")
    paper = tmp_path / "paper"
    zipfile.ZipFile(tmp_path / "paper.zip").extractall(paper)

    arrays = [safetensors.numpy.load_file(path) for path in paper.rglob("*.safetensors")]
    assert {split for by_split in arrays for split in by_split} == {"val"}
    assert list(outputs_in(StoredStudy.open(paper / "retrained").root)) == []

    data = finished.parents[1] / "data"
    verified = goodhart("verify", paper, "--data", data).out
    assert "every val score again" in verified
    assert "No test score was recomputed" in verified
    assert open_study(paper).gaps.equals(open_study(finished).gaps)
