"""The one-screen report, and the files for a paper."""

import re
import subprocess
from itertools import product

import numpy as np
import pandas as pd
import pytest

import goodhart as api
from study.audit.scale import POINTS, Scale
from study.audit.statistics import Estimate
from study.report.document import count, mean, number
from tests import needs
from tests.commands import goodhart
from tests.functions.kit import NOISY, OwnStudy
from tests.studies import InProcess

ARTICLE = r"""\documentclass[twocolumn]{article}
\usepackage{array,booktabs,graphicx}
\begin{document}
\input{my_results/selection} See Tables~\ref{tab:results} and~\ref{tab:settings}.
\input{my_results/front} \input{my_results/results} \input{my_results/settings}
\end{document}
"""
# What each method gains on the test set and in-domain, and how much its seeds differ.
EIGHT_METHODS = {
    "erm": (0, 0, 0.1),
    "group_dro_50%": (20, 0, 0.1),
    "mix & match": (20, -20, 0.1),
    "gradient_supervision": (-20, 0, 0.1),
    "invariant_risk_minimisation_v2": (3, 0, 4),
    "coral": (1, 0, 30),
    "dann": (20, -2, 0.1),
    "jtt": (6, 0, 3),
}


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    rng = np.random.default_rng(0)
    rows = []
    for (method, (gain, cost, spread)), seed in product(EIGHT_METHODS.items(), range(3)):
        for rate, epoch in product((0.1, 0.01), (1, 2)):
            val = 70 + cost + epoch + rng.random()
            ood = 40 + gain + spread * (seed - 1) - epoch + rng.random()
            rows.append((method, seed, f"lr{rate}", rate, epoch, val, ood))
    names = ["method", "seed", "trial", "learning_rate", "epoch", "val_all", "ood_test_all"]
    out = tmp_path_factory.mktemp("imported") / "a_b & 5%"
    api.import_runs(
        out, runs=pd.DataFrame(rows, columns=names), test_size=["5000", "val=5000"], quiet=True
    )
    return out


@pytest.fixture(params=["finished", "imported"])
def study(request):
    return request.getfixturevalue(request.param)


def test_the_report_is_one_screen_with_every_verdict_and_its_reason(study):
    verdicts = goodhart("report", study, "--format", "json").json["verdicts"]

    screen = goodhart("report", study).out

    assert len(screen.splitlines()) <= 40
    assert max(map(len, screen.splitlines())) <= 80
    for verdict in verdicts:
        row = rf"{re.escape(verdict['method'][:14])}.* {verdict['verdict']} "
        assert re.search(row + " *" + re.escape(f"{verdict['gain']:+z.1f}"), screen)
        assert f"{verdict['reason']} {verdict['next_step']}" in " ".join(screen.split())


def test_the_eight_methods_have_verdicts_of_every_honest_kind(imported):
    verdicts = api.load(imported).verdicts.set_index("method")["verdict"]

    assert verdicts[list(EIGHT_METHODS)[1:4]].tolist() == ["gain", "trade-off", "no gain"]
    assert verdicts["coral"] == "undecided"


def test_the_other_formats_open_with_the_summary(imported):
    tables = goodhart("report", imported, "--format", "json").json["tables"]
    text = goodhart("report", imported, "--format", "markdown").out

    assert list(tables)[:3] == ["summary", "reasons", "headline"]
    assert re.findall("^## (.*)", text, re.MULTILINE)[0] == "Summary"


def test_people_meet_one_name_for_each_pick_and_no_nan(study):
    text = " ".join(goodhart("report", study, "--full").out.split())

    assert re.findall(r"(?<!call it )\b(?:in_domain|oracle)\b|\bnan\b", text) == []


def test_no_interval_is_wider_than_its_scale():
    assert str(mean([10, 90, 95], "")) == "10.0, 90.0, 95.0"
    assert str(mean([10, 11, 12], "")) == "11.0 ± 2.5"
    wide = Estimate(20, "both", -130, 170)
    assert str(number(wide, "", POINTS.signed_style)) == "+20.0 [-100.0, 100.0]"
    assert str(mean([-90, 0, 90], "", POINTS.signed_style)) == "-90.0, +0.0, +90.0"
    assert "± " in str(mean([10, 90, 95], "", Scale(is_percentage=False).style))


def test_a_count_is_whole_and_a_missing_change_is_in_words():
    assert [str(count(counts, "")) for counts in ([1, 1, 2], [3, 3])] == ["1 to 2", "3"]
    assert POINTS.signed(float("nan")) == "an unknown amount"


def test_a_paper_has_the_names_the_verdicts_and_what_the_record_shows(imported, tmp_path):
    goodhart("paper", imported, tmp_path, "--name", "erm=Plain training", "--margin", "2")

    results, settings, selection = (
        (tmp_path / f"{name}.tex").read_text() for name in ("results", "settings", "selection")
    )
    assert re.search(r"Plain training &.* baseline \\\\", results)
    assert re.search(r"match &.* trade-off \\\\", results)
    assert r"\label{tab:results}" in results
    assert "rate & 0.01, 0.1 &" in settings
    assert "epoch & 1 to 2 & 2 " in settings
    for part in ("over 3 seeds", "6 of Plain training", "cannot show", "margin was chosen after"):
        assert part in selection
    assert "No setting of the study was changed" not in selection


def test_the_paragraph_names_a_change_made_after_test_scores_existed(tmp_path, monkeypatch):
    InProcess(monkeypatch)
    own = OwnStudy(tmp_path)
    own.function(NOISY)
    own.settings(
        methods={"erm": {"trials": 1, "space": {"x": {"low": 0.1, "high": 1, "log": True}}}}
    )
    own.run()
    api.paper(own.out, tmp_path / "paper")
    assert "No setting of the study was changed" in (tmp_path / "paper/selection.tex").read_text()
    assert "x & 0.1 to 1, log scale" in (tmp_path / "paper/settings.tex").read_text()

    own.run("--set", "methods.erm.trials=2")
    api.paper(own.out, tmp_path / "paper")

    said = (tmp_path / "paper/selection.tex").read_text().replace(r"\allowbreak{}", "")
    assert "after test scores existed, we changed methods.erm.trials." in said


def test_a_paper_replaces_no_file_that_the_author_has_edited(imported, tmp_path):
    (tmp_path / "results.tex").write_text("mine")

    assert "results.tex" in goodhart("paper", imported, tmp_path, code=2).err
    assert "no method 'ERM'" in goodhart("paper", imported, tmp_path, "--name=ERM=x", code=2).err
    assert [path.name for path in tmp_path.iterdir()] == ["results.tex"]


@pytest.mark.slow
def test_a_paper_compiles_in_two_columns_without_an_overfull_box(study, tmp_path, monkeypatch):
    pdflatex = needs.program("pdflatex")
    monkeypatch.chdir(tmp_path)
    assert r"\input{my_results/results}" in goodhart("paper", study, "my_results").out
    (tmp_path / "paper.tex").write_text(ARTICLE)

    for _ in range(2):
        command = [pdflatex, "-halt-on-error", "-no-shell-escape", "paper"]
        log = subprocess.run(
            command, capture_output=True, errors="replace", stdin=subprocess.DEVNULL
        )

    assert log.returncode == 0, log.stdout
    assert re.findall("Overfull.*|Float too large.*|undefined", log.stdout) == []
