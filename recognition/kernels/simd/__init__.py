"""Sixteen floats as one value inside numba kernels, with ordinary arithmetic.

numba vectorises simple loops by itself, but not loops that sample pictures or keep many sums. LLVM lowers this type to
the widest vectors that the processor has. Nothing here checks bounds: callers do.
"""

from recognition.kernels.simd.memory import (
    aligned_zeros,
    load,
    load_at,
    load_bytes_at,
    pair_products,
    prefetch,
    store,
    store_pairs,
    totals,
    vector_rows,
)
from recognition.kernels.simd.pixels import PROBE, aim, bilinear, blended, fetch, store_pixels
from recognition.kernels.simd.vectors import (
    LANE,
    WIDTH,
    Vector,
    if_above,
    inlined,
    larger,
    largest,
    pair_sums,
    part,
    root,
    smaller,
    splat,
    swap_pairs,
    total,
)
from viewsphere_core.jit import kernel

__all__ = [
    "LANE",
    "PROBE",
    "WIDTH",
    "Vector",
    "aim",
    "aligned_zeros",
    "bilinear",
    "blended",
    "fetch",
    "if_above",
    "inlined",
    "kernel",
    "larger",
    "largest",
    "load",
    "load_at",
    "load_bytes_at",
    "pair_products",
    "pair_sums",
    "part",
    "prefetch",
    "root",
    "smaller",
    "splat",
    "store",
    "store_pairs",
    "store_pixels",
    "swap_pairs",
    "total",
    "totals",
    "vector_rows",
]
