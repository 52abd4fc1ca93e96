"""--explain, which shows how each file is read."""

import gzip
import io
import re
import zipfile

import pytest

from earthquakes import Earthquakes
from helpers.event_listings import import_obspy
from helpers.running import FIXTURES, get_job_output, run_job, write_files

CATALOG = b"""\
A title
Fecha;Hora;Lat;Lon;Depth (mi);ML;Mw;type;id;updated
01/02/2021;03:00:00;10,5 S;70,25 W;10;4.1;4.4;earthquake;a1;2021-06-01
02/02/2021;12:30:00;11;-71;;2.0;;quarry blast;a2;2021-06-01
unknown;;12;-72;5;3;3;;a3;
03/02/2021;;13;-73;5;3;;earthquake;a4;2021-06-01
13/02/2021;01:00:00;14;-74;5;3;3;earthquake;a5;2021-06-01
"""
EXPLANATION = """\
standard input
  format          delimited text
  encoding        utf-8
  delimiter       semicolon
  header          line 2
  columns         Fecha [1], Hora [2], Lat [3], Lon [4], Depth (mi) [5], ML [6], Mw [7], type [8],
                  id [9], updated [10]
  rows checked    all 5; no readable date in 1, such as 'unknown;;12;-72;5;3;3;;a3;'

  date            Fecha [1]
                  other candidates: updated [10]
  time of day     Hora [2]
  latitude        Lat [3]
  longitude       Lon [4]
  depth           Depth (mi) [5]
  magnitude       ML [6] + Mw [7]
  magnitude type  ML [6] + Mw [7]
  type            type [8]
  location        none
  id              id [9]
  status          none
  updated         updated [10]

  date order      day-first: proved by '13/02/2021'
  time zone       Asia/Tokyo: from --input-timezone
  depth unit      mi: stated in the column's name

  time                      latitude  longitude  depth (km)  magnitude  magnitude type  type          id  result
  2021-01-31T18:00:00.000Z  -10.5     -70.25     16.09344    4.4        Mw              earthquake    a1  kept
  2021-02-02T03:30:00.000Z  11.0      -71.0      -           2.0        ML              quarry blast  a2  left out: not earthquakes
  2021-02-03                13.0      -73.0      8.04672     3.0        ML              earthquake    a4  left out: below --min-magnitude
"""  # noqa: E501
ROWS = [["time", "lat", "lon", "mag"], ["2021-03-01T10:00:00Z", "1.5", "2.5", "4.5"]]
CSV = "".join(",".join(row) + "\n" for row in ROWS).encode()
PARSED_ROW = "  2021-03-01T10:00:00.000Z  1.5       2.5        4.5        kept\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def explain(*args, stdin=b""):
    return get_job_output(Earthquakes, "--explain", *args, stdin=stdin).decode()


def get_values(text, label):
    """Return the text after `label` on each line that starts with it."""
    return re.findall(rf"^  {label}  +(.*)", text, re.M)


def test_whole_explanation():
    text = explain("--input-timezone", "-=Asia/Tokyo", "--min-magnitude", "4", stdin=CATALOG)
    assert re.sub(r"(\]|none): .*", r"\1", text) == EXPLANATION  # without the roles' evidence


def write_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", CSV)


def write_workbook(path):
    pytest.importorskip("openpyxl")
    from helpers.table_files import write_xlsx

    write_xlsx(path, {"Data": ROWS})


def write_parquet(path):
    pytest.importorskip("pyarrow")
    from helpers import table_files

    table_files.write_parquet(path, {"Data": ROWS})


@pytest.mark.parametrize(
    ("name", "write_file", "expected_format", "expected_delimiters"),
    [
        ("a.gz", lambda path: path.write_bytes(gzip.compress(CSV)), "delimited text, in .gz", 1),
        ("a.zip", write_zip, "delimited text, in .zip", 1),
        ("a.xlsx", write_workbook, "Excel", 0),
        ("a", write_parquet, "Parquet", 0),
    ],
)
def test_compressed_and_binary_tables(
    tmp_path, name, write_file, expected_format, expected_delimiters
):
    write_file(tmp_path / name)
    text = explain(name)
    assert get_values(text, "format") == [expected_format]
    assert get_values(text, "delimiter") == ["comma"] * expected_delimiters
    assert text.endswith(PARSED_ROW)


@pytest.mark.parametrize("directory", ["agencies", "documents"])
def test_parsed_rows_are_in_the_event_list(directory):
    for path in sorted((FIXTURES / "catalogs" / directory).iterdir()):
        result = run_job(Earthquakes, "--events", "--all-rows", path)
        explained = run_job(Earthquakes, "--explain", "--events", "--all-rows", path)
        assert explained.exit_status == result.exit_status, path
        if result.exit_status == 0:
            events = [line.split(",") for line in result.stdout.decode().splitlines()]
            header, *rows = map(str.split, explained.stdout.decode().split("\n\n")[-1].splitlines())
            width = 3 if header[1] == "latitude" else 1
            assert rows, path
            for row in rows:
                assert row[:width] in [[text or "-" for text in event[:width]] for event in events]


def test_documents_show_no_delimiter():
    text = explain(FIXTURES / "catalogs/documents/*")
    assert get_values(text, "format") == ["QuakeML", "delimited text", "GeoJSON"]
    assert get_values(text, "delimiter") == ["tab"]
    assert [value[:5] for value in get_values(text, "time zone")] == ["UTC: "] * 3


def test_format_that_obspy_reads():
    import_obspy()
    line = " 2021  313 2330 10.1 L -12.500 -70.500 33.0  TES  3 0.1 4.5LTES".ljust(79)
    text = explain(stdin=f"{line}1\n{'':80}\n".encode())
    assert get_values(text, "format") == ["Nordic"]
    assert get_values(text, "2021-03-13T23:30:10.100Z")[0].split()[:3] == ["-12.5", "-70.5", "33.0"]


def test_each_file_has_its_own_options(tmp_path):
    content = "date,é,z\n01/02/2021,4,7\n"
    write_files(tmp_path, {"in/a": content.encode(), "in/b": content.encode("latin-1")})
    args = ["--date-format", "%d/%m/%Y", "--date-format", "b=%m/%d/%Y", "--encoding", "b=latin-1"]
    args += ["--column", "depth=z", "--column", "b=depth=é", "--depth-unit", "b=m"]
    text = explain(*args, "in")
    assert get_values(text, "encoding") == ["utf-8", "iso8859-1"]
    assert get_values(text, "depth") == ["z [3]: given by --column", "é [2]: given by --column"]
    assert re.findall(r"^  (2021\S+) +(\S+)", text, re.M) == [
        ("2021-02-01", "7.0"),
        ("2021-01-02", "0.004"),
    ]


class EndlessCatalog(io.RawIOBase):
    """Has ambiguous dates for a megabyte, then one that is day-first, and then no end."""

    def __init__(self):
        row = b"01/02/2021," + b"x" * 38 + b"\n"
        self.content = io.BytesIO(b"date,note\n" + row * 20_000 + b"13/02/2021,\n" + row * 5000)

    def readable(self):
        return True

    def readinto(self, buffer):
        size = self.content.readinto(buffer)
        assert size, "read too far"
        return size


def test_reading_stops_once_the_date_order_is_proved():
    job, stdout = Earthquakes(["--no-conf", "--explain"]), io.BytesIO()
    job.sandbox(io.BufferedReader(EndlessCatalog()), stdout, io.BytesIO())
    job.execute()
    text = stdout.getvalue().decode()
    assert get_values(text, "date order") == ["day-first: proved by '13/02/2021'"]
    assert get_values(text, "rows checked")[0].startswith("the first ")


@pytest.mark.parametrize(
    ("name", "content", "args", "label", "expected"),
    [
        ("a", b"name;mag\nx;4\n", [], "delimiter", "semicolon"),
        ("a", b"date,mag\n01/02/2021,4\n", [], "date order", "not known: '01/02/2021' can be"),
        ("a", b"date,lat,lon\n2021-03-02,1,2\n", ["--min-magnitude", "1"], "2021-03-02", "1.0"),
        ("a", b"date,mag\n2021-03-02,4\n", ["--column", "a=id=x"], "2021-03-02", "4.0"),
        ("a", b"date,mag\n2021-03-02,4\nx,4\n", ["--strict"], "date", "date [1]"),
        ("a", b"\xff\xff", ["--encoding", "a=big5"], "encoding", "big5"),
        ("a.gz", gzip.compress(CSV, mtime=0)[:-9], [], "encoding", "utf-8"),
    ],
    ids=["no date", "ambiguous", "no role", "no column", "strict", "encoding", "truncated"],
)
def test_refused_file_shows_the_error_of_the_job(tmp_path, name, content, args, label, expected):
    write_files(tmp_path, {name: content, "b": CSV})
    error_line = run_job(Earthquakes, *args, name, "b").get_error_line()
    result = run_job(Earthquakes, "--explain", *args, name, "b")
    assert (result.exit_status, result.stderr) == (1, error_line + "\n")
    text = result.stdout.decode()
    assert get_values(text, label)[0].startswith(expected)
    assert get_values(text, "error") == [error_line.removeprefix("earthquakes: ")]
    assert text.endswith(PARSED_ROW)


def test_empty_file():
    assert get_values(explain(), "rows checked") == ["all 0"]


def test_no_file_is_written(tmp_path):
    write_files(tmp_path, {"a": CSV})
    explain("-r", "local", "-o", "out", "--stats", "stats.json", "a")
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_unmatched_glob_is_a_usage_error():
    result = run_job(Earthquakes, "--explain", "--encoding", "*.txt=big5", stdin=CSV)
    assert (result.exit_status, result.stdout) == (2, b"")


def test_control_characters_and_invalid_bytes_are_escaped(tmp_path):
    write_files(tmp_path, {"\x1b[2J": b'date,id,\x07\xe9\n2021-03-01,"\x1b[1m\nx",1\n'})
    text = explain("\x1b[2J")
    assert text.replace("\n", "").isprintable()
    assert text.startswith("\\x1b[2J\n")
    assert get_values(text, "columns") == [r"date [1], id [2], \x07\xe9 [3]"]
    assert get_values(text, "2021-03-01") == [r"\x1b[1m\nx  kept"]
