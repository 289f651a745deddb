"""Vectors from and to BGRA pictures."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from recognition.kernels.simd.memory import address_of, is_flat, row_at
from recognition.kernels.simd.vectors import (
    FAST,
    FLOATS,
    INTS,
    VECTOR,
    WIDTH,
    call_llvm,
    clamped,
    evens_and_odds,
    repeated,
)


@intrinsic
def store_pixels(typing: Any, pixels: Any, index: Any, blue: Any, green: Any, red: Any, alpha: Any) -> Any:
    """Sixteen BGRA pixels, each channel rounded and held to a byte."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        packed, most = INTS(None), FLOATS([255] * WIDTH)
        for shift, value in zip((0, 8, 16, 24), values[2:], strict=True):
            value = clamped(builder, builder.fadd(value, FLOATS([0.5] * WIDTH)), most)
            packed = builder.or_(packed, builder.shl(builder.fptosi(value, INTS), INTS([shift] * WIDTH)))
        builder.store(packed, builder.bitcast(address_of(context, builder, call, values), INTS.as_pointer()), 1)

    return (types.void(pixels, index, blue, green, red, alpha), generate) if is_flat(pixels, types.uint32) else None


# Bilinear sampling has three steps. Many samples are twice as fast with a loop for each step, as the processor then
# has independent work in hand. A probe holds sixteen samples between the steps, in rows of an array (PROBE, 16).
PROBE, _INDICES, _ACROSS, _DOWN, _UPPER, _LOWER = 7, 0, 1, 2, 3, 5


def _aim(builder: Any, probe: Any, width: Any, height: Any, x: Any, y: Any) -> None:
    whole = []
    for position, side, row in ((x, repeated(builder, width), _ACROSS), (y, repeated(builder, height), _DOWN)):
        held = clamped(builder, position, builder.fsub(builder.sitofp(side, FLOATS), FLOATS([1.01] * WIDTH)))
        # Clamped again as integers, so that not even a NaN reads outside the picture.
        last = builder.sub(side, INTS([2] * WIDTH))
        whole.append(call_llvm(builder, "umin.v16i32", INTS, builder.fptosi(held, INTS), last, flags=()))
        builder.store(builder.fsub(held, builder.sitofp(whole[-1], FLOATS)), row_at(builder, probe, row, FLOATS), 4)
    indices = builder.add(builder.mul(whole[1], repeated(builder, width)), whole[0])
    builder.store(indices, row_at(builder, probe, _INDICES, INTS), 4)


def _fetch(builder: Any, probe: Any, origin: Any, width: Any) -> None:
    """Each pixel with its right neighbour, in one plain load. The processor's own gather is three times slower."""
    pair, indices = ir.IntType(64), row_at(builder, probe, _INDICES, ir.IntType(32))
    lines = (origin, _UPPER), (builder.gep(origin, [width]), _LOWER)
    for lane in map(ir.IntType(32), range(WIDTH)):
        index = builder.zext(builder.load(builder.gep(indices, [lane])), pair)
        for line, row in lines:
            pixels = builder.load(builder.bitcast(builder.gep(line, [index]), pair.as_pointer()), align=4)
            builder.store(pixels, builder.gep(row_at(builder, probe, row, pair), [lane]), 4)


def _blend(builder: Any, probe: Any) -> list[Any]:
    across, down = (builder.load(row_at(builder, probe, row, FLOATS), align=4) for row in (_ACROSS, _DOWN))
    corners, channels = [], []
    for row in (_UPPER, _LOWER):
        halves = [builder.load(row_at(builder, probe, row + half, INTS), align=4) for half in (0, 1)]
        corners += evens_and_odds(builder, *halves)
    for unit in (1, 1 << 8, 1 << 16):
        a, b, c, d = (builder.sitofp(builder.and_(each, INTS([255 * unit] * WIDTH)), FLOATS) for each in corners)
        mixed = _mix(builder, _mix(builder, a, b, across), _mix(builder, c, d, across), down)
        channels.append(builder.fmul(mixed, FLOATS([1 / unit] * WIDTH), flags=FAST))
    return channels


def _mix(builder: Any, first: Any, second: Any, share: Any) -> Any:
    step = builder.fmul(builder.fsub(second, first, flags=FAST), share, flags=FAST)
    return builder.fadd(first, step, flags=FAST)


def _as_ints(context: Any, builder: Any, call: Any, values: Any, *positions: int) -> list[Any]:
    return [context.cast(builder, values[each], call.args[each], types.int32) for each in positions]


@intrinsic
def aim(typing: Any, probes: Any, at: Any, width: Any, height: Any, x: Any, y: Any) -> Any:
    """Point the probe at a flat index to sixteen places in a picture of this size; outside it, to its edge."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        size = _as_ints(context, builder, call, values, 2, 3)
        _aim(builder, address_of(context, builder, call, values), *size, *values[4:])

    return (types.void(probes, at, width, height, x, y), generate) if is_flat(probes, types.float32) else None


@intrinsic
def fetch(typing: Any, probes: Any, at: Any, pixels: Any, start: Any, width: Any) -> Any:
    """Load an aimed probe from the BGRA picture at `pixels[start:]`."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        probe, origin = (address_of(context, builder, call, values, first) for first in (0, 2))
        _fetch(builder, probe, origin, *_as_ints(context, builder, call, values, 4))

    fits = is_flat(probes, types.float32) and is_flat(pixels, types.uint32)
    return (types.void(probes, at, pixels, start, width), generate) if fits else None


@intrinsic
def blended(typing: Any, probes: Any, at: Any) -> Any:
    """The blue, green and red that a probe has fetched."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return context.make_tuple(
            builder, call.return_type, _blend(builder, address_of(context, builder, call, values))
        )

    return (numba.types.UniTuple(VECTOR, 3)(probes, at), generate) if is_flat(probes, types.float32) else None


@intrinsic
def bilinear(typing: Any, pixels: Any, start: Any, width: Any, height: Any, x: Any, y: Any) -> Any:
    """`aim`, `fetch` and `blended` at once."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        probe = cgutils.alloca_once(builder, ir.FloatType(), PROBE * WIDTH)
        size = _as_ints(context, builder, call, values, 2, 3)
        _aim(builder, probe, *size, *values[4:])
        _fetch(builder, probe, address_of(context, builder, call, values), size[0])
        return context.make_tuple(builder, call.return_type, _blend(builder, probe))

    fits = is_flat(pixels, types.uint32)
    return (numba.types.UniTuple(VECTOR, 3)(pixels, start, width, height, x, y), generate) if fits else None
