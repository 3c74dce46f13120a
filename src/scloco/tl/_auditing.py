"""Auditing a column for any tool, with all that its audit has been told so far."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg
from scipy import sparse

from scloco import _store
from scloco._execution import Executor
from scloco._limits import MIN_CLUSTER_SIZE
from scloco._messages import listing, warn
from scloco._typing import Array
from scloco.audit.clusters import Audit
from scloco.audit.evidence import Annotations, Evidence, Inputs
from scloco.audit.gaps import GAP_DENSITY, SLICE_SEPARATION
from scloco.audit.pairs import MIN_AGREEMENT
from scloco.data.sample import Sample
from scloco.tl._expression import Expression
from scloco.tl._grouping import Grouping, read_column
from scloco.tl._request import Request

_LAYOUTS = ("umap", "tsne", "t-sne", "draw_graph", "phate", "pacmap", "trimap")
# A numeric column with no more values than this holds names, and not measurements.
_MOST_NAMES = 10
# Whole numbers are names too, unless more than this share of them are rare, as the tails of a count are.
_MOST_RARE = 0.1


@dataclass(frozen=True)
class Auditor:
    """How one column is to be audited."""

    request: Request  #: of the tool
    own: Request  #: of the audit, which keeps an earlier call's batches and genes
    use_rep: str | None
    annotations: Annotations
    is_aside: bool = False  #: as in `_store.Audited`
    tree: _store.StoredTree | None = None  #: one that is to be judged again

    @classmethod
    def read(
        cls,
        adata: AnnData,
        request: Request,
        column: str,
        use_rep: str | None,
        covariates: str | Sequence[str] | None,
        *,
        reset: bool = False,
        may_be_aside: bool = False,
    ) -> "Auditor":
        """Check the options against the data, and unless `reset`, add those of the column's present audit."""
        earlier = {} if reset else _store.audit_params(adata, column)
        given = [covariates] if isinstance(covariates, str) else [] if covariates is None else list(covariates)
        kept = _Earlier(adata, column, earlier)
        earlier_batch_keys = kept.present("batch_key")
        batch_key = request.batch_key or kept.single("batch_key", earlier_batch_keys)
        use_rep = use_rep or kept.single("use_rep", kept.present("use_rep"))
        earlier_covariates = kept.present("covariates")
        unsaid = [name for name in earlier_covariates if name not in [batch_key, *earlier_batch_keys, *given]]
        if unsaid:
            logg.info(kept.notice("covariates", unsaid))  # they only add flags, while the others change verdicts

        expression, is_aside = _genes_to_audit(request.expression, column, earlier, may_be_aside=may_be_aside)
        if len(expression.features) < len(expression.genes) and use_rep is not None:
            logg.warning(f"gaps are judged in {use_rep!r}, which still holds the genes that mask_var leaves out.")

        own = request
        if batch_key != request.batch_key or expression is not request.expression:
            own = Request.read(adata, expression, request.labels, batch_key=batch_key, rng=request.seed)
        names = filter(None, [batch_key, *earlier_covariates, *given])
        values = {name: _covariate(read_column(adata, name), is_batch=name == batch_key) for name in names}
        embedding = None if use_rep is None else _embedding(adata, use_rep, request.labels >= 0)
        return cls(request, own, use_rep, Annotations(embedding, values), is_aside)

    def keeping_tree(self, adata: AnnData, grouping: Grouping) -> "Auditor":
        """Judge the forks of the column's stored tree, if it has one, so that its populations stay the audit's."""
        tree = None if self.is_aside else _store.tree_of(adata, grouping.column)
        has_same_leaves = tree is not None and set(tree.leaf_names) == set(
            grouping.named(grouping.require_two_clusters())
        )
        return replace(self, tree=tree) if has_same_leaves else self

    @property
    def params(self) -> dict[str, Any]:
        """What a result that rests on the audit stores about it."""
        params: dict[str, Any] = {"use_rep": self.use_rep, "audit_batch_key": self.own.batch_key}
        if self.annotations.covariates:
            params["covariates"] = np.array(list(self.annotations.covariates), dtype=object)
        return params

    def audit(self, grouping: Grouping, executor: Executor, sample: Sample | None = None) -> Evidence:
        """Audit the clusters, on the tool's working sample if that has the audit's batches and genes."""
        labels = grouping.labels
        placed = Inputs(self.request.source, self.annotations).place(labels, executor, sample) if sample else None
        inputs = Inputs(self.own.source, self.annotations)
        choice, cells = placed if placed and self.own is self.request else inputs.place(labels, executor)
        shape = None
        if self.tree is not None:
            shape = self.tree.tree.renumbered(
                pd.Index(grouping.named(choice.clusters)).get_indexer(self.tree.leaf_names)
            )
        audit = inputs.audit(choice, cells, labels, shape, executor)
        return Evidence(*(placed or (choice, cells)), self.request.batches, self.annotations, audit)

    def audited(self, grouping: Grouping, audit: Audit) -> _store.Audited:
        """Hand an audit over for writing, with its options and the thresholds that plots draw."""
        thresholds = {"min_separation": SLICE_SEPARATION, "min_agreement": MIN_AGREEMENT, "gap_density": GAP_DENSITY}
        params = self.own.expression.params | self.params | thresholds
        params |= {"batch_key": params.pop("audit_batch_key"), "rng": self.own.seed}
        tree_key = None if self.tree is None else self.tree.key
        return _store.Audited(grouping, audit, params, tree_key, self.is_aside)


@dataclass(frozen=True)
class _Earlier:
    """The options of a column's present audit."""

    adata: AnnData
    column: str
    params: Mapping[str, Any]

    def present(self, option: str) -> list[str]:
        """Return the columns or the embedding that an option named, and warn of any that the data has lost."""
        available = self.adata.obsm if option == "use_rep" else self.adata.obs
        names = [str(name) for name in np.ravel(self.params.get(option, [])) if name is not None]
        gone = [name for name in names if name not in available]
        if gone:
            logg.warning(
                f"the audit of {self.column!r} goes without its earlier {option}, since the data lacks {listing(gone)}."
            )
        return [name for name in names if name in available]

    def single(self, option: str, names: list[str]) -> str | None:
        """Keep an option of one name, if it had any, and warn of that."""
        if not names:
            return None
        logg.warning(self.notice(option, names))
        return names[0]

    def notice(self, option: str, names: list[str]) -> str:
        """Say that an option is kept."""
        reach = " Genes are compared within batches only by calls that name them." if option == "batch_key" else ""
        return (
            f"the audit of {self.column!r} keeps {option}={listing(names)} from an earlier call. "
            f"audit_clusters(reset=True) drops that.{reach}"
        )


def _genes_to_audit(
    expression: Expression, column: str, earlier: Mapping[str, Any], *, may_be_aside: bool
) -> tuple[Expression, bool]:
    """Let no mask replace an audit of all genes. Also returns whether the masked audit is to be stored beside it."""
    is_masked = len(expression.features) < len(expression.genes)
    has_unmasked = bool(earlier) and earlier.get("mask_var") is None
    if not (is_masked and has_unmasked):
        return expression, False
    if may_be_aside:
        return expression, True
    if any(earlier.get(name) != expression.params[name] for name in ("layer", "use_raw")):
        return expression, False
    logg.info(f"the audit of {column!r} keeps to all genes")
    return replace(expression, features=np.arange(len(expression.genes)), mask_name=None), False


def _covariate(column: pd.Series, *, is_batch: bool) -> Array:
    """Return codes for a column of names, and floats for one of measurements."""
    if is_batch or not pd.api.types.is_numeric_dtype(column) or _holds_names(column):
        return pd.factorize(column)[0]
    return column.to_numpy(np.float64, na_value=np.nan)


def _holds_names(numbers: pd.Series) -> bool:
    sizes = numbers.value_counts()
    are_whole = all(float(value).is_integer() for value in sizes.index)
    return len(sizes) <= _MOST_NAMES or (are_whole and (sizes < MIN_CLUSTER_SIZE).mean() <= _MOST_RARE)


def _embedding(adata: AnnData, use_rep: str, labelled: Array) -> Array:
    if use_rep not in adata.obsm:
        raise KeyError(f"No embedding {use_rep!r} in .obsm. There: {listing(adata.obsm)}.")
    stored = adata.obsm[use_rep]
    embedding = np.asarray(stored.toarray() if sparse.issparse(stored) else stored).reshape(adata.n_obs, -1)
    if embedding.dtype.kind not in "fiu" or not np.isfinite(embedding).all(axis=1)[labelled].all():
        raise ValueError(f".obsm[{use_rep!r}] must hold finite numbers for every cell that has a label.")
    if any(layout in use_rep.lower() for layout in _LAYOUTS):
        warn(
            f"use_rep={use_rep!r} looks like a layout for plotting. UMAP and t-SNE make gaps of their own, so clusters "
            "will seem more distinct than they are. Use the embedding that the neighbours were found in."
        )
    return embedding
