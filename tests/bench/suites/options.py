"""Each option with `-r local` on 320 MB. The ratio is its time over the time with no option."""

from collections.abc import Iterator
from dataclasses import replace

from commands import CASE_NAMES, build_duckdb_command, join_args, make_streamjobs_benchmark
from data.inputs import Input
from model import Benchmark, Case, SuiteConfig

BASELINE = "default"
MAX_RATIO = 3

# Each *_OPTIONS dict maps a job's options to the equivalent clauses for `build_job_query`.
STOP_WORDS = ("ba", "BENG", "bist", "Bation", "cu")
_WORD_PATTERN = "[[:alnum:]]+(?:''[[:alnum:]]+)*"
WORDCOUNT_OPTIONS = {
    "--ignore-case": {"tokens": "string_split(lower(line), ' ')"},
    "--words": {"tokens": f"regexp_extract_all(line, '{_WORD_PATTERN}')"},
    "--words --ignore-case": {"tokens": f"regexp_extract_all(lower(line), '{_WORD_PATTERN}')"},
    "--segment": {"tokens": f"regexp_extract_all(line, '{_WORD_PATTERN}')"},
    "--document-frequency": {"tokens": "list_distinct(string_split(line, ' '))"},
    "--pattern '[a-z]+'": {"tokens": "regexp_extract_all(line, '[a-z]+')"},
    "--delimiter ' '": {},
    "--stop-words stop.txt": {"where": f"lower(word) NOT IN {tuple(map(str.lower, STOP_WORDS))}"},
    "--min-length 6": {"where": "length(word) >= 6"},
    "--min-count 100": {"where": "n >= 100"},
    "--top 100": {"order_by": "n DESC, word LIMIT 100"},
    "--encoding latin-1": {},
}


def _build_key_expression(delimiter: str, *field_numbers: int) -> str:
    """Return an SQL list of the fields of `line` at `field_numbers`, which start at 1."""
    fields = ", ".join(f"split_part(line, '{delimiter}', {number})" for number in field_numbers)
    return f"[{fields}]"


DEDUP_OPTIONS = {
    "--key 2": {"key": _build_key_expression("\t", 2)},
    "--key 1,3": {"key": _build_key_expression("\t", 1, 3)},
    "--header": {"offset": 1},
    "--ignore-case": {"key": "lower(line)"},
    "--trim": {"key": "trim(line)"},
    "--normalize": {"key": r"regexp_replace(line, '\s+', ' ', 'g')"},  # the input is ASCII
    "--skip-blank": {},
    "--count": {"select": "n, first_line"},
    "--only repeated": {"where": "n > 1"},
    "--only single": {"where": "n = 1"},
    "--keep-order": {"order_by": "first_index"},
    "--dropped-output dropped": {},
    "--encoding latin-1": {},
}
CSV_KEY_ARGS = "--header --delimiter , --key time,action"

_BBOX_CONDITION = "latitude::DOUBLE BETWEEN -40 AND 40 AND abs(longitude::DOUBLE) >= 120"
_CENTRAL_ANGLE = "acos(cos(radians(latitude::DOUBLE)) * cos(radians(longitude::DOUBLE)))"
EARTHQUAKES_OPTIONS = {
    "--all-rows": {"type_condition": "IS NOT NULL"},
    "--since 2014-01-01": {"where": "day >= '2014-01-01'"},
    "--until 2014-01-01": {"where": "day <= '2014-01-01'"},
    "--bbox 120,-40,-120,40": {"where": _BBOX_CONDITION},
    "--input-timezone UTC --timezone America/Los_Angeles": {
        "key": "timezone('America/Los_Angeles', timezone('UTC', utc))::DATE"
    },
    "--per month": {"key": "left(day::TEXT, 7)"},
    "--per year": {"key": "left(day::TEXT, 4)"},
    "--fill": {"fill": True},
    "--output-date-format %d-%m-%Y": {"select": "strftime(key::DATE, '%d-%m-%Y')"},
    "--plot plot.png": {},
    "--encoding latin-1": {},
}
COMCAT_OPTIONS = {
    "--min-magnitude 2.5": {"where": "mag::DOUBLE >= 2.5"},
    "--by magNst": {"key": "magNst"},
    "--max-magnitude 2.5 --max-depth 50": {"where": "mag::DOUBLE <= 2.5 AND depth::DOUBLE <= 50"},
    "--near 0,0,3000": {"where": f"6371 * {_CENTRAL_ANGLE} <= 3000"},
    "--per hour": {"key": "left(time, 13)"},
    "--per week": {"key": "strftime(utc, '%G-W%V')"},
    "--magnitude-bins 0.5": {"key": "(floor(mag::DECIMAL(9, 2) * 2 + 0.5) / 2)::DECIMAL(9, 1)"},
    "--events": {},
    "--date-column updated": {},
    "--strict": {},
    "--date-format %Y-%m-%dT%H:%M:%S.%fZ": {},
    "--delimiter ,": {},
}
KAGGLE_OPTIONS = {
    "--min-magnitude 2.5": {"where": "Magnitude::DOUBLE >= 2.5"},
    "--by 'Azimuthal Gap'": {"key": '"Azimuthal Gap"'},
    "--date-column Date": {},
    "--strict": {},
    "--date-format %m/%d/%Y": {},
    "--delimiter ,": {},
}
NOAA_OPTIONS = {  # no --strict: it fails on the row of search parameters below the header
    "--min-magnitude 2.5": {"where": "Mag::DOUBLE >= 2.5"},
    "--by Deaths": {"key": "Deaths"},
    r"--delimiter '\t'": {},
}

OPTIONS_BY_DATASET = {
    "words": WORDCOUNT_OPTIONS,
    "repeated": DEDUP_OPTIONS,
    "distinct": DEDUP_OPTIONS,
    "comcat": EARTHQUAKES_OPTIONS | COMCAT_OPTIONS,
    "kaggle": EARTHQUAKES_OPTIONS | KAGGLE_OPTIONS,
    "noaa": EARTHQUAKES_OPTIONS | NOAA_OPTIONS,
}


def _make_option_benchmark(name: str, source: Input, options: str, clauses: dict) -> Benchmark:
    """Return a benchmark of the job with `options`, verified by the query with `clauses`."""
    expected_command = build_duckdb_command(source, **clauses)
    if "--header" in options:
        expected_command = f"(head -n 1 {join_args(source.path)}; {expected_command} | cat)"
    target = {"baseline": BASELINE, "max_ratio": MAX_RATIO}
    benchmark = make_streamjobs_benchmark(
        name, source, options, expected_command=expected_command, **target
    )
    if options == "--events":  # only the event count of each day is compared
        count_days = """tail -n +2 stdout | cut -c -10 | uniq -c | awk '{ print $2 "\\t" $1 }'"""
        return replace(benchmark, actual_command=count_days)
    if "--magnitude-bins" in options:
        return replace(benchmark, actual_command="cut -f 1,2 stdout")
    if "--stop-words" in options:
        print_stop_words = join_args("printf", r"%s\n", *STOP_WORDS)
        return replace(benchmark, command=f"{print_stop_words} > stop.txt; {benchmark.command}")
    return benchmark


def _make_benchmarks(dataset: str, config: SuiteConfig) -> Iterator[Benchmark]:
    source = config.get_input(dataset)
    yield make_streamjobs_benchmark(BASELINE, source)
    for options, clauses in OPTIONS_BY_DATASET[dataset].items():
        yield _make_option_benchmark(options, source, options, clauses)

    if source.job_name == "dedup":
        clauses = {"key": _build_key_expression(",", 1, 3)}
        for name, suffix in ("CSV keys", "-csv"), ("CSV keys, quoted line breaks", "-breaks"):
            csv_input = config.get_input(dataset + suffix)
            yield _make_option_benchmark(name, csv_input, CSV_KEY_ARGS, clauses)
    elif dataset in ("comcat", "kaggle"):
        overlapping_input = replace(source, file_count=10, overlap=0.1)
        yield _make_option_benchmark("ten overlapping files", overlapping_input, "", {})


def build_cases(config: SuiteConfig) -> Iterator[Case]:
    for dataset, case_name in CASE_NAMES.items():
        yield Case(case_name, list(_make_benchmarks(dataset, config)))
