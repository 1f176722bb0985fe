"""Times one side of a prediction race, in its own process. Both sides use it."""

import json
import statistics
import time
from pathlib import Path

_SECONDS = 0.7  # at least, for each figure


def report(folder, one, many):
    """Prints the milliseconds a picture, one at a time and in a folder, and the boxes found."""
    files = sorted(map(str, Path(folder).glob("*.jpg")))
    boxes = statistics.mean(len(one(file)) for file in files[:8])  # warms up, too
    singly = _repeated(lambda turn: one(files[turn % len(files)]), least=8)
    many(files[:8])
    together = _repeated(lambda _: many(files), least=1)
    each = statistics.median(together) / len(files)
    print(json.dumps({"one": 1e3 * statistics.median(singly), "many": 1e3 * each, "boxes": boxes}))


def _repeated(work, least):
    times = []
    while len(times) < least or sum(times) < _SECONDS:
        start = time.perf_counter()
        work(len(times))
        times.append(time.perf_counter() - start)
    return times
