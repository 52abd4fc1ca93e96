"""`arrow_fields` agrees with `RowReader` on each row, and on the fields of each regular row."""

import random

import pytest

from streamjobs.errors import JobError
from streamjobs.formats.lines import read_rows
from streamjobs.formats.row_arrays import read_row_arrays
from streamjobs.io import arrow_fields
from streamjobs.io.arrow_bytes import from_strings, to_strings
from streamjobs.io.arrow_scan import find_blank_values
from streamjobs.io.blocks import to_bytes
from streamjobs.io.rows import create_row_reader
from streamjobs.io.splits import FileSplit, InputFile, SplitReader
from streamjobs.mapreduce.counters import TaskContext

FIELDS = ["x", "y", "z", "1", "", " ", "é", "\udcff", "\0", '"q"', '""', '"a,b"', '"a""b"', '","']
IRREGULAR_FIELDS = ['5"', '"', ' "p" ', '"a"b', '"two\nlines"', '"a\n\na,b,c\n"', "#", "\u3000"]
NON_DATA_LINES = ["", "a,b,c", "\ufeffa,b,c", "# note", ",,", '"",""', " ", "\u3000"]
# A delimiter, the fields that the job names, and whether it passes --header
READERS = [
    (delimiter, *header_options)
    for delimiter in "\t,| §"
    for header_options in [(["1"], False), (["1"], True), (["a"], False)]
]


def generate_table(rng, delimiter):
    lines = ["a,b,c"]
    for _ in range(40):
        fields = FIELDS + IRREGULAR_FIELDS if rng.random() < 0.1 else FIELDS
        row = ",".join(rng.choices(fields, k=rng.choice([1, 2, 3, 3, 3, 3, 4, 5])))
        lines.append(rng.choice(NON_DATA_LINES) if rng.random() < 0.1 else row)
    return "\n".join([*lines, ""]).replace(",", delimiter)


def create_reader(delimiter, fields, has_header):
    prefix = "a,b,c\n1,2,3\n".replace(",", delimiter)
    return create_row_reader(prefix, "table", fields, delimiter, has_header)


def read_table(read_function, reader, text, skip_blank):
    blocks = [to_bytes(line + "\n") for line in text.split("\n")[:-1]]
    split = SplitReader(FileSplit.for_whole_file(InputFile(0, "table", 1)), blocks)
    context, rows = TaskContext(), []
    try:
        for batch in read_function(reader, split, context, skip_blank):
            rows += batch if isinstance(batch, list) else to_strings(batch)
    except JobError as error:
        return str(error)
    return rows, context.counters, split.records_read


@pytest.mark.parametrize("options", READERS)
def test_rows_and_regular_fields_equal_the_readers(options, monkeypatch):
    rng = random.Random(repr(options))
    for _ in range(25):
        monkeypatch.setattr(arrow_fields, "BUFFER_BYTES", rng.choice([20, 100, 1 << 20]))
        text, skip_blank = generate_table(rng, options[0]), rng.random() < 0.5
        expected = read_table(read_rows, create_reader(*options), text, skip_blank)
        reader = create_reader(*options)
        assert read_table(read_row_arrays, reader, text, skip_blank) == expected
        if isinstance(expected, str):
            continue
        indexes = rng.sample(range(3), rng.randint(1, 2))
        array = from_strings(["sliced", *expected[0]])[1:]
        columns, is_regular = arrow_fields.extract_fields(array, reader, indexes)
        rows = [row for row, flag in zip(expected[0], is_regular) if flag]
        parsed_rows, stray_quote_indexes = reader.parse_fields(rows, -1)
        assert stray_quote_indexes == reader.find_overlong_rows(rows, parsed_rows) == []
        assert list(map(to_strings, columns)) == [[row[i] for row in parsed_rows] for i in indexes]


def test_read_fields_takes_only_a_block_of_regular_data_rows():
    reader, block = create_reader(",", ["a"], False), b'"1","x,""y""",\n2,,"",\n'
    columns = arrow_fields.read_fields(block, reader, [1, 0])
    assert [column.to_pylist() for column in columns] == [[b'x,"y"', b""], [b"1", b"2"]]
    for line in b"a,b,c", b",,", b"1", b"1,2,3,4", b'1,"2', b'1, "2"':
        assert arrow_fields.read_fields(block + line + b"\n", reader, [1, 0]) is None


def test_blank_values_are_those_that_python_strips():
    texts = [chr(code) for code in range(0x110000) if code < 0x3100 or chr(code).isspace()]
    assert find_blank_values(from_strings(texts)).tolist() == [text.isspace() for text in texts]
