"""Sharing the work on one picture or object among the cores that no other is using. Results are the same on any."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import cv2
from threadpoolctl import LibController, ThreadpoolController

MOST_CORES = 4  # beyond which the work between the kernels is most of the time
Result = TypeVar("Result")

_helpers = ThreadPoolExecutor(MOST_CORES - 1, "kernels")
_busy: list[None] = []  # one for each picture or object
_lock, _limits = threading.Lock(), ExitStack()


@cache
def _blas() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def taking_a_core() -> Iterator[None]:
    """Meanwhile BLAS keeps to one thread: its others would spin on the idle cores after every product."""
    with _lock:
        for library in () if _busy else _blas():
            _limits.callback(library.set_num_threads, library.get_num_threads())
            library.set_num_threads(1)
        _busy.append(None)
    try:
        yield
    finally:
        with _lock:
            _busy.pop()
            if not _busy:
                _limits.close()


def in_parts(work: Callable[[slice], Result], count: int, least: int) -> list[Result]:
    """The results for consecutive parts of `count` items, each of `least` or more. OpenCV's thread limit applies."""
    parts = min(_free_cores(), count // least)
    if parts <= 1:
        return [work(slice(0, count))]
    first, *others = _split(count, parts)
    futures = [_offered(work, each) for each in others]
    results = [work(first)]
    # A helper that has not yet begun may be long in coming.
    return results + [
        work(each) if future.cancel() else future.result() for each, future in zip(others, futures, strict=True)
    ]


def in_batches(work: Callable[[slice], object], count: int, least: int, most: int) -> None:
    """Likewise for work that has no result. Each core takes the next batch when it is free, so none waits long."""
    cores = max(min(_free_cores(), count // least), 1)
    batches = cores * -(-count // (cores * most))
    left = iter(_split(count, batches))
    in_parts(lambda _: [work(batch) for batch in left], cores, 1)


def _free_cores() -> int:
    return min(cv2.getNumThreads() // max(len(_busy), 1), MOST_CORES)


def _split(count: int, parts: int) -> list[slice]:
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def _offered(work: Callable[[slice], Result], part: slice) -> Future[Result]:
    try:
        return _helpers.submit(work, part)
    except RuntimeError:  # pools end with the main thread, which a program's other threads may outlive
        return Future()


def side_by_side(*tasks: Callable[[], Result]) -> list[Result]:
    return [each for part in in_parts(lambda part: [task() for task in tasks[part]], len(tasks), 1) for each in part]
