"""How fast a detector is on this computer."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from onelook.inference.detector import Detector
from onelook.inference.postprocess import postprocess
from onelook.media.pictures import Source
from onelook.media.resize import prepare, read_for

STAGES = ("read", "preprocess", "network", "postprocess")
_WARM_UP = 2  # runs that are not counted, as the first compiles the network
_FEWEST = 3


def measure(detector: Detector, picture: Source, runs: int, seconds: float) -> dict[str, Any]:
    """Milliseconds for one picture at a time, and pictures a second on all cores.

    Each takes `runs` pictures, or fewer if `seconds` pass first.
    """
    sizing, policy, rows = detector.model.spec.sizing, detector.policy(), []
    for _ in _within(runs + _WARM_UP, seconds, _FEWEST + _WARM_UP):
        marks = [time.perf_counter()]
        read = read_for(picture, sizing)
        marks.append(time.perf_counter())
        prepared = prepare(read, sizing)
        marks.append(time.perf_counter())
        candidates = detector.runtime.run(prepared.pixels, False)
        marks.append(time.perf_counter())
        postprocess(candidates, prepared, policy)
        rows.append(np.diff([*marks, time.perf_counter()]))
    table = 1000 * np.array(rows[_WARM_UP:])
    columns = {"total": table.sum(1), **dict(zip(STAGES, table.T, strict=True))}

    list(detector.stream([picture] * _WARM_UP))
    start, count = time.perf_counter(), max(len(table), 4)
    list(detector.stream([picture] * count))
    return {
        "runtime": detector.runtime.name,
        "precision": detector.runtime.precision,
        "runs": len(table),
        **{
            name: {"median": np.median(ms), "p95": np.percentile(ms, 95)}
            for name, ms in columns.items()
        },
        "throughput": count / (time.perf_counter() - start),
    }


def _within(most: int, seconds: float, fewest: int) -> Iterator[int]:
    end = time.monotonic() + seconds
    return (n for n in range(most) if n < fewest or time.monotonic() < end)
