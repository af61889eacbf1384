"""The report on a study that is not VQA, in every format."""

import csv
import io
import json
import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from goodhart.sections import report_of
from goodhart.tasks import audit_of
from study.record.frames import record_from_frames
from study.report.formats.data import table_frame, to_csv, to_json
from study.report.formats.html import to_html
from study.report.formats.latex import to_latex
from study.report.formats.markdown import to_markdown
from study.report.formats.text import print_document

pytestmark = pytest.mark.xdist_group("dashboard")

VQA_WORDS = re.compile(r"question|answer|image|butd|vqa|accuracy|yes/no|\bnan\b", re.IGNORECASE)


def study_of(groups=(), with_outcomes=False, test="ood_test"):
    """Return a study of two methods. The val split has scores for the `groups`."""
    rows = product(["erm", "irm"], range(3), [0, 1], [1, 2])
    checkpoints = pd.DataFrame(rows, columns=["method", "seed", "strength", "epoch"])
    checkpoints["trial"] = [
        f"{row.method}-{row.seed}-{row.strength}" for row in checkpoints.itertuples()
    ]

    rng = np.random.default_rng(0)
    outcomes = {}
    scores = {}
    for split in ("val", "id_test", "ood_test", "further"):
        outcomes[split] = pd.DataFrame(100 * (rng.random((len(checkpoints), 60)) < 0.6))
        scores[split] = pd.DataFrame({"all": outcomes[split].mean(axis="columns")})
    for group in groups:
        scores["val"][group] = scores["val"]["all"] - 1
        scores["ood_test"][group] = scores["ood_test"]["all"] - 1

    record = record_from_frames(checkpoints, scores, outcomes if with_outcomes else None, "erm")
    return audit_of(record, test)


def as_text(document):
    console = Console(file=io.StringIO(), width=80)
    print_document(document, console)
    return console.file.getvalue()


@pytest.mark.parametrize("options", [{}, {"with_outcomes": True}, {"groups": ["low", "high"]}])
def test_no_format_has_a_vqa_word(options):
    document = report_of(study_of(**options))

    for write in (as_text, to_markdown, to_latex, to_json, to_csv):
        assert not VQA_WORDS.findall(write(document))
    captions = [f"{figure.title} {figure.caption}" for figure in document.figures]
    assert not VQA_WORDS.findall(" ".join(captions))


@pytest.mark.slow
def test_the_html_has_no_vqa_word():
    html = to_html(report_of(study_of(with_outcomes=True)))

    assert "<svg" in html
    assert not VQA_WORDS.findall(html)


def test_only_a_study_with_groups_has_a_column_of_them():
    without_groups = report_of(study_of()).only("headline").tables[0]
    with_groups = report_of(study_of(groups=["low"])).only("headline").tables[0]

    assert "group" not in without_groups.keys
    assert with_groups.keys == [
        "method",
        "group",
        "seeds",
        "honest_id_test",
        "honest_ood_test",
        "test_set_ood_test",
        "gap",
        "notes",
    ]


@pytest.mark.parametrize("test", ["ood_test", "id_test"])
def test_no_key_hides_another_even_if_groups_are_called_low_and_high(test):
    for table in report_of(study_of(groups=["low", "high"], test=test)).tables:
        beside = {f"{key}_{end}" for key, end in product(table.keys, ("low", "high", "sd"))}
        assert len(set(table.keys)) == len(table.keys), table.key
        assert not beside.intersection(table.keys), table.key


def test_programs_get_keys_and_the_tasks_word_for_an_interval():
    gains = report_of(study_of(with_outcomes=True)).only("gains")
    key = "difference_seeds_and_sampling"

    table = json.loads(to_json(gains))["tables"]["gains"]
    (from_csv,) = csv.DictReader(to_csv(gains).splitlines())

    cell = table["rows"][0][key]
    assert table["headings"][key] == "Difference (seeds and test sampling)"
    assert cell["interval"] == "seeds and examples"
    assert float(from_csv[f"{key}_low"]) == cell["low"]
    assert list(from_csv) == list(table_frame(gains.tables[0]))
