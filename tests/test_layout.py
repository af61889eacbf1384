"""The engine, `study/`, knows no task. Only its migrations, which read VQA studies, may."""

import re

from tests.commands import ROOT

ENGINE = ROOT / "study"
MIGRATIONS = ENGINE / "record/migrations"
VQA_WORD = re.compile("question|answer|image|butd|vqa", re.IGNORECASE)

# The engine must tell this project's packages from a user's modules, and so lists their names.
QUOTED_PACKAGE_NAME = '"vqa_data"'


def engine_files():
    paths = [
        path
        for path in sorted(ENGINE.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts and MIGRATIONS not in path.parents
    ]
    assert ENGINE / "audit/study.py" in paths
    return paths


def test_no_file_of_the_engine_is_named_after_vqa():
    names = [str(path.relative_to(ROOT)) for path in engine_files()]
    assert [name for name in names if VQA_WORD.search(name)] == []


def test_no_text_in_the_engine_speaks_of_vqa():
    mentions = []
    for path in engine_files():
        lines = path.read_text(encoding="utf-8").splitlines()
        for number, line in enumerate(lines, start=1):
            if VQA_WORD.search(line.replace(QUOTED_PACKAGE_NAME, "")):
                mentions.append(f"{path.relative_to(ROOT)}:{number}: {line.strip()}")
    assert mentions == []
