"""When the frames of a turning object repeat. Frames are evenly spaced in time, and lags are counted in frames."""

import numpy as np
from numpy.typing import NDArray

from viewsphere_core.geometry import Floats

FEWEST_FRAMES = 12
_LIVELIEST = 2000


def signals(frames: NDArray[np.uint8]) -> NDArray[np.float32]:
    """For each frame, the levels of the pixels that change most, with the camera's drifting gain taken out."""
    flat = frames.reshape(len(frames), -1)
    spread = flat[:: len(flat) // 200 + 1].std(axis=0, dtype=np.float32)
    lively = flat[:, np.argsort(spread)[-_LIVELIEST:]].astype(np.float32)
    brightness = flat.mean(axis=1, keepdims=True, dtype=np.float32) + 1
    return lively * (brightness.mean() / brightness)


def turning_part(levels: NDArray[np.float32]) -> tuple[int, int, int]:
    """Where the turning starts and stops, and the most frames for which it rests in between."""
    steps = np.square(np.diff(levels, axis=0)).mean(axis=1)
    moves = steps > 0.04 * np.quantile(steps, 0.75)
    lasting = np.flatnonzero(moves[:-2] & moves[1:-1] & moves[2:])  # a codec's key frame jolts a still picture once
    if not len(lasting):
        return 0, len(levels), 0
    start, stop = int(lasting[0]), int(lasting[-1]) + 4
    changes = np.flatnonzero(steps[start : stop - 1] > 0.01 * np.quantile(steps, 0.75))
    return start, stop, int(np.diff(changes).max()) - 1


def delay(levels: NDArray[np.float32]) -> float:
    """The share of the first step for which a table that was just starting still stood."""
    first, second = np.linalg.norm(np.diff(levels[:3], axis=0), axis=1)
    return float(max(0, 1 - first / second))


def repeats(levels: NDArray[np.float32]) -> list[float]:
    """The lags after which the video shows the same again, shortest first.

    A video of exactly one turn repeats just after its end. A near miss, such as the far side of an almost symmetric
    object, is left out if another lag fits clearly better.
    """
    difference = _difference_by_lag(levels)
    count, far = len(levels), float(np.median(difference))
    found = []  # (lag, the difference that no lag explains)
    for lag in range(FEWEST_FRAMES // 2, count):
        reach = max(2, lag // 12)
        if difference[lag] > difference[lag - reach : lag + reach + 1].min():
            continue
        if lag < count - 1:
            before, here, after = difference[lag - 1 : lag + 2]
            shift = (before - after) / (2 * (before - 2 * here + after) + 1e-9)
            found.append((lag + shift, max(here - (before - after) * shift / 4, 0)))
        elif closing := _closing(levels):
            found.append(closing)
    found = [(lag, rest) for lag, rest in found if rest < 0.15 * far + 0.5 * difference[1] and rest < 0.5 * far]
    best = min((rest for _, rest in found), default=0)
    return [float(lag) for lag, rest in found if rest <= 2 * best + 0.5 * difference[1]]


def _closing(levels: NDArray[np.float32]) -> tuple[float, float] | None:
    """The period, if the last frame is only a few steps before the first."""
    reach = max(2, len(levels) // 50)
    gap = np.square(levels[-1] - levels[0]).mean()
    from_start = np.square(levels[: reach + 1] - levels[0]).mean(axis=1)
    from_end = np.square(levels[: -reach - 2 : -1] - levels[-1]).mean(axis=1)
    by_steps = np.maximum.accumulate(from_start + from_end) / 2
    if gap > by_steps[-1]:
        return None
    return len(levels) - 1 + float(np.interp(np.sqrt(gap), np.sqrt(by_steps), np.arange(reach + 1))), 0.0


def _difference_by_lag(levels: NDArray[np.float32]) -> Floats:
    """The mean squared difference between frames that lie 0, 1, 2, ... apart."""
    count = len(levels)
    products, energy = np.zeros(count), np.zeros(count)
    for block in np.array_split(levels, 16, axis=1):
        centred = block - block.mean(axis=0, dtype=np.float64)
        power = np.square(np.abs(np.fft.rfft(centred, 2 * count, axis=0))).sum(axis=1)
        products += np.fft.irfft(power)[:count]
        energy += np.square(centred).sum(axis=1)
    squares = np.cumsum(energy)[::-1] + np.cumsum(energy[::-1])[::-1] - 2 * products
    return np.maximum(squares, 0) / np.arange(count, 0, -1) / levels.shape[1]
