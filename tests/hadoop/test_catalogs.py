"""The earthquakes job on catalogs that need per-file options, or a restart."""

import json
import shutil

import pytest

from helpers.published_catalogs import (
    FOUR_AGENCIES,
    FOUR_AGENCY_OPTIONS,
    HARD_CATALOGS,
    read_hard_catalog_output,
)
from helpers.running import FIXTURES, SPLIT_SIZE, get_data_directory, spawn_job, write_files

pytestmark = pytest.mark.extended


@pytest.mark.parametrize(("catalog", "options", "output_name"), HARD_CATALOGS)
def test_hard_catalog_produces_expected_counts(cluster, catalog, options, output_name):
    uri = cluster.upload_input(get_data_directory() / catalog)
    result = cluster.run_job("earthquakes", *options.split(), uri)
    assert result.stdout == read_hard_catalog_output(output_name), result.stderr


def test_per_file_options_match_files_on_the_cluster(cluster, tmp_path):
    for catalog in FOUR_AGENCIES:
        shutil.copy(get_data_directory() / catalog, tmp_path)
    args = [*FOUR_AGENCY_OPTIONS, "--prefer=*india*", "--min-magnitude=4.5", "--per=hour"]
    result = cluster.run_job("earthquakes", *args, cluster.upload_input(tmp_path))
    assert result.stdout == spawn_job("earthquakes", *args, tmp_path).stdout != b"", result.stderr


def test_b_value_reaches_the_driver(cluster, tmp_path):
    args = ["--magnitude-bins=0.5", FIXTURES / "catalogs/aftershocks.csv", "--stats"]
    result = cluster.run_job("earthquakes", *args, tmp_path / "hadoop")
    assert result.stdout == spawn_job("earthquakes", *args, tmp_path / "inline").stdout
    actual, expected = (json.loads((tmp_path / name).read_text()) for name in ("hadoop", "inline"))
    assert actual["b_value"] == expected["b_value"] and expected["b_value"]["standard_error"] > 0


def test_quakeml_output_is_one_document(cluster):
    path = get_data_directory() / FOUR_AGENCIES[0]
    args = ["--events", "--output-format=quakeml", f"-D{SPLIT_SIZE}=700000", path]
    result = cluster.run_job("earthquakes", *args)
    assert result.stdout == spawn_job("earthquakes", *args).stdout != b"", result.stderr


@pytest.mark.parametrize("copy_count", [1, 2], ids=["ordered", "repeated"])
def test_only_a_file_out_of_time_order_restarts_the_job(cluster, tmp_path, copy_count):
    rows = b"".join(
        b"2021-03-13T%02d:%02d:00Z,1,2,%060d\n" % (index // 600, index // 10 % 60, index)
        for index in range(14_400)
    )
    directory = write_files(tmp_path, {"a.csv": b"time,lat,lon,id\n" + rows * copy_count})
    result = cluster.run_job(
        "earthquakes", f"-D{SPLIT_SIZE}=700000", cluster.upload_input(directory)
    )
    assert result.stdout == b"2021-03-13\t14400\n", result.stderr
    assert ("The job restarts" in result.stderr) == (copy_count > 1)
