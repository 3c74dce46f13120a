"""The one way that kernels are compiled: serial, cached on disk and free of the GIL."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

#: False under NUMBA_DISABLE_JIT=1, where kernels run as Python and vector instructions cannot run at all.
JIT_ENABLED = not numba.config.DISABLE_JIT
# No reordering and no approximate division. With them, a loop's vector and scalar versions may round differently,
# and which one runs can depend on inlining and on where the arrays lie in memory.
_FAST_MATH = {"nnan", "ninf", "nsz", "contract"}
_compiler = partial(numba.njit, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True)


class _FirstCompile(event.Listener):
    def __init__(self, announce: Callable[[], object]) -> None:
        self._announce = announce
        self._announced = False

    def on_start(self, started: Any) -> None:
        if self._announced:
            return
        function = started.data["dispatcher"].py_func
        if function.__module__.startswith("scloco."):
            self._announced = True
            self._announce()

    def on_end(self, ended: Any) -> None:
        pass


def announcing_compiles(announce: Callable[[], object]) -> AbstractContextManager[object]:
    """Call `announce` once if a kernel has to be compiled, and not if all come from the cache."""
    return event.install_listener("numba:compile", _FirstCompile(announce))


def kernel(function: F) -> F:
    """Compile a function whose inputs are finite.

    numba's cache only notices changes in a kernel's own file, so kernels never call across files.
    """
    return cast("F", _compiler(cache=True, nogil=True)(function))


def inner_kernel(function: F) -> F:
    """Like `kernel`, for a function that only kernels call. It is cached with them, and compiles faster."""
    return cast("F", _compiler(no_cpython_wrapper=True)(function))


def inlined(function: F) -> F:
    """Like `inner_kernel`, for a few lines: they are compiled only as part of their caller."""
    return cast("F", _compiler(inline="always")(function))
