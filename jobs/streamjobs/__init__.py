"""The public API. Import this before mrjob: it lets mrjob load on Python 3.12 and later."""

from streamjobs import compat as _compat

_compat.import_mrjob()

from mrjob.step import MRStep  # noqa: E402

from streamjobs.errors import JobError  # noqa: E402
from streamjobs.io.splits import SplitReader  # noqa: E402
from streamjobs.job import Job  # noqa: E402
from streamjobs.mapreduce.batches import Batches  # noqa: E402
from streamjobs.mapreduce.functions import LeastRank, PassRecord, Sum, runs_as  # noqa: E402
from streamjobs.mapreduce.stage import BlockStep  # noqa: E402

Piece = SplitReader  # the documented type of block_mapper's argument

__all__ = [
    "Batches",
    "BlockStep",
    "Job",
    "JobError",
    "LeastRank",
    "MRStep",
    "PassRecord",
    "Piece",
    "SplitReader",
    "Sum",
    "runs_as",
]
