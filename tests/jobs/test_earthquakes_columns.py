"""Column roles: --column, --depth-unit, ties, magnitude scales, types and blast labels."""

import csv
import io
import json
import random

import pytest

from earthquakes import Earthquakes
from helpers.catalog_buffers import use_small_buffers
from helpers.running import FORCE_ARROW_ARG, get_data_directory, get_job_output, run_job
from streamjobs.io.arrow_bytes import from_strings, to_strings
from streamjobs.seismic.blast_labels import extract_blast_label
from streamjobs.seismic.columnar.csv_columns import join_columns
from streamjobs.seismic.query import ParseOptions, Query
from streamjobs.seismic.schema.detection import detect_schema
from streamjobs.seismic.schema.extraction import (
    BLAST_LABEL,
    TYPE_OR_BLAST_LABEL,
    UNIT_SEPARATOR,
    ValueColumns,
)
from streamjobs.seismic.schema.value_columns import (
    ROLES,
    choose_columns,
    find_depth_unit,
    find_value_columns,
)

BLAST_LABELS = {
    "Blast, 3 km S of Oneford, ON/Dynamitage, 3 km S de Oneford, ON": "blast",
    "Suspected blast, 12 km NW of Twoby, QC": "suspected blast",
    "Dynamitage soupconné, 12 km NO de Twoby, QC": "dynamitage soupconné",
    "Dynamitage soupçonné, Twoby": "dynamitage soupçonné",
    " PROBABLE QUARRY BLAST - ONE COUNTY": "probable quarry blast",
    "Blast (suspected), near Oneford": "blast (suspected)",
    "Blast 3 km S of Oneford": "blast",
    "Blast, Oneford, ON": "blast",
    "Explosion: Oneford harbour": "explosion",
    "Blast": "blast",
    "Blastville, ON": "",
    "Blast Creek, BC": "",
    "Blast, TX": "",
    "Blast-on-Sea, ON": "",
    "5 km N of Explosion Creek": "",
    "Explosion Bay, 5 km N of Oneford": "",
    "Quarry Hill, NSW": "",
    "Quarry, TX": "",
    "Landslide, CA": "",
    "Induced event, 3 km S of Oneford, AB": "",
    "One Oblast, 3 km S of Oneford": "",
    "Bl": "",
    "": "",
}


def build_catalog(header, rows):
    """Return a CSV catalog with a time column, and then `header` and `rows`."""
    lines = [f"2021-03-13T01:{i // 60:02}:{i % 60:02}Z,{row}" for i, row in enumerate(rows)]
    return "\n".join([f"time,{header}", *lines, ""])


def list_values(catalog, names, *options):
    """Return the columns `names` of --events, joined by a space, for each event."""
    output = get_job_output(Earthquakes, "--events", *options, stdin=catalog.encode())
    events = csv.DictReader(io.StringIO(output.decode()))
    return [
        " ".join(event[name.replace(" ", "_")] for name in names.split(",")) for event in events
    ]


def get_error(catalog, *options):
    return run_job(Earthquakes, "-q", *options, stdin=catalog.encode()).get_error_line()


def detect_table(catalog, **options):
    return detect_schema(catalog, "a.csv", Query(all_rows=True), ParseOptions(**options)).table


# --column


@pytest.mark.parametrize("name", ["Z", "z", "3"])
def test_column_by_name_or_number(name):
    catalog = build_catalog("depth,Z", ["1,7.5"])
    assert list_values(catalog, "depth", "--column", f"depth={name}") == ["7.5"]


def test_columns_of_a_file_with_no_header():
    catalog = "2021-03-13T01:00:00Z,a1,1.5,2.5 W,7,4.1,eq\n2021-03-13T02:00:00Z,a2,1,2,7,1,qb\n"
    roles = ["id", "latitude", "longitude", "depth", "magnitude", "type"]
    options = [f"--column={role}={number}" for number, role in enumerate(roles, 2)]
    assert list_values(catalog, ",".join(roles), *options) == ["a1 1.5 -2.5 7.0 4.1 eq"]


def test_given_status_column():
    catalog = build_catalog("mag,state", ["1,deleted", "2,final"])
    assert list_values(catalog, "magnitude", "--column", "status=state") == ["2.0"]


def test_given_column_loses_its_inferred_role():
    catalog = build_catalog("M,size", ["7.5,4"])
    assert list_values(catalog, "depth,magnitude", "--column", "depth=M") == ["7.5 "]


@pytest.mark.parametrize("argument", ["updated=nothing", "depth=9", "id=0"])
def test_missing_given_column_fails_even_if_unused(argument):
    assert get_error(build_catalog("mag", ["4"]), "--all-rows", "--column", argument).endswith(
        f"has no column for --column {argument}: its header is 'time, mag'"
    )


def test_missing_role_names_the_option_and_candidates():
    catalog = build_catalog("mag,CD,NS,note", ["4,12,3,felt"])
    assert get_error(catalog, "--max-depth", "20").endswith(
        "has no column for depth: its header is 'time, mag, CD, NS, note'; "
        "pass --column depth=NAME; the candidates are 'CD' and 'NS'"
    )
    assert list_values(catalog, "depth") == [""]


@pytest.mark.parametrize(
    ("header", "role", "option", "names"),
    [
        ("mag_a,mag_b", "magnitude", "--min-magnitude=1", "'mag_a' and 'mag_b'"),
        ("mag,mag", "magnitude", "--events", "column 2 ('mag') and column 3 ('mag')"),
        ("Mw (A),Mw (B)", "magnitude", "--events", "'Mw (A)' and 'Mw (B)'"),
        ("depth_a,depth_b", "depth", "--max-depth=9", "'depth_a' and 'depth_b'"),
        ("lat,latitude", "latitude", "--events", "'lat' and 'latitude'"),
    ],
)
def test_tie_fails_only_if_the_role_is_needed(header, role, option, names):
    catalog = build_catalog(header, ["4,4", "4,5"])
    assert get_error(catalog, option).endswith(
        f"has more than one column for {role}, with different values: {names}; "
        f"pass --column {role}=NAME"
    )
    assert get_job_output(Earthquakes, stdin=catalog.encode()) == b"2021-03-13\t2\n"
    assert get_job_output(Earthquakes, option, f"--column={role}=3", stdin=catalog.encode())


@pytest.mark.parametrize(
    ("header", "rows", "role", "expected"),
    [
        ("mag,magnitude", ["4,4.0", ",5"], "magnitude", ["4.0", "5.0"]),
        ("mag_a,mag_b", [",4", "-999,5"], "magnitude", ["4.0", "5.0"]),
        ("Depth (km),Depth (mi)", ["10,6.2"], "depth", ["10.0"]),
        ("depth_max,depth_km", ["12,10"], "depth", ["10.0"]),
        ("lat,lon,longitude", ["1,-70.5,289.5"], "longitude", ["-70.5"]),
        ("station_lat,hypo_lat,lon", ["1,2,3"], "latitude", ["2.0"]),
    ],
)
def test_no_tie(header, rows, role, expected):
    assert list_values(build_catalog(header, rows), role) == expected


def test_type_columns_that_disagree_are_a_tie():
    catalog = build_catalog("type,event type", ["earthquake,earthquake", "earthquake,quarry blast"])
    assert "'type' and 'event type'; pass --column type=NAME" in get_error(catalog)


def test_choices_for_explain():
    table = detect_table(build_catalog("mag_a,mag_b,lon,depth", ["4,5,70 O,4300"]))
    choices = {role: choose_columns(table, role) for role in ROLES}
    assert (choices["magnitude"].columns, choices["magnitude"].other_columns) == ((1,), [2])
    assert choices["magnitude"].evidence == (
        "'mag_a' and 'mag_b' have equal claim: pass --column magnitude=NAME"
    )
    assert (choices["longitude"].columns, choices["longitude"].other_columns) == ((), [3])
    assert find_depth_unit(table)[:2] == (
        "m",
        "1 of 1 sampled depths, such as 4300, would be too deep in kilometres",
    )


# Depth


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        ("Depth (mi)", ["10", "2 km", "500 m", ""], ["16.09344", "2.0", "0.5", ""]),
        ("Depth in miles", ["10"], ["16.09344"]),
        ("depth_ft", ["1000", "-9999"], ["0.3048", ""]),
        ("depth", ["10 mi", "1000ft", "850 Metres", "7 M"], ["16.09344", "0.3048", "0.85", "7.0"]),
        ("depth", ["850", "920", "4300"], ["0.85", "0.92", "4.3"]),
        ("depth", ["150", "420", "600", "850", "4300"], ["0.15", "0.42", "0.6", "0.85", "4.3"]),
        ("depth", ["0", "0", "0", "5000", "10000"], ["0.0", "0.0", "0.0", "5.0", "10.0"]),
        ("depth", ["999", "9999", "-999", "12"], ["", "", "", "12.0"]),
        ("depth", ["10", "33", "650", "850"], ["10.0", "33.0", "650.0", ""]),
        ("depth", ["10", "33", "8888", "8888"], ["10.0", "33.0", "", ""]),
        ("depth", ["8100 m", "9100 m", "12"], ["8.1", "9.1", "12.0"]),
        ("Depth (km)", ["850", "920", "12"], ["", "", "12.0"]),
    ],
)
def test_depth_units(name, fields, expected):
    assert list_values(build_catalog(name, fields), "depth") == expected


@pytest.mark.parametrize(("unit", "depth"), [("km", "10.0"), ("m", "0.01"), ("mi", "16.09344")])
def test_depth_unit_beats_the_header_but_not_a_value(unit, depth):
    catalog = build_catalog("Depth (ft)", ["10", "3 km", "3000 m"])
    assert list_values(catalog, "depth", "--depth-unit", unit) == [depth, "3.0", "3.0"]


@pytest.mark.parametrize("option", ["--events", "--max-depth=5"])
def test_ambiguous_depth_unit(option):
    catalog = build_catalog("depth", ["5", "12", "30", "850", "4300"])
    assert get_error(catalog, option).endswith(
        "does not show the unit of 'depth': 2 of 5 sampled depths, such as 850, would be too deep "
        "in kilometres; pass --depth-unit km or --depth-unit m"
    )
    assert get_job_output(Earthquakes, stdin=catalog.encode()) == b"2021-03-13\t5\n"


def test_impossible_depth_beyond_the_prefix_is_missing():
    catalog = build_catalog("depth,note", [f"10,{'x' * 1000}"] * 70 + ["850,"])
    assert list_values(catalog, "depth") == ["10.0"] * 70 + [""]


# Magnitude


@pytest.mark.parametrize(
    "name", ["Mw", "MW", "Mww", "mwc", "mag_mw", "Moment magnitude", "Magnitude (Mw)", "Mw_GCMT"]
)
def test_moment_magnitude_counts(name):
    rows = ["4.4,4.1,4.6", "4.4,,4.6", "4.4,0.0,", "4.4,-.-,99.9", "4.4,-1,", "-0.5,-0.7,", ",0,"]
    values = list_values(build_catalog(f"ML,{name},mb", rows), "magnitude,magnitude type")
    scale = {"Mww": "Mww", "mwc": "Mwc"}.get(name, "Mw")
    assert values == [f"4.1 {scale}", "4.6 mb", *["4.4 ML"] * 3, f"-0.7 {scale}", " "]


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("Local magnitude,Moment magnitude", ["4.4,4.1", "4.4,"], ["4.1 Mw", "4.4 ML"]),
        ("xM,MD,ML,Mw", ["4.4,0.0,4.4,4.1", "4.4,0.0,4.4,0.0"], ["4.1 Mw", "4.4 ML"]),
        ("M,ML", ["1.5,1.8"], ["1.5 "]),
        ("M,ML,Mw", ["1.5,1.8,1.2", "1.5,1.8,"], ["1.2 Mw", "1.5 M"]),
        ("M,ML,Mw", ["7,1.8,"], ["1.8 ML"]),
        ("Mw,mag,magType", ["4.1,4.4,ml", ",4.4,ml", ",0,md"], ["4.1 Mw", "4.4 ml", "0.0 md"]),
        ("Mw,mag", ["4.1,4.4"], ["4.4 "]),
        ("Mw,Mw_sd,ms", ["0.0,0.2,250"], ["0.0 Mw"]),
        ("Type,Magnitude", ["ML,4.4", "MW,5"], ["4.4 ML", "5.0 MW"]),
        ("mag", ["4.4 Ml GUC", "5"], ["4.4 Ml", "5.0 "]),
    ],
)
def test_magnitude_and_its_type(header, rows, expected):
    assert list_values(build_catalog(header, rows), "magnitude,magnitude type") == expected


def test_given_scale_beats_moment_magnitude():
    catalog = build_catalog("ML,Mw", ["4.4,4.1"])
    assert list_values(catalog, "magnitude,magnitude type", "--column=magnitude=ml") == ["4.4 ML"]


def test_blank_magnitude_in_aligned_columns():
    catalog = (
        "Date        MD   ML   Mw   Place\n"
        "2021-03-11  4.0  4.4  4.1  One Town\n"
        "2021-03-12       4.4  4.1  Two\n"
        "2021-03-13  4.5  4.4       Three Mile Creek\n"
    )
    assert list_values(catalog, "magnitude,magnitude type,location") == [
        *("4.1 Mw One Town", "4.1 Mw Two", "4.5 Md Three Mile Creek")
    ]


def test_blank_magnitude_in_unaligned_columns_is_taken_as_mw():
    catalog = "Date ML Mw Ms Place\n2021-03-11 4.4 4.1 4.0 One\n2021-03-12 4.4 4.0 Two\n"
    assert list_values(catalog, "magnitude,location") == ["4.1 One", "4.4 Two"]


# Type, location and update time


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        ("Type", ["ML", "MW", "Mwp"], ["", "", ""]),
        ("et", ["1615597200.5", "1615597201"], ["", ""]),
        ("ET", ["eq", "qb", "le"], ["eq", "le"]),
        ("Type", ["ML", "ML", "quarry blast"], ["ML", "ML"]),
        ("Type", ["VT", "LP"], ["VT", "LP"]),
    ],
)
def test_type_column_needs_event_types(name, fields, expected):
    assert list_values(build_catalog(name, fields), "type") == expected


@pytest.mark.parametrize(("location", "expected"), BLAST_LABELS.items())
def test_blast_label(location, expected):
    assert extract_blast_label(location) == expected


def test_location_gives_the_type_only_where_that_is_blank():
    rows = [',"Blast, 3 km S of A"', 'earthquake,"Blast, 3 km S of B"', ",C", "explosion,D"]
    catalog = build_catalog("type,place", rows)
    assert list_values(catalog, "location") == ["Blast, 3 km S of B", "C"]
    assert list_values(catalog, "type", "--all-rows") == ["blast", "earthquake", "", "explosion"]


@pytest.mark.parametrize(
    ("name", "field", "is_update_time"),
    [
        ("Modified Mercalli", "", False),
        ("Revised depth", "2021-04-01", False),
        ("updated_by", "2021-04-01", False),
        ("Previsto", "2021-04-01", False),
        ("updated", "yes", False),
        ("Revision", "3", False),
        ("Last Update", "01/04/2021 10:00", True),
        ("modificationtime", "1617271200000", True),
        ("updated", "", True),
    ],
)
def test_update_time(name, field, is_update_time):
    table = detect_table(build_catalog(name, [field]))
    assert bool(find_value_columns(table, "updated", "a.csv")) == is_update_time


def test_intensity_does_not_select_the_preferred_row(tmp_path):
    header = "id,mag,Modified Mercalli,updated"
    (tmp_path / "a.csv").write_text(build_catalog(header, ["x1,4.5,V,2021-05-01"]))
    (tmp_path / "b.csv").write_text(build_catalog(header, ["x1,4.0,VI,2021-04-01"]))
    assert list_values("", "magnitude", tmp_path) == ["4.5"]


@pytest.mark.parametrize(
    ("delimiter", "pattern"), [(" ", "%15.7e"), ("\t", "%15.7e"), (" ", "%.18e")]
)
def test_zmap_in_scientific_notation(delimiter, pattern):
    rows = [(-70.5, -12.5, 2021.197, 3, day, 4.5, 33, 23, 30, 10.5) for day in (13, 14)]
    catalog = "".join(delimiter.join(pattern % value for value in row) + "\n" for row in rows)
    table = detect_table(catalog, date_column="3,4,5")
    assert (table.header[:3], len(table.rows)) == (["longitude", "latitude", "year"], 2)


# The Arrow path


@pytest.mark.parametrize(
    "value_columns",
    [
        ValueColumns((0,), UNIT_SEPARATOR, BLAST_LABEL),
        ValueColumns((1, 0), UNIT_SEPARATOR, TYPE_OR_BLAST_LABEL),
        ValueColumns((1, 2), UNIT_SEPARATOR, "magnitude", ("ML", "Mw")),
        ValueColumns((1, 2), UNIT_SEPARATOR, "scale", ("ML", "Mw")),
        ValueColumns((1,), conversion="unit", arguments=("mi",)),
        ValueColumns((1,), conversion="hemisphere", arguments=("W",)),
        ValueColumns((0, 1), " ", "words"),
    ],
)
def test_join_columns_equals_extract_values(value_columns):
    rng = random.Random(1)
    decoded_columns = ValueColumns(*json.loads(json.dumps(value_columns)))
    locations = [*BLAST_LABELS, "\udcff", f"eq{UNIT_SEPARATOR}Blast", f"One{UNIT_SEPARATOR}Two"]
    numbers = ["", " ", "0.0", "4.5", "4|5", "3 km", "2W", "é"]
    for row_count in [1, 2, 3, 50] * 25:
        choices = locations, numbers, numbers
        fields = {i: rng.choices(texts, k=row_count + 1) for i, texts in enumerate(choices)}
        arrays = {column: from_strings(texts)[1:] for column, texts in fields.items()}
        expected = value_columns.extract_values(fields)[1:]
        assert to_strings(join_columns(decoded_columns, arrays)) == expected


@pytest.mark.parametrize("options", [[], ["--events"], ["--min-magnitude=4", "--max-depth=10"]])
def test_arrow_path_gives_the_same_output(options):
    rng = random.Random(2)
    rows = [
        f'1,2,{rng.randrange(12)},4.4,{rng.choice(["", "3.9"])},"{rng.choice(list(BLAST_LABELS))}"'
        for _ in range(200)
    ]
    catalog = build_catalog("lat,lon,Depth (mi),ML,Mw,place", rows).replace('" ', '"').encode()
    expected = get_job_output(Earthquakes, *options, stdin=catalog)
    with use_small_buffers(2000):
        assert get_job_output(Earthquakes, FORCE_ARROW_ARG, *options, stdin=catalog) == expected


@pytest.mark.parametrize(
    ("name", "options", "expected_name"),
    [
        ("nrcan_fdsn.txt", [], "nrcan_fdsn.tsv"),
        ("geonet_cmt.csv", ["--min-magnitude=4"], "geonet_cmt.mw-4.tsv"),
        ("geonet_cmt.csv", ["--column=depth=CD", "--max-depth=700"], "geonet_cmt.tsv"),
        ("iceland_vika34.txt", ["--column=depth=Dypi", "--max-depth=700"], "iceland_vika34.tsv"),
    ],
)
def test_published_catalogs(name, options, expected_name):
    directory = get_data_directory() / "hard-catalogs"
    expected = (directory / "expected" / expected_name).read_bytes()
    assert get_job_output(Earthquakes, *options, directory / name) == expected
