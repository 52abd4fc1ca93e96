"""RecordReader returns the same fields as the csv module."""

import csv
import io

from hypothesis import given, settings
from hypothesis import strategies as st

from streamjobs.errors import JobError
from streamjobs.io.csv_reader import Dialect, RecordReader

REGULAR_ROWS = "ab,cd,e,f\n" * 3
FIELDS = ["", "a", "a long field", '"a"', '"a,b"', '"a""b"', '"a\nb,c,d,e,f"', '5" pipe', '"a"b']
IRREGULAR_ROW = st.lists(st.sampled_from(FIELDS), max_size=7).map(lambda row: ",".join(row) + "\n")


@settings(max_examples=300)
@given(
    irregular_rows=st.lists(IRREGULAR_ROW, max_size=4),
    column_indexes=st.sampled_from([[0], [1], [0, 2]]),
    in_one_block=st.booleans(),
)
def test_selected_columns_match_the_csv_module(irregular_rows, column_indexes, in_one_block):
    block_suffixes = ["".join(irregular_rows)] if in_one_block else irregular_rows
    blocks = [REGULAR_ROWS, *(REGULAR_ROWS + suffix for suffix in block_suffixes)]
    reader = RecordReader(Dialect(","), "example")
    try:
        actual = [
            row for block in blocks for row in zip(*reader.read_columns(block, column_indexes)[1])
        ]
    except JobError as error:
        assert "stray quote" in str(error) and '"a"b' in "".join(irregular_rows)
        return
    expected = [row + [""] * 3 for row in csv.reader(io.StringIO("".join(blocks)))]
    assert actual == [tuple(row[index] for index in column_indexes) for row in expected]
