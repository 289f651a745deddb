"""Sixteen floats as one value inside numba kernels, with ordinary arithmetic.

numba vectorises simple loops by itself, but not loops that sample pictures or keep many sums. LLVM lowers this type to
the widest vectors that the processor has. Nothing here checks bounds: callers do.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, register_model
from numpy.typing import NDArray

from viewsphere_core.jit import kernel as kernel

WIDTH = 16
# Parts of kernels that make no arrays, and so can do without counting references to each slice they take.
part = numba.njit(fastmath=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
inlined = numba.njit(
    fastmath=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, forceinline=True
)

LANE = np.arange(WIDTH, dtype=np.float32)
Vector = Any  # for annotations: the value exists only inside kernels
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(ir.IntType(32), WIDTH)
_FAST = ("fast",)


def aligned_zeros(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Zeros that start on a cache line: a vector that straddles two loads at half the speed."""
    size = math.prod(shape)
    raw = np.zeros(size + WIDTH, np.float32)
    skip = -raw.ctypes.data % 64 // 4
    return raw[skip : skip + size].reshape(shape)


@kernel
def vector_rows(rows: int, vectors: int) -> NDArray[np.float32]:
    """The same for kernels, of shape (rows, vectors, 16)."""
    raw = np.zeros((rows * vectors + 1) * WIDTH, np.float32)
    skip = -np.int64(raw.ctypes.data) % 64 // 4
    return raw[skip : skip + rows * vectors * WIDTH].reshape(rows, vectors, WIDTH)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _repeat(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, _INTS([0] * WIDTH))


def _widened(context: Any, builder: Any, call: Any, values: Any) -> list[Any]:
    return [
        value if kind == _vector else _repeat(builder, context.cast(builder, value, kind, types.float32))
        for value, kind in zip(values, call.args, strict=True)
    ]


def _llvm(builder: Any, name: str, result: Any, *values: Any, flags: tuple[str, ...] = _FAST) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values, fastmath=flags)


def _define_operator(function: Callable, instruction: str) -> None:
    class Typing(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            fits = _vector in arguments and all(kind == _vector or isinstance(kind, types.Number) for kind in arguments)
            return signature(_vector, *arguments) if fits else None

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_widened(context, builder, call, values), flags=_FAST)

    infer_global(function)(Typing)
    for kinds in ((_vector, _vector), (_vector, types.Number), (types.Number, _vector)):
        lower_builtin(function, *kinds)(emit)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


def _elementwise(emit: Callable, result: Any = _vector) -> Any:
    """A function of vectors, to which plain numbers may be given too."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return emit(builder, *_widened(context, builder, call, values))

    typers = {
        1: lambda typing, a: (result(a), generate),
        2: lambda typing, a, b: (result(a, b), generate),
        4: lambda typing, a, b, c, d: (result(a, b, c, d), generate),
    }
    return intrinsic(typers[emit.__code__.co_argcount - 1])


def _if_above(builder: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second, flags=_FAST), then, otherwise)


def _clamped(builder: Any, value: Any, most: Any) -> Any:
    value = _if_above(builder, value, most, most, value)
    return _if_above(builder, value, _FLOATS(None), value, _FLOATS(None))


def _evens_and_odds(builder: Any, first: Any, second: Any) -> list[Any]:
    return [builder.shuffle_vector(first, second, _INTS(list(range(start, 2 * WIDTH, 2)))) for start in (0, 1)]


splat = _elementwise(lambda builder, a: a)
if_above = _elementwise(_if_above)
larger = _elementwise(lambda builder, a, b: _if_above(builder, a, b, a, b))
smaller = _elementwise(lambda builder, a, b: _if_above(builder, a, b, b, a))
root = _elementwise(lambda builder, a: _llvm(builder, "sqrt.v16f32", _FLOATS, a))
swap_pairs = _elementwise(lambda builder, a: builder.shuffle_vector(a, a, _INTS([i ^ 1 for i in range(WIDTH)])))
pair_sums = _elementwise(lambda builder, a, b: builder.fadd(*_evens_and_odds(builder, a, b)))  # a's eight, then b's
total = _elementwise(
    lambda builder, a: _llvm(builder, "vector.reduce.fadd.v16f32", ir.FloatType(), ir.FloatType()(0), a), types.float32
)
largest = _elementwise(lambda builder, a: _llvm(builder, "vector.reduce.fmax.v16f32", ir.FloatType(), a), types.float32)


def _address(context: Any, builder: Any, call: Any, values: Any, first: int = 0) -> Any:
    """Of the element that two arguments name: an array, and a flat index."""
    data = context.make_array(call.args[first])(context, builder, values[first]).data
    return builder.gep(data, [context.cast(builder, values[first + 1], call.args[first + 1], types.intp)])


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The sixteen float32, int16 or uint8 values from a flat index of a contiguous array on."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        kind = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        loaded = builder.load(builder.bitcast(_address(context, builder, call, values), kind.as_pointer()), align=1)
        if array.dtype == types.float32:
            return loaded
        return (builder.sitofp if array.dtype.signed else builder.uitofp)(loaded, _FLOATS)

    fits = array.layout == "C" and array.dtype in (types.float32, types.int16, types.uint8)
    return (_vector(array, index), generate) if fits else None


@intrinsic
def load_at(typing: Any, address: Any) -> Any:
    """Sixteen int16 values at a raw address, so that one call reaches arrays in many files. Keep those alive."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], ir.VectorType(ir.IntType(16), WIDTH).as_pointer())
        return builder.sitofp(builder.load(pointer, align=1), _FLOATS)

    return _vector(types.int64), generate


@intrinsic
def load_bytes_at(typing: Any, address: Any) -> Any:
    """Like `load_at`, for uint8 values."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], ir.VectorType(ir.IntType(8), WIDTH).as_pointer())
        return builder.uitofp(builder.load(pointer, align=1), _FLOATS)

    return _vector(types.int64), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        builder.store(values[2], builder.bitcast(_address(context, builder, call, values), _FLOATS.as_pointer()), 1)

    fits = array.layout == "C" and array.dtype == types.float32
    return (types.void(array, index, value), generate) if fits else None


@intrinsic
def store_pixels(typing: Any, pixels: Any, index: Any, blue: Any, green: Any, red: Any, alpha: Any) -> Any:
    """Sixteen BGRA pixels, each channel rounded and held to a byte."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        packed, most = _INTS(None), _FLOATS([255] * WIDTH)
        for shift, value in zip((0, 8, 16, 24), values[2:], strict=True):
            value = builder.fadd(value, _FLOATS([0.5] * WIDTH))
            value = _if_above(
                builder, value, most, most, _if_above(builder, value, _FLOATS(None), value, _FLOATS(None))
            )
            packed = builder.or_(packed, builder.shl(builder.fptosi(value, _INTS), _INTS([shift] * WIDTH)))
        builder.store(packed, builder.bitcast(_address(context, builder, call, values), _INTS.as_pointer()), 1)

    return (types.void(pixels, index, blue, green, red, alpha), generate) if _is_flat(pixels, types.uint32) else None


# Bilinear sampling has three steps. Many samples are twice as fast with a loop for each step, as the processor then
# has independent work in hand. A probe holds sixteen samples between the steps, in rows of an array (PROBE, 16).
PROBE, _INDICES, _ACROSS, _DOWN, _UPPER, _LOWER = 7, 0, 1, 2, 3, 5


def _row(builder: Any, probe: Any, row: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(probe, [ir.IntType(32)(row * WIDTH)]), kind.as_pointer())


def _aim(builder: Any, probe: Any, width: Any, height: Any, x: Any, y: Any) -> None:
    whole = []
    for position, side, row in ((x, _repeat(builder, width), _ACROSS), (y, _repeat(builder, height), _DOWN)):
        held = _clamped(builder, position, builder.fsub(builder.sitofp(side, _FLOATS), _FLOATS([1.01] * WIDTH)))
        # Clamped again as integers, so that not even a NaN reads outside the picture.
        last = builder.sub(side, _INTS([2] * WIDTH))
        whole.append(_llvm(builder, "umin.v16i32", _INTS, builder.fptosi(held, _INTS), last, flags=()))
        builder.store(builder.fsub(held, builder.sitofp(whole[-1], _FLOATS)), _row(builder, probe, row, _FLOATS), 4)
    indices = builder.add(builder.mul(whole[1], _repeat(builder, width)), whole[0])
    builder.store(indices, _row(builder, probe, _INDICES, _INTS), 4)


def _fetch(builder: Any, probe: Any, origin: Any, width: Any) -> None:
    """Each pixel with its right neighbour, in one plain load. The processor's own gather is three times slower."""
    pair, indices = ir.IntType(64), _row(builder, probe, _INDICES, ir.IntType(32))
    lines = (origin, _UPPER), (builder.gep(origin, [width]), _LOWER)
    for lane in map(ir.IntType(32), range(WIDTH)):
        index = builder.zext(builder.load(builder.gep(indices, [lane])), pair)
        for line, row in lines:
            pixels = builder.load(builder.bitcast(builder.gep(line, [index]), pair.as_pointer()), align=4)
            builder.store(pixels, builder.gep(_row(builder, probe, row, pair), [lane]), 4)


def _blend(builder: Any, probe: Any) -> list[Any]:
    across, down = (builder.load(_row(builder, probe, row, _FLOATS), align=4) for row in (_ACROSS, _DOWN))
    corners, channels = [], []
    for row in (_UPPER, _LOWER):
        halves = [builder.load(_row(builder, probe, row + half, _INTS), align=4) for half in (0, 1)]
        corners += _evens_and_odds(builder, *halves)
    for unit in (1, 1 << 8, 1 << 16):
        a, b, c, d = (builder.sitofp(builder.and_(each, _INTS([255 * unit] * WIDTH)), _FLOATS) for each in corners)
        mixed = _mix(builder, _mix(builder, a, b, across), _mix(builder, c, d, across), down)
        channels.append(builder.fmul(mixed, _FLOATS([1 / unit] * WIDTH), flags=_FAST))
    return channels


def _mix(builder: Any, first: Any, second: Any, share: Any) -> Any:
    step = builder.fmul(builder.fsub(second, first, flags=_FAST), share, flags=_FAST)
    return builder.fadd(first, step, flags=_FAST)


def _as_ints(context: Any, builder: Any, call: Any, values: Any, *positions: int) -> list[Any]:
    return [context.cast(builder, values[each], call.args[each], types.int32) for each in positions]


def _is_flat(array: Any, dtype: Any) -> bool:
    return bool(array.layout == "C" and array.dtype == dtype)


@intrinsic
def aim(typing: Any, probes: Any, at: Any, width: Any, height: Any, x: Any, y: Any) -> Any:
    """Point the probe at a flat index to sixteen places in a picture of this size; outside it, to its edge."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        size = _as_ints(context, builder, call, values, 2, 3)
        _aim(builder, _address(context, builder, call, values), *size, *values[4:])

    return (types.void(probes, at, width, height, x, y), generate) if _is_flat(probes, types.float32) else None


@intrinsic
def fetch(typing: Any, probes: Any, at: Any, pixels: Any, start: Any, width: Any) -> Any:
    """Load an aimed probe from the BGRA picture at `pixels[start:]`."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        probe, origin = (_address(context, builder, call, values, first) for first in (0, 2))
        _fetch(builder, probe, origin, *_as_ints(context, builder, call, values, 4))

    fits = _is_flat(probes, types.float32) and _is_flat(pixels, types.uint32)
    return (types.void(probes, at, pixels, start, width), generate) if fits else None


@intrinsic
def blended(typing: Any, probes: Any, at: Any) -> Any:
    """The blue, green and red that a probe has fetched."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return context.make_tuple(builder, call.return_type, _blend(builder, _address(context, builder, call, values)))

    return (types.UniTuple(_vector, 3)(probes, at), generate) if _is_flat(probes, types.float32) else None


@intrinsic
def bilinear(typing: Any, pixels: Any, start: Any, width: Any, height: Any, x: Any, y: Any) -> Any:
    """`aim`, `fetch` and `blended` at once."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        probe = cgutils.alloca_once(builder, ir.FloatType(), PROBE * WIDTH)
        size = _as_ints(context, builder, call, values, 2, 3)
        _aim(builder, probe, *size, *values[4:])
        _fetch(builder, probe, _address(context, builder, call, values), size[0])
        return context.make_tuple(builder, call.return_type, _blend(builder, probe))

    fits = _is_flat(pixels, types.uint32)
    return (types.UniTuple(_vector, 3)(pixels, start, width, height, x, y), generate) if fits else None
