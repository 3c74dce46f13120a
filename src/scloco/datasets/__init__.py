"""Example data: downloads listed in `data_registry.yaml`, and simulations."""

from scloco.datasets._registry import pbmc3k, pbmc3k_processed
from scloco.datasets._simulate import Simulation, correlated_pair, interlaced_arcs, planted_markers, sparse_signal

__all__ = [
    "Simulation",
    "correlated_pair",
    "interlaced_arcs",
    "pbmc3k",
    "pbmc3k_processed",
    "planted_markers",
    "sparse_signal",
]
