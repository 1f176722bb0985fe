"""Running a whole process for its output, time and peak memory. Linux and macOS."""

import json
import os
import statistics
import subprocess
import sys
from typing import NamedTuple

import onelook  # noqa: F401  (turns telemetry off, for the peers' processes too)

ONELOOK = (sys.executable, "-m", "onelook")
# A small process starts the command, as a child's peak memory begins at its parent's.
_WATCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - start, usage.ru_maxrss, file=sys.stderr)
sys.exit(bool(status))
"""


class Cost(NamedTuple):
    output: str
    seconds: float
    megabytes: float


def run(*command, **variables):
    done = subprocess.run(
        [sys.executable, "-ISc", _WATCH, *map(str, command)],
        capture_output=True,
        text=True,
        env=os.environ | variables,
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    seconds, peak = map(float, done.stderr.split()[-2:])
    return Cost(done.stdout, seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)


def lines_of(cost):
    """The JSON objects among what it printed."""
    return [json.loads(line) for line in cost.output.splitlines() if line.startswith("{")]


def spread(ratios):
    return f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
