"""Which rows below a header are not data, for dedup and wordcount and, leniently, earthquakes."""

import csv

import pytest

from streamjobs.io.non_data import COMMENT, EMPTY_ROW, REPEATED_HEADER, NonDataRule


def create_rule(lenient):
    def parse_record(record):
        return next(csv.reader([record]), [])

    return NonDataRule(",", ["id", "name"], parse_record, header_line="id,name", lenient=lenient)


@pytest.mark.parametrize(
    ("record", "expected", "expected_if_lenient"),
    [
        ("1,Ann", None, None),
        ("name,id", None, None),
        ("", EMPTY_ROW, EMPTY_ROW),
        ('"", ', EMPTY_ROW, EMPTY_ROW),
        ('",",', None, EMPTY_ROW),
        ("--,====", None, EMPTY_ROW),
        ("\ufeffid,name", REPEATED_HEADER, REPEATED_HEADER),
        ('"ID", Name,', None, REPEATED_HEADER),
        ("#end", COMMENT, COMMENT),
        ("# a, b, c", COMMENT, COMMENT),
        ("#1,Ann", None, COMMENT),
        (' "# quoted"', None, COMMENT),
    ],
)
def test_record_classification(record, expected, expected_if_lenient):
    assert create_rule(lenient=False).classify_record(record) == expected
    assert create_rule(lenient=True).classify_record(record) == expected_if_lenient
    if expected:
        assert create_rule(lenient=False).may_match_any(["2,Bob", record])
