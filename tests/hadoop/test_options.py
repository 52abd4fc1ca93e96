"""Each option of each job, on input in HDFS."""

import re
import shlex

import pytest

from helpers.running import REDUCER_COUNT, SPLIT_SIZE, spawn_job, write_files

NAME_FILES = {
    "1.csv": 'id,name\n1," Maße"\n2,"two\nlines"\n\n3,b\n'.encode(),
    "2.csv": b'id,name\n4,MASSE\n5,"two\nlines"\n6,c\nshort\n7,B\n',
}
TEXT_FILES = {
    "1": "The whale—it’s _the_ Whale; 'tis a sea;sea\n".encode() * 5,
    "2": b"sea Ahab;$(x) a\n",
}
CATALOG_FILES = {
    "a.txt": b"when!mag!lat!lon!region!type\n"
    b"01/02/20 23:30!5!10!179!x!earthquake\n02/04/20 01:00!6!10!-179!y!explosion\n"
    b"03/04/20 01:00!2!10!179!x!earthquake\n04/04/20 01:00!7!10!0!y!earthquake\n"
    b"01/01/19 01:00!7!10!179!y!earthquake\n01/01/21 01:00!7!10!179!y!earthquake\n"
}
SCHEMA_OPTIONS = "--delimiter ! --date-column when --date-format '%d/%m/%y %H:%M' --strict"


@pytest.mark.parametrize(
    "job, files, options, expected",
    [
        (
            "dedup",
            NAME_FILES,
            "--header --delimiter , --key name --ignore-case --trim --skip-blank --keep-order",
            'id,name\n1," Maße"\n2,"two\nlines"\n3,b\n6,c\nshort\n',
        ),
        (
            "dedup",
            {"1": b"b\na\nc\n" * 4, "2": b"a\n" * 6 + b"d\n"},
            "--count --only repeated",
            "10\ta\n4\tb\n4\tc\n",
        ),
        ("dedup", {"1": b"\xe9\na\na\n"}, "--only single --encoding latin-1", "é\n"),
        (
            "wordcount",
            TEXT_FILES,
            "--words --ignore-case --stop-words '-stop $(x).txt' --min-length 2 --top 3",
            "sea\t11\nwhale\t10\nit's\t5\n",
        ),
        (
            "wordcount",
            TEXT_FILES,
            r"""--pattern '\$\(x\)|["'"'"']tis|sea' --min-count 5""",
            "'tis\t5\nsea\t11\n",
        ),
        ("wordcount", {"1": b"a b;c;;c\n"}, "--delimiter ';'", "a b\t1\nc\t2\n"),
        (
            "earthquakes",
            CATALOG_FILES,
            f"{SCHEMA_OPTIONS} --all-rows --min-magnitude 5 --since 2020 --until 2020-05"
            " --fill --per month --bbox 170,-20,-170,20 --input-timezone UTC --timezone Asia/Tokyo"
            " --output-date-format '%m $(x) %Y'",
            "01 $(x) 2020\t0\n02 $(x) 2020\t1\n03 $(x) 2020\t0\n04 $(x) 2020\t1\n05 $(x) 2020\t0\n",
        ),
        (
            "earthquakes",
            CATALOG_FILES,
            f"{SCHEMA_OPTIONS} --magnitude-bins 2 --near 10,180,200 --max-magnitude 6",
            "2.0\t1\t2\n4.0\t0\t1\n6.0\t1\t1\n",
        ),
        (
            "earthquakes",
            CATALOG_FILES,
            f"{SCHEMA_OPTIONS} --by region --plot by.svg",
            "x\t2\ny\t3\n",
        ),
    ],
    ids=[
        *("dedup key", "dedup count", "dedup encoding"),
        *("wordcount top", "wordcount pattern", "wordcount delimiter"),
        *("earthquakes filters", "earthquakes magnitude bins", "earthquakes plot"),
    ],
)
def test_options_give_the_expected_output(cluster, tmp_path, job, files, options, expected):
    write_files(tmp_path, {"-stop $(x).txt": b"\xef\xbb\xbfTHE\r\n"})
    directory = write_files(tmp_path / "in", files)
    # Only these options merge results across reducers, and a second reducer doubles the run time.
    reducer_count = 2 if re.search("--keep-order|--top|--min-count", options) else 1
    args = [*shlex.split(options), f"-D{REDUCER_COUNT}={reducer_count}", f"-D{SPLIT_SIZE}=600"]
    inline = spawn_job(job, *args, directory, cwd=tmp_path)
    assert (inline.exit_status, inline.stdout) == (0, expected.encode()), inline.stderr
    plot_path = tmp_path / "by.svg"
    plot_path.unlink(missing_ok=True)
    result = cluster.run_job(job, *args, cluster.upload_input(directory), cwd=tmp_path)
    assert (result.exit_status, result.stdout) == (0, expected.encode()), result.stderr
    assert plot_path.exists() == ("--plot" in options)
