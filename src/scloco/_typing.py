"""Names for the array types that every layer passes around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: Dense, scipy sparse, or (where a function says so) backed by a file or by dask.
Matrix: TypeAlias = Any
