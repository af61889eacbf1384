"""`score` and `compare` on the files that evaluation scripts write."""

import gzip
import json
import zipfile

import pandas as pd
import pytest

from study.commands.scoring import score
from study.errors import InputError, InputWarning
from study.files import layouts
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


def lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def frame(**columns):
    return pd.DataFrame(
        {"question_id": list(ANSWERS)} | {name: list(by.values()) for name, by in columns.items()}
    )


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
    def run(content, name="p.json", **options):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return score(annotations=annotations, predictions=tmp_path / name, **options)

    return run


LAYOUTS = {
    "llava.jsonl": lines(
        {"question_id": k, "prompt": "?", "text": a, "answer_id": "x"} for k, a in ANSWERS.items()
    ),
    "lines_misnamed.json": lines(OFFICIAL),
    "list_misnamed.jsonl": OFFICIAL,
    "log.jsonl": lines(
        {
            "doc_id": 9,
            "doc": {"question_id": k, "answers": VOTES[k]},
            "resps": [["?"]],
            "filtered_resps": [a],
        }
        for k, a in ANSWERS.items()
    ),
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
        {"qid": float(key), "pred": 2 if a == "2" else a} for key, a in ANSWERS.items()
    ],
    "beside_truth.csv": frame(answer=TRUTH, prediction=ANSWERS).to_csv(),
    "index_last.csv": "question_id,answer,\n" + "".join(f"{k},{a},7\n" for k, a in ANSWERS.items()),
    "listed.tsv": frame(response={key: [answer] for key, answer in ANSWERS.items()}).to_csv(
        sep="\t"
    ),
    "columns.json": frame(answer=ANSWERS).to_json(),
    "frame.parquet": frame(answer=TRUTH, prediction=ANSWERS).to_parquet(),
    "packed.jsonl.gz": gzip.compress(lines(OFFICIAL).encode()),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_of_predictions_scores_the_same(name, scored):
    assert scored(LAYOUTS[name], name) == EXPECTED


@pytest.mark.parametrize(
    ("name", "write"),
    {
        "python_lists.csv": lambda table, path: table.to_csv(path),
        "numpy_lists.csv": lambda table, path: pd.read_parquet(
            table.to_parquet(path) or path
        ).to_csv(path),
        "lists.parquet": lambda table, path: table.to_parquet(path),
        "votes_and_pictures.parquet": lambda table, path: table.assign(
            answers=[
                [{"answer": vote, "answer_id": 1} for vote in votes] for votes in VOTES.values()
            ],
            image=[{"bytes": b"\xff", "path": None}] * 4,
        ).to_parquet(path),
        "keyed.json": lambda table, path: write_json(path, VOTES),
    }.items(),
)
def test_every_layout_of_annotations_scores_the_same(name, write, tmp_path):
    write(frame(answers=VOTES), tmp_path / name)
    assert (
        score(annotations=tmp_path / name, predictions=write_json(tmp_path / "p.json", OFFICIAL))
        == EXPECTED
    )


def test_annotations_without_ids_are_matched_by_image_or_by_the_numbers_that_prepare_gives(
    tmp_path,
):
    table = write_json(
        tmp_path / "a.json",
        [{"image": f"v_{k}.jpg", "answers": votes} for k, votes in VOTES.items()],
    )
    by_image = {f"v_{key}.jpg": answer for key, answer in reversed(ANSWERS.items())}
    by_number = {
        f"ood_test-1-{number}": answer for number, answer in enumerate(ANSWERS.values(), start=1)
    }
    for predictions in (by_image, by_number):
        assert (
            score(annotations=table, predictions=write_json(tmp_path / "p.json", predictions))
            == EXPECTED
        )
    with pytest.raises(InputError, match="annotations have no question ids"):
        score(annotations=table, predictions=write_json(tmp_path / "p.json", OFFICIAL))


def test_row_numbers_count_only_on_request(scored):
    log = lines(
        {"doc_id": row, "filtered_resps": list(ANSWERS.values())[row]} for row in (2, 0, 3, 1)
    )
    with pytest.raises(InputError, match=r"row numbers.*--column position=doc_id"):
        scored(log, "log.jsonl")
    assert scored(log, "log.jsonl", column={"position": "doc_id"}) == EXPECTED


def test_two_likely_columns_are_a_question_for_the_user(scored):
    table = frame(answer=TRUTH, text=ANSWERS).to_csv()
    with pytest.raises(InputError, match="answer, text could each be the prediction"):
        scored(table, "p.csv")
    assert scored(table, "p.csv", column={"prediction": "text"}) == EXPECTED
    with pytest.raises(InputError, match="no column 'txet'"):
        scored(table, "p.csv", column={"prediction": "txet"})
    with pytest.warns(InputWarning, match="from 'prediction', not 'answer'"):
        scored(LAYOUTS["beside_truth.csv"], "p.csv")


def test_a_record_without_its_prediction_is_not_given_the_truth(scored):
    records = frame(answer=TRUTH, prediction=ANSWERS).to_dict("records")
    del records[2]["prediction"]
    with pytest.raises(InputError, match="record 3: it has no prediction"):
        scored(records)


def test_a_key_with_two_answers_is_refused(scored):
    with pytest.raises(InputError, match="record 2: question 12 appears twice"):
        scored('{"12": "2", "12": "3"}')


def test_files_are_merged_and_what_is_unanswered_is_counted(annotations, tmp_path):
    first, second = (
        write_json(tmp_path / "0.json", OFFICIAL[:3]),
        write_json(tmp_path / "1.json", OFFICIAL[2:]),
    )
    command = "score", "--annotations", annotations, "--format", "json", "--predictions", first
    assert goodhart(*command, "--predictions", second).json == EXPECTED
    alone = goodhart(*command)
    assert (alone.json["questions"], alone.json["unanswered"]) == (3, 1)
    assert "Warning: 1 annotated questions have no prediction" in alone.err
    assert "--format is given 2 times" in goodhart(*command, "--format", "text", code=2).err


def test_generative_answers(scored):
    sentences = {key: f"{answer.title()}." for key, answer in ANSWERS.items()}
    with pytest.warns(InputWarning, match="1 answers earn 0 only because"):
        official = scored(sentences)
    assert (official["all"], official["lost_to_spelling"]) == (45, 1)
    assert scored(sentences, normalise="always")["all"] == 70


def test_the_parts_of_an_answer_may_come_in_any_order(tmp_path):
    (tmp_path / "a.csv").write_text('id,answer\n1,"chair, table"\n2,"1,000"\n')
    files = {
        "annotations": tmp_path / "a.csv",
        "predictions": write_json(tmp_path / "p.json", {"1": "table,chair"}),
    }
    with pytest.warns(InputWarning, match="1 answer cells hold a comma"):
        assert score(**files)["all"] == 0
    assert score(**files, split_answers=",")["all"] == 100


def test_compare_pairs_questions_whatever_the_layout_and_order(annotations, tmp_path):
    (tmp_path / "a.csv").write_text(frame(prediction=ANSWERS)[::-1].to_csv())
    command = (
        "compare",
        "--annotations",
        annotations,
        "--predictions",
        tmp_path / "a.csv",
        "--predictions",
    )
    tables = goodhart(*command, write_json(tmp_path / "b.json", TRUTH), "--format", "json").json[
        "tables"
    ]
    assert tables["differences"]["rows"][0]["Difference"]["value"] == pytest.approx(30)
    assert (
        "only one has 14"
        in goodhart(*command, write_json(tmp_path / "c.json", OFFICIAL[:3]), code=2).err
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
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
        ("cut.parquet", lambda: LAYOUTS["frame.parquet"][:-9], "not Parquet"),
        ("book.xlsx", lambda: b"PK", "Save it as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(name, content, message, scored, monkeypatch):
    monkeypatch.setattr(layouts, "MOST_RECORDS", 1000)
    with pytest.raises(InputError, match=message):
        scored(content(), name)


def test_a_zip_that_python_cannot_unpack(scored, tmp_path):
    with zipfile.ZipFile(tmp_path / "p.zip", "w") as archive:
        archive.writestr("p.json", json.dumps(OFFICIAL))
    content = bytearray((tmp_path / "p.zip").read_bytes())
    content[8] = content[content.index(b"PK\1\2") + 10] = 9
    with pytest.raises(InputError, match=r"deflate64.*Unpack it"):
        scored(bytes(content), "p.zip")
