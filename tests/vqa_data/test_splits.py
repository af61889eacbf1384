"""A benchmark's own splits, slices and pairs are kept, and a degenerate split is noticed."""

import json

import msgspec
import numpy as np
import pandas as pd
import pytest

from goodhart import prepare
from goodhart.vqa.details import splits_of
from study.errors import InputError, InputWarning
from tests import samples
from tests.commands import goodhart
from tests.samples import write_json
from vqa_data.dataset import DataSet
from vqa_data.sealed import SealedAnswers
from vqa_data.split_check import check_split

pytestmark = pytest.mark.filterwarnings("ignore::study.errors.InputWarning")


def write_table(path, ids, id_offset=0):
    """Write made-up questions, four to an image. `id_offset` gives the same ones other ids."""
    records = [
        {
            "qid": number + id_offset,
            "image": number // 4,
            "question": f"Is it {number}?",
            "answer": "yes" if number % 2 else "no",
        }
        for number in ids
    ]
    return write_json(path, records)


@pytest.fixture
def make_data(tmp_path):
    """Return a function that prepares questions 0 to 99, with 200 to 219 as the test set."""

    def make(**options):
        train = write_table(tmp_path / "train.json", range(100))
        test = write_table(tmp_path / "test.json", range(200, 220))
        return DataSet(prepare(tmp_path / "data", questions=train, test_questions=test, **options))

    return make


def ids_of(data, split):
    return data.questions(split)["id"].astype(int).tolist()


def test_a_given_val_is_used_and_only_id_test_is_held_out(make_data, tmp_path):
    data = make_data(val_questions=write_table(tmp_path / "val.json", range(100, 107)))
    assert list(data.manifest.sizes) == ["train", "val", "id_test", "ood_test"]
    assert data.manifest.sizes == {"train": 90, "val": 7, "id_test": 10, "ood_test": 20}
    assert ids_of(data, "val") == list(range(100, 107))


def test_with_both_given_every_training_question_is_trained_on(make_data, tmp_path):
    data = make_data(
        val_questions=write_table(tmp_path / "val.json", [100]),
        id_test_questions=write_table(tmp_path / "id_test.json", [104]),
    )
    assert ids_of(data, "train") == list(range(100))
    assert ids_of(data, "id_test") == [104]
    assert not (data.path / "labels/id_test.parquet").exists()


@pytest.mark.parametrize(
    ("id_offset", "message"), [(0, "among the validation questions"), (500, "scored on ood_test")]
)
def test_a_test_set_cannot_be_the_validation_set(id_offset, message, make_data, tmp_path):
    val = write_table(tmp_path / "val.json", range(200, 220), id_offset)
    with pytest.raises(InputError, match=message):
        make_data(val_questions=val)


@pytest.mark.parametrize(
    ("by", "size", "shares_images"), [("image", 12, False), ("question", 10, True)]
)
def test_holding_out_by_image_shares_no_image(by, size, shares_images, make_data):
    data = make_data(holdout_by=by)
    train = set(data.questions("train")["image"])
    val = set(data.questions("val")["image"])
    id_test = set(data.questions("id_test")["image"])
    shared_images = (train & val) | (train & id_test) | (val & id_test)
    assert bool(shared_images) == shares_images
    assert data.manifest.sizes == {
        "train": 100 - 2 * size,
        "val": size,
        "id_test": size,
        "ood_test": 20,
    }


def test_a_data_set_without_regions_is_for_scoring_only(make_data):
    data = make_data()
    assert data.manifest.scoring_only
    assert "for scoring only" in goodhart("inspect", data.path).out
    with pytest.raises(InputError, match=r"for scoring only.*--features"):
        _ = data.regions


def test_written_splits_have_no_test_answer_unasked(make_data, tmp_path):
    goodhart("splits", make_data().path, tmp_path / "splits")
    written = {path.name for path in tmp_path.glob("splits/*_annotations.json")}
    assert written == {"train_annotations.json", "val_annotations.json"}


def test_written_splits_give_the_same_data_set(inputs, tmp_path):
    objects = inputs / "instances.json"
    first_path = prepare(
        tmp_path / "first",
        questions=inputs / "questions.json",
        annotations=inputs / "annotations.json",
        objects=objects,
    )
    written = tmp_path / "splits"
    goodhart("splits", first_path, written, "--test-answers")
    record = json.loads((written / "train_annotations.json").read_text())["annotations"][0]
    assert isinstance(record["question_id"], int)
    assert len(record["answers"]) == 10

    second_path = prepare(
        tmp_path / "second",
        questions=written / "train_questions.json",
        annotations=written / "train_annotations.json",
        val_questions=written / "val_questions.json",
        val_annotations=written / "val_annotations.json",
        id_test_questions=written / "id_test_questions.json",
        id_test_annotations=written / "id_test_annotations.json",
        test_questions=written / "ood_test_questions.json",
        test_annotations=written / "ood_test_annotations.json",
        objects=objects,
    )

    first = DataSet(first_path)
    second = DataSet(second_path)
    assert first.manifest.fingerprint == second.manifest.fingerprint
    assert SealedAnswers(first).fingerprint == SealedAnswers(second).fingerprint


SLICES = {
    "list.json": json.dumps([203, 201, 203]),
    "keyed.json": json.dumps({key: {"question": "?", "answer": "no"} for key in ("201", "203")}),
    "records.json": json.dumps({"questions": [{"question_id": 201}, {"question_id": 203}]}),
    "sets.json": json.dumps(
        {"annotations": [{"question_id": 200}], "KO_qid": [200], "TAIL_qid": [201, 203]}
    ),
    "plain.txt": "201\r\n203\r\n",
    "table.csv": "note,question_id\nx,201\ny,203\n",
}


@pytest.mark.parametrize("name", SLICES)
def test_a_slice_in_any_shape_is_sealed_rows_of_its_test_set(name, make_data, tmp_path):
    (tmp_path / name).write_text(SLICES[name])
    data = make_data(slice={"tail": tmp_path / name})
    assert data.manifest.slices == {"tail": "ood_test"}
    assert SealedAnswers(data).slices["tail"].tolist() == [1, 3]


def test_a_file_of_several_sets_gives_a_slice_for_each(make_data, tmp_path):
    (tmp_path / "sets.json").write_text(SLICES["sets.json"])
    data = make_data(slice={"vs": tmp_path / "sets.json"})
    assert list(data.manifest.slices) == ["vs_ko", "vs_tail"]


def test_pairs_find_their_test_set_and_what_lies_outside_is_counted(make_data, tmp_path):
    further = write_table(tmp_path / "further.json", range(300, 305))
    pairs = write_json(tmp_path / "pairs.json", [[303, 300], [300, 303], [301, 302], [304, 5]])
    with pytest.warns(InputWarning, match="1 of its 3 pairs are not in further"):
        data = make_data(extra_test={"further": further}, pairs={"flips": pairs})
    assert data.manifest.pairs == {"flips": "further"}
    assert SealedAnswers(data).pairs["flips"].tolist() == [[0, 3], [1, 2]]
    subsets = goodhart("inspect", data.path, "--format", "json").json["subsets"]
    assert subsets == [{"name": "flips", "kind": "pairs", "split": "further", "size": 2}]


@pytest.mark.parametrize(
    ("option", "name", "content", "message"),
    [
        ("slice", "tail", [999], "none of its 1 questions"),
        ("slice", "val_tail", [201], "too like the split 'val'"),
        ("slice", "train.tail", [201], "no sealed split 'train'"),
        ("slice", "tail", [[201, 202]], "record 1: this is not a question id"),
        ("pairs", "flips", [[201, 202, 203]], "pairs of question ids"),
        ("pairs", "flips", [[201, 201]], "pair 1"),
        ("pairs", "val", [[201, 202]], "already has that split"),
        ("pairs", "val_flips", [[201, 202]], "too like the split 'val'"),
    ],
)
def test_a_bad_slice_or_pair_is_named(option, name, content, message, make_data, tmp_path):
    options = {option: {name: write_json(tmp_path / "ids.json", content)}}
    with pytest.raises(InputError, match=message):
        make_data(**options)


def test_pairs_are_sealed_whatever_a_stored_data_set_calls_them(make_data):
    names = {"valid": "ood_test", "val_flips": "ood_test", "val": "ood_test"}
    splits = splits_of(msgspec.structs.replace(make_data().manifest, pairs=names))

    assert [name for name, split in splits.items() if not split.sealed] == ["train", "val"]
    assert list(splits)[-3:] == ["valid", "val_flips", "pairs_val"]
    assert splits["val"].parent is None


def test_a_given_val_is_refused_beside_a_shift_that_it_does_not_share(inputs, tmp_path):
    given = {"val_questions": [inputs / "questions.json"], "shift": None}
    with pytest.raises(InputError, match="would not be in-domain"):
        samples.prepare(tmp_path / "data", samples.recipe(inputs, **given))


def flipped_data(folder, usual_percent, answer_types=1):
    """Prepare two question types, each with a usual answer that the test set reverses.

    `usual_percent` of each type's questions have the usual answer, and the rest have the opposite.
    """
    numbers = np.arange(1000)
    is_about_cat = numbers % 2 == 1
    is_usual = numbers // 2 % 100 < usual_percent

    def write_side(name, usually_yes, first_image):
        says_yes = np.where(is_usual, usually_yes, ~usually_yes)
        columns = {
            "question": np.where(is_about_cat, "Is the cat big?", "Are there dogs?"),
            "answer": np.where(says_yes, "yes", "no"),
            "image": first_image + numbers,
            "answer_type": [f"kind {number % answer_types}" for number in numbers],
        }
        pd.DataFrame(columns).to_csv(folder / name)
        return folder / name

    train = write_side("train.csv", usually_yes=~is_about_cat, first_image=0)
    test = write_side("test.csv", usually_yes=is_about_cat, first_image=1000)
    return DataSet(prepare(folder / "data", questions=train, test_questions=test))


def check_of(data):
    return check_split(data, SealedAnswers(data))


@pytest.mark.parametrize(("usual_percent", "is_degenerate"), [(100, True), (80, False)])
def test_a_split_that_the_confounder_settles_is_degenerate(usual_percent, is_degenerate, tmp_path):
    data = flipped_data(tmp_path, usual_percent)
    check = check_of(data)
    test = check.of("ood_test")
    assert test.confounder_alone == usual_percent
    assert test.train_prior == 100 - usual_percent
    assert test.constant_score == 50
    assert check.of("train").confounder_alone == pytest.approx(usual_percent, abs=3)
    assert bool(check.warnings) == is_degenerate
    assert ("degenerate" in goodhart("inspect", data.path).out) == is_degenerate


def test_a_confounder_with_a_value_for_each_question_predicts_nothing(tmp_path):
    answers = np.random.default_rng(0).choice(["yes", "no"], 900)
    records = [
        {"question": f"Is it thing{number}?", "answer": answer, "image": number}
        for number, answer in enumerate(answers)
    ]
    table = write_json(tmp_path / "questions.json", records)
    data = DataSet(prepare(tmp_path / "data", questions=table, confounder="keyword", shift=0))
    assert 40 < check_of(data).of("ood_test").confounder_alone < 60


def test_inspect_stays_short_and_its_json_has_the_rest(tmp_path):
    data = flipped_data(tmp_path, usual_percent=80, answer_types=200)
    assert len(goodhart("inspect", data.path).out.splitlines()) < 60
    shortcuts = goodhart("inspect", data.path, "--format", "json").json["split_check"]["shortcuts"]
    assert len([row for row in shortcuts if row["split"] == "ood_test"]) == 201


@pytest.mark.slow
def test_the_real_sample_is_degenerate_only_at_full_shift(real, real_sample, tmp_path):
    assert "settles yes_no questions" in check_of(real_sample).warnings[0]
    milder = prepare(
        tmp_path / "data",
        questions=real / "vqa-v2-sample/questions.zip",
        annotations=real / "vqa-v2-sample/annotations.zip",
        shift=0.6,
        seed=2,
    )
    assert not check_of(DataSet(milder)).warnings
