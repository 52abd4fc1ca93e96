"""wordcount's corpus statistics, on nodes whose Python has no packages."""

import pytest

from helpers import installation
from helpers.running import REDUCER_COUNT, spawn_job, write_files


@pytest.mark.extended
def test_icu_travels_with_the_job(cluster, tmp_path):
    files = {"a": "我们在北京。北京！\n".encode(), "b": "在北京 ฉันกินข้าว\n".encode()}
    input_directory = write_files(tmp_path / "input", files)
    args = ["--segment", "--document-frequency"]
    inline = spawn_job("wordcount", *args, input_directory)
    args += ["--python-bin", installation.create_bare_python(tmp_path / "bare")]
    uri = cluster.upload_input(input_directory)
    result = cluster.run_job("wordcount", *args, f"-D{REDUCER_COUNT}=2", uri)
    assert (result.exit_status, result.stdout) == (0, inline.stdout), result.stderr
    assert "北京\t2\n".encode() in result.stdout
    assert "  8 words in total, counted once per record\n" in result.stderr
