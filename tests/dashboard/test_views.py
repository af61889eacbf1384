"""What the pages choose and lay out, without a browser."""

import gc
import json
import re
import shutil
import weakref
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from dashboard.drawing import plain
from dashboard.library import Library
from dashboard.views.gains import judged
from study.record.log import FACTS
from study.record.store import FolderStore
from tests.dashboard.conftest import plan_trials

pytestmark = pytest.mark.xdist_group("dashboard")

PAGES_OF_ONE_STUDY = ["fronts", "selection", "gains", "layout", "search"]
VQA_WORDS = re.compile(r"question|answer|image|butd|vqa|accuracy|yes/no", re.IGNORECASE)


def script(root, page, name, blind):
    """Draw one page. Streamlit runs this function's source alone, so it has its own imports."""
    from importlib import import_module

    from dashboard.library import Library

    library = Library(root, blind)
    library.chosen = name
    import_module(f"dashboard.views.{page}").draw(library)


def view(root, page, name="a-finished", blind=False, **address):
    app = AppTest.from_function(script, args=(root, page, name, blind), default_timeout=120)
    app.query_params.update(address)
    app.run()
    assert not app.exception
    return app


def text(app):
    """Return the page's prose, the labels of its widgets, and its tables."""
    prose = [*app.markdown, *app.caption, *app.info, *app.warning]
    widgets = [*app.selectbox, *app.multiselect, *app.toggle]
    parts = [element.value for element in prose]
    parts += [widget.label for widget in widgets]
    parts += [table.proto.body for table in app.get("html")]
    return " ".join(parts)


def charts(app):
    return [json.loads(element.proto.spec) for element in app.get("vega_lite_chart")]


@pytest.mark.parametrize("page", PAGES_OF_ONE_STUDY)
def test_a_page_shows_imported_predictions_without_speaking_of_our_training(page, studies):
    app = view(studies, page, "predictions")

    assert bool(charts(app)) == (page != "layout")
    assert not re.search("Optuna|BUTD|retraining comparison", text(app))


@pytest.mark.parametrize("page", [*PAGES_OF_ONE_STUDY, "compare", "studies"])
def test_a_page_shows_a_study_that_is_not_vqa_without_a_vqa_word(page, studies):
    app = view(studies / "scores", page, "scores")

    assert bool(charts(app)) == (page not in ("layout", "compare", "studies"))
    assert not VQA_WORDS.findall(text(app) + json.dumps(charts(app)))
    assert "Optuna" not in text(app)
    assert "Examples" not in text(app)  # It has no groups to choose among, or to list.


def test_studies_of_different_tasks_are_compared_on_one_page(studies):
    app = view(studies, "compare", methods=["butd", "m01"], published="true")

    assert "published, VQA-CP v2" in text(app)
    assert "<td>m01</td><td>scores</td>" in text(app)
    assert "cannot be read: unreadable" in app.warning[0].value.replace("\\", "")


@pytest.mark.parametrize(
    ("name", "why"), [("no-scores", "copy the rest"), ("unstarted", "No trial has finished")]
)
def test_a_study_with_nothing_to_show_says_why(name, why, studies):
    for page in ("fronts", "selection", "gains", "layout"):
        assert why in text(view(studies, page, name))
    assert why not in text(view(studies, "search", name))


def test_a_damaged_record_is_shown_with_a_pointer_to_verify(studies):
    shown = text(view(studies, "fronts", "damaged"))

    assert "record is damaged" in shown
    assert "goodhart verify" in shown


def test_the_question_type_filters_the_examples(studies):
    questions = Library(studies).open("running").split.examples
    counts = questions["question_type"].value_counts()

    for question_type in (counts.idxmax(), counts.idxmin()):
        shown = text(view(studies, "gains", "running", question_type=question_type))
        assert f"of the {counts[question_type]} questions of this type" in shown
        assert "Warns when" in shown
        assert "The retraining comparison" not in shown


def test_the_pages_give_the_reports_verdicts(studies, report):
    honest = report["verdicts"][-1]
    on_test_set = report["test_set_verdicts"][-1]

    gains = text(view(studies, "gains", method="zero_out"))
    fronts = text(view(studies, "fronts", focus="zero_out"))

    for shown in (gains, fronts):
        _, _, after_the_honest_one = shown.partition("If chosen on the test set")
        assert f"[**{honest['verdict']}**]" in shown
        assert plain(honest["sentence"]) in shown
        assert f"[**{on_test_set['verdict']}**]" in after_the_honest_one
    assert plain(on_test_set["sentence"]) in gains


def test_what_an_address_names_in_vain_gets_a_warning(studies):
    app = view(studies, "fronts", methods=["butd", "gone"], trial="butd-s0-000", epoch="77")

    about_the_method, about_the_epoch = app.warning
    assert "gone" in about_the_method.value
    assert "epoch 77" in about_the_epoch.value
    assert "OOD score of butd" in text(app)


def test_an_address_opens_a_checkpoint(studies):
    shown = text(view(studies, "fronts", trial="butd-s1-000", epoch="2"))

    assert "butd-s1-000, epoch 2" in shown
    assert "Learning curves" in shown


def test_a_blind_library_leaves_out_the_retrained_study(studies):
    folders = Library(studies, blind=True).folders

    assert "a-finished" in folders
    assert "a-finished/retrained" not in folders
    assert not Library(studies / "a-finished/retrained", blind=True).folders


def test_nothing_sealed_is_sent_to_a_blind_browser(studies):
    search = view(studies, "search", blind=True)
    fronts = view(studies, "fronts", blind=True, trial="butd-s0-000", epoch="1")

    sent = b"".join(chart.proto.SerializeToString() for chart in search.get("vega_lite_chart"))
    assert b"train" in sent
    assert b"ood_test" not in sent
    assert b"id_test" not in sent
    assert not charts(fronts)


def test_a_folder_that_cannot_be_read_is_named_and_the_rest_are_shown(studies, monkeypatch):
    # Real permissions would not hold for root, who runs CI.
    def guarded(method):
        def refuse_scores(path, **options):
            if studies / "scores" in path.parents:
                raise PermissionError(13, "Permission denied")
            return method(path, **options)

        return refuse_scores

    monkeypatch.setattr(Path, "exists", guarded(Path.exists))
    readable, problems = Library(studies).open_all()

    assert problems.keys() == {"scores", "unreadable"}
    assert "Permission denied" in problems["scores"]
    assert "lost the study's settings" in problems["unreadable"]
    assert "running" in readable


def test_only_the_latest_version_of_a_study_is_kept(studies, tmp_path):
    path = shutil.copytree(studies / "predictions", tmp_path / "growing")
    gc.disable()
    try:
        Library(tmp_path).computed(judged, "oracle")
        first = weakref.ref(Library(tmp_path).study)
        assert Library(tmp_path).study is first()

        plan_trials(path, 99)
        assert Library(tmp_path).study.info.planned_trials == 99
        assert first() is None
    finally:
        gc.enable()


def test_after_a_change_only_the_new_facts_are_read(studies, tmp_path, monkeypatch):
    path = shutil.copytree(studies / "running", tmp_path / "growing")
    assert Library(tmp_path).study.progress.planned == 99
    earlier_files = set((path / FACTS).iterdir())
    plan_trials(path, 100)

    read = []
    get = FolderStore.get

    def noting_get(store, name):
        read.append(store.path / name)
        return get(store, name)

    monkeypatch.setattr(FolderStore, "get", noting_get)
    assert Library(tmp_path).study.progress.planned == 100
    facts_read = {file for file in read if "record" in file.parts and file.name != "redo.json"}
    assert facts_read == set((path / FACTS).iterdir()) - earlier_files


def test_a_study_that_takes_anothers_place_is_read_anew(studies, tmp_path):
    path = shutil.copytree(studies / "predictions", tmp_path / "place")
    assert "butd" in Library(tmp_path).study.methods

    shutil.rmtree(path)
    shutil.copytree(studies / "scores", path)
    assert "m23" in Library(tmp_path).study.methods
