"""The one way that kernels are compiled: serial, cached on disk and free of the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# No reordering and no approximate division. With them, a loop's vector and scalar versions may round differently,
# and which one runs can depend on inlining and on where the arrays lie in memory.
_FAST_MATH = {"nnan", "ninf", "nsz", "contract"}


def kernel(function: F) -> F:
    """Compile a function whose inputs are finite.

    numba's cache only notices changes in a kernel's own file, so kernels never call across files.
    """
    return cast("F", numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function))
