"""`score` and `compare` read the files that evaluation scripts write."""

import gzip
import io
import json
import zipfile

import pandas as pd
import pytest

from goodhart import score
from study.errors import InputError, InputWarning
from study.files import receiving
from tests.commands import goodhart
from tests.samples import write_json

VOTES = {
    "011": ["yes"] * 10,
    "12": ["2"] * 2 + ["3"] * 8,
    "13": ["red"] * 9 + ["pink"],
    "14": ["no"] * 7 + ["yes"] * 3,
}
TRUTH = {"011": "yes", "12": "3", "13": "red", "14": "no"}
ANSWERS = {"011": "yes", "12": "2", "13": "pink", "14": "yes"}  # They earn 1, 0.6, 0.3 and 0.9.
EXPECTED = {
    "all": 70,
    "yes_no": 95,
    "number": 60,
    "other": 30,
    "questions": 4,
    "unanswered": 0,
    "lost_to_spelling": 0,
}
OFFICIAL = [{"question_id": key, "answer": answer} for key, answer in ANSWERS.items()]

pytestmark = pytest.mark.filterwarnings("ignore::study.errors.InputWarning")


def json_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def frame(**cells_by_id):
    """Return a table with the question ids, and a column for each mapping from id to cell."""
    columns = {name: list(cells.values()) for name, cells in cells_by_id.items()}
    return pd.DataFrame({"question_id": list(ANSWERS), **columns})


def write(path, content):
    """Write bytes or text as they are, and anything else as JSON."""
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif isinstance(content, str):
        path.write_bytes(content.encode())
    else:
        write_json(path, content)
    return path


@pytest.fixture
def annotations(tmp_path):
    records = [
        {
            "question_id": key,
            "image_id": f"shot_{key}.jpg",
            "answers": [{"answer": vote} for vote in votes],
        }
        for key, votes in VOTES.items()
    ]
    return write_json(tmp_path / "annotations.json", {"info": {}, "annotations": records})


@pytest.fixture
def scored(annotations, tmp_path):
    """Return a function that writes a file of predictions, and scores it."""

    def write_and_score(content, name="p.json", **options):
        predictions = write(tmp_path / name, content)
        return score(annotations=annotations, predictions=predictions, **options)

    return write_and_score


LLAVA_RECORDS = [
    {"question_id": key, "prompt": "?", "text": answer, "answer_id": "x"}
    for key, answer in ANSWERS.items()
]
LMMS_EVAL_RECORDS = [
    {
        "doc_id": 9,
        "doc": {"question_id": key, "answers": VOTES[key]},
        "resps": [["?"]],
        "filtered_resps": [answer],
    }
    for key, answer in ANSWERS.items()
]
ANSWERS_IN_LISTS = {key: [answer] for key, answer in ANSWERS.items()}
PREDICTION_LAYOUTS = {
    "llava.jsonl": json_lines(LLAVA_RECORDS),
    "lines_misnamed.json": json_lines(OFFICIAL),
    "list_misnamed.jsonl": OFFICIAL,
    "log.jsonl": json_lines(LMMS_EVAL_RECORDS),
    "keyed.json": ANSWERS,
    "keyed_records.json": {key: {"direct_answer": answer} for key, answer in ANSWERS.items()},
    "wrapped_keyed.json": {"model": "m", "results": ANSWERS},
    "wrapped.json": {"args": {"seed": 0}, "logs": OFFICIAL},
    "gqa.json": [{"questionId": key, "prediction": answer} for key, answer in ANSWERS.items()],
    "by_image.json": [
        {"image": f"shot_{key}.jpg", "answer": answer} for key, answer in ANSWERS.items()
    ],
    "full_width.json": ANSWERS | {"12": "\uff12"},
    "padded.json": OFFICIAL + OFFICIAL[:2],
    "numbers.json": [
        {"qid": 11.0, "pred": "yes"},
        {"qid": 12.0, "pred": 2},
        {"qid": 13.0, "pred": "pink"},
        {"qid": 14.0, "pred": "yes"},
    ],
    "beside_truth.csv": frame(answer=TRUTH, prediction=ANSWERS).to_csv(),
    "index_last.csv": "question_id,answer,\n011,yes,7\n12,2,7\n13,pink,7\n14,yes,7\n",
    "listed.tsv": frame(response=ANSWERS_IN_LISTS).to_csv(sep="\t"),
    "columns.json": frame(answer=ANSWERS).to_json(),
    "frame.parquet": frame(answer=TRUTH, prediction=ANSWERS).to_parquet(),
    "packed.jsonl.gz": gzip.compress(json_lines(OFFICIAL).encode()),
}


@pytest.mark.parametrize("name", PREDICTION_LAYOUTS)
def test_every_layout_of_predictions_scores_the_same(name, scored):
    assert scored(PREDICTION_LAYOUTS[name], name) == EXPECTED


def with_numpy_lists():
    """Return the annotations as pandas reads them from Parquet, with each list as an array."""
    return pd.read_parquet(io.BytesIO(frame(answers=VOTES).to_parquet()))


def with_vote_objects_and_pictures():
    answers = {}
    for key, votes in VOTES.items():
        answers[key] = [{"answer": vote, "answer_id": 1} for vote in votes]
    pictures = dict.fromkeys(VOTES, PICTURE)
    return frame(answers=answers, image=pictures)


PICTURE = {"bytes": b"\xff", "path": None}
ANNOTATION_LAYOUTS = {
    "python_lists.csv": frame(answers=VOTES).to_csv(),
    # `csv.Sniffer` takes the commas in this one's lists for its delimiter.
    "python_lists.tsv": frame(answers=VOTES).to_csv(sep="\t", index=False),
    "numpy_lists.csv": with_numpy_lists().to_csv(),
    "lists.parquet": frame(answers=VOTES).to_parquet(),
    "votes_and_pictures.parquet": with_vote_objects_and_pictures().to_parquet(),
    "keyed.json": VOTES,
}


@pytest.mark.parametrize("name", ANNOTATION_LAYOUTS)
def test_every_layout_of_annotations_scores_the_same(name, tmp_path):
    annotations = write(tmp_path / name, ANNOTATION_LAYOUTS[name])
    predictions = write_json(tmp_path / "p.json", OFFICIAL)
    assert score(annotations=annotations, predictions=predictions) == EXPECTED


def test_annotations_without_ids_are_matched_by_image_or_by_the_numbers_that_prepare_gives(
    tmp_path,
):
    records = [{"image": f"v_{key}.jpg", "answers": votes} for key, votes in VOTES.items()]
    annotations = write_json(tmp_path / "a.json", records)

    def score_of(predictions):
        path = write_json(tmp_path / "p.json", predictions)
        return score(annotations=annotations, predictions=path)

    by_image = {f"v_{key}.jpg": answer for key, answer in reversed(ANSWERS.items())}
    by_number = {
        f"ood_test-1-{number}": answer for number, answer in enumerate(ANSWERS.values(), start=1)
    }
    assert score_of(by_image) == EXPECTED
    assert score_of(by_number) == EXPECTED
    with pytest.raises(InputError, match="annotations have no question ids"):
        score_of(OFFICIAL)


def test_row_numbers_count_only_on_request(scored):
    answers = list(ANSWERS.values())
    log = json_lines({"doc_id": row, "filtered_resps": answers[row]} for row in (2, 0, 3, 1))
    with pytest.raises(InputError, match=r"row numbers.*--column position=doc_id"):
        scored(log, "log.jsonl")
    assert scored(log, "log.jsonl", column={"position": "doc_id"}) == EXPECTED


def test_two_likely_columns_are_refused_until_the_user_chooses(scored):
    table = frame(answer=TRUTH, text=ANSWERS).to_csv()
    with pytest.raises(InputError, match="answer, text could each be the prediction"):
        scored(table, "p.csv")
    assert scored(table, "p.csv", column={"prediction": "text"}) == EXPECTED
    with pytest.raises(InputError, match="no column 'txet'"):
        scored(table, "p.csv", column={"prediction": "txet"})
    with pytest.warns(InputWarning, match="from 'prediction', not 'answer'"):
        scored(PREDICTION_LAYOUTS["beside_truth.csv"], "p.csv")


def test_a_record_without_its_prediction_is_not_given_the_truth(scored):
    records = frame(answer=TRUTH, prediction=ANSWERS).to_dict("records")
    del records[2]["prediction"]
    with pytest.raises(InputError, match="record 3: it has no prediction"):
        scored(records)


def test_a_key_with_two_answers_is_refused(scored):
    with pytest.raises(InputError, match="record 2: question 12 appears twice"):
        scored('{"12": "2", "12": "3"}')


def test_files_are_merged_and_what_is_unanswered_is_counted(annotations, tmp_path):
    first = write_json(tmp_path / "0.json", OFFICIAL[:3])
    second = write_json(tmp_path / "1.json", OFFICIAL[2:])
    command = ["score", "--annotations", annotations, "--format", "json", "--predictions", first]
    assert goodhart(*command, "--predictions", second).json == EXPECTED

    first_alone = goodhart(*command)
    assert first_alone.json["questions"] == 3
    assert first_alone.json["unanswered"] == 1
    assert "Warning: 1 annotated questions have no prediction" in first_alone.err
    assert "--format is given 2 times" in goodhart(*command, "--format", "text", code=2).err


def test_generative_answers_lose_credit_unless_always_normalised(scored):
    sentences = {key: f"{answer.title()}." for key, answer in ANSWERS.items()}
    with pytest.warns(InputWarning, match="1 answers earn 0 only because"):
        official = scored(sentences)
    assert official["all"] == 45
    assert official["lost_to_spelling"] == 1
    assert scored(sentences, normalise="always")["all"] == 70


def test_the_parts_of_an_answer_may_come_in_any_order(tmp_path):
    files = {
        "annotations": write(tmp_path / "a.csv", 'id,answer\n1,"chair, table"\n2,"1,000"\n'),
        "predictions": write_json(tmp_path / "p.json", {"1": "table,chair"}),
    }
    with pytest.warns(InputWarning, match="1 answer cells hold a comma"):
        assert score(**files)["all"] == 0
    assert score(**files, split_answers=",")["all"] == 100


def test_compare_pairs_questions_whatever_the_layout_and_order(annotations, tmp_path):
    backwards = write(tmp_path / "a.csv", frame(prediction=ANSWERS)[::-1].to_csv())
    perfect = write_json(tmp_path / "b.json", TRUTH)
    incomplete = write_json(tmp_path / "c.json", OFFICIAL[:3])
    command = ["compare", "--annotations", annotations, "--predictions", backwards]

    tables = goodhart(*command, "--predictions", perfect, "--format", "json").json["tables"]
    assert tables["differences"]["rows"][0]["difference"]["value"] == pytest.approx(30)
    assert "only one has 14" in goodhart(*command, "--predictions", incomplete, code=2).err


@pytest.mark.parametrize(
    ("name", "make_content", "message"),
    [
        (
            "bomb.json.gz",
            lambda: gzip.compress(b"[" + b"{}," * (6 << 20) + b"{}]"),
            "300 times its size",
        ),
        ("many.json", lambda: b"[" + b"{}," * 2000 + b"{}]", "limit of 1,000 records"),
        ("blank.csv", lambda: b"question_id,answer" + b"\n" * 2000, "limit of 1,000 records"),
        ("long.csv", lambda: b"question_id,answer\n1," + b"x" * (17 << 20), "line 2 is longer"),
        ("nan.json", lambda: b'[\n{"question_id": 12, "answer": NaN}]', "line 2.*write null"),
        (
            "two.json",
            lambda: json.dumps({"val": OFFICIAL, "test": OFFICIAL}),
            "--column records=KEY",
        ),
        ("cut.parquet", lambda: PREDICTION_LAYOUTS["frame.parquet"][:-9], "not Parquet"),
        ("book.xls", lambda: b"PK", "Save it as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(name, make_content, message, scored, monkeypatch):
    monkeypatch.setattr(receiving, "MOST_RECORDS", 1000)
    with pytest.raises(InputError, match=message):
        scored(make_content(), name)


def test_a_zip_that_python_cannot_unpack_is_named(scored, tmp_path):
    with zipfile.ZipFile(tmp_path / "p.zip", "w") as archive:
        archive.writestr("p.json", json.dumps(OFFICIAL))
    content = bytearray((tmp_path / "p.zip").read_bytes())
    # A zip states the method in the file's own header, and again in its central directory.
    deflate64 = 9
    central_directory = content.index(b"PK\1\2")
    content[8] = deflate64
    content[central_directory + 10] = deflate64
    with pytest.raises(InputError, match=r"deflate64.*Unpack it"):
        scored(bytes(content), "p.zip")


def test_predictions_that_are_all_empty_get_a_warning(tmp_path):
    annotations = [{"question_id": key, "answers": votes} for key, votes in VOTES.items()]
    empty = write_json(tmp_path / "empty.json", dict.fromkeys(VOTES, ""))
    with pytest.warns(InputWarning, match="4 of 4 predictions are empty"):
        scores = score(
            annotations=write_json(tmp_path / "truth.json", annotations), predictions=empty
        )
    assert scores["all"] == 0
