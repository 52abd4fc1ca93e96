"""Usage: datatrove_minhash.py INPUT_DIRECTORY OUTPUT_DIRECTORY WORKER_COUNT

Run datatrove's four MinHash stages with the default `MinhashConfig`. Intermediate files and logs
go to the working directory.
"""

import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter


def run_pipeline(input_directory: str, output_directory: str, worker_count: int) -> None:
    def run_stage(name: str, task_count: int, *steps) -> None:
        # Under the default, "forkserver", the workers' peak RSS would not reach time_command.py.
        LocalPipelineExecutor(
            list(steps),
            tasks=task_count,
            workers=min(task_count, worker_count),
            logging_dir=f"logs/{name}",
            start_method="fork",
        ).run()

    run_stage(
        "signatures",
        worker_count,
        JsonlReader(input_directory),
        minhash.MinhashDedupSignature("signatures"),
    )
    bucket_count = minhash.MinhashConfig().num_buckets  # the task count must be a multiple of this
    run_stage("buckets", bucket_count, minhash.MinhashDedupBuckets("signatures", "buckets"))
    run_stage("clusters", 1, minhash.MinhashDedupCluster("buckets", "clusters"))
    run_stage(
        "filter",
        worker_count,
        JsonlReader(input_directory),
        minhash.MinhashDedupFilter("clusters"),
        JsonlWriter(output_directory, compression=None),
    )


if __name__ == "__main__":
    run_pipeline(sys.argv[1], sys.argv[2], int(sys.argv[3]))
