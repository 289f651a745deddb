"""Recognition of many pictures, timed, on several cores and in order."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Protocol

import cv2
import numpy as np

from recognition.detection import Detection, Search
from viewsphere_core.camera import Intrinsics
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.frame import Image

Picture = tuple[str, Callable[[], Image]] | tuple[str, Callable[[], Image], Search]
"""A name, the way to the pixels, which are decoded only when a thread is free for them, and any search of its own."""


class Recognises(Protocol):
    def recognize(self, image: Image, search: Search) -> list[Detection]: ...


@dataclass(frozen=True)
class Result:
    image: str
    ms: float  # from decoded pixels to detections
    detections: list[Detection]

    def as_json(self, *, outline: bool = False) -> dict[str, Any]:
        """The documented result format."""
        return {
            "image": self.image,
            "ms": round(self.ms, 2),
            "detections": [found.as_json() | (outline_of(found) if outline else {}) for found in self.detections],
        }


def outline_of(found: Detection) -> dict[str, Any]:
    return {"outline": [[round(x, 1), round(y, 1)] for x, y in found.outline]}


def warm_up(model: Recognises, search: Search) -> tuple[Image, list[Detection], Search]:
    """Load the compiled kernels, so that the first picture's time is its own. Gives what `follow` needs for the same.

    The picture is meaningless blotches: a flat one would end the search before its later kernels are reached.
    """
    blotches = np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
    image = np.asarray(cv2.resize(blotches, (192, 192), interpolation=cv2.INTER_CUBIC), np.uint8)
    camera = search.intrinsics and Intrinsics(192, 192, 95.5, 95.5)  # the user's is for pictures of another size
    search = replace(search, closed_set=True, sizes=(96, 96), max_objects=1, region=None, intrinsics=camera)
    return image, model.recognize(image, search), search


def recognize_all(
    model: Recognises,
    pictures: Iterable[Picture],
    search: Search,
    *,
    threads: int = 1,
    then: Callable[[Image, Result], None] | None = None,
) -> Iterator[Result | ViewsphereError]:
    """One result for each picture, or the error that says why it has none.

    `then` runs on the picture's thread, while its pixels are still at hand.
    """

    def answer(name: str, read: Callable[[], Image], search: Search = search) -> Result | ViewsphereError:
        try:
            image = read()
        except ViewsphereError as error:
            return error
        start = time.perf_counter()
        try:
            detections = model.recognize(image, search)
        except ViewsphereError as error:
            return type(error)(f"{name}: {error}")
        result = Result(name, 1000 * (time.perf_counter() - start), detections)
        if then:
            then(image, result)
        return result

    warm_up(model, search)
    if threads == 1:
        yield from (answer(*picture) for picture in pictures)
        return
    pending: deque[Future[Result | ViewsphereError]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for picture in pictures:
            pending.append(pool.submit(answer, *picture))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
