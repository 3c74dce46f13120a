"""Borrowing strength between genes, so that a few donors are enough (Smyth 2004).

A gene's variance between donors is taken to come from a scaled inverse chi-squared prior. Its scale and its degrees of
freedom both follow expression: in a faint gene sampling alone sets the variance, and in a strong one the donors do.
"""

import numpy as np
from scipy import special

from scloco._base.types import Array

#: The prior is fitted to each run of about this many genes, in order of expression.
GENES_PER_FIT = 200
# The prior degrees of freedom that are looked up, from next to none to more than any fit can show.
_FREEDOMS = np.geomspace(1e-3, 1e3, 400)


def moderated(variance: Array, freedom: int, expression: Array) -> tuple[Array, Array]:
    """Return each gene's variance after shrinking it towards its prior, and the degrees of freedom that it then has."""
    varying = np.flatnonzero(variance > 0)
    if len(varying) < 2:
        return variance, np.full(len(variance), freedom)
    by_expression = varying[np.argsort(expression[varying], kind="stable")]
    runs = np.array_split(by_expression, max(len(varying) // GENES_PER_FIT, 1))
    centres = [np.median(expression[run]) for run in runs]
    log_scales, freedoms = np.transpose([_fit_prior(variance[run], freedom) for run in runs])

    prior_variance = np.exp(np.interp(expression, centres, log_scales))
    prior_freedom = np.interp(expression, centres, freedoms)
    shrunk = (prior_freedom * prior_variance + freedom * variance) / (prior_freedom + freedom)
    # A gene that varies more than its like may really do so, and keeps its own variance.
    return np.maximum(shrunk, variance), prior_freedom + freedom


def _fit_prior(variances: Array, freedom: int) -> tuple[float, float]:
    """Return the log of the prior's scale, and its degrees of freedom, from the moments of the log variances."""
    logs = np.log(variances.astype(float)) - _bias_of_log(freedom)
    squares = (logs - logs.mean()) ** 2
    by_sampling = special.polygamma(1, freedom / 2)
    # A spread that is estimated too low would make the prior too sure, so its standard error is added.
    between_genes = max(logs.var(ddof=1) - by_sampling, 0) + squares.std() / np.sqrt(len(logs))
    prior_freedom = float(np.interp(-between_genes, -special.polygamma(1, _FREEDOMS / 2), _FREEDOMS))
    return float(logs.mean() + _bias_of_log(prior_freedom)), prior_freedom


def _bias_of_log(freedom: float) -> float:
    """Return the mean log of a chi-squared variable over its degrees of freedom."""
    return float(special.digamma(freedom / 2) - np.log(freedom / 2))
