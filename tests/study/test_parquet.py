"""A Parquet file is held to the limits of other inputs, and gives the values that a CSV would."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from study.errors import InputError
from study.files.records import Kind, Role, read_records

KIND = Kind("things", {"value": Role(["value"])}, keeps_rest=True)
LONG = "x" * 100_000


def read(tmp_path, columns, **options):
    path = tmp_path / "table.parquet"
    pq.write_table(pa.table(columns), path, compression="zstd", store_schema=False, **options)
    return read_records(path, KIND)


def repeated(text, times):
    return pa.DictionaryArray.from_arrays(pa.repeat(0, times), [text])


BOMBS = {
    "a text in every row": lambda: repeated(LONG, 1_000_000),
    "bytes in every row": lambda: repeated(LONG.encode(), 1_000_000),
    "a text in one list": lambda: pa.ListArray.from_arrays([0, 500_000], repeated(LONG, 500_000)),
    "a text in an object": lambda: pa.StructArray.from_arrays([repeated(LONG, 500_000)], ["a"]),
    "a number in one list": lambda: pa.ListArray.from_arrays(
        [0, 9_000_000], pa.repeat(1, 9_000_000)
    ),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_that_repeats_one_value_is_refused(name, tmp_path):
    with pytest.raises(InputError, match="than the limit of"):
        read(tmp_path, {"value": BOMBS[name]()})
    assert (tmp_path / "table.parquet").stat().st_size < 50_000


def test_so_is_one_that_shares_the_beginnings_of_its_values(tmp_path):
    with pytest.raises(InputError, match="limit of 300 times its size"):
        read(
            tmp_path,
            {"value": [LONG] * 300},
            use_dictionary=False,
            column_encoding="DELTA_BYTE_ARRAY",
        )


def test_ordinary_repetition_is_read(tmp_path):
    assert len(read(tmp_path, {"value": ["yes"] * 300_000})) == 300_000


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ([None, "café".encode()], [None, "café"]),
        ([[b"a", b"b"], None], [["a", "b"], None]),
        ([{"answer": b"a"}], [{"answer": "a"}]),
        (pa.array([[(b"a", 1)]], pa.map_(pa.binary(), pa.int8())), [{"a": 1}]),
        (pa.array([86_400], pa.timestamp("ms")), ["1970-01-01 00:01:26.400"]),
    ],
)
def test_bytes_and_times_are_read_as_text(stored, expected, tmp_path):
    assert read(tmp_path, {"value": stored}).columns["value"] == expected


@pytest.mark.parametrize(
    "kind", [pa.timestamp("ms"), pa.timestamp("us", "UTC"), pa.duration("s"), pa.date32()]
)
def test_a_time_beyond_the_year_9999_does_not_stop_the_reading(kind, tmp_path):
    far = pa.array([2 ** (kind.bit_width - 2)], kind)
    assert read(tmp_path, {"value": [1], "ended": far}).columns["value"] == [1]


def test_bytes_in_another_encoding_are_refused_by_their_column(tmp_path):
    with pytest.raises(InputError, match="the column value cannot be read as text"):
        read(tmp_path, {"value": ["café".encode("latin-1")]})
