"""Usage: time_command.py COMMAND METRICS_PATH

Run COMMAND in Bash. Write its wall time in seconds, and the peak RSS of its largest process in MiB,
to METRICS_PATH. A child inherits its parent's peak RSS, so the parent must be a small process.
"""

import os
import signal
import sys
import time

command, metrics_path = sys.argv[1:]
argv = ["bash", "-o", "pipefail", "-c", command]
start_time = time.perf_counter()
child_pid = os.posix_spawnp(argv[0], argv, os.environ, setsigdef=[signal.SIGPIPE])
_, wait_status, usage = os.wait4(child_pid, 0)
seconds = time.perf_counter() - start_time
peak_mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
with open(metrics_path, "w") as file:
    print(seconds, peak_mib, file=file)
sys.exit(os.waitstatus_to_exitcode(wait_status))
