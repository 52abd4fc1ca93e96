"""Base classes for jobs on unmodified mrjob, with shims for modules removed in Python 3.12-3.13."""

import re
import shlex
import shutil
import sys
from types import SimpleNamespace

if sys.version_info >= (3, 12):
    sys.modules["distutils"] = SimpleNamespace()
    sys.modules["distutils.spawn"] = SimpleNamespace(
        find_executable=lambda name, path=None: shutil.which(name, path=path)
    )
    sys.modules["distutils.version"] = SimpleNamespace(
        LooseVersion=lambda version: [int(number) for number in re.findall(r"\d+", version)]
    )
    sys.modules["pipes"] = SimpleNamespace(quote=shlex.quote)

from mrjob.job import MRJob
from mrjob.protocol import TextProtocol, TextValueProtocol


class TextOutputJob(MRJob):
    """A job that prints its values as plain text."""

    FILES = ["mrjob_base.py"]
    OUTPUT_PROTOCOL = TextValueProtocol


class CountingJob(TextOutputJob):
    """A job that sums the counts that its mapper yields for each key."""

    OUTPUT_PROTOCOL = TextProtocol

    def combiner(self, key, counts):
        yield key, sum(counts)

    def reducer(self, key, counts):
        yield key, str(sum(counts))
