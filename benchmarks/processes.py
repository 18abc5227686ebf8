"""Time and peak memory of a fresh Python process, shared by the benchmarks."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

# The child's own high-water mark. Its ru_maxrss would start at the parent's size.
_REPORT_PEAK = """
import atexit, pathlib
status = pathlib.Path("/proc/self/status")
if status.exists():
    atexit.register(lambda: print(status.read_text().split("VmHWM:")[1].split()[0]))
else:
    atexit.register(print, "nan")
"""
_COMMAND_LINE = "from terahisto.cli import main; main()"


class Cost(NamedTuple):
    """From process start to exit. Memory is measured on Linux only."""

    seconds: float
    peak_mb: float
    printed: str


def python_cost(code, *arguments, **environment):
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _REPORT_PEAK + code, *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    seconds = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(f"{code} {arguments} failed:\n{done.stderr}")
    printed, _, peak_kb = done.stdout.rstrip().rpartition("\n")
    return Cost(seconds, float(peak_kb) * 1024 / 1e6, printed)


def command_cost(*arguments, **environment):
    """The cost of `terahisto ARGUMENTS`."""
    return python_cost(_COMMAND_LINE, *arguments, **environment)
