"""Checks of the arguments that estimators and tools share."""

from numbers import Integral, Real
from typing import Any

import numpy as np

# Seeds are stored as int64, and a RandomState draws int32 on some platforms.
_INT64_LIMIT = 2**63
_INT32_LIMIT = 2**31


def resolve_seed(rng: Any) -> int:
    """Reduce any source of randomness to an integer that can be stored, and that repeats the run."""
    if isinstance(rng, Integral) and int(rng) < _INT64_LIMIT:
        check_count("A seed (rng, or an estimator's random_state)", int(rng), 0)
        return int(rng)
    if isinstance(rng, np.random.RandomState):
        return int(rng.randint(_INT32_LIMIT))
    return int(np.random.default_rng(rng).integers(_INT64_LIMIT))


def check_count(name: str, value: Any, least: int, *, or_share: bool = False) -> None:
    """Refuse anything but None, a whole number from `least` on or, if allowed, a share."""
    is_count = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
    is_share = or_share and isinstance(value, Real) and 0 < float(value) < 1
    if not (value is None or is_count or is_share):
        other = ", or a share between 0 and 1" if or_share else ""
        raise ValueError(f"{name} must be a whole number of at least {least}{other}, not {value!r}.")
