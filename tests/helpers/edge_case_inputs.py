"""Input for cluster tests: large, small and compressed files, with special characters in names."""

import bz2
import gzip
import lzma
import random
import re

from helpers.running import SPLIT_SIZE, write_files

SMALL_SPLITS = f"-D{SPLIT_SIZE}={1 << 20}"
UTF8_BOM = b"\xef\xbb\xbf"

# It increments two counters with long names for each distinct line.
COUNTING_JOB = """
from streamjobs import Job

class Counting(Job):
    def mapper(self, _, line):
        self.increment_counter("mapped", "x" * 70 + line)
        yield line, 1

    def reducer(self, line, ones):
        self.increment_counter("reduced, too", "y" * 70 + line, 2)
        yield line, sum(ones)

if __name__ == "__main__":
    Counting.run()
"""


def write_edge_case_input(job, directory, is_local):
    """Write input for the job named `job`, and return `directory`.

    With `is_local`, one file has a colon in its name, which HDFS does not allow.
    """
    build_files = _build_catalog_files if job == "earthquakes" else _build_text_files
    return write_files(directory, build_files(is_local))


def _build_text_files(is_local):
    rng = random.Random(1)
    words = [b"a", b"a\t", b"\0", b"caf\xe9", b"caf\xc3\xa9", b"\xff", b"\x1e", b"\x1f", b"\x0e"]
    lines = (b"%s %d%s" % (rng.choice(words), n % 9973, b" ." * 30) for n in range(34_000))
    files = {
        "a large é, {x}.txt": UTF8_BOM + b"\r\n".join(lines),
        "empty": b"",
        "sub directory/two.gz": gzip.compress(b"a\na\t\n") + gzip.compress(b"\n \nb\rc"),
        "sub directory/é [1],$(x).bz2": bz2.compress(UTF8_BOM + b"a\n") + bz2.compress(b"z\n"),
        "sub directory/more.xz": lzma.compress(b"xz\n"),
        "sub directory/UPPER.GZ": gzip.compress(b"upper\n"),
        "_SUCCESS": b"hidden\n",
        ".git/x": b"hidden\n",
    }
    if is_local:
        files["a:b,c.txt"] = b"colon\n"
    return files


def _build_catalog_files(is_local):
    header = b"time,id,place,type,updated"
    rows = [_format_event(event_id, b"2021-01-01") for event_id in range(22_000)]
    revised_rows = [_format_event(event_id, b"2021-02-01") for event_id in range(21_900, 22_100)]
    files = {
        "large 東京.csv": UTF8_BOM + b"\r\n".join([header, *rows]),
        "empty": b"",
        "sub/revised.csv.gz": gzip.compress(header + b"\n")
        + gzip.compress(b"\n".join([*revised_rows, b"soon,x,y"])),
    }
    if is_local:
        files["a:b,c"] = b"Datum;M\n31.01.2020;2\n"
    return files


def _format_event(event_id, updated):
    event_type = b"quarry blast" if event_id % 50 == 0 else b"earthquake"
    date = b"2020-%02d-%02d" % (event_id % 12 + 1, event_id % 28 + 1)
    location = b'"caf\xe9,\t\0 %s"' % (b"x" * 40)
    return b"%sT01:02:03Z,ev%d,%s,%s,%s" % (date, event_id, location, event_type, updated)


def get_report_lines(result):
    """Return the final report of the JobResult `result`, without the input directory's path."""
    return [
        re.sub(r" in \S+/sub/", " in ", line)
        for line in result.stderr.splitlines()
        if not line.startswith(("Using", "Follow", "YARN"))
    ]
