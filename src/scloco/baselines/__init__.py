"""The five methods that the Cluster LOCO paper compares with, on dense or sparse arrays.

Each is ``f(X, n_clusters, labels, rng)``. Given labels, their means are the centres; given None, it clusters.
"""

from collections.abc import Callable

from scloco.baselines.centres import Importances
from scloco.baselines.fcm_shap import fcm_shap
from scloco.baselines.impacc import impacc
from scloco.baselines.lrp import lrp
from scloco.baselines.pbfi import pbfi
from scloco.baselines.permutation import permutation

__all__ = ["BASELINES", "Importances"]

BASELINES: dict[str, Callable[..., Importances]] = {
    "pbfi": pbfi,
    "fcm_shap": fcm_shap,
    "permutation": permutation,
    "lrp": lrp,
    "impacc": impacc,
}
