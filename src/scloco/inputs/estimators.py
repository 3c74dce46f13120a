"""From the arguments of `cluster_loco` to an estimator."""

from typing import Any

import numpy as np
from sklearn.base import clone

from scloco._base.messages import check_choice
from scloco.core import MinipatchLOCO, RampartLOCO, SplitLOCO
from scloco.core.estimators.base import BaseLOCO

METHODS: dict[str, type[BaseLOCO]] = {"rampart": RampartLOCO, "split": SplitLOCO, "mp": MinipatchLOCO}
_ESTIMATOR_NAMES = {"patch_genes": "patch_features", "rng": "random_state"}


def build_estimator(method: str | BaseLOCO, **options: Any) -> BaseLOCO:
    """Apply the options that differ from their defaults, refusing any that the method cannot honour."""
    if not isinstance(method, BaseLOCO):
        check_choice("method", method, METHODS, "a scloco estimator")
    estimator = clone(method) if isinstance(method, BaseLOCO) else METHODS[method]()
    defaults = RampartLOCO().get_params(deep=False)
    configured = estimator.get_params(deep=False)
    for option, value in options.items():
        name = _ESTIMATOR_NAMES.get(option, option)
        if _same(value, defaults[name]):
            continue
        if name not in configured:
            raise ValueError(f"{option} has no meaning for method={method_name(estimator)!r}. Leave it out.")
        if not _same(configured[name], defaults[name]) and not _same(configured[name], value):
            raise ValueError(f"{option}={value!r}, but the estimator has {name}={configured[name]!r}. Set it once.")
        estimator.set_params(**{name: value})
    return estimator


def method_name(estimator: BaseLOCO) -> str:
    """Return the name that chooses an estimator's kind."""
    return next(name for name, kind in METHODS.items() if isinstance(estimator, kind))


def storable(settings: dict[str, Any]) -> dict[str, Any]:
    """Describe estimators and functions in words, since they cannot be saved."""

    def plain(value: Any) -> Any:
        if value is None or isinstance(value, str | int | float | np.generic | np.ndarray):
            return value
        return getattr(value, "__name__", None) or " ".join(repr(value).split())

    return {name: plain(value) for name, value in settings.items()}


def _same(first: Any, second: Any) -> bool:
    return first is second or (isinstance(first, str | int | float) and bool(first == second))
