"""Property-based tests of dedup against reference implementations."""

import csv
import io

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from dedup import Dedup
from helpers.run_configs import encode_text, run_configs, runner_names
from helpers.running import SPLIT_SIZE, run_job

FIELD_VALUES = ["", " ", "a", "A", " a", "a!", "a\x01", "ß", "SS", "1", "12", "\udce9", "é", "\x1f"]
VALUES_TO_QUOTE = [*FIELD_VALUES, "a,a", "a\na", '"', "\n", "a\t"]
FLAGS = ["--header", "--ignore-case", "--trim", "--skip-blank", "--count", "--keep-order"]


def quote_field(field):
    return '"' + field.replace('"', '""') + '"'


def encode_rows(rows):
    return encode_text("".join(f"{row}\n" for row in rows))


def build_files_strategy(delimiter):
    """Return a strategy for one to three files, each a list of rows. Only CSV has quotes."""
    fields = st.sampled_from(FIELD_VALUES)
    if delimiter == ",":
        fields |= st.sampled_from(VALUES_TO_QUOTE).map(quote_field)
    rows = st.lists(fields, min_size=1, max_size=3).map(delimiter.join)
    return st.lists(st.lists(rows, max_size=12), min_size=1, max_size=3)


def extract_key(row, flags, key_columns, delimiter):
    """Return the tuple of bytes that `row` is compared by. `key_columns` are 1-based.

    The key includes the whole row if the key fields are all blank or one of them is missing.
    """
    fields = row.split("\t") if delimiter == "\t" else next(csv.reader(io.StringIO(row)), [""])
    key = [fields[column - 1] if column <= len(fields) else "" for column in key_columns]
    if not "".join(key).strip() or max(key_columns) > len(fields):
        key.append(row)
    if "--trim" in flags:
        key = [field.strip() for field in key]
    if "--ignore-case" in flags:
        key = [field.casefold() for field in key]
    return tuple(encode_text(field) for field in key)


def generate_expected_rows(rows, flags, only, key_columns, delimiter):
    """Yield the rows that dedup writes after the header. `only` is the value of --only, or None."""
    rows_by_key = {}
    for row in rows:
        if row.strip() or "--skip-blank" not in flags:
            rows_by_key.setdefault(extract_key(row, flags, key_columns, delimiter), []).append(row)
    count_delimiter = delimiter if "--header" in flags else "\t"
    for key in rows_by_key if "--keep-order" in flags else sorted(rows_by_key):
        first_row, count = rows_by_key[key][0], len(rows_by_key[key])
        if only in (None, "single" if count == 1 else "repeated"):
            yield f"{count}{count_delimiter}{first_row}" if "--count" in flags else first_row


@pytest.mark.slow
@pytest.mark.parametrize(
    ("has_key", "delimiter"),
    [(False, "\t"), (True, "\t"), (True, ",")],
    ids=["whole_line", "tsv_key", "csv_key"],
)
@given(
    flags=st.sets(st.sampled_from(FLAGS)),
    only=st.sampled_from([None, None, "single", "repeated"]),
    run_config=run_configs,
    runner=runner_names,
    data=st.data(),
)
def test_output_matches_reference_implementation(
    runner, has_key, delimiter, flags, only, run_config, data
):
    files = data.draw(build_files_strategy(delimiter))
    args = ["-r", runner, *sorted(flags)]
    if only:
        args += ["--only", only]
    key_columns = []
    if has_key:
        key_columns = data.draw(st.lists(st.integers(1, 3), min_size=1, max_size=2))
        args += ["--delimiter", delimiter, "--key", ",".join(map(str, key_columns))]

    input_rows = [row for rows in files for row in rows]
    expected = list(generate_expected_rows(input_rows, flags, only, key_columns, delimiter))
    if "--header" in flags:
        header = delimiter.join("xyz")
        files = [[header, *rows] for rows in files]
        expected.insert(0, f"count{delimiter}{header}" if "--count" in flags else header)
    output = run_config.get_output(Dedup, [encode_rows(rows) for rows in files], *args)
    assert output == encode_rows(expected)


def predict_quoting_error(text):
    """Return part of the error message that dedup must print for CSV `text`, or None if valid.

    Invalid quoting is an error only in a record that spans lines or in a quote that is unclosed.
    """
    lines = text.replace("\0", "a").splitlines(keepends=True)  # Python 3.9's csv rejects NUL.
    reader = csv.reader([*lines, "sentinel"])
    start = 0
    for _ in reader:
        record_lines = lines[start : reader.line_num]
        if reader.line_num > len(lines):
            # An unclosed quote makes the sentinel line part of the last record.
            return "has a quote that is never closed" if record_lines else None
        if len(record_lines) > 1:
            try:
                list(csv.reader(record_lines, strict=True))
            except csv.Error:
                return "has a stray quote"
        start = reader.line_num
    raise AssertionError("the reader did not reach the sentinel line")


def run_on_csv(text, *args):
    return run_job(Dedup, "--delimiter=,", "--key=2", "--count", *args, stdin=text.encode())


randomly_quoted_texts = st.lists(
    st.sampled_from(['"', '"', ",", "a", "b", "\n", "\r\n", "\0"]), min_size=8
).map("".join)
split_sizes = st.integers(1, 12)


@given(
    text=randomly_quoted_texts.filter(lambda text: predict_quoting_error(text) is None),
    split_size=split_sizes,
)
@example(text='a"b,"a\nb"\n"a"b,a\nb,a\n', split_size=3)
def test_output_for_irregular_quoting_is_independent_of_split_size(text, split_size):
    one_split = run_on_csv(text)
    assert one_split.exit_status == 0 and one_split.stdout, one_split.stderr
    assert run_on_csv(text, f"-D{SPLIT_SIZE}={split_size}") == one_split


@given(text=randomly_quoted_texts.filter(predict_quoting_error), split_size=split_sizes)
@example(text='a,b\nb,"a\na,b\n', split_size=3)
@example(text='a,"b\nb,"a"\na,b\n', split_size=3)
def test_error_for_invalid_quoting_is_independent_of_split_size(text, split_size):
    error = run_on_csv(text).get_error_line()
    assert predict_quoting_error(text) in error
    assert run_on_csv(text, f"-D{SPLIT_SIZE}={split_size}").get_error_line() == error
