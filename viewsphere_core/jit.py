"""How every kernel is compiled: by numba, without the GIL, once for a machine, and with a word to whoever waits."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from viewsphere_core.errors import ViewsphereError

log = logging.getLogger(__name__)


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first loads its compiler, a fifth of a short command. Stored code needs only the runtime."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            if (stored := self._load_overload(signature, context)) is None:
                _announce()
            return stored


@functools.cache
def _announce() -> None:
    log.warning("Compiling kernels for this machine. That is done once, and takes up to a minute for all of them.")


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` with these options, and with the machine code kept on disk."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(nogil=True, **options)(function)
        try:
            dispatcher._cache = _Cache(function)
        except RuntimeError:
            raise ViewsphereError(
                "Compiled kernels can be kept neither beside the code nor in your cache folder. Name a folder that you "
                "can write to in the environment variable NUMBA_CACHE_DIR."
            ) from None
        return dispatcher

    return decorate


kernel = compiled(fastmath=True, error_model="numpy")
