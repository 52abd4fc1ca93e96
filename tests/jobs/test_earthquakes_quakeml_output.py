"""earthquakes --events --output-format quakeml."""

import csv
import io
from pathlib import Path
from xml.etree import ElementTree

import pytest

from earthquakes import Earthquakes
from helpers.running import FIXTURES, FORCE_ARROW_ARG, SPLIT_SIZE, get_job_output, run_job

QUAKEML = ["--events", "--output-format", "quakeml"]
COLUMNS = "time,latitude,longitude,depth,mag,magType,type,id,place\n"
HEADER_LINES = [
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<q:quakeml xmlns="http://quakeml.org/xmlns/bed/1.2"'
    ' xmlns:q="http://quakeml.org/xmlns/quakeml/1.2">',
    '<eventParameters publicID="smi:local/catalog">',
]
FOOTER_LINES = ["</eventParameters>", "</q:quakeml>"]
IDS = {
    "us1": "smi:local/event/us1",
    "=a b/é~": "smi:local/event/~3Da~20b~2F~C3~A9~7E",
    "smi:isc/q?a=1&b=2": "smi:isc/q?a=1&b=2",
    "smi:isc/a#b#c": "smi:local/event/smi~3Aisc~2Fa~23b~23c",
    "smi:local/event/us1": "smi:local/event/us1;5",
    "smi:local/event/us1;5": "smi:local/event/us1;5;6",
    "smi:local/event/us1;origin": "smi:local/event/us1;origin;7",
    "smi:local/catalog": "smi:local/catalog;8",
    "": "smi:local/event/2021-03-09T000000.000Z",
}
ID_CATALOG = COLUMNS + "".join(
    f"2021-03-0{day}T00:00:00Z,1,2,3,4,ml,earthquake,{event_id},x\n"
    for day, event_id in enumerate(IDS, 1)
)
EDGE_CASE_CATALOG = COLUMNS + (
    "-0480-09-29,37.9,23.5,,6.5,,,salamis,\n"
    "1755-11-01,36,-11,,8.5,Mw,ke,lisbon,\n"
    f'2021-03-13T09:30:00.25+09:00,1e-05,2,1.001,-0.5,{"m" * 40},qb,a,"=<b>&\0\x1b\ufffe\n]]>"\n'
    "2021-03-14T00:00:00Z,,,12,,,lp,b,time: 1\n"
)


def get_document(catalog, *args):
    return get_job_output(Earthquakes, *QUAKEML, "--all-rows", *args, stdin=catalog.encode())


def read_valid_document(document):
    """Validate `document` against both of ObsPy's schemas, and return its ObsPy catalog."""
    obspy, etree = pytest.importorskip("obspy"), pytest.importorskip("lxml.etree")
    directory, tree = Path(obspy.__file__).parent / "io/quakeml/data", etree.fromstring(document)
    etree.RelaxNG(file=str(directory / "QuakeML-1.2.rng")).assertValid(tree)
    etree.XMLSchema(file=str(directory / "QuakeML-1.2.xsd")).assertValid(tree)
    return obspy.read_events(io.BytesIO(document), "QUAKEML")


def test_merged_event_is_one_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        row = f"2021-03-13T09:30:00.5Z,38.2,-22.1,1.001,5,mb,earthquake,{name}1,Gulf\n"
        Path(f"{name}.csv").write_text(COLUMNS + row)
    result = run_job(Earthquakes, *QUAKEML, "--timezone", "America/St_Johns", "a.csv", "b.csv")
    assert result.stdout.decode().splitlines() == [
        *HEADER_LINES,
        '<event publicID="smi:local/event/b1">'
        "<preferredOriginID>smi:local/event/b1;origin</preferredOriginID>"
        '<origin publicID="smi:local/event/b1;origin">'
        "<time><value>2021-03-13T09:30:00.500Z</value></time>"
        "<latitude><value>38.2</value></latitude><longitude><value>-22.1</value></longitude>"
        "<depth><value>1001</value></depth></origin>"
        "<preferredMagnitudeID>smi:local/event/b1;magnitude</preferredMagnitudeID>"
        '<magnitude publicID="smi:local/event/b1;magnitude">'
        "<mag><value>5.0</value></mag><type>mb</type></magnitude><type>earthquake</type>"
        "<description><text>Gulf</text><type>region name</type></description>"
        "<comment><text>file: b.csv</text></comment>"
        "<comment><text>merged ids: a1</text></comment></event>",
        *FOOTER_LINES,
    ]
    assert result.stderr.splitlines()[0] == "earthquakes: 2 records read, 1 written"


def test_document_with_no_events():
    result = run_job(Earthquakes, *QUAKEML, "--since", "2030", stdin=ID_CATALOG.encode())
    assert result.stdout.decode().splitlines() == HEADER_LINES + FOOTER_LINES
    assert result.stderr.splitlines()[0] == "earthquakes: 9 records read, 0 written"
    assert len(read_valid_document(result.stdout)) == 0


def test_resource_ids_are_valid_and_unique():
    document = get_document(ID_CATALOG)
    elements = ElementTree.fromstring(document).findall(".//*[@publicID]")
    assert len({element.get("publicID") for element in elements}) == 1 + 3 * len(IDS)
    assert [str(event.resource_id) for event in read_valid_document(document)] == [*IDS.values()]


def test_obspy_reads_edge_cases():
    ancient, dated, blast, unlocated = read_valid_document(get_document(EDGE_CASE_CATALOG))
    assert ancient.origins == unlocated.origins == unlocated.magnitudes == []
    assert [comment.text for comment in ancient.comments + unlocated.comments] == [
        *("latitude: 37.9", "longitude: 23.5", "time: -0480-09-29", "file: standard input"),
        *("time: 2021-03-14T00:00:00.000Z", "depth: 12000", "type: lp", "file: standard input"),
    ]
    assert [event.event_type for event in (dated, blast, unlocated)] == [
        *("earthquake", "quarry blast", None)
    ]
    origin = dated.preferred_origin()
    assert str(origin.time) == "1755-11-01T00:00:00.000000Z"
    assert origin.time_errors.upper_uncertainty == 86400
    origin, magnitude = blast.preferred_origin(), blast.preferred_magnitude()
    assert str(origin.time) == "2021-03-13T00:30:00.250000Z"
    assert (origin.latitude, origin.depth) == (1e-5, 1001)
    assert (magnitude.mag, magnitude.magnitude_type) == (-0.5, "m" * 32)
    assert blast.event_descriptions[0].text == "=<b>&\ufffd\ufffd\ufffd\n]]>"


def test_summary_counts_events_with_no_origin():
    result = run_job(Earthquakes, *QUAKEML, stdin=EDGE_CASE_CATALOG.encode())
    assert result.stderr.splitlines()[-2:] == [
        "  1 written with no origin: no position",
        "  1 written with no origin: year outside 1 to 9999",
    ]


def test_time_with_no_zone_needs_input_timezone():
    catalog = COLUMNS + "2021-03-13 05:30,1,2,,,,,,\n"
    assert run_job(Earthquakes, *QUAKEML, stdin=catalog.encode()).get_error_line() == (
        "earthquakes: standard input gives no time zone for 2021-03-13T05:30:00.000, "
        "and times in QuakeML are UTC: pass --input-timezone"
    )
    assert b">2021-03-12T20:30:00.000Z<" in get_document(catalog, "--input-timezone", "Asia/Tokyo")


def test_job_reads_back_the_same_events():
    def list_events(*args, stdin=b""):
        output = get_job_output(Earthquakes, "--events", *args, stdin=stdin).decode()
        return [row[:5] + row[8:10] for row in csv.reader(io.StringIO(output))]

    path = FIXTURES / "catalogs" / "documents"
    document = get_job_output(Earthquakes, *QUAKEML, path)
    assert list_events(stdin=document) == list_events(path)


def test_every_runner_and_backend_writes_one_identical_document(tmp_path):
    rows = [f"2021-03-13T09:{i % 60:02}:00Z,1,2,3,4,ml,,id{i % 7},<é>\n" for i in range(2000)]
    (tmp_path / "in.csv").write_text(COLUMNS + "".join(rows), "utf-8")
    args = [*QUAKEML, "--all-rows", tmp_path / "in.csv"]
    expected = get_job_output(Earthquakes, *args)
    assert expected.count(b"<event ") == 2000
    assert get_job_output(Earthquakes, *args, FORCE_ARROW_ARG) == expected
    get_job_output(Earthquakes, *args, "-r", "local", f"-D{SPLIT_SIZE}=30000", "-o", tmp_path / "o")
    assert [path.read_bytes() for path in tmp_path.glob("o/part-*")] == [expected]


def test_job_reads_back_events_with_no_origin_or_no_time_of_day():
    document = get_document(EDGE_CASE_CATALOG)
    output = get_job_output(Earthquakes, "--events", "--all-rows", stdin=document)
    assert [line.split(b",")[:5] for line in output.splitlines()[1:]] == [
        [b"-0480-09-29", b"37.9", b"23.5", b"", b"6.5"],
        [b"1755-11-01", b"36.0", b"-11.0", b"", b"8.5"],
        [b"2021-03-13T00:30:00.250Z", b"1e-05", b"2.0", b"1.001", b"-0.5"],
        [b"2021-03-14T00:00:00.000Z", b"", b"", b"12.0", b""],
    ]
