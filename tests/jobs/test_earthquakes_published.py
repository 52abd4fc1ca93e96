"""Published catalogs in $STREAMJOBS_DATA, against counts that an independent script computed."""

import csv
import io
from collections import Counter
from datetime import datetime, timedelta

import pytest

from earthquakes import Earthquakes
from helpers.event_listings import assert_events_match_obspy, list_events
from helpers.published_catalogs import (
    FOUR_AGENCIES,
    FOUR_AGENCY_OPTIONS,
    HARD_CATALOGS,
    read_hard_catalog_output,
)
from helpers.running import (
    REDUCER_COUNT,
    SPLIT_SIZE,
    get_data_directory,
    get_job_output,
    run_job,
    spawn_job,
    write_files,
)

BMKG = "catalogs/bmkg_katalog_excel.csv"
EXPO_CAT = "catalogs/EXPO_CAT_2007_12.csv"
KAGGLE = "catalogs/kaggle_significant_1965_2016.csv"
NOAA = "catalogs/noaa_significant_2024.tsv"
COMCAT_QUERY = "catalogs/comcat_query_bom.csv"
# Two downloads of the same 30-day feed, three days apart.
COMCAT_OLDER = "catalogs/comcat_month_2020-02-26.csv"
COMCAT_NEWER = "catalogs/comcat_month_2020-02-29.csv"
IRIS = "more-catalogs/iris_quakeml.xml"
KANDILLI = "more-catalogs/kandilli_native_1999.txt"
SCSN = "more-catalogs/scsn_1975.catalog"
TAIWAN = "more-catalogs/taiwan_cwa_big5.csv"

DELIMITED_CATALOGS = [
    EXPO_CAT,
    "catalogs/afad_export.csv",
    COMCAT_OLDER,
    COMCAT_NEWER,
    COMCAT_QUERY,
    "catalogs/emsc_export.csv",
    "catalogs/fdsn_ingv.txt",
    "catalogs/iscgem_suppl_v3.csv",
    "catalogs/jma_pycsep.csv",
    KAGGLE,
    NOAA,
    "catalogs/usgs_old_eqs7day_2011.txt",
]
OPTIONS_BY_OTHER_CATALOG = {
    "more-catalogs/usgs_feed.geojson": "",
    IRIS: "",
    "more-catalogs/gcmt.ndk": "",
    "more-catalogs/zmap_obspy.zmap": "",
    "more-catalogs/horus_italy.txt": "",
    "more-catalogs/india_ncs_ist.csv": "--input-timezone Asia/Kolkata",
    TAIWAN: "--encoding big5 --input-timezone Asia/Taipei",
    "more-catalogs/peru_igp_2023.xlsx": "",
    SCSN: "",
    KANDILLI: "",
    BMKG: "--all-rows",
}
MANY_SPLITS_ARGS = ["-r", "local", f"-D{SPLIT_SIZE}=150000", f"-D{REDUCER_COUNT}=3"]
parametrize_runner_args = pytest.mark.parametrize(
    "runner_args", [[], ["-r", "local"], MANY_SPLITS_ARGS], ids=["inline", "local", "many_splits"]
)


def get_path(catalog):
    return get_data_directory() / catalog


def read_expected_output(catalog, suffix=".tsv"):
    """Return the file named like `catalog`, with `suffix`, in the adjacent `expected` directory."""
    path = get_path(catalog)
    return (path.parent / "expected" / f"{path.stem}{suffix}").read_bytes()


def parse_counts(output):
    rows = (line.split(b"\t") for line in output.splitlines())
    return Counter({key: int(count) for key, count in rows})


def get_counts(*args):
    """Run the job with `args`, which must succeed, and return its counts by key."""
    return parse_counts(get_job_output(Earthquakes, *args))


def count_events(*args):
    return sum(get_counts(*args).values())


@parametrize_runner_args
@pytest.mark.parametrize("catalog", DELIMITED_CATALOGS)
def test_delimited_catalog_produces_expected_counts_without_options(catalog, runner_args):
    output = get_job_output(Earthquakes, *runner_args, get_path(catalog))
    assert output == read_expected_output(catalog)


@parametrize_runner_args
@pytest.mark.parametrize(("catalog", "options"), OPTIONS_BY_OTHER_CATALOG.items())
def test_other_catalog_produces_expected_counts(catalog, options, runner_args):
    output = get_job_output(Earthquakes, *runner_args, *options.split(), get_path(catalog))
    assert output == read_expected_output(catalog)


@parametrize_runner_args
@pytest.mark.parametrize(("catalog", "options", "output_name"), HARD_CATALOGS)
def test_hard_catalog_produces_expected_counts(catalog, options, output_name, runner_args):
    output = get_job_output(Earthquakes, *runner_args, *options.split(), get_path(catalog))
    assert output == read_hard_catalog_output(output_name)


def convert_to_utc(path, encoding, date_format, utc_offset_hours, time_columns, delimiter=","):
    """Return the catalog as UTF-8 CSV, whose first column is its time in UTC."""
    rows = list(csv.reader(path.read_text(encoding).splitlines(), delimiter=delimiter))
    header, *rows = (row for row in rows if row[2:] and row[2])
    output = io.StringIO()
    for row in [header, *rows]:
        time = "time"
        if row is not header:
            local_time = datetime.strptime(" ".join(row[time_columns]), date_format)
            time = (local_time - timedelta(hours=utc_offset_hours)).isoformat() + "Z"
        del row[time_columns]
        csv.writer(output).writerow([time, *row])
    return output.getvalue().encode()


@pytest.mark.slow
def test_per_file_options_give_the_result_of_converting_each_file(tmp_path):
    comcat, bmkg, india, taiwan = paths = list(map(get_path, FOUR_AGENCIES))
    files = {
        "0.csv": comcat.read_bytes(),
        "1.csv": convert_to_utc(bmkg, "utf-8", "%d/%m/%Y %H:%M:%S.%f", 0, slice(0, 2), ";"),
        "2.csv": convert_to_utc(india, "utf-8-sig", "%Y-%m-%d %H:%M:%S IST", 5.5, slice(0, 1)),
        "3.csv": convert_to_utc(taiwan, "big5", "%Y/%m/%d %H:%M", 8, slice(1, 2)),
    }
    expected = list_events(write_files(tmp_path, files))
    actual = list_events(*FOUR_AGENCY_OPTIONS, *paths)
    assert [row[:7] + row[8:] for row in actual] == [row[:7] + row[8:] for row in expected]
    assert 33_000 < len(actual) < 11_349 + 18_505 + 2719 + 972  # some are merged


@parametrize_runner_args
def test_timestamps_truncated_by_spreadsheet_are_rejected(runner_args):
    path = get_path("catalogs/ncedc_anss_excel_destroyed.csv")
    error = run_job(Earthquakes, *runner_args, path).get_error_line()
    assert f"{path} has no readable dates: a spreadsheet has truncated its timestamps" in error


@pytest.mark.parametrize("runner_args", [[], MANY_SPLITS_ARGS], ids=["inline", "many_splits"])
@pytest.mark.parametrize(
    "catalogs",
    [(COMCAT_OLDER, COMCAT_NEWER), (COMCAT_NEWER, COMCAT_OLDER)],
    ids=["older_first", "newer_first"],
)
def test_events_in_overlapping_downloads_are_counted_once(catalogs, runner_args):
    counts = get_counts(*runner_args, *map(get_path, catalogs))
    assert 12_513 <= sum(counts.values()) <= 12_515
    # Association by time and epicenter can only lower the counts from association by id.
    counts_by_id = parse_counts(get_path("catalogs/expected/comcat_month_both.tsv").read_bytes())
    assert counts - counts_by_id == Counter()


@pytest.mark.slow
@parametrize_runner_args
def test_events_are_associated_across_three_publishers(runner_args):
    paths = [get_path(catalog) for catalog in (EXPO_CAT, KAGGLE, NOAA)]
    args = [*runner_args, "--since", "2004", "--until", "2004", *paths]
    assert count_events("--all-rows", *args) == 876
    assert count_events(*args) == 628
    assert count_events("--min-magnitude", "7", *args) == 16


def test_consecutive_events_in_different_files_are_rarely_associated(tmp_path):
    header, *rows = get_path(COMCAT_NEWER).read_bytes().splitlines(keepends=True)
    files = {"0.csv": b"".join([header, *rows[0::2]]), "1.csv": b"".join([header, *rows[1::2]])}
    assert 11_349 - 12 <= count_events(write_files(tmp_path, files)) <= 11_349


@pytest.mark.parametrize("catalog", DELIMITED_CATALOGS)
def test_catalog_given_twice_is_counted_once(catalog):
    path = get_path(catalog)
    assert get_job_output(Earthquakes, path, path) == read_expected_output(catalog)


@pytest.mark.parametrize("id_column_state", ["removed", "blank"])
@pytest.mark.parametrize(
    ("catalog", "id_column_index"),
    [(EXPO_CAT, 0), (COMCAT_NEWER, 11), pytest.param(KAGGLE, 16, marks=pytest.mark.slow)],
)
def test_catalog_and_copy_without_ids_are_counted_once(
    tmp_path, catalog, id_column_index, id_column_state
):
    path = get_path(catalog)
    rows = [row for row in csv.reader(io.StringIO(path.read_text("latin-1"))) if row]
    if id_column_state == "removed":
        for row in rows:
            del row[id_column_index]
    else:
        for row in rows[1:]:
            row[id_column_index] = ""
    with open(tmp_path / "copy.csv", "w", encoding="latin-1") as file:
        csv.writer(file).writerows(rows)
    assert get_job_output(Earthquakes, path, tmp_path) == read_expected_output(catalog)


def test_completeness_magnitude_and_b_value_match_seismostats():
    result = run_job(Earthquakes, "--magnitude-bins", "0.1", get_path(COMCAT_QUERY))
    assert result.exit_status == 0, result.stderr
    assert "magnitude of completeness 5.2, b-value 1.085" in result.stderr


def test_naive_times_are_counted_without_conversion():
    result = run_job(Earthquakes, "--encoding", "big5", get_path(TAIWAN))
    assert (result.exit_status, result.stdout) == (
        0,
        read_expected_output(TAIWAN, ".as-written.tsv"),
    )
    assert "972 dated as written" in result.stderr


def test_missing_column_error_suggests_encoding_for_non_utf8_header():
    error = run_job(Earthquakes, "--min-magnitude", "5", get_path(TAIWAN)).get_error_line()
    assert error.endswith("its header is not UTF-8, so pass --encoding")


def test_non_gregorian_date_column_is_ignored():
    counts = get_counts("--per", "year", get_path("more-catalogs/nepal_nemrc.csv"))
    assert (min(counts), max(counts), sum(counts.values())) == (b"1994", b"2025", 1251)


def test_filters_apply_to_fixed_width_columns():
    path = get_path(SCSN)
    expected_count = 0
    for line in path.read_text().splitlines():
        year, latitude, longitude, magnitude = line[:4], line[24:27], line[33:37], line[46:50]
        if (year, latitude, longitude) == ("1975", " 34", "-117") and float(magnitude) >= 2:
            expected_count += 1
    options = ["--bbox", "-117.99999,34,-117,34.99999", "--min-magnitude", "2"]
    assert count_events(*options, path) == expected_count == 42


def test_filters_apply_to_whitespace_delimited_columns():
    path = get_path(KANDILLI)
    expected_count = 0
    for line in path.read_text("latin-1").splitlines()[1:]:
        longitude, depth, magnitude = map(float, line.split()[5:8])
        if magnitude >= 4 and longitude >= 30 and depth <= 15:
            expected_count += 1
    options = ["--min-magnitude", "4", "--bbox", "30,0,50,50", "--max-depth", "15"]
    assert count_events(*options, path) == expected_count > 10


def test_quakeml_events_match_obspy():
    assert_events_match_obspy(get_path(IRIS))


def test_all_rows_option_counts_every_event_type():
    output = get_job_output(Earthquakes, "--all-rows", get_path(COMCAT_NEWER))
    assert output == read_expected_output(COMCAT_NEWER, ".all-rows.tsv")


def test_by_option_counts_events_per_country_in_key_order():
    counts = get_counts("--by", "ISO_country", get_path(EXPO_CAT))
    assert (len(counts), sum(counts.values())) == (142, 5637)
    assert counts.most_common(1) == [(b"INDONESIA", 808)]
    assert list(counts) == sorted(counts)


def test_rows_without_month_or_day_are_reported():
    result = run_job(Earthquakes, "-q", get_path(NOAA))
    assert result.exit_status == 0, result.stderr
    # One of these rows is not an event: it contains the search parameters.
    assert "567 rows with no readable date" in result.stderr


@pytest.mark.slow
def test_counts_for_directory_of_mixed_schemas_equal_sum_over_files(tmp_path):
    expected = Counter()
    for catalog in DELIMITED_CATALOGS:
        if catalog != COMCAT_OLDER:
            path = get_path(catalog)
            (tmp_path / path.name).symlink_to(path)
            expected += get_counts("--all-rows", path)
    result = spawn_job("earthquakes", "-r", "local", "--all-rows", tmp_path)
    assert result.exit_status == 0, result.stderr
    assert parse_counts(result.stdout) == expected != Counter()
