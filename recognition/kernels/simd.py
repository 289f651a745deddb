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


splat = _elementwise(lambda builder, a: a)
if_above = _elementwise(_if_above)
larger = _elementwise(lambda builder, a, b: _if_above(builder, a, b, a, b))
smaller = _elementwise(lambda builder, a, b: _if_above(builder, a, b, b, a))
root = _elementwise(lambda builder, a: _llvm(builder, "sqrt.v16f32", _FLOATS, a))
swap_pairs = _elementwise(lambda builder, a: builder.shuffle_vector(a, a, _INTS([i ^ 1 for i in range(WIDTH)])))
total = _elementwise(
    lambda builder, a: _llvm(builder, "vector.reduce.fadd.v16f32", ir.FloatType(), ir.FloatType()(0), a), types.float32
)
largest = _elementwise(lambda builder, a: _llvm(builder, "vector.reduce.fmax.v16f32", ir.FloatType(), a), types.float32)


def _address(context: Any, builder: Any, call: Any, values: Any) -> Any:
    data = context.make_array(call.args[0])(context, builder, values[0]).data
    return builder.gep(data, [context.cast(builder, values[1], call.args[1], types.intp)])


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The sixteen float32 or int16 values from a flat index of a contiguous array on."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        kind = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        loaded = builder.load(builder.bitcast(_address(context, builder, call, values), kind.as_pointer()), align=1)
        return loaded if array.dtype == types.float32 else builder.sitofp(loaded, _FLOATS)

    fits = array.layout == "C" and array.dtype in (types.float32, types.int16)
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
def bilinear(typing: Any, pixels: Any, start: Any, width: Any, height: Any, x: Any, y: Any) -> Any:
    """Blue, green and red at sixteen places in the BGRA picture at `pixels[start:]`; outside it, its edge's."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        columns, rows = (_repeat(builder, context.cast(builder, values[i], call.args[i], types.int32)) for i in (2, 3))
        whole, fraction = [], []
        for position, side in ((values[4], columns), (values[5], rows)):
            limit = builder.fsub(builder.sitofp(side, _FLOATS), _FLOATS([1.01] * WIDTH))
            held = _if_above(builder, position, limit, limit, position)
            # Clamped again as integers, so that not even a NaN reads outside the picture.
            index = builder.fptosi(_if_above(builder, held, _FLOATS(None), held, _FLOATS(None)), _INTS)
            index = _llvm(builder, "umin.v16i32", _INTS, index, builder.sub(side, _INTS([2] * WIDTH)), flags=())
            rest = builder.fsub(held, builder.sitofp(index, _FLOATS))
            whole.append(index)
            fraction.append(_if_above(builder, rest, _FLOATS(None), rest, _FLOATS(None)))
        first = builder.add(builder.mul(whole[1], columns), whole[0])
        origin = _address(context, builder, call, values)
        corners = [*_pixel_pairs(builder, origin, first), *_pixel_pairs(builder, origin, builder.add(first, columns))]
        channels = []
        for shift in (0, 8, 16):
            bytes_ = (builder.and_(builder.lshr(c, _INTS([shift] * WIDTH)), _INTS([255] * WIDTH)) for c in corners)
            a, b, c, d = (builder.sitofp(value, _FLOATS) for value in bytes_)
            channels.append(
                _mix(builder, _mix(builder, a, b, fraction[0]), _mix(builder, c, d, fraction[0]), fraction[1])
            )
        return context.make_tuple(builder, call.return_type, channels)

    fits = pixels.layout == "C" and pixels.dtype == types.uint32
    return (numba.types.UniTuple(_vector, 3)(pixels, start, width, height, x, y), generate) if fits else None


def _pixel_pairs(builder: Any, origin: Any, indices: Any) -> tuple[Any, Any]:
    """The pixel at each index and its right neighbour, in one load each."""
    pairs = ir.VectorType(ir.IntType(64), WIDTH)(ir.Undefined)
    for lane in map(ir.IntType(32), range(WIDTH)):
        address = builder.gep(origin, [builder.zext(builder.extract_element(indices, lane), ir.IntType(64))])
        pair = builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=4)
        pairs = builder.insert_element(pairs, pair, lane)
    return builder.trunc(pairs, _INTS), builder.trunc(builder.lshr(pairs, pairs.type([32] * WIDTH)), _INTS)


def _mix(builder: Any, first: Any, second: Any, share: Any) -> Any:
    step = builder.fmul(builder.fsub(second, first, flags=_FAST), share, flags=_FAST)
    return builder.fadd(first, step, flags=_FAST)
