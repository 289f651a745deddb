"""What the numba kernels of all stages stand on: SIMD vectors, records, pyramids and sampling."""
