"""`prepare` splits the questions, seals the test answers, and refuses bad input."""

import gzip
import json
import shutil
import zipfile
from collections import Counter
from itertools import chain, compress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from study.errors import InputError
from tests.commands import goodhart
from tests.samples import recipe, tiny_data, write_json
from vqa_data.dataset import DataSet
from vqa_data.inspection import inspect
from vqa_data.prepare import scenes, splits
from vqa_data.prepare.pipeline import prepare
from vqa_data.sealed import SealedAnswers


def arguments(inputs, **changes):
    """Return the usual options of `goodhart prepare`. A change to None leaves an option out."""
    options = {
        "questions": inputs / "questions.json",
        "annotations": inputs / "annotations.json",
        "objects": inputs / "instances.json",
        "shift": 1,
        **changes,
    }
    return [
        f"--{name.replace('_', '-')}={value}"
        for name, value in options.items()
        if value is not None
    ]


def load(inputs, name):
    return json.loads((inputs / f"{name}.json").read_text())


def assert_refused(message, inputs, tmp_path, **changes):
    """Check that `prepare` with these options says what is wrong, and leaves nothing behind."""
    refusal = goodhart("prepare", tmp_path / "out/data", *arguments(inputs, **changes), code=2)
    assert message in refusal.err
    assert not list(tmp_path.glob("out/*"))


confounder_and_answer = st.tuples(st.sampled_from("abcd"), st.sampled_from("uvwxyz"))


@given(st.lists(confounder_and_answer, min_size=1, max_size=200), st.integers(0, 99))
def test_full_shift_keeps_each_group_on_one_side(groups, seed):
    confounders, answers = zip(*groups, strict=True)
    is_tested = splits.choose_test(confounders, answers, 1, np.random.default_rng(seed))
    tested_groups = set(compress(groups, is_tested))
    trained_groups = set(compress(groups, ~is_tested))
    assert tested_groups.isdisjoint(trained_groups)


@given(st.integers(10, 300), st.integers(0, 99))
def test_holding_out_loses_and_repeats_nothing(count, seed):
    parts = splits.hold_out(range(count), None, np.random.default_rng(seed))
    assert sorted(chain(*parts.values())) == list(range(count))
    assert len(parts["val"]) == len(parts["id_test"]) == count // 10


@pytest.mark.parametrize("confounder", ["question_type", "keyword", "objects"])
def test_shift_is_graded_and_every_question_lands_once(confounder, inputs, tmp_path):
    questions = scenes.generate(0, 60).questions
    overlaps = {}
    for shift in (0, 0.7, 1):
        shifted_recipe = recipe(inputs, shift=shift, confounder=confounder)
        data = prepare(tmp_path / str(shift), shifted_recipe)
        ids = {split: data.questions(split)["id"].tolist() for split in data.manifest.sizes}
        assert sorted(chain(*ids.values())) == sorted(question.id for question in questions)

        values = splits.confounder_values(questions, shifted_recipe, data.regions, shift)
        group_by_id = {
            question.id: (value, question.answer)
            for question, value in zip(questions, values, strict=True)
        }
        trained = Counter(group_by_id[question_id] for question_id in ids["train"])
        tested = Counter(group_by_id[question_id] for question_id in ids["ood_test"])
        overlaps[shift] = (trained & tested).total()
    assert overlaps[0] > overlaps[0.7] > overlaps[1] == 0


def test_nothing_open_depends_on_the_test_answers(inputs, tmp_path):
    # These are written as bare lists, as VQA-CP has them.
    questions = load(inputs, "questions")["questions"]
    annotations = load(inputs, "annotations")["annotations"]
    train_questions = write_json(tmp_path / "train_questions.json", questions[:240])
    train_annotations = write_json(tmp_path / "train_annotations.json", annotations[:240])
    test_questions = write_json(tmp_path / "test_questions.json", questions[240:])

    def stored_files(name, test_annotations):
        with_given_test_set = recipe(
            inputs,
            questions=[train_questions],
            annotations=[train_annotations],
            test_questions=[test_questions],
            test_annotations=[write_json(tmp_path / "test_annotations.json", test_annotations)],
            shift=None,
        )
        data = prepare(tmp_path / name / "data", with_given_test_set)
        paths = [path for path in data.path.rglob("*") if path.is_file()]
        return {str(path.relative_to(data.path)): path.read_bytes() for path in paths}

    nonsense = {"answer_type": "odd", "answers": ["zebra"] * 10}
    with_truth = stored_files("truth", annotations[240:])
    with_nonsense = stored_files("nonsense", [record | nonsense for record in annotations[240:]])

    differing = {name for name in with_truth if with_truth[name] != with_nonsense[name]}
    assert differing == {"sealed/ood_test.parquet", "sealed/sealed.json"}


def test_float_ids_and_decomposed_accents_give_the_same_data(inputs, tmp_path):
    def fingerprint(name, id_type, last_word):
        questions = load(inputs, "questions")["questions"]
        for question in questions:
            question["image_id"] = id_type(question["image_id"])
            question["question"] += f" {last_word}"
        path = write_json(tmp_path / f"{name}.json", questions)
        return prepare(tmp_path / name, recipe(inputs, questions=[path])).manifest.fingerprint

    assert fingerprint("clean", int, "caf\u00e9") == fingerprint("exported", float, "cafe\u0301")


def test_compressed_files_and_mac_archives_give_the_same_data(inputs, tmp_path):
    questions = tmp_path / "questions.zip"
    with zipfile.ZipFile(questions, "w") as archive:
        archive.writestr("__MACOSX/q/._questions.json", b"\0\5")
        archive.writestr("q/.DS_Store", b"\0")
        with_byte_order_mark = b"\xef\xbb\xbf" + (inputs / "questions.json").read_bytes()
        archive.writestr("q/questions.json", with_byte_order_mark)
    annotations = tmp_path / "annotations.json.gz"
    annotations.write_bytes(gzip.compress((inputs / "annotations.json").read_bytes()))

    packed_recipe = recipe(inputs, questions=[questions], annotations=[annotations])
    packed = prepare(tmp_path / "packed", packed_recipe)
    plain = prepare(tmp_path / "plain", recipe(inputs))
    assert packed.manifest.fingerprint == plain.manifest.fingerprint


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"questions": "nowhere.json"}, "nowhere.json does not exist"),
        ({"questions": "annotations.json", "annotations": "questions.json"}, "swapped"),
        ({"annotations": None}, "pass --annotations"),
        ({"test_questions": "questions.json"}, "cannot go with --test-questions"),
        ({"shift": "nan"}, "from 0 to 1"),
        ({"holdout": 5000}, "--holdout"),
        ({"cues": "hints=instances.json"}, "none of the questions"),
        (
            {
                "shift": None,
                "test_questions": "questions.json",
                "test_annotations": "annotations.json",
            },
            "also among the training",
        ),
    ],
)
def test_a_bad_option_is_named_and_leaves_nothing(changes, message, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(inputs)
    assert_refused(message, inputs, tmp_path, **changes)


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("annotations", lambda records: records.pop(7), "for question 2001"),
        ("annotations", lambda records: records[7].update(image_id=9), "question 2001"),
        ("questions", lambda records: records.append(records[0]), "1000 appears twice"),
        ("questions", lambda records: records[3].pop("question"), "record 4"),
    ],
)
def test_a_bad_record_is_named_and_leaves_nothing(name, edit, message, inputs, tmp_path):
    document = load(inputs, name)
    edit(document[name])
    edited = write_json(tmp_path / "edited.json", document)
    assert_refused(message, inputs, tmp_path, **{name: edited})


def test_an_image_without_regions_is_named_and_leaves_nothing(inputs, tmp_path):
    instances = load(inputs, "instances")
    del instances["images"][4]
    edited = write_json(tmp_path / "edited.json", instances)
    assert_refused("no regions for image 5", inputs, tmp_path, objects=edited)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("cut.json", lambda content: content[:900], "cut.json is not complete"),
        ("cut.json.gz", lambda content: gzip.compress(content)[:900], "cut short"),
        ("deep.json", lambda _: b"[" * 100_000 + b"]" * 100_000, "nested too deeply"),
        ("wide.json", lambda content: content.decode().encode("utf-16"), "UTF-8"),
    ],
)
def test_a_damaged_file_is_named_and_leaves_nothing(name, damage, message, inputs, tmp_path):
    content = (inputs / "questions.json").read_bytes()
    (tmp_path / name).write_bytes(damage(content))
    assert_refused(message, inputs, tmp_path, questions=tmp_path / name)


def test_a_file_past_the_size_limit_is_refused_unread(inputs, tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(3 << 30)
    assert_refused("limit of 2,048 MiB", inputs, tmp_path, questions=tmp_path / "huge.json")


def test_an_existing_folder_is_never_overwritten(inputs, data):
    assert "already exists" in goodhart("prepare", data.path, *arguments(inputs), code=2).err
    data.verify()


def test_wrong_or_altered_sealed_answers_cannot_be_used(data, tmp_path):
    other = tiny_data(tmp_path, sealed=tmp_path / "vault")
    assert not (other.path / "sealed").exists()
    assert len(SealedAnswers(other, tmp_path / "vault").labels) == 2
    with pytest.raises(InputError, match="another data set"):
        SealedAnswers(data, tmp_path / "vault")
    shutil.copy(tmp_path / "vault/id_test.parquet", tmp_path / "vault/ood_test.parquet")
    with pytest.raises(InputError, match="changed since it was sealed"):
        SealedAnswers(other, tmp_path / "vault")
    with pytest.raises(PermissionError):
        data.labels("ood_test")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    write_json(tmp_path / "dataset.json", {"format": 99})
    with pytest.raises(InputError, match="Upgrade"):
        DataSet(tmp_path)


def test_data_sets_share_a_store_and_move_together(inputs, tmp_path):
    first = prepare(tmp_path / "here/first", recipe(inputs))
    prepare(tmp_path / "here/second", recipe(inputs, objects=(), features=[first.path], shift=0))
    (tmp_path / "here").rename(tmp_path / "there")
    second = DataSet(tmp_path / "there/second")
    second.verify()
    assert second.regions.path == tmp_path / "there/first/regions"
    assert not list(second.path.rglob("*.f16"))


def test_scenes_follow_their_seed_and_their_cues_are_true():
    generated = scenes.generate(seed=1, images=20)
    assert generated.questions == scenes.generate(seed=1, images=20).questions
    assert generated.questions != scenes.generate(seed=2, images=20).questions
    assert {len(question.answers) for question in generated.questions} == {10}

    counting = [question for question in generated.questions if question.answer_type == "number"]
    assert counting
    for question in counting:
        assert generated.cues[question.id].sum() == int(question.answer)


def test_inspect_measures_the_shift_and_warns(inputs, tmp_path):
    # This extra test set repeats every question, with an answer that is no candidate.
    lines = [f"{question.text},x,{question.image}" for question in scenes.generate(0, 60).questions]
    table = tmp_path / "again.csv"
    table.write_text("\n".join(["question,answer,image", *lines]))
    goodhart("prepare", tmp_path / "data", *arguments(inputs, extra_test=f"again={table}"))

    inspection = goodhart("inspect", tmp_path / "data", "--format", "json").json

    by_split = {row["split"]: row for row in inspection["splits"]}
    repeats = by_split["train"]["questions"]
    assert {row["distance"] for row in inspection["shift"]} == {1}
    assert by_split["again"]["ceiling"] == 0
    assert f"{repeats} questions of again are also in train" in inspection["warnings"][0]
    assert "Shift by question type" in goodhart("inspect", tmp_path / "data").out
    assert inspect(DataSet(tmp_path / "data"), sealed=None).shift.empty


@pytest.mark.slow
def test_the_real_sample_gives_the_split_of_the_documented_results(real_sample):
    assert real_sample.manifest.sizes == {
        "train": 29_680,
        "val": 3709,
        "id_test": 3709,
        "ood_test": 22_902,
    }
    assert (real_sample.regions.counts == 0).sum() == 317
    assert real_sample.regions.counts.max() == 36
    assert len(real_sample.labels("train").cues("explanations")) > 300
