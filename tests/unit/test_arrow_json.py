"""`arrow_json` agrees with `jsonl` on each line that it recognizes."""

import random
import re
from itertools import compress

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.json_lines import PATHS, generate_json_line, generate_similar_lines
from streamjobs.io import arrow_json, jsonl
from streamjobs.io.arrow_json import find_values, read_paths
from streamjobs.io.arrow_keys import extract_key_columns
from streamjobs.io.blocks import from_bytes, to_bytes
from streamjobs.io.json_long_strings import AbridgedLines, has_long_strings
from streamjobs.io.json_templates import JsonTemplate
from streamjobs.io.keys import KeyRule

LONG_STRINGS = [
    r"a\\\"\n\/\u00E9",
    "é\udce9{,",
    r"\\",
    r"\x",
    r"\u12G4",
    "\x01",
    "\udcff",
    '"',
    "\\",
]


def lengthen_strings(rng, line):
    """Replace a few values and names in `line` with long strings, of which some are not valid."""

    def replace_string(match):
        if rng.random() < (0.97 if match[0] == '"a"' else 0):
            return match[0]
        [text] = rng.choices(LONG_STRINGS, [9, 9, 9, 1, 1, 1, 1, 1, 1])
        parts = ["x" * rng.choice([120, 130]), text]
        return '"' + "".join(rng.sample(parts, 2)) + '"'

    return re.sub('"[xXya]"', replace_string, line)


@pytest.mark.parametrize(("seed", "is_abridged"), [(0, False), (1, False), (2, True)])
def test_recognized_lines_are_valid_and_have_the_values_that_jsonl_selects(
    seed, is_abridged, monkeypatch
):
    rng = random.Random(seed)
    lines = [generate_json_line(rng) for _ in range(3000)]
    if is_abridged:
        lines = [lengthen_strings(rng, line) for line in lines]
        monkeypatch.setattr(arrow_json, "has_long_strings", lambda lines: True)
    columns, is_recognized = find_values(pa.array([b"sliced", *map(to_bytes, lines)])[1:], PATHS)
    documents, invalid_indexes = jsonl.parse_lines(
        [line for line, flag in zip(lines, is_recognized) if flag]
    )
    assert len(documents) > 1000 and invalid_indexes == []
    for path, texts in zip(PATHS, columns):
        for text, expected in zip(texts.to_pylist(), jsonl.select_path(documents, path)):
            if text in (b"{", b"["):
                assert type(expected) is (dict if text == b"{" else list)
            elif text not in (b"", b"null"):
                assert repr(jsonl.parse_lines([from_bytes(text)])) == repr(([expected], []))
                assert text == text.strip()


def test_only_long_strings_are_replaced_with_placeholders():
    text = b'"%b"' % (rb"\"word\"\n\\" * 99)
    lines = pa.array([b'{"a":%b,"b":"x"}' % text, b'{"a":"y","b":[%b]}' % text])
    assert has_long_strings(lines) and AbridgedLines(lines).lines.nbytes < 60
    assert find_values(lines, ["a"])[0][0].to_pylist() == [text, b'"y"']
    assert not has_long_strings(pa.array([b'{"a":[%b1]}' % (b"1," * 999)]))


def test_a_long_name_is_not_replaced_with_a_placeholder():
    line = b'{"%b":1,"%b":2,"b":"%b"}' % (b"a" * 30, rb"\u0061" * 30, b"x" * 999)
    assert not find_values(pa.array([line]), ["a" * 30])[1].any()


ESCAPES = [r"\"", r"\\", r"\n", r"\f", r"\b", r"\/", r"\u0041", r"\u0020"]
characters = st.sampled_from([*"aAu é\x7f\u3000\udce9", *ESCAPES])
string_contents = st.lists(characters, max_size=4).map("".join)


@given(st.lists(string_contents, min_size=1), st.booleans(), st.booleans())
def test_each_string_that_is_not_blank_has_the_key_that_the_rule_gives(texts, ignore_case, trim):
    rule = KeyRule(["a"], json=True, ignore_case=ignore_case, trim=trim)
    lines = [f'{{"a":"{text}"}}' for text in ["a", *texts]]
    keys, _, is_regular = extract_key_columns(rule, pa.array(map(to_bytes, lines)), None, None)
    expected_keys, key_errors = rule.extract_keys(lines, None)[:2]
    assert is_regular.tolist() == [index not in key_errors for index in range(len(lines))]
    assert list(map(from_bytes, keys.to_pylist())) == list(compress(expected_keys, is_regular))


def test_a_template_gives_the_values_and_canonical_forms_that_jsonl_does():
    rng, value_count, key_count = random.Random(0), 0, 0
    for _ in range(6 * max(40, settings().max_examples)):
        lines = generate_similar_lines(rng, 20)
        array = pa.array([b"sliced", *map(to_bytes, lines)])[1:]
        if not (template := JsonTemplate.from_sample(array)):
            continue
        for path in PATHS:
            if result := template.find_values(array, [path]):
                documents, invalid_indexes = jsonl.parse_lines(list(compress(lines, result[1])))
                assert invalid_indexes == []
                values, _ = jsonl.parse_lines(list(map(from_bytes, result[0][0].to_pylist())))
                for value, expected in zip(values, jsonl.select_path(documents, path)):
                    assert repr(value) == repr(expected) or (value is None and "." in path)
                value_count += len(values)
        rule = KeyRule(json=True, ignore_case=rng.random() < 0.5, trim=rng.random() < 0.5)
        if result := template.canonicalize_lines(array, rule):
            expected = rule.extract_keys(list(compress(lines, result[1])), None).keys
            assert list(map(from_bytes, result[0].to_pylist())) == expected
            key_count += len(expected)
    assert value_count > 500 and key_count > 100


def test_read_paths_equals_jsonl_or_returns_none():
    rng, read_count = random.Random(0), 0
    for _ in range(500):
        lines, path = [generate_json_line(rng) for _ in range(2)], rng.choice(PATHS)
        if columns := read_paths(to_bytes("\n".join([*lines, ""])), [path]):
            documents, invalid_indexes = jsonl.parse_lines(lines)
            assert (columns[0].to_pylist(), []) == (
                jsonl.select_path(documents, path),
                invalid_indexes,
            )
            read_count += columns[0].null_count < 2
    assert read_count > 10


@pytest.mark.parametrize(
    "line",
    [
        b'{"a":1{"b":2}',
        b',"a":1}',
        b'{"a":,"b":1} {"c":2}',
        b'{"a":,1[2]}',
        b'{"a":[1[2]}',
        b'{"a":1,}',
        b'{"a":1,2:3}',
        b'{"a":"\\1}',
        b'{"a":1}{"a":2}',
        b'{"a":NaN}',
        b'{"a":1e99999999999999999999}',
        b'{"a":01}',
        b'{"a":"\t"}',
        b"",
    ],
)
def test_an_invalid_line_does_not_affect_its_neighbors(line):
    [texts], is_recognized = find_values(pa.array([b'{"a":1}', line, b'{"a":2}']), ["a"])
    assert (texts.to_pylist(), is_recognized.tolist()) == ([b"1", b"2"], [True, False, True])
    assert not find_values(pa.array([line]), ["a"])[1].any()


def test_regular_lines_are_read():
    block = (
        b'{"id": 1, "user": {"id": "a\\"\\u00e9", "tags": [[], {"id": 3}]}}\n'
        b'{ "user" : { "id" : "x", "id" : "\xc3\xa9" } , "id" : -20 }\n'
        b'{"note":"\\\\","other":{"id":"}"},"user":null}\n'
    )
    columns = read_paths(block, ["id", "user.id"])
    assert [column.to_pylist() for column in columns] == [[1, -20, None], ['a"é', "é", None]]
