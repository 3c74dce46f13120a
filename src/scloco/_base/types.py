"""Names for the array types that every layer passes around, and for the choices that users have."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: Dense, scipy sparse, or (where a function says so) backed by a file or by dask.
Matrix: TypeAlias = Any

Preset: TypeAlias = Literal["markers", "paper"]
Method: TypeAlias = Literal["rampart", "mp", "split"]
Baseline: TypeAlias = Literal["pbfi", "fcm_shap", "permutation", "lrp", "impacc"]
Loss: TypeAlias = Literal["hinge", "hamming", "margin", "ari"] | Callable[[Array, Array], Any]
Matching: TypeAlias = Literal["one-to-one", "many-to-one"]
LabelSource: TypeAlias = Literal["full", "consensus"]
Direction: TypeAlias = Literal["up", "down", "both"]
Seed: TypeAlias = int | np.random.Generator | None
GeneTest: TypeAlias = Literal["auto", "cluster", "population", "external", "donors"]
