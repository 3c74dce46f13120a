"""Reading a ranking: scanpy's or ours."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco._base.messages import listing
from scloco._base.reasons import IN_A_FEW_WORDS
from scloco._base.types import Array
from scloco._store.labels import Names
from scloco._store.ranking import DEFAULT_KEY, RANKED, RANKED_BY_BATCH, gene_table
from scloco._store.results import find, keys_of, keys_on
from scloco._store.slots import DEFAULT_KEYS, is_ours, kind_of
from scloco.inputs.loading import loaded


@dataclass(frozen=True)
class Compared:
    """A result in `.uns` that tells some groups from their references. Groups go by their current names."""

    key: str
    entry: Mapping[str, Any]
    names: Names

    @classmethod
    def of(cls, adata: AnnData, key: str, entry: Mapping[str, Any]) -> Self:
        """Look for the clusters of one of scloco's results in `.obs`."""
        return cls(key, entry, Names.find(adata, entry))

    @property
    def ours(self) -> bool:
        """Whether scloco made it."""
        return "fingerprints" in self.entry

    @property
    def params(self) -> Mapping[str, Any]:
        """The resolved parameters."""
        return self.entry["params"]

    @cached_property
    def ranked(self) -> list[Any]:
        """Each stored group's name. It is None if the group is gone, or a cluster that it was told from is."""
        if not self.ours:
            return self.names.current
        names = self.names.at(self.entry["groups"])
        if "against" in self.entry:
            is_gone = pd.isna(self.names.current)
            names[self.entry["against"][:, is_gone].any(axis=1)] = None
        return list(names)

    @cached_property
    def groups(self) -> list[str]:
        """The clusters that are ranked."""
        return [name for name in self.ranked if name is not None]

    def reference(self, group: str) -> str:
        """Name what a group was told from."""
        if "against" not in self.entry:
            return str(self.params.get("reference", "rest"))
        return ", ".join(self.names.at(np.flatnonzero(self.entry["against"][self.ranked.index(group)])))

    def title(self, group: str) -> str:
        """Name a group, with its reference unless that is the rest."""
        return group if self.params.get("reference", "rest") == "rest" else f"{group} vs. {self.reference(group)}"

    def check(self, tool: str, arguments: str = "") -> None:
        """Refuse other clusters than today's. A subset keeps the groups that are left, if there are any."""
        needed = np.zeros(0, int) if self.groups else np.arange(len(self.names.stored))
        self.names.check(f"The result {self.key!r}", tool, needed, arguments)


@dataclass(frozen=True)
class Stored(Compared):
    """A ranking of genes."""

    @cached_property
    def per_cluster(self) -> bool:
        """Whether each cluster has scores of its own."""
        return not self.ours or any(np.isfinite(self.column("importances", group)).any() for group in self.groups)

    @property
    def tested(self) -> bool:
        """Whether it has p-values of ours."""
        return "test" in self.params

    @property
    def gene_names(self) -> Array:
        """All genes that were looked at."""
        return self.entry["genes"]["name"]

    def column(self, name: str, group: str) -> Any:
        """Return one group's part of a structured array."""
        table = self.entry[name]
        return table[table.dtype.names[self.ranked.index(group)]]

    def genes(self) -> pd.DataFrame:
        """Return the global results, indexed by gene."""
        return gene_table(self.entry["genes"], self.ranked)

    def ranking(self, group: str, *, scored_only: bool = False) -> pd.DataFrame:
        """Return one group's genes in rank order, without those that a filter has blanked.

        `scored_only` keeps the genes that have an importance or are markers.
        """
        rows = self._is_scored_or_marker(group) if scored_only else slice(None)
        slots = RANKED | RANKED_BY_BATCH
        stored = {column: name for column, (name, _) in slots.items() if name in self.entry and column != "score"}
        table = pd.DataFrame({column: self.column(name, group)[rows] for column, name in stored.items()})
        if "tests" in self.entry:
            table["test"] = self.entry["tests"][self.ranked.index(group)]
        table["marker"] = table.pop("marker")
        table["why_not"] = table.pop("why_not").map(IN_A_FEW_WORDS).astype(object)
        table["highest_in"] = self.names.at(table.pop("highest_in").to_numpy())
        table["reference"] = self.reference(group)
        return table[table["gene"].notna()]

    def _is_scored_or_marker(self, group: str) -> Any:
        return np.isfinite(self.column("importances", group)) | self.column("marker", group)

    def fold_changes(self, group: str) -> pd.Series:
        """Return one group's log fold changes by gene, in rank order. Some of scanpy's methods have none."""
        if "logfoldchanges" not in self.entry:
            return pd.Series(dtype=float)
        changes = pd.Series(self.column("logfoldchanges", group), index=self.column("names", group))
        return changes[changes.index.notna() & ~changes.index.duplicated()]

    def convergence(self) -> pd.DataFrame:
        """Return patches x groups of stability from the patches alone."""
        if "convergence" not in self.entry:
            raise ValueError(f"The result {self.key!r} was not made from patches, so it has no convergence.")
        stored = self.entry["convergence"]
        return pd.DataFrame(stored["course"], index=stored["n_patches"], columns=self.ranked)[self.groups]

    def conservation(self) -> pd.DataFrame:
        """Return a row for each group, leading gene and condition; or for each batch, if there were no conditions."""
        for slot in ("conservation", "batches"):
            if slot in self.entry:
                return self._broken_down(self.entry[slot])
        raise ValueError(
            f"The result {self.key!r} has no table of conditions or batches. "
            "Run scloco.tl.cluster_loco with conserved_in= or batch_key=."
        )

    def by_batch(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return groups x batches of cell counts, and a row for each group, leading gene and batch."""
        if "batches" not in self.entry:
            raise ValueError(
                f"The result {self.key!r} has no table of batches. Run scloco.tl.cluster_loco with batch_key=."
            )
        stored = self.entry["batches"]
        composition = pd.DataFrame(stored["composition"], index=self.ranked, columns=list(stored["conditions"]))
        return composition.loc[self.groups], self._broken_down(stored)

    def _broken_down(self, stored: Mapping[str, Any]) -> pd.DataFrame:
        columns = {
            "group": pd.Categorical(np.array(self.ranked, object)[stored["group"]], self.groups),
            "gene": self.gene_names[stored["gene"]].tolist(),
            "condition": pd.Categorical.from_codes(stored["condition"], list(stored["conditions"])),
        }
        measures = ["n_cells", "judged", "logfoldchange", "pct_group", "pct_reference"]
        return pd.DataFrame(columns | {name: stored[name] for name in measures}).dropna(subset="group")


def load(adata: AnnData, key: str, *, ours: bool = True) -> Stored:
    """Find a result of scloco's or, unless `ours`, any ranking in scanpy's layout."""
    if not (ours or is_ours(adata.uns.get(key)) or (key == DEFAULT_KEY and not adata.uns.get(key))):
        entry = _find_scanpys(adata, key)
        fields = list(entry["names"].dtype.names)
        return Stored(key, entry, Names(entry["params"].get("groupby"), fields, fields))
    stored = Stored.of(adata, key, find(adata, key, "ranking"))
    stored.check("cluster_loco" if stored.tested else "baseline_importance")
    return stored


def _find_scanpys(adata: AnnData, key: str) -> Mapping[str, Any]:
    rankings = {name: entry for name, entry in adata.uns.items() if kind_of(entry) == "ranking" and "names" in entry}
    if key not in rankings:
        groupby = next((repr(entry["params"].get("groupby")) for entry in rankings.values()), "groupby")
        raise KeyError(
            f"No result {key!r} in .uns (there: {listing(rankings)}). Make it with sc.tl.rank_genes_groups(adata, "
            f"{groupby}, method='wilcoxon', key_added={key!r}), or with scloco.tl.baseline_importance."
        )
    return loaded(rankings[key])


def stability_of(adata: AnnData, key: str | None, groupby: str) -> pd.Series:
    """Return the stability of each cluster's top 10: in the result under `key`, or without one in the main ranking."""
    results = keys_of(adata, "ranking", "tree", "audit")
    first = min(results, key=lambda each: adata.uns[each].get("sequence", 0), default=None)
    main_key = DEFAULT_KEY if set(results) & set(DEFAULT_KEYS) else first
    for each in keys_on(adata, groupby, "ranking"):
        if each == (key or main_key):
            stored = Stored.of(adata, each, find(adata, each, "ranking"))
            if stored.groups and "convergence" in stored.entry:
                return pd.Series(stored.entry["convergence"]["stability"], stored.ranked)[stored.groups]
    return pd.Series(dtype=float)
