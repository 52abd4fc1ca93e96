"""A word count whose map tasks block, after they have read their input, until they are released.

Each task creates SENTINEL_DIRECTORY/PID, and then waits for SENTINEL_DIRECTORY/release to exist.
"""

import os
import time

from streamjobs import Job


class BlockingJob(Job):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--sentinel-directory")

    def block_mapper(self, split):
        for block in split:
            yield block.split()
        os.mkdir(f"{self.options.sentinel_directory}/{os.getpid()}")
        while not os.path.exists(f"{self.options.sentinel_directory}/release"):
            time.sleep(0.05)


if __name__ == "__main__":
    BlockingJob.run()
