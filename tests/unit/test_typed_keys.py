"""The keys of Arrow columns equal those that Python's string methods give."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamjobs.io import typed_keys
from streamjobs.io.arrow_bytes import from_strings, to_strings
from streamjobs.io.escaping import escape_key
from streamjobs.io.keys import BLANK_KEY, NULL_KEY, KeyRule

CHARACTERS = [*"aZ \t\n\0\x0e\x0f\x1f\x85\xa0ßİ\u1680\u2003\u3000あ", "\udcc2", "\udcff"]
VALUES = st.none() | st.lists(st.sampled_from(CHARACTERS), max_size=3).map("".join)


@pytest.mark.parametrize("trim", [False, True])
@pytest.mark.parametrize("ignore_case", [False, True])
@given(rows=st.lists(st.tuples(VALUES, VALUES), max_size=12))
def test_keys_of_strings(rows, trim, ignore_case):
    rule = KeyRule(["a", "b"], trim=trim, ignore_case=ignore_case)

    def build_column(values):
        texts = from_strings(["padding", *(value or "" for value in values)]).to_pylist()
        is_null = pa.array([False, *(value is None for value in values)])
        return pa.compute.if_else(is_null, None, pa.array(texts)).view(pa.string())[1:]

    def build_key(value):
        return "" if value is None else escape_key(rule.normalize_keys([value])[0]) or "\x0e"

    columns = [build_column([row[index] for row in rows]) for index in range(2)]
    keys, key_errors = typed_keys.extract_keys(rule, columns)
    assert to_strings(keys) == ["\t".join(map(build_key, row)) for row in rows]
    assert key_errors == {
        index: NULL_KEY if row == (None, None) else BLANK_KEY
        for index, row in enumerate(rows)
        if not any((value or "").strip() for value in row)
    }


def test_regular_keys_are_not_converted_to_strings(monkeypatch):
    monkeypatch.delattr(typed_keys, "to_strings")
    rule = KeyRule(["a", "b"], trim=True, ignore_case=True)
    keys, key_errors = typed_keys.extract_keys(rule, [pa.array(["A b", "c"]), pa.array([1, None])])
    assert (keys.to_pylist(), key_errors) == ([b"a b\t1", b"c\t"], {})
