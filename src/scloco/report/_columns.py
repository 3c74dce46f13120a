"""The columns of `.obs` that the page shows, and what they say of the clusters' names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco._base.limits import MOST_OF_A_CLUSTER
from scloco._base.types import Array
from scloco.inputs.loading import read_labels
from scloco.pl import _colours

_N_VALUES = 12
# "7", "7b", "C7", "cluster 7", and what scanpy's restrict_to makes of a name: "T cells,1".
_NUMBERED = re.compile(r"(cluster|leiden|louvain)?[\W\d_]*|c?\d[\W\d_]*[a-z]?|.*,\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """A column of labels."""

    name: str
    values: list[str]
    codes: Array  #: of each cell, or -1
    colours: list[str]

    @classmethod
    def read(cls, adata: AnnData, name: str) -> Self:
        """Take its values, with the colours that scanpy's plots gave them."""
        labels = read_labels(adata, name).remove_unused_categories()
        values = [str(value) for value in labels.categories]
        colours = _colours.of_clusters(adata, name, values)
        return cls(name, values, labels.codes, [colours[value] for value in values])

    def shares(self, cells: Array) -> dict[str, Any]:
        """Return the largest shares of some cells that the values have."""
        shares = self._shares(cells)
        largest = shares[shares > 0].nlargest(_N_VALUES).round(3)
        present = {"n_present": int(np.count_nonzero(shares)), "n_values": len(self.values)}
        return {"column": self.name, "values": list(largest.items())} | present

    def agreed_name(self, cells: Array, least_share: float = MOST_OF_A_CLUSTER) -> str | None:
        """Return the name that most of some cells have. A number is a label that nobody named."""
        shares = self._shares(cells)
        agreed = shares.index[shares >= least_share]
        return next((name for name in agreed if not _NUMBERED.fullmatch(name)), None)

    def of_points(self, cells: Array) -> dict[str, Any]:
        """Return what colours some cells."""
        return {"name": self.name, "values": self.values, "colours": self.colours, "codes": self.codes[cells].tolist()}

    def _shares(self, cells: Array) -> pd.Series:
        counts = np.bincount(self.codes[cells] + 1, minlength=len(self.values) + 1)[1:]
        return pd.Series(counts / len(cells), self.values)


def final_names(labels: Sequence[str], members: Sequence[Array], names: Column | None) -> Sequence[str | None]:
    """Return each cluster's name if nothing is left to name, and else None for each.

    That is so if the labels are names themselves, or if the earlier names are these very clusters under other labels.
    """
    if names is not None:
        whole = [names.agreed_name(cells, least_share=1) for cells in members]
        if None not in whole and len(set(whole)) == len(whole):
            return whole
    differ_by_number_alone = len({re.sub(r"\d", "", label) for label in labels}) == 1
    if differ_by_number_alone or any(_NUMBERED.fullmatch(label) for label in labels):
        return [None] * len(labels)
    return labels
