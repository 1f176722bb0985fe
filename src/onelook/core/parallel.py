"""Threads for work that releases the GIL. They need no `fork` and no `__main__` guard."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """The number of processors that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def crowd() -> int:
    """Threads for detection: spare ones read and write while every core runs the network."""
    return 2 * min(cores(), 8)


def ordered_map(
    work: Callable[[T], R], items: Iterable[T], workers: int | None = None
) -> Generator[R]:
    """Like `map`, on threads, and only a few items ahead so that memory stays flat."""
    workers = workers or min(cores(), 16)
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
