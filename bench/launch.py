"""Usage: launch.py REPORT COMMAND... Writes the command's seconds and peak megabytes to REPORT."""

import os
import sys
import time
from pathlib import Path

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
Path(sys.argv[1]).write_text(f"[{time.perf_counter() - started}, {usage.ru_maxrss * 1024 / 1e6}]")
sys.exit(os.waitstatus_to_exitcode(status))
