"""JSON Lines, and JSON documents with one array of objects, as catalogs."""

import json

import pytest

from earthquakes import Earthquakes
from helpers.event_listings import list_events
from helpers.running import SPLIT_SIZE, get_job_output, run_job
from streamjobs.seismic.readers.json_scanner import JsonScanner

RECORDS = [
    {"origin": {"time": 1615636800.5, "lat": -1.5, "lon": 2}, "mag": 4.5, "picks": [{"time": 1}]},
    {"mag": None, "id": 'a,"b"', "origin": {"lon": 4, "lat": 3, "time": 1.6157232e9}},
    {"origin": {"time": 1615723300}, "type": "quarry blast", "felt": True},
]


def format_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    "text",
    [
        format_json_lines(RECORDS),
        json.dumps(RECORDS),
        json.dumps([*RECORDS, None], indent=2),
        json.dumps({"time": "2024-01-01", "bbox": [1, 2], "errors": [], "data": RECORDS, "n": 3}),
        json.dumps({"response": {"features": RECORDS}}, indent=1),
        format_json_lines([{"time": 0, "data": RECORDS[:1]}, {"time": 0, "data": RECORDS[1:]}]),
    ],
    ids=["json_lines", "array", "indented_array", "member", "nested_member", "pages"],
)
def test_records_are_read_as_table(text):
    assert [row[:7] for row in list_events(stdin=text.encode())] == [
        ["2021-03-13T12:00:00.500Z", "-1.5", "2.0", "", "4.5", "", ""],
        ["2021-03-14T12:00:00.000Z", "3.0", "4.0", "", "", "", 'a,"b"'],
    ]
    output = get_job_output(Earthquakes, "--all-rows", "--by=origin.lat", stdin=text.encode())
    assert output == b"\t1\n-1.5\t1\n3\t1\n"


@pytest.mark.parametrize("args", [[], ["-r", "local", f"-D{SPLIT_SIZE}=30000"]])
def test_key_that_first_appears_in_last_record_is_read(tmp_path, args):
    records = [{"time": "2021-03-13", "note": "x" * 100}] * 1200
    records += [{"time": "2021-03-14", "mag": 5}, {"time": "2021-03-15", "type": "explosion"}]
    path = tmp_path / "catalog.jsonl"
    path.write_text(format_json_lines(records))
    assert get_job_output(Earthquakes, *args, path) == b"2021-03-13\t1200\n2021-03-14\t1\n"
    assert get_job_output(Earthquakes, "--min-magnitude=1", *args, path) == b"2021-03-14\t1\n"


@pytest.mark.parametrize(
    ("text", "expected_output"),
    [
        ('{"time": "2021-03-13"}', b"2021-03-13\t1\n"),
        ('{"time": "2021-03-13", "lat": 1, "mag": 2, "picks": [{}, {}]}', b"2021-03-13\t1\n"),
        ('{"time": "2021-03-13", "data": []}', b""),
        ("[]", b""),
        ('{"time": "2021-03-13", "properties": {"mag": 1, "lat": 2}}\n' * 2, b"2021-03-13\t2\n"),
    ],
)
def test_single_object_is_record_or_empty_document(text, expected_output):
    assert get_job_output(Earthquakes, stdin=text.encode()) == expected_output


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ('{"a": [{"time": 1}], "b": {"c": [{}]}}', "has two arrays of objects, 'a' and 'b.c'"),
        ('{"time": {"0": "2021-03-13", "1": "2021-03-14"}}', "has no array of objects"),
        ('{"time": "2021-03-13", "data": [["2021-03-14", 4]]}', "has no array of objects"),
        ('[{"time": "2021-03-13"}, 5]', "has a record that is not a JSON object: '5'"),
        ('{"time": "2021-03-13"}\n{"time": "2021-03-14"}\n{"time', "is truncated or damaged JSON"),
        (json.dumps([dict.fromkeys(map(str, range(1001)), 1)]), "more than 1,000 distinct keys"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "has JSON that is nested too deeply"),
    ],
    ids=["two_arrays", "columns", "arrays", "number", "truncated", "many_keys", "deep"],
)
def test_other_json_is_rejected(text, expected_error):
    assert expected_error in run_job(Earthquakes, stdin=text.encode()).get_error_line()


def test_scanner_reads_values_that_are_divided_between_chunks():
    text = json.dumps([-1.5e-30, 10**30, "a\U0001f600" * 9, {"k": [True, None]}, float("-inf")])
    expected = json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    for index in range(len(text)):
        assert list(JsonScanner([text[:index], text[index:]], "").read_array()) == expected
