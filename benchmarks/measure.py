"""Running a whole process for its output, time and peak memory. Linux and macOS."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import onelook  # noqa: F401  (turns telemetry off, for the peers' processes too)

ONELOOK = (sys.executable, "-m", "onelook")


class Cost(NamedTuple):
    output: str
    seconds: float
    megabytes: float


def run(*command, **variables):
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=out, stderr=errors, env=os.environ | variables
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        out.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{errors.read()}")
        return Cost(
            out.read(), seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        )


def lines_of(cost):
    """The JSON objects among what it printed."""
    return [json.loads(line) for line in cost.output.splitlines() if line.startswith("{")]


def spread(ratios):
    return f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
