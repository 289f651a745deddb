"""Files mapped into memory. Python's own maps each keep their file open, and a process may have only about 1,000."""

import ctypes
import mmap
import os
import weakref
from functools import cache
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray


def map_file(file: BinaryIO, size: int) -> NDArray[np.uint8]:
    """Its first bytes, for as long as the array or a view of it lives. Writing to them leaves the file as it is."""
    libc, access = _libc(), mmap.PROT_READ | mmap.PROT_WRITE
    address = libc.mmap(None, size, access, mmap.MAP_PRIVATE, file.fileno(), 0)
    if address == ctypes.c_void_p(-1).value:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), file.name)
    memory = (ctypes.c_uint8 * size).from_address(address)
    weakref.finalize(memory, libc.munmap, address, size).atexit = False  # other threads may still be reading
    return np.ctypeslib.as_array(memory)


def release(data: NDArray[np.uint8]) -> None:
    """Hand a map's pages back to the system's file cache. They return one by one, as they are used."""
    _libc().madvise(data.ctypes.data, len(data), mmap.MADV_DONTNEED)


@cache
def _libc() -> ctypes.CDLL:
    libc, integer = ctypes.CDLL(None, use_errno=True), ctypes.c_int
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, integer, integer, integer, ctypes.c_int64]
    libc.mmap.restype, libc.munmap.argtypes = ctypes.c_void_p, [ctypes.c_void_p, ctypes.c_size_t]
    libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, integer]
    return libc
