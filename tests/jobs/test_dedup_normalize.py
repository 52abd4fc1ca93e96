"""dedup --normalize on each input format, with and without Arrow."""

import json
import random
import re
import sys
import unicodedata
from itertools import product

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dedup import Dedup
from helpers.running import FORCE_ARROW_ARG, SPLIT_SIZE, get_job_output, run_job
from helpers.table_files import WRITERS_BY_EXTENSION, format_csv
from streamjobs.io import ascii_keys, typed_keys
from streamjobs.io.arrow_bytes import from_strings, to_strings
from streamjobs.io.blocks import from_bytes, to_bytes
from streamjobs.io.keys import KeyRule

OPTION_SETS = [[], ["--ignore-case"], ["--trim"], ["--ignore-case", "--trim"]]
ASCII_FRAGMENTS = ["a", "A", "fi", " ", " ", "  ", "\t", "\x1f", "\f"]
OTHER_FRAGMENTS = [*"\xe9\xc9\ufb01\uff21\xa0\u2028\xa8\u0308\u0345\u1fb3\u03b9\x01\\", "e\u0301"]


def get_expected_key(text, options):
    if "--ignore-case" in options:  # definition D146 of the Unicode Standard
        text = unicodedata.normalize("NFD", text).casefold()
        text = unicodedata.normalize("NFKD", text).casefold()
    text = re.sub(r"\s+", " ", unicodedata.normalize("NFKC", text))
    return text.strip() if "--trim" in options else text


def generate_texts(count):
    rng = random.Random(0)
    alphabets = rng.choices([ASCII_FRAGMENTS, ASCII_FRAGMENTS + OTHER_FRAGMENTS], [4, 1], k=count)
    texts = ["".join(rng.choices(alphabet, k=rng.randint(1, 4))) for alphabet in alphabets]
    return [text for text in texts if text.strip()]


def select_first_indexes(texts, options):
    first_indexes = {}
    for index, text in enumerate(texts):
        first_indexes.setdefault(get_expected_key(text, options), index)
    return list(first_indexes.values())


def write_lines(path, lines):
    path.write_bytes(to_bytes("".join(f"{line}\n" for line in lines)))
    return path


def get_output_lines(*args):
    """Return the lines of ``dedup --normalize``. Assert the same result with and without Arrow."""
    result = run_job(Dedup, "--normalize", *args)
    assert result.exit_status == 0, result.stderr
    assert run_job(Dedup, "--normalize", FORCE_ARROW_ARG, *args) == result
    return from_bytes(result.stdout).split("\n")[:-1]


@pytest.mark.parametrize(
    "options, groups",
    [
        ("", [["cafe\u0301", "caf\xe9"], ["cafe"], ["CAF\xc9"]]),
        ("", [["\ufb01 \uff12", "fi\t \u30002"], ["fi2"], ["fi\u200b2"]]),
        ("", [["  a", "\xa0a"], ["a"], ["a\t", "a "], [""], [" ", "\t\u2028"]]),
        ("", [["\udce9  \ufb01", "\udce9 fi"], ["\udce8 fi"], ["\xe9 fi"]]),
        ("--trim", [["\xa8", "\u0308", "  \u0308 "], ["a  b ", "\u3000a b"], ["", " "]]),
        ("--trim", [["\udcc3 \udca9", " \udcc3  \udca9"], ["\xe9"]]),
        ("--ignore-case", [["\u2121", "Tel"], ["\u01f0\u0323", "J\u0323\u030c"], ["\u1e9e", "ss"]]),
        ("--ignore-case", [["\u1fb3\u0301", "\u0386\u0399"], ["\u03b1\u03af"]]),
    ],
)
def test_equivalent_lines_are_counted_under_the_first(options, groups, tmp_path):
    path = write_lines(tmp_path / "in", [line for group in groups for line in group])
    lines = get_output_lines(*options.split(), "--count", "--keep-order", path)
    assert lines == [f"{len(group)}\t{group[0]}" for group in groups]


def test_output_is_in_the_order_of_the_normalized_keys(tmp_path):
    path = write_lines(tmp_path / "in", ["b", "\uff41  c", "a b", "a c"])
    assert get_output_lines(path) == ["a b", "\uff41  c", "b"]


@pytest.mark.parametrize("options", OPTION_SETS[:2])
def test_each_character_has_the_expected_key(options):
    characters = "".join(filter(str.isprintable, map(chr, range(0x3400))))
    whitespace = re.findall(r"\s", "".join(map(chr, range(sys.maxunicode + 1))))
    texts = [*characters, *(f"a{character * 2}b" for character in whitespace)]
    keys = KeyRule(ignore_case=bool(options), normalize=True).normalize_keys(texts)
    assert keys == [get_expected_key(text, options) for text in texts]


@pytest.mark.parametrize("max_scan_bytes", [0, ascii_keys.MAX_SCAN_BYTES])
def test_arrays_have_the_keys_of_the_general_rule(max_scan_bytes, monkeypatch):
    monkeypatch.setattr(ascii_keys, "MAX_SCAN_BYTES", max_scan_bytes)
    texts = list(map("".join, product(["", " ", "\n", "\0", "A", "\xa0", "\udcff"], repeat=3)))
    for ignore_case, trim, normalize in product([False, True], repeat=3):
        rule = KeyRule(ignore_case=ignore_case, trim=trim, normalize=normalize)
        for start, stop in (0, 0), (0, 1), (9, None):
            keys = typed_keys.normalize_keys(rule, from_strings(texts)[start:stop])
            assert to_strings(keys) == rule.normalize_keys(texts[start:stop])


@pytest.mark.parametrize("options", OPTION_SETS)
@pytest.mark.parametrize(
    "format_line, args",
    [
        (str, []),
        ('1,"{}"'.format, ["--key=2", "--delimiter=,"]),
        (lambda text: json.dumps({"a": text}), ["--json", "--key=a"]),
        (lambda text: json.dumps({"a": [text]}), ["--json", "--key=a"]),
        (lambda text: json.dumps({"a": [{"b": text}]}, ensure_ascii=False), ["--json"]),
    ],
    ids=["lines", "csv", "json string", "json array", "json line"],
)
def test_text_formats_agree_with_the_reference(format_line, args, options, tmp_path):
    texts = generate_texts(400)
    if args == ["--json"]:  # most lines must match a template
        texts += list(map("".join, product(["", " ", "  ", "a", "A"], repeat=4))) * 2
    path = write_lines(tmp_path / "in", map(format_line, texts))
    lines = get_output_lines(*args, *options, "--keep-order", f"-D{SPLIT_SIZE}=20000", path)
    assert lines == [format_line(texts[index]) for index in select_first_indexes(texts, options)]


@pytest.mark.parametrize("options", OPTION_SETS)
def test_parquet_strings_agree_with_the_reference(options, tmp_path):
    texts, path = generate_texts(400), tmp_path / "in.parquet"
    pq.write_table(pa.table({"index": range(len(texts)), "text": texts}), path)
    lines = get_output_lines("--key=text", *options, "--keep-order", path)
    assert [int(line.split(",")[0]) for line in lines[1:]] == select_first_indexes(texts, options)


def test_canonical_equivalence_agrees_with_duckdb(tmp_path):
    fragments = ["e", "\xe9", "\u0301", "\u0323", "\u1100", "\u1161", "\uac00", " ", "\t"]
    texts = list(map("".join, product(fragments, repeat=3)))
    query = r"""
        SELECT count(*), arg_min(text, position)
        FROM unnest($1) WITH ORDINALITY AS lines(text, position)
        GROUP BY regexp_replace(nfc_normalize(text), '\s+', ' ', 'g') ORDER BY min(position)
    """
    expected = [f"{count}\t{text}" for count, text in duckdb.execute(query, [texts]).fetchall()]
    path = write_lines(tmp_path / "in", texts)
    assert get_output_lines("--count", "--keep-order", path) == expected


@pytest.mark.parametrize("args", [["--header"], ["--key=name"]])
@pytest.mark.parametrize("extension", WRITERS_BY_EXTENSION)
def test_binary_tables_are_printed_unchanged_and_excluded_by_text(extension, args, tmp_path):
    rows = [["name", "n"], ["\ufb01  x", 1], ["fi x", 1], ["e\u0301", 2], ["\u597d\uff0cx", 3]]
    WRITERS_BY_EXTENSION[extension](path := tmp_path / f"in.{extension}", {"Data": rows})
    (tmp_path / "old").write_text(format_csv([rows[0], ["\xe9", 2], rows[-1]]), "utf-8")
    lines = get_output_lines(*args, "--exclude", tmp_path / "old", path)
    assert lines == ["name,n", "\ufb01  x,1"]


@pytest.mark.parametrize(
    "convert_text, expected_indexes",
    [(lambda text: [{"text": text}], ["0", "2"]), (str.encode, ["0", "1", "2"])],
    ids=["nested", "binary"],
)
def test_nested_parquet_keys_are_normalized_and_binary_keys_are_not(
    convert_text, expected_indexes, tmp_path
):
    keys = list(map(convert_text, ["e\u0301  \ufb01", "\xe9 fi", "\xe9fi"]))
    pq.write_table(pa.table({"index": range(3), "key": keys}), path := tmp_path / "in.parquet")
    lines = get_output_lines("--key=key", "--keep-order", path)
    assert [line[0] for line in lines[1:]] == expected_indexes


@pytest.mark.parametrize(
    "args, kept_lines, duplicates",
    [
        (["--key=id"], ["id,a,b", ",\ufb01  x,", ",,fi x"], [",fi\tx,"]),
        (["--key=id"], ["id\ta\tb\tc", "\t\ufb01  x\t\ty", "\t\tfi x\ty"], ["\tfi x\t\ty"]),
        (["--json", "--key=a"], ['{"a":1}', '{"b":"\ufb01"}', "\ufb01  {"], ['{"b":"fi"}', "fi {"]),
    ],
    ids=["csv", "tsv", "json"],
)
def test_rows_with_key_errors_are_normalized_whole(args, kept_lines, duplicates, tmp_path):
    path = write_lines(tmp_path / "in", kept_lines + duplicates)
    assert get_output_lines(*args, "--keep-order", path) == kept_lines


def test_parquet_rows_with_null_keys_are_normalized_whole(tmp_path):
    table = pa.table({"id": pa.nulls(3, pa.string()), "name": ["\ufb01  x", "fi x", "y"]})
    pq.write_table(table, path := tmp_path / "in.parquet")
    assert get_output_lines("--key=id", path) == ["id,name", ",\ufb01  x", ",y"]


@pytest.mark.parametrize("args", [[], [FORCE_ARROW_ARG]])
def test_dropped_records_are_unchanged(args, tmp_path):
    path = write_lines(tmp_path / "in", ["a b", "a \t b", "\uff41 b", "e\u0301"])
    args = [*args, "--exclude", write_lines(tmp_path / "old", ["\xe9"])]
    args += ["--dropped-output", tmp_path / "dropped"]
    assert get_job_output(Dedup, "--normalize", *args, path) == b"a b\n"
    lines = b"".join(part.read_bytes() for part in tmp_path.glob("dropped/part-*")).splitlines()
    assert sorted((record["reason"], record["record"]) for record in map(json.loads, lines)) == [
        ("duplicates", "a \t b"),
        ("duplicates", "\uff41 b"),
        ("in --exclude", "e\u0301"),
    ]
