"""What the charts plot, and where."""

import copy
import csv
import itertools
import re

import msgspec
import numpy as np
import pandas as pd
import pytest
import vl_convert

from study.audit.narrowed import Narrowed
from study.audit.study import Study
from study.report import downloads
from study.report.charts.basic import lines, part_bars
from study.report.charts.labels import Label, place
from study.report.charts.style import palette
from study.report.document import Figure
from study.report.formats.figures import render
from study.report.qualifiers import qualified, qualifiers
from study.report.sections import across, answer, checkpoints, fronts, searches
from study.report.sections.picks import headline
from tests.dashboard.conftest import scores
from tests.studies import HOSTILE

pytestmark = pytest.mark.xdist_group("dashboard")


@pytest.fixture(scope="module")
def study(studies):
    return Study.open(studies / "a-finished")


def drawn(spec, kind):
    """The marks of this kind that Vega draws from data, each as a list of its items."""

    def find(node):
        if node.get("marktype") == kind and node.get("role") == "mark" and node["items"]:
            yield node["items"]
        for child in node.get("items", []):
            yield from find(child)

    return list(find(vl_convert.vegalite_to_scenegraph(spec)["scenegraph"]))


def with_data(study, **facts):
    other = copy.copy(study)
    other.manifest = copy.copy(study.manifest)
    other.manifest.data = msgspec.structs.replace(study.manifest.data, **facts)
    other.manifest.__post_init__()
    return other


def test_the_answer_follows_the_filters(studies):
    given = scores(24).query("method == 'm05' and seed == 1")
    honest, tested = (
        given.loc[given[name].idxmax(), "ood_test_all"] for name in ("val_all", "ood_test_all")
    )
    narrowed = Narrowed(Study.open(studies / "scores"), ["m02", "m05"], [1])
    assert answer.by_interest(narrowed, "all") == ["m05", "m02"]
    found = answer.answer(narrowed, "m05", "all")
    assert list(found.figures.values()) == [
        f"{honest:.1f}",
        f"{tested:.1f}",
        f"{tested - honest:+.1f}",
    ]
    for table in (headline(narrowed), fronts.front_table(narrowed)):
        assert [[row[0], row[2]] for row in table.rows] == [["m02", "n=1"], ["m05", "n=1"]]


def test_among_many_methods_only_two_fronts_are_drawn(studies):
    plotted = fronts.front_figure(Study.open(studies / "scores"), "all", "m07").draw().data
    by_mark = plotted.groupby("mark")["method"].agg(set)
    assert by_mark["checkpoint"] == {"baseline", "m07"} and len(by_mark["test-set pick"]) == 24


def test_labels_clear_each_other_and_the_markers():
    markers = np.random.default_rng(0).normal(200, 12, (30, 2))
    labels = [Label("a needed label", markers[place], True) for place in range(4)] + [
        Label("5", markers[9], False)
    ]
    *centres, optional = place(labels, markers, markers, np.array([400.0, 400.0]))
    half = labels[0].half
    assert all(
        (abs(one - other) >= 2 * half).any() for one, other in itertools.combinations(centres, 2)
    )
    assert all((abs(centre - markers) > half).any(axis=1).all() for centre in centres)
    assert optional is None or (abs(optional - markers) > labels[-1].half).any(axis=1).all()


@pytest.mark.parametrize("shown", [[0, 7, 14], range(24)])
def test_no_two_methods_share_a_line(shown):
    methods = [f"m{number}" for number in range(24)]
    table = pd.DataFrame(
        [(methods[n], x, x + n) for n in shown for x in (1, 2)], columns=["method", "x", "y"]
    )
    spec = lines(table, methods, ("x", "x"), ("y", "y")).to_dict()
    looks = [items[0]["stroke"] for items in drawn(spec, "line")]
    assert len(looks) == len(shown)
    assert len(set(looks)) == len(shown) if len(shown) == 3 else "facet" in spec


def test_a_gap_of_zero_has_no_bar():
    table = pd.DataFrame({"method": ["m"], "tuning": [-0.33], "luck": [0.33]})
    widths = [
        items[0]["width"]
        for items in drawn(part_bars(table, ["m"], ["tuning", "luck"], "").to_dict(), "rect")
    ]
    assert (
        sorted(widths)[0] == 0
        and sorted(widths)[1] == pytest.approx(max(widths))
        and max(widths) < 60
    )


def test_every_chosen_profile_is_drawn_under_its_label(study):
    both = {"real": study, "toy": with_data(study, illustration=True)}
    figure = across.radar_figure(both, ["butd", "inverted_prior", HOSTILE[1]], "in_domain", True)
    assert len([items for items in drawn(figure.spec, "line") if items[0]["strokeWidth"] == 2]) == 9
    assert "toy (generated scenes: an illustration" in render(figure, "svg").decode()


def test_the_shift_chart_takes_finished_studies_of_the_same_images(study, studies, report):
    others = {
        "elsewhere": with_data(study, regions_fingerprint="other", shift=0.3),
        "running": with_data(Study.open(studies / "running"), shift=0.5),
    }
    ours = {"shifted": study, "unshifted": study.retrained}
    (figure, names), (note, _) = across.shift_figures(others | ours, ["butd"], palette(study))
    assert names == "shifted, unshifted" and note.text.endswith("running.")
    plotted = figure.draw().data.set_index(["shift", "pick"])["score"]
    assert set(plotted.index.levels[0]) == {0, study.manifest.data.shift}
    honest = (
        pd.DataFrame(report["picks"])
        .query("method == 'butd' and rule == 'in_domain'")["ood_test_all"]
        .mean()
    )
    assert plotted[study.manifest.data.shift, "honest pick"] == pytest.approx(honest, abs=1e-3)
    assert not [
        own
        for own, _ in across.shift_figures(others, ["butd"], palette(study))
        if isinstance(own, Figure)
    ]


def test_the_history_counts_as_the_names_do_and_marks_a_failure(studies):
    running = Study.open(studies / "running", blind=True)
    (failed,) = running.progress.failures
    method = running.trials[failed].method
    figure = searches.history_figure(running, method)
    plotted = figure.draw().data
    assert [int(name[-3:]) for name in plotted["trial"]] == plotted["number"].tolist()
    assert len({item["shape"] for items in drawn(figure.spec, "symbol") for item in items}) == 2
    row = next(row for row in searches.trial_table(running, method).rows if row[0] == failed)
    assert row[4] == "failed" and "lr=" in row[-1]


def test_curves_differ_in_colour_and_show_the_methods_own_numbers(study):
    figure = checkpoints.curve_figure(study, "butd-s0-000", "all")
    assert len({items[0]["stroke"] for items in drawn(figure.spec, "line")}) == 4
    logging = copy.copy(study)
    logging.table = study.table.assign(
        **{"logged/term": study.table["epoch"] * 2, "logged/unused": np.nan}
    )
    plotted = (
        checkpoints.loss_figure(logging, "butd-s0-000")
        .draw()
        .data.groupby("name")["value"]
        .agg(list)
    )
    assert plotted.keys().tolist() == ["term", "training loss"] and plotted["term"] == [2, 4, 6, 8]


def test_qualifiers_go_with_a_table_a_picture_and_a_download(study, studies):
    running = Study.open(studies / "running")
    assert not qualifiers(study) and re.fullmatch(
        r"unfinished: \d+ of 99 .*; 1 failed", "; ".join(qualifiers(running))
    )
    figure, source = answer.picks_figure(running, "all"), downloads.source_of("=running", running)
    assert "unfinished" in qualified(headline(running), running).caption
    assert b"unfinished" in render(qualified(figure, running), "svg")
    assert b"unfinished" in downloads.picture(figure, source, "svg")
    rows = list(csv.DictReader(downloads.csv(figure, source).splitlines()))
    assert (
        all("unfinished" in row["qualifiers"] and row["study"] == "'=running" for row in rows)
        and len(rows) == 6
    )
