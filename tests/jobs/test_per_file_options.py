"""Options with a GLOB= prefix, which apply to the input files that match."""

import pytest

from dedup import Dedup
from earthquakes import Earthquakes
from helpers.running import SPLIT_SIZE, get_job_output, run_job, write_files
from streamjobs.io.file_globs import matches_glob
from streamjobs.seismic import options
from wordcount import WordCount

EARLY_CATALOG = b"time,mag\n2021-03-02 03:00:00,4\n"  # on 1 March in UTC, if it is in Asia


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("root", ["", "./", "/", "hdfs:///", "hdfs://node:8020/", "file:/"])
@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        *((glob, True) for glob in ["*", "*.csv", "a[1].csv", "a???.csv", "year=2020/a*", "in"]),
        *((glob, True) for glob in ["./in/", "*2020*", "in/**/year=2020/*", "in*csv", "[hi]n/*"]),
        *((glob, False) for glob in ["", "-", "a", "n/*", "2020", "*.CSV", "*node*", "*hdfs*"]),
    ],
)
def test_glob_matches_paths_and_uris_equally(root, glob, expected):
    assert matches_glob(glob, f"{root}in/year=2020/a[1].csv") == expected


def test_absolute_glob_matches_only_from_the_root():
    names = ["/in/a.csv", "hdfs://node/in/a.csv", "/data/in/a.csv", "in/a.csv"]
    for glob in "/in/*", "hdfs:///in/*":
        assert [matches_glob(glob, name) for name in names] == [True, True, False, False]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["*india*=Asia/Kolkata"], ["2021-03-01T21:30:00.000Z", "2021-03-02T03:00:00.000"]),
        (
            ["india.csv=Asia/Kolkata", "UTC"],
            ["2021-03-01T21:30:00.000Z", "2021-03-02T03:00:00.000Z"],
        ),
        (
            ["*=UTC", "year=2020=Asia/Tokyo"],
            ["2021-03-02T03:00:00.000Z", "2021-03-01T18:00:00.000Z"],
        ),
        (
            ["year=2020=Asia/Tokyo", "*=UTC"],
            ["2021-03-02T03:00:00.000Z", "2021-03-02T03:00:00.000Z"],
        ),
        (["UTC", "asia/tokyo"], ["2021-03-01T18:00:00.000Z", "2021-03-01T18:00:00.000Z"]),
    ],
)
@pytest.mark.parametrize("runner", ["inline", "local"])
def test_glob_beats_no_glob_and_otherwise_the_last_value_wins(tmp_path, values, expected, runner):
    write_files(tmp_path, {"in/india.csv": EARLY_CATALOG, "in/year=2020/a.csv": EARLY_CATALOG})
    args = [f"--input-timezone={value}" for value in values]
    output = get_job_output(Earthquakes, "-r", runner, "--events", "--all-rows", *args, "in")
    rows = sorted(output.decode().splitlines()[1:], key=lambda row: "year=2020" in row)
    assert [row.split(",")[0] for row in rows] == expected


@pytest.mark.parametrize(
    ("option", "content", "value"),
    [
        ("--date-format", b"date,mag\nd=01/02/21,4\n", "d=%d/%m/%y"),
        ("--date-format", b"date,mag\n01/02/2021,4\n", "%d/%m/%Y"),
        ("--date-column", b"time,Date/Time (t=0)\n1999-01-01,2021-02-01\n", "Date/Time (t=0)"),
    ],
)
@pytest.mark.parametrize("prefix", ["", "*=", "k=v/*=", "k=v=", "k=v/a.csv=", "in="])
def test_globs_and_values_may_contain_equals_signs(tmp_path, option, content, value, prefix):
    write_files(tmp_path, {"in/k=v/a.csv": content})
    assert get_job_output(Earthquakes, option, prefix + value, "in") == b"2021-02-01\t1\n"


def test_each_file_gets_its_own_date_format_in_every_split(tmp_path):
    content = b"date,mag\n" + b"01/02/2021,4\n" * 20
    write_files(tmp_path, {"eu": content, "us": content})
    args = ["--date-format", "eu=%d/%m/%Y", "--date-format", "%m/%d/%Y", f"-D{SPLIT_SIZE}=100"]
    assert get_job_output(Earthquakes, *args, "eu", "us") == b"2021-01-02\t20\n2021-02-01\t20\n"


def test_date_column_accepts_future_dates_only_in_its_files(tmp_path):
    write_files(tmp_path, dict.fromkeys(["a.csv", "b.csv"], b"date,mag\n2999-01-01,4\n"))
    args = ["--date-column", "a.csv=date", "a.csv"]
    assert get_job_output(Earthquakes, *args) == b"2999-01-01\t1\n"
    assert run_job(Earthquakes, *args, "b.csv").get_error_line().startswith("earthquakes: b.csv ")


def test_columns_are_selected_role_by_role():
    job = Earthquakes(
        [
            *("--column", "type=blast/*=depth=z=0", "--column", "depth=CD", "--column", "ID=3"),
            *("--depth-unit", "*.txt=mi", "--depth-unit", "m"),
        ]
    )
    per_file_options = options.build_per_file_options(job.prepare())
    shared = options.build_parse_options(job.options, job.prepare())
    results = [
        per_file_options.apply_values(shared, name, ()) for name in ("type=blast/a.txt", "b")
    ]
    assert [(result.column_names, result.depth_unit) for result in results] == [
        ({"depth": "z=0", "id": "3"}, "mi"),
        ({"depth": "CD", "id": "3"}, "m"),
    ]


@pytest.mark.parametrize(
    ("option", "text", "glob"),
    [
        ("--input-timezone", "*indai*=Asia/Kolkata", "*indai*"),
        ("--input-timezone", "indai=Asia/Kolkata", "indai"),
        ("--encoding", "台灣=big5", "台灣"),
        ("--date-column", "b.csv=time", "b.csv"),
        ("--date-format", "year=2021/*=%d/%m/%Y", "year=2021/*"),
        ("--column", "type=blast/*=depth=CD", "type=blast/*"),
        ("--depth-unit", "-=m", "-"),
        ("--prefer", "a=b", "a=b"),
    ],
)
def test_glob_that_matches_no_file_is_a_usage_error(tmp_path, option, text, glob):
    write_files(tmp_path, {"india.csv": EARLY_CATALOG})
    message = f"earthquakes: {option}: the glob {glob!r} matches no input file\n"
    assert run_job(Earthquakes, option, text, "-o", "out", "india.csv") == (2, b"", message)
    assert [path.name for path in tmp_path.iterdir()] == ["india.csv"]


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("--column", "*a*=deep=CD", "'deep=CD' is not ROLE=NAME: the roles are magnitude, depth"),
        ("--column", "depth=", "'depth=' is not ROLE=NAME"),
        ("--depth-unit", "a.csv=ft", "'ft' is not one of km, m, mi"),
        ("--input-timezone", "*a*=IST", "'IST' is not an IANA time zone"),
        ("--encoding", "=big5", "'=big5' is not a text encoding"),
        ("--date-format", "*=%d/%m", "'%d/%m' needs a year"),
    ],
)
def test_invalid_value_is_named_without_its_glob(option, text, message):
    with pytest.raises(ValueError) as error:
        Earthquakes([option, text])
    assert str(error.value).startswith(f"argument {option}: {message}")


@pytest.mark.parametrize("mode", ["-rinline", "-rlocal", "--mapper"])
def test_each_file_has_its_own_encoding(tmp_path, mode):
    write_files(tmp_path, {"a": "é\n".encode(), "b": "é\n".encode("latin-1")})
    args = ["--encoding", "b=latin-1", "--encoding", "-=utf-16", mode, "a", "b", "-"]
    output = get_job_output(WordCount, *args, stdin="é\n".encode("utf-16"))
    assert output.decode() == ("é\t1\n" * 3 if mode == "--mapper" else "é\t3\n")


def test_encoding_glob_applies_to_side_input(tmp_path):
    write_files(tmp_path, {"new": "é\nü\n".encode(), "old": "é\n".encode("latin-1")})
    args = ["--exclude", "old", "--encoding", "old=latin-1", "new"]
    assert get_job_output(Dedup, *args) == "ü\n".encode()


def test_stop_words_must_be_utf8_if_any_input_is_not(tmp_path):
    write_files(tmp_path, dict.fromkeys(["stop", "a"], "für".encode("latin-1")))
    result = run_job(WordCount, "--stop-words", "stop", "--encoding", "a=latin-1", "a")
    assert result.get_error_line() == "wordcount: stop is not UTF-8 text: save it as UTF-8"


def test_options_encoding_is_that_of_files_that_match_no_glob():
    assert WordCount(["--encoding", "a=big5"]).options.encoding == "utf-8"
    assert WordCount(["--encoding", "big5", "--encoding", "a=gbk"]).options.encoding == "big5"
