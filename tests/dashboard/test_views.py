"""What the pages choose and lay out, without a browser."""

import gc
import json
import shutil
import weakref
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from dashboard.drawing import plain
from dashboard.library import Library
from dashboard.views.gains import judged
from study.store.folder import StudyFolder

pytestmark = pytest.mark.xdist_group("dashboard")
PAGES = "fronts", "selection", "gains", "layout", "search"


def script(root, page, name, blind):
    from importlib import import_module

    from dashboard.library import Library

    library = Library(root, blind)
    library.chosen = name
    import_module(f"dashboard.views.{page}").draw(library)


def view(root, page, name="a-finished", blind=False, **address):
    app = AppTest.from_function(script, args=(root, page, name, blind), default_timeout=120)
    app.query_params.update(address)
    assert not app.run().exception
    return app


def text(app):
    kinds = app.markdown, app.caption, app.info, app.warning
    tables = [element.proto.body for element in app.get("html")]
    return " ".join([element.value for kind in kinds for element in kind] + tables)


def charts(app):
    return [json.loads(element.proto.spec) for element in app.get("vega_lite_chart")]


@pytest.mark.parametrize("name", ["scores", "predictions"])
def test_every_page_shows_an_imported_study_without_speaking_of_our_training(name, studies):
    for page in PAGES:
        app = view(studies, page, name)
        assert bool(charts(app)) != (page == "layout")
        assert not [
            word for word in ("Optuna", "BUTD", "retraining comparison") if word in text(app)
        ]


@pytest.mark.parametrize(
    ("name", "why"), [("no-scores", "copy the rest"), ("unstarted", "No trial has finished")]
)
def test_a_study_with_nothing_to_show_says_why(name, why, studies):
    for page in PAGES:
        assert (why in text(view(studies, page, name))) != (page == "search")


def test_the_question_type_filters_the_examples(studies):
    split = Library(studies).open("running").split
    for question_type, count in (
        split.questions["question_type"].value_counts().iloc[[0, -1]].items()
    ):
        shown = text(view(studies, "gains", "running", question_type=question_type))
        assert f"of the {count} questions of this type" in shown
        assert "The retraining comparison" not in shown and "Warns when" in shown


def test_the_pages_give_the_reports_verdicts(studies, report):
    honest, on_test_set = report["verdicts"][-1], report["test_set_verdicts"][-1]
    gains = text(view(studies, "gains", method="zero_out"))
    fronts = text(view(studies, "fronts", focus="zero_out"))
    for shown in (gains, fronts):
        assert f"[**{honest['verdict']}**]" in shown and plain(honest["sentence"]) in shown
        assert f"[**{on_test_set['verdict']}**]" in shown.partition("If chosen on the test set")[2]
    assert plain(on_test_set["sentence"]) in gains


def test_what_an_address_names_in_vain_is_said(studies):
    app = view(studies, "fronts", methods=["butd", "gone"], trial="butd-s0-000", epoch="77")
    assert [("gone" in own.value, "epoch 77" in own.value) for own in app.warning] == [
        (True, False),
        (False, True),
    ]
    assert "OOD score of butd" in text(app)


def test_nothing_sealed_is_sent_to_a_blind_browser(studies):
    library = Library(studies, blind=True)
    assert "a-finished" in library.folders and "a-finished/retrained" not in library.folders
    assert not Library(studies / "a-finished/retrained", blind=True).folders
    app = view(studies, "search", blind=True)
    sent = b"".join(element.proto.SerializeToString() for element in app.get("vega_lite_chart"))
    assert b"train" in sent and b"ood_test" not in sent and b"id_test" not in sent
    assert not charts(view(studies, "fronts", blind=True, trial="butd-s0-000", epoch="1"))


def test_a_folder_that_cannot_be_read_is_named_and_the_rest_are_shown(studies, monkeypatch):
    def stat(path, allowed=Path.stat, **options):  # Permissions do not hold for root, who runs CI.
        if studies / "scores" in path.parents:
            raise PermissionError(13, "Permission denied")
        return allowed(path, **options)

    monkeypatch.setattr(Path, "stat", stat)
    readable, problems = Library(studies).open_all()
    assert "Permission denied" in problems["scores"] and "study.json" in problems["no-manifest"]
    assert problems.keys() == {"scores", "no-manifest", "damaged"} and "running" in readable


def test_only_the_latest_version_of_a_study_is_kept(studies, tmp_path):
    folder = StudyFolder(shutil.copytree(studies / "predictions", tmp_path / "growing"))
    gc.disable()
    try:
        Library(tmp_path).computed(judged, "oracle")
        first = weakref.ref(Library(tmp_path).study)
        assert Library(tmp_path).study is first()
        folder.write_progress(folder.progress())
        assert Library(tmp_path).study and first() is None
    finally:
        gc.enable()
