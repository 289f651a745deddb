"""Running file work on all cores without holding more than a few results."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 8  # each may hold a decoded picture, and past this the disk is the limit


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item], *, chunk: int = 16) -> Iterator[Result]:
    """`map` on threads, in order. Items are drawn `chunk` at a time, and only shortly before they are needed."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads, items = min(cores, _MAX_THREADS), iter(items)
    pending: deque[Future[list[Result]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        while some := list(islice(items, chunk)):
            pending.append(pool.submit(list, map(function, some)))
            if len(pending) > 2 * threads:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
