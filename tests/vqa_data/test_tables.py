import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from study.errors import DamagedRows, InputError
from vqa_data.readers.questions import QuestionReader

CLEAN = 'question,answer,image\nIs it red?,no,a.png\n"Cats, or dogs?",None,b.png\nHow many?,2,c.png\nWhich café?,NA,d.png\n'
RECORDS = [
    row | {"answer": 2.0 if row["answer"] == "2" else row["answer"]}
    for row in csv.DictReader(CLEAN.splitlines())
]
SEMICOLONS = CLEAN.replace(",", ";").replace('"Cats; or dogs?"', "Cats, or dogs?")


def read(folder, content, name="table.csv", columns=None, damage=None):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return QuestionReader(columns or {}, damage or DamagedRows()).questions(
        [folder / name], [], "row-"
    )


def test_answers_stay_as_typed_and_types_are_derived(tmp_path):
    found = [(q.answers, q.question_type, q.answer_type, q.image) for q in read(tmp_path, CLEAN)]
    assert found == [
        (("no",), "is it", "yes_no", "a"),
        (("None",), "none of the above", "other", "b"),
        (("2",), "how many", "number", "c"),
        (("NA",), "which", "other", "d"),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    {
        "bom.csv": "\ufeff" + CLEAN,
        "crlf.csv": CLEAN.replace("\n", "\r\n"),
        "cr.csv": CLEAN.replace("\n", "\r"),
        "semicolons.csv": SEMICOLONS,
        "sep.csv": "sep=;\n" + SEMICOLONS,
        "tabs.tsv": SEMICOLONS.replace(";", "\t"),
        "case.csv": CLEAN.replace("question,answer,image", " Question , ANSWER,Image Name"),
        "blank.csv": CLEAN.replace("\n", "\n\n,,\n"),
        "title.csv": "Our question set, version 2\n\n" + CLEAN,
        "floats.csv": CLEAN.replace(",2,", ",2.0,"),
        "mac.csv": CLEAN.replace("é", "e\u0301"),
        "trailing.csv": CLEAN.replace("\n", ",,\n"),
        "records.json": json.dumps(RECORDS),
        "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
        "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    }.items(),
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(name, content, tmp_path):
    assert read(tmp_path, content, name) == read(tmp_path, CLEAN)


def test_columns_can_be_mapped_and_odd_answer_types_are_kept(tmp_path):
    content = "Frage,Antwort,Bild,answer type\nWo?,links,1,OPEN \n"
    (question,) = read(
        tmp_path, content, columns={"question": "frage", "answer": "Antwort", "image": "Bild"}
    )
    assert (question.text, question.answer, question.answer_type) == ("Wo?", "links", "open")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace('"', ""), "line 3: it has 4 cells"),
        (CLEAN.replace(",2,", ",,"), "line 4: the answer is empty"),
        (CLEAN.replace('dogs?"', "dogs?"), "line 3.*quotation marks"),
        (CLEAN.replace("image", "photo"), "--column image=NAME"),
        ("question,answer,image,Answer\nIs it?,no,1,yes\n", "could each be the answer"),
        (CLEAN.replace("image", "image,answer"), "answer appears twice"),
        (CLEAN.encode("cp1252"), "line 5: the text is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("red", "x" * 10_001), "line 2.*limit"),
        ("", "holds no questions"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_what_is_ambiguous_is_named(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_damaged_rows_can_be_skipped_and_counted(tmp_path):
    damage = DamagedRows(skip=True)
    assert len(read(tmp_path, CLEAN.replace(",2,", ",,"), damage=damage)) == 3
    assert len(damage.skipped) == 1


cell = st.text(' ,;\t|"\nab=é0', max_size=8).map(lambda text: f"x{text}y")


@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_any_cell_survives_any_delimiter(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [("question", "answer", "image"), *((*row, 1) for row in rows)]
        )
    assert [(q.text, *q.answers) for q in QuestionReader().questions([path], [], "")] == rows
