"""A benchmark's own splits, slices and pairs, and the check of a split."""

import json

import numpy as np
import pandas as pd
import pytest

from study.commands.preparing import prepare
from study.errors import InputError, InputWarning
from tests.commands import goodhart
from tests.samples import write_json
from vqa_data.dataset import DataSet
from vqa_data.sealed import SealedAnswers
from vqa_data.split_check import check_split

pytestmark = pytest.mark.filterwarnings("ignore::study.errors.InputWarning")


def table(path, ids):
    records = [
        {"qid": n, "image": n // 4, "question": f"Is it {n}?", "answer": ("no", "yes")[n % 2]}
        for n in ids
    ]
    return write_json(path, records)


@pytest.fixture
def made(tmp_path):
    def make(**options):
        files = {"questions": range(100), "test_questions": range(200, 220)}
        usual = {option: table(tmp_path / f"{option}.json", ids) for option, ids in files.items()}
        return DataSet(prepare(tmp_path / "data", **usual | options))

    return make


def ids(data, split):
    return data.questions(split)["id"].astype(int).tolist()


def test_a_given_val_is_used_and_only_id_test_is_held_out(made, tmp_path):
    data = made(val_questions=table(tmp_path / "val.json", range(100, 107)))
    assert list(data.manifest.sizes.items()) == [
        ("train", 90),
        ("val", 7),
        ("id_test", 10),
        ("ood_test", 20),
    ]
    assert ids(data, "val") == list(range(100, 107))


def test_with_both_given_every_training_question_is_trained_on(made, tmp_path):
    data = made(
        val_questions=table(tmp_path / "v.json", [100]),
        id_test_questions=table(tmp_path / "i.json", [104]),
    )
    assert (ids(data, "train"), ids(data, "id_test")) == (list(range(100)), [104])
    assert not (data.path / "labels/id_test.parquet").exists()


@pytest.mark.parametrize("renumbered", [False, True])
def test_a_test_set_cannot_be_the_validation_set(renumbered, made, tmp_path):
    records = json.loads(table(tmp_path / "val.json", range(200, 220)).read_text())
    write_json(
        tmp_path / "val.json",
        [record | {"qid": record["qid"] + 500 * renumbered} for record in records],
    )
    with pytest.raises(
        InputError, match="scored on ood_test" if renumbered else "among the validation questions"
    ):
        made(val_questions=tmp_path / "val.json")


@pytest.mark.parametrize(("by", "size"), [("image", 12), ("question", 10)])
def test_holding_out_by_image_shares_no_image(by, size, made):
    data = made(holdout_by=by)
    train, val, id_test = (
        set(data.questions(split)["image"]) for split in ("train", "val", "id_test")
    )
    assert bool(train & val or train & id_test or val & id_test) == (by == "question")
    assert data.manifest.sizes == {
        "train": 100 - 2 * size,
        "val": size,
        "id_test": size,
        "ood_test": 20,
    }


def test_a_data_set_without_regions_is_for_scoring_only(made):
    data = made()
    assert data.manifest.scoring_only
    assert "for scoring only" in goodhart("inspect", data.path).out
    with pytest.raises(InputError, match=r"for scoring only.*--features"):
        _ = data.regions


def test_written_splits_give_the_same_data_set_and_no_test_answer_unasked(inputs, tmp_path):
    usual = {"objects": inputs / "instances.json"}
    first = prepare(
        tmp_path / "first",
        questions=inputs / "questions.json",
        annotations=inputs / "annotations.json",
        **usual,
    )
    goodhart("splits", first, tmp_path / "open")
    assert sorted(path.name for path in tmp_path.glob("open/*_annotations.json")) == [
        "train_annotations.json",
        "val_annotations.json",
    ]
    goodhart("splits", first, tmp_path / "all", "--test-answers")
    record = json.loads((tmp_path / "all/train_annotations.json").read_text())["annotations"][0]
    assert isinstance(record["question_id"], int) and len(record["answers"]) == 10
    prefixes = {"": "train", "val_": "val", "id_test_": "id_test", "test_": "ood_test"}
    files = {
        prefix + kind: tmp_path / f"all/{split}_{kind}.json"
        for prefix, split in prefixes.items()
        for kind in ("questions", "annotations")
    }
    one, other = DataSet(first), DataSet(prepare(tmp_path / "second", **files, **usual))
    assert one.manifest.fingerprint == other.manifest.fingerprint
    assert SealedAnswers(one).fingerprint == SealedAnswers(other).fingerprint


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
def test_a_slice_in_any_shape_is_sealed_rows_of_its_test_set(name, made, tmp_path):
    (tmp_path / name).write_text(SLICES[name])
    data = made(slice={"tail": tmp_path / name})
    assert data.manifest.slices == {"tail": "ood_test"}
    assert SealedAnswers(data).slices["tail"].tolist() == [1, 3]


def test_a_file_of_several_sets_gives_a_slice_for_each(made, tmp_path):
    (tmp_path / "sets.json").write_text(SLICES["sets.json"])
    assert list(made(slice={"vs": tmp_path / "sets.json"}).manifest.slices) == ["vs_ko", "vs_tail"]


def test_pairs_find_their_test_set_and_what_lies_outside_is_counted(made, tmp_path):
    pairs = write_json(tmp_path / "pairs.json", [[303, 300], [300, 303], [301, 302], [304, 5]])
    with pytest.warns(InputWarning, match="1 of its 3 pairs are not in further"):
        data = made(
            extra_test={"further": table(tmp_path / "f.json", range(300, 305))},
            pairs={"flips": pairs},
        )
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
    ],
)
def test_a_bad_slice_or_pair_is_named(option, name, content, message, made, tmp_path):
    with pytest.raises(InputError, match=message):
        made(**{option: {name: write_json(tmp_path / "ids.json", content)}})


def flipped(folder, agreeing, kinds=1):
    """Two question types, each with a usual answer that the test set reverses. The other answers are the opposite."""
    for name, first in (("train", 0), ("test", 1)):
        numbers = np.arange(1000)
        says_yes = (numbers % 2 == first) == (numbers // 2 % 100 < agreeing)
        columns = {
            "question": np.where(numbers % 2, "Is the cat big?", "Are there dogs?"),
            "answer": np.where(says_yes, "yes", "no"),
            "image": numbers + 1000 * first,
            "answer_type": [f"kind {number % kinds}" for number in numbers],
        }
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv")
    return DataSet(
        prepare(folder / "data", questions=folder / "train.csv", test_questions=folder / "test.csv")
    )


@pytest.mark.parametrize(("agreeing", "degenerate"), [(100, True), (80, False)])
def test_a_split_that_the_confounder_settles_is_degenerate(agreeing, degenerate, tmp_path):
    data = flipped(tmp_path, agreeing)
    check = check_split(data, SealedAnswers(data))
    test = check.of("ood_test")
    assert (test.confounder_alone, test.train_prior, test.constant_score) == (
        agreeing,
        100 - agreeing,
        50,
    )
    assert check.of("train").confounder_alone == pytest.approx(agreeing, abs=3)
    assert (
        bool(check.warnings) == ("degenerate" in goodhart("inspect", data.path).out) == degenerate
    )


def test_a_confounder_with_a_value_for_each_question_predicts_nothing(tmp_path):
    answers = np.random.default_rng(0).choice(["yes", "no"], 900)
    records = [
        {"question": f"Is it thing{n}?", "answer": answer, "image": n}
        for n, answer in enumerate(answers)
    ]
    data = DataSet(
        prepare(
            tmp_path / "d",
            questions=write_json(tmp_path / "q.json", records),
            confounder="keyword",
            shift=0,
        )
    )
    assert 40 < check_split(data, SealedAnswers(data)).of("ood_test").confounder_alone < 60


def test_inspect_stays_short_and_its_json_has_the_rest(tmp_path):
    data = flipped(tmp_path, 80, kinds=200)
    assert len(goodhart("inspect", data.path).out.splitlines()) < 60
    shortcuts = goodhart("inspect", data.path, "--format", "json").json["split_check"]["shortcuts"]
    assert len([row for row in shortcuts if row["split"] == "ood_test"]) == 201


@pytest.mark.slow
def test_the_real_sample_is_degenerate_only_at_full_shift(real, real_sample, tmp_path):
    assert (
        "settles yes_no questions"
        in check_split(real_sample, SealedAnswers(real_sample)).warnings[0]
    )
    files = {kind: real / f"vqa-v2-sample/{kind}.zip" for kind in ("questions", "annotations")}
    milder = DataSet(prepare(tmp_path / "data", **files, shift=0.6, seed=2))
    assert not check_split(milder, SealedAnswers(milder)).warnings
