"""What the charts plot, and where."""

import csv
import re
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import vl_convert

from goodhart.tasks import audit_of, open_study
from goodhart.vqa.report.across import radar_figure, shift_figures
from goodhart.vqa.report.data_set import data_of
from study.audit.narrowed import Narrowed
from study.report import downloads
from study.report.charts.basic import Variable, lines, part_bars
from study.report.charts.labels import Label, place
from study.report.charts.style import palette
from study.report.document import Note
from study.report.formats.figures import render
from study.report.qualifiers import qualified, qualifiers
from study.report.sections import checkpoints, fronts, overview, searches
from study.report.sections.picks import headline
from tests.dashboard.conftest import FAILED_TRIAL, scores
from tests.studies import HOSTILE

pytestmark = pytest.mark.xdist_group("dashboard")

MANY_METHODS = [f"m{number}" for number in range(24)]


@pytest.fixture(scope="module")
def study(studies):
    return open_study(studies / "a-finished")


@pytest.fixture(scope="module")
def running(studies):
    return open_study(studies / "running")


def drawn(spec, kind):
    """Return the marks of this kind that Vega draws from data, each as a list of its items."""

    def marks_under(node):
        if node.get("marktype") == kind and node.get("role") == "mark" and node["items"]:
            yield node["items"]
        for child in node.get("items", []):
            yield from marks_under(child)

    return list(marks_under(vl_convert.vegalite_to_scenegraph(spec)["scenegraph"]))


def with_data(study, **facts):
    """Return the study as if these facts held of its data set."""
    details = study.info.details
    info = study.info.replace(details=details | {"data": details["data"] | facts})
    return audit_of(replace(study.record, info=info))


def lines_of(numbers):
    """Return the specification of a chart that has a line for some of the many methods."""
    rows = [(MANY_METHODS[number], x, x + number) for number, x in product(numbers, (1, 2))]
    table = pd.DataFrame(rows, columns=["method", "x", "y"])
    return lines(table, MANY_METHODS, Variable("x", "x"), Variable("y", "y")).to_dict()


def test_the_summary_follows_the_filters(studies):
    given = scores(24).query("method == 'm05' and seed == 1")
    honest = given.loc[given["val_all"].idxmax(), "ood_test_all"]
    on_test_set = given["ood_test_all"].max()

    narrowed = Narrowed(open_study(studies / "scores"), methods=["m02", "m05"], seeds=[1])

    assert overview.by_interest(narrowed, "all") == ["m05", "m02"]
    assert overview.gap_summary(narrowed, "m05", "all").figures == {
        "Honest pick": f"{honest:.1f}",
        "Test-set pick": f"{on_test_set:.1f}",
        "Gap": f"{on_test_set - honest:+.1f}",
    }
    for table in (headline(narrowed), fronts.front_table(narrowed)):
        assert [row[:2] for row in table.rows] == [["m02", "n=1"], ["m05", "n=1"]]


def test_among_many_methods_only_two_fronts_are_drawn(studies):
    figure = fronts.front_figure(open_study(studies / "scores"), "all", focus="m07")

    methods_by_mark = figure.draw().data.groupby("mark")["method"].agg(set)
    assert methods_by_mark["checkpoint"] == {"baseline", "m07"}
    assert len(methods_by_mark["test-set pick"]) == 24


def test_labels_keep_clear_of_each_other_and_of_the_markers():
    markers = np.random.default_rng(0).normal(200, 12, (30, 2))
    needed = [Label("a needed label", marker, is_needed=True) for marker in markers[:4]]
    optional = Label("5", markers[9], is_needed=False)
    size = np.array([400.0, 400.0])

    *centres, optional_centre = place([*needed, optional], markers, markers, size)

    def is_clear_of_markers(centre, label):
        return (abs(centre - markers) > label.half).any(axis=1).all()

    for one, other in combinations(centres, 2):
        assert (abs(one - other) >= 2 * needed[0].half).any()
    assert all(map(is_clear_of_markers, centres, needed))
    assert optional_centre is None or is_clear_of_markers(optional_centre, optional)


def test_methods_whose_usual_colour_is_the_same_get_different_ones():
    colours = [items[0]["stroke"] for items in drawn(lines_of([0, 7, 14]), "line")]

    assert len(colours) == len(set(colours)) == 3


def test_more_methods_than_colours_get_a_panel_each():
    spec = lines_of(range(24))

    assert "facet" in spec
    assert len(drawn(spec, "line")) == 24


def test_a_gap_of_zero_has_no_bar():
    table = pd.DataFrame({"method": ["m"], "tuning": [-0.33], "luck": [0.33]})
    spec = part_bars(table, ["m"], ["tuning", "luck"], "").to_dict()

    gap, one_part, other_part = sorted(items[0]["width"] for items in drawn(spec, "rect"))
    assert gap == 0
    assert one_part == pytest.approx(other_part)
    assert other_part < 60


def test_every_chosen_profile_is_drawn_under_its_label(study):
    both = {"real": study, "toy": with_data(study, illustration=True)}
    methods = ["butd", "inverted_prior", HOSTILE[1]]

    figure = radar_figure(both, methods, "in_domain", with_published=True)

    profiles = [items for items in drawn(figure.spec, "line") if items[0]["strokeWidth"] == 2]
    assert len(profiles) == 9
    assert "toy (generated scenes: an illustration" in render(figure, "svg").decode()


def test_the_shift_chart_takes_finished_studies_of_the_same_images(study, running, report):
    unsuitable = {
        "elsewhere": with_data(study, regions_fingerprint="other", shift=0.3),
        "running": with_data(running, shift=0.5),
    }
    suitable = {"shifted": study, "unshifted": study.linked}
    shift = data_of(study).shift
    picks = pd.DataFrame(report["picks"]).query("method == 'butd' and rule == 'in_domain'")

    chart, left_out = shift_figures(unsuitable | suitable, ["butd"], palette(study))

    assert chart.drawn_from == "shifted, unshifted"
    assert left_out.block.text.endswith("running.")
    plotted = chart.block.draw().data.set_index(["shift", "pick"])["score"]
    assert set(plotted.index.levels[0]) == {0, shift}
    assert plotted[shift, "honest pick"] == pytest.approx(picks["ood_test_all"].mean(), abs=1e-3)
    for block, _ in shift_figures(unsuitable, ["butd"], palette(study)):
        assert isinstance(block, Note)


def test_the_history_counts_as_the_names_do_and_marks_a_failure(studies):
    running = open_study(studies / "running", blind=True)

    figure = searches.history_figure(running, "butd")
    table = searches.trial_table(running, "butd")

    plotted = figure.draw().data
    assert [int(name[-3:]) for name in plotted["trial"]] == plotted["number"].tolist()
    shapes = {item["shape"] for items in drawn(figure.spec, "symbol") for item in items}
    assert len(shapes) == 2
    failed = dict(zip(table.keys, table.rows[0], strict=True))
    assert (failed["trial"], failed["state"]) == (FAILED_TRIAL, "failed")
    assert "lr=" in failed["params"]


def test_each_splits_curve_has_its_own_colour(study):
    figure = checkpoints.curve_figure(study, "butd-s0-000", "all")

    assert len({items[0]["stroke"] for items in drawn(figure.spec, "line")}) == 4


def test_a_methods_own_numbers_are_drawn_beside_its_loss(study):
    epochs = study.record.checkpoints
    logged = {"logged/term": 2 * epochs["epoch"], "logged/unused": np.nan}
    with_logged = audit_of(replace(study.record, checkpoints=epochs.assign(**logged)))

    figure = checkpoints.loss_figure(with_logged, "butd-s0-000")

    plotted = figure.draw().data.groupby("name")["value"].agg(list)
    assert list(plotted.index) == ["term", "training loss"]
    assert plotted["term"] == [2, 4, 6, 8]


def test_a_study_is_qualified_only_if_something_is_amiss(study, running, studies):
    unfinished, failed = qualifiers(running)

    assert re.fullmatch(r"unfinished: \d+ of 99 trials have ended", unfinished)
    assert failed == "1 failed"
    assert "its record is damaged" in qualifiers(open_study(studies / "damaged"))
    assert qualifiers(study) == []


def test_qualifiers_go_with_a_table_a_picture_and_a_download(running):
    figure = overview.picks_figure(running, "all")
    source = downloads.source_of("=running", running)

    assert "unfinished" in qualified(headline(running), running).caption
    assert b"unfinished" in render(qualified(figure, running), "svg")
    assert b"unfinished" in downloads.picture(figure, source, "svg")
    rows = list(csv.DictReader(downloads.csv(figure, source).decode("utf-8-sig").splitlines()))
    assert len(rows) == 6
    for row in rows:
        assert "unfinished" in row["qualifiers"]
        assert row["study"] == "'=running"
