"""The vector type, its arithmetic, and the decorators for functions that take it."""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, register_model

WIDTH = 16
# Parts of kernels that make no arrays, and so can do without counting references to each slice they take.
part = numba.njit(fastmath=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
inlined = numba.njit(
    fastmath=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, forceinline=True
)

LANE = np.arange(WIDTH, dtype=np.float32)
Vector = Any  # for annotations: the value exists only inside kernels
FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
INTS = ir.VectorType(ir.IntType(32), WIDTH)
FAST = ("fast",)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


VECTOR = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


def repeated(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, INTS([0] * WIDTH))


def _widened(context: Any, builder: Any, call: Any, values: Any) -> list[Any]:
    return [
        value if kind == VECTOR else repeated(builder, context.cast(builder, value, kind, types.float32))
        for value, kind in zip(values, call.args, strict=True)
    ]


def call_llvm(builder: Any, name: str, result: Any, *values: Any, flags: tuple[str, ...] = FAST) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values, fastmath=flags)


def _define_operator(function: Callable, instruction: str) -> None:
    class Typing(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            fits = VECTOR in arguments and all(kind == VECTOR or isinstance(kind, types.Number) for kind in arguments)
            return signature(VECTOR, *arguments) if fits else None

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_widened(context, builder, call, values), flags=FAST)

    infer_global(function)(Typing)
    for kinds in ((VECTOR, VECTOR), (VECTOR, types.Number), (types.Number, VECTOR)):
        lower_builtin(function, *kinds)(emit)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


def _elementwise(emit: Callable, result: Any = VECTOR) -> Any:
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
    return builder.select(builder.fcmp_ordered(">", first, second, flags=FAST), then, otherwise)


def clamped(builder: Any, value: Any, most: Any) -> Any:
    value = _if_above(builder, value, most, most, value)
    return _if_above(builder, value, FLOATS(None), value, FLOATS(None))


def evens_and_odds(builder: Any, first: Any, second: Any) -> list[Any]:
    return [builder.shuffle_vector(first, second, INTS(list(range(start, 2 * WIDTH, 2)))) for start in (0, 1)]


splat = _elementwise(lambda builder, a: a)
if_above = _elementwise(_if_above)
larger = _elementwise(lambda builder, a, b: _if_above(builder, a, b, a, b))
smaller = _elementwise(lambda builder, a, b: _if_above(builder, a, b, b, a))
root = _elementwise(lambda builder, a: call_llvm(builder, "sqrt.v16f32", FLOATS, a))
swap_pairs = _elementwise(lambda builder, a: builder.shuffle_vector(a, a, INTS([i ^ 1 for i in range(WIDTH)])))
pair_sums = _elementwise(lambda builder, a, b: builder.fadd(*evens_and_odds(builder, a, b)))  # a's eight, then b's
total = _elementwise(
    lambda builder, a: call_llvm(builder, "vector.reduce.fadd.v16f32", ir.FloatType(), ir.FloatType()(0), a),
    types.float32,
)
largest = _elementwise(
    lambda builder, a: call_llvm(builder, "vector.reduce.fmax.v16f32", ir.FloatType(), a), types.float32
)
