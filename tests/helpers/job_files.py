"""Job files, and the environment to run them in, for the local and the Hadoop tests."""

import os

from helpers.running import ROOT, write_files

# Writes to stdout through every API and from every method. Its last line has no line terminator.
PRINTING_JOB = """
import os, subprocess, sys
from streamjobs import Job

def print_noise(job):
    print("noise from print")
    sys.stdout.buffer.write(b"noise from the buffer\\n")
    job.stdout.write(b"noise from job.stdout\\n")
    os.write(1, b"noise from the descriptor\\n")
    subprocess.run(["echo", "noise from a child"], check=True)
    print("unfinished noise", end="")

class Printing(Job):
    def prepare(self):
        print("noise from prepare")

    def mapper(self, _, line):
        print_noise(self)
        yield line, 1

    def combiner(self, line, counts):
        print_noise(self)
        yield line, sum(counts)

    def reducer(self, line, counts):
        print_noise(self)
        self.increment_counter("records", "read", 100)
        yield line, sum(counts)

if "--streamjobs-task" in sys.argv:
    print("noise from the import")
Printing.run()
"""


def write_job_file(directory, source, name="my_job.py"):
    """Write the Python code `source` to the file `name` in `directory`, and return its path."""
    return write_files(directory, {name: source.encode()}) / name


def build_environment(base=os.environ, *module_paths):
    """Return `base` with a PYTHONPATH in which a job file finds streamjobs and `module_paths`."""
    return {**base, "PYTHONPATH": os.pathsep.join(map(str, [ROOT / "jobs", *module_paths]))}
