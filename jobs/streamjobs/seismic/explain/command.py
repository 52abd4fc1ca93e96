"""Prints the explanation of each input file, in place of running the job."""

from __future__ import annotations

from streamjobs.errors import JobError, describe_error
from streamjobs.mapreduce.config import JobContext
from streamjobs.runners.console import print_output, run_and_report
from streamjobs.seismic.explain.catalog import explain_catalog
from streamjobs.seismic.explain.layout import Explanation


def run_explain(job: JobContext) -> None:
    run_and_report(job, _explain_input)


def _explain_input(job: JobContext) -> None:
    """Explain every input file of `job`. Then raise the first error, if there is one."""
    with job.make_runner() as runner:
        inspected_files, errors = runner.inspect_input(), []
        catalogs = type(job).input_format(job)
        catalogs.config = runner.config
        for index, inspected_file in enumerate(inspected_files):
            explanation = Explanation(inspected_file.file.name)
            try:
                with inspected_file.open_split() as split:
                    explain_catalog(explanation, catalogs, split, inspected_file.file.encoding)
            except (JobError, OSError) as error:
                explanation.error = describe_error(error)
                errors.append(explanation.error)
            text = ("\n" if index else "") + explanation.format_text()
            print_output(job, [text.encode()])
    if errors:
        others = f"; {len(errors) - 1:,} more would be refused" if len(errors) > 1 else ""
        raise JobError(errors[0] + others)
