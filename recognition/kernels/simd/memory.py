"""Vectors in arrays and at raw addresses."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from recognition.kernels.simd.vectors import (
    FLOATS,
    INTS,
    VECTOR,
    WIDTH,
    call_llvm,
    evens_and_odds,
    repeated,
)
from viewsphere_core.jit import kernel

_PAIRS, _PAIR_INTS = ir.VectorType(ir.IntType(16), 2 * WIDTH), ir.VectorType(ir.IntType(32), 2 * WIDTH)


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


def is_flat(array: Any, dtype: Any) -> bool:
    return bool(array.layout == "C" and array.dtype == dtype)


def row_at(builder: Any, probe: Any, row: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(probe, [ir.IntType(32)(row * WIDTH)]), kind.as_pointer())


def address_of(context: Any, builder: Any, call: Any, values: Any, first: int = 0) -> Any:
    """Of the element that two arguments name: an array, and a flat index."""
    data = context.make_array(call.args[first])(context, builder, values[first]).data
    return builder.gep(data, [context.cast(builder, values[first + 1], call.args[first + 1], types.intp)])


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The sixteen float32, int16 or uint8 values from a flat index of a contiguous array on."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        kind = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        loaded = builder.load(builder.bitcast(address_of(context, builder, call, values), kind.as_pointer()), align=1)
        if array.dtype == types.float32:
            return loaded
        return (builder.sitofp if array.dtype.signed else builder.uitofp)(loaded, FLOATS)

    fits = array.layout == "C" and array.dtype in (types.float32, types.int16, types.uint8)
    return (VECTOR(array, index), generate) if fits else None


def _loader(bits: int, conversion: str) -> Any:
    """Of sixteen integers at a raw address, so that one call reaches arrays in many files. Keep those alive."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], ir.VectorType(ir.IntType(bits), WIDTH).as_pointer())
        return getattr(builder, conversion)(builder.load(pointer, align=1), FLOATS)

    return intrinsic(lambda typing, address: (VECTOR(types.int64), generate))


load_at, load_bytes_at = _loader(16, "sitofp"), _loader(8, "uitofp")  # int16 and uint8


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Start to bring the cache line at a raw address in."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        pointer = builder.inttoptr(values[0], ir.IntType(8).as_pointer())
        call_llvm(builder, "prefetch.p0", ir.VoidType(), pointer, *map(ir.IntType(32), (0, 2, 1)), flags=())

    return types.void(types.int64), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        builder.store(values[2], builder.bitcast(address_of(context, builder, call, values), FLOATS.as_pointer()), 1)

    fits = array.layout == "C" and array.dtype == types.float32
    return (types.void(array, index, value), generate) if fits else None


@intrinsic
def totals(typing: Any, array: Any, index: Any) -> Any:
    """The `total` of each of sixteen vectors from a flat index on, in a third of the time."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        first = address_of(context, builder, call, values)
        sums = [builder.load(row_at(builder, first, row, FLOATS), align=4) for row in range(WIDTH)]
        while len(sums) > 1:
            sums = [builder.fadd(*evens_and_odds(builder, *two)) for two in zip(sums[::2], sums[1::2], strict=True)]
        return sums[0]

    return (VECTOR(array, index), generate) if is_flat(array, types.float32) else None


@intrinsic
def store_pairs(typing: Any, pairs: Any, index: Any, first: Any, second: Any) -> Any:
    """Two vectors, rounded to int16 and interleaved."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        rounded = (builder.fptosi(call_llvm(builder, "rint.v16f32", FLOATS, each), INTS) for each in values[2:])
        halves = [builder.trunc(each, ir.VectorType(ir.IntType(16), WIDTH)) for each in rounded]
        order = _PAIR_INTS([lane + side for lane in range(WIDTH) for side in (0, WIDTH)])
        address = builder.bitcast(address_of(context, builder, call, values), _PAIRS.as_pointer())
        builder.store(builder.shuffle_vector(*halves, order), address, 2)

    return (types.void(pairs, index, first, second), generate) if is_flat(pairs, types.int16) else None


@intrinsic
def pair_products(typing: Any, pairs: Any, index: Any, weights: Any) -> Any:
    """`einsum("kp,klp->l")` of int16 pairs (16, 2) from a flat index on, and weights (16, 16, 2) at a raw address.

    It is summed as int32. Processors do that in pairs, at twice the rate of floats and with half the memory.
    """

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        first = builder.bitcast(address_of(context, builder, call, values), ir.IntType(32).as_pointer())
        rows, sums = builder.inttoptr(values[2], _PAIRS.as_pointer()), INTS(None)
        for k in range(WIDTH):
            at = [ir.IntType(32)(k)]
            pair = builder.bitcast(repeated(builder, builder.load(builder.gep(first, at), align=2)), _PAIRS)
            factors = (builder.sext(each, _PAIR_INTS) for each in (pair, builder.load(builder.gep(rows, at), align=2)))
            products = builder.mul(*factors)
            sums = builder.add(sums, builder.add(*evens_and_odds(builder, products, products)))
        return builder.sitofp(sums, FLOATS)

    return (VECTOR(pairs, index, types.int64), generate) if is_flat(pairs, types.int16) else None
