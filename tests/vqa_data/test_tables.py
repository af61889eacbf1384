"""A table reads the same however it was saved, and what is ambiguous is refused."""

import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from study.errors import DamagedRows, InputError
from vqa_data.readers.questions import QuestionReader

CLEAN = """\
question,answer,image
Is it red?,no,a.png
"Cats, or dogs?",None,b.png
How many?,2,c.png
Which café?,NA,d.png
"""
SEMICOLONS = CLEAN.replace(",", ";").replace('"Cats; or dogs?"', "Cats, or dogs?")
RECORDS = [
    {"question": "Is it red?", "answer": "no", "image": "a.png"},
    {"question": "Cats, or dogs?", "answer": "None", "image": "b.png"},
    {"question": "How many?", "answer": 2.0, "image": "c.png"},
    {"question": "Which café?", "answer": "NA", "image": "d.png"},
]


def read(folder, content, name="table.csv", columns=None, damage=None):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    reader = QuestionReader(columns or {}, damage or DamagedRows())
    return reader.questions([path], [], "row-")


def test_answers_stay_as_typed_and_types_are_derived(tmp_path):
    fields = [
        (question.answers, question.question_type, question.answer_type, question.image)
        for question in read(tmp_path, CLEAN)
    ]
    assert fields == [
        (("no",), "is it", "yes_no", "a"),
        (("None",), "none of the above", "other", "b"),
        (("2",), "how many", "number", "c"),
        (("NA",), "which", "other", "d"),
    ]


SAVED_FORMS = {
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": SEMICOLONS,
    "sep.csv": "sep=;\n" + SEMICOLONS,
    "tabs.tsv": SEMICOLONS.replace(";", "\t"),
    "case.csv": CLEAN.replace("question,answer,image", " Question , ANSWER,Image Name"),
    "blank.csv": CLEAN.replace("\n", "\n\n,,\n"),
    "title.csv": "Our question set, version 2\n\n" + CLEAN,
    "title_and_semicolons.csv": "Our question set, version 2\n\n" + SEMICOLONS,
    "floats.csv": CLEAN.replace(",2,", ",2.0,"),
    "mac.csv": CLEAN.replace("é", "e\u0301"),
    "trailing.csv": CLEAN.replace("\n", ",,\n"),
    "records.json": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_a_table_as_people_save_it_reads_like_the_clean_one(name, tmp_path):
    assert read(tmp_path, SAVED_FORMS[name], name) == read(tmp_path, CLEAN)


def test_columns_can_be_mapped_and_odd_answer_types_are_kept(tmp_path):
    content = "Frage,Antwort,Bild,answer type\nWo?,links,1,OPEN \n"
    columns = {"question": "frage", "answer": "Antwort", "image": "Bild"}
    (question,) = read(tmp_path, content, columns=columns)
    assert question.text == "Wo?"
    assert question.answer == "links"
    assert question.answer_type == "open"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace('"', ""), "line 3: it has 4 cells"),
        (CLEAN.replace("Is it red?", "Red, or not?"), "line 2: it has 4 cells"),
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


# Letters stand at both ends, since the reader strips the spaces around a cell.
awkward_cell = st.text(' ,;\t|"\nab=é0', max_size=8).map(lambda text: f"x{text}y")
awkward_rows = st.lists(st.tuples(awkward_cell, awkward_cell), min_size=1, max_size=8)


@given(awkward_rows, st.sampled_from(",;\t|"))
def test_any_cell_survives_any_delimiter(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(["question", "answer", "image"])
        for wording, answer in rows:
            writer.writerow([wording, answer, 1])

    questions = QuestionReader().questions([path], [], "")
    assert [(question.text, *question.answers) for question in questions] == rows
