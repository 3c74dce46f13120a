"""Reading the sheet of names, as the page or a spreadsheet saved it. page/sheet.js has the same rules."""

import re
from collections import Counter
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco import _store
from scloco._base.docs import shared_docs
from scloco._base.messages import first_few, listing, refuse_mudata
from scloco.inputs.labels import Grouping
from scloco.inputs.loading import holds_strings, obs_column
from scloco.inputs.text_files import Rows, TextFile, tidied

_NEEDED = ("cluster", "n_cells", "name")
_OPTIONAL = ("lineage", "action", "note", "cells_id", "status", "proposed")
_ACTIONS = ("discard", "split")
# The apostrophe that the page puts before what a spreadsheet would take for a formula, a number or a date.
_GUARD = re.compile(r"^'(?=[-=+@'\s\d.]|NA$)")
# What R writes for an empty name.
_MISSING = "NA"
_COUNT = re.compile(r"(\d+|\d{1,3}(?:[,.'\s]\d{3})+)(?:[.,]00?)?")
_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+(?:e[-+]?[0-9]+)?")


@dataclass(frozen=True)
class _Row:
    number: int  #: as a spreadsheet counts
    cluster: str
    n_cells: int | None
    texts: dict[str, str]  #: by the sheet's columns

    def __getitem__(self, column: str) -> str:
        return self.texts.get(column, "")

    @property
    def action(self) -> str:
        return self["action"].lower()

    @property
    def is_proposal(self) -> bool:
        """Whether nobody has chosen the name. One that was typed over a proposal was chosen, whatever the status."""
        status = self["status"].lower()
        is_untouched = self["name"] == self["proposed"] if "proposed" in self.texts else status == "proposed"
        return is_untouched and status != "chosen"

    @property
    def decision(self) -> tuple[str, str, str]:
        return self["name"], self["lineage"], self.action

    def __str__(self) -> str:
        return f"row {self.number} (cluster {self.cluster!r})"


@shared_docs
def read_names(adata: AnnData, path: str | PathLike[str], *, groupby: str, column: str = "name") -> pd.Series:
    """Return each cell's name from the sheet that a report saved, ready for `.obs`.

    Clusters with the same name are joined, one without a name keeps its label, and a discarded one gets no value. The
    log has every note, every request for a split with the line that makes it, and the proposals that nobody accepted,
    which are returned too. The sheet may have been sorted or edited in a spreadsheet. It is refused if its clusters,
    their sizes or their cells are not those of `groupby`.

    Parameters
    ----------
    adata
        The data that the report was written from.
    path
        A CSV file with the columns `cluster`, `n_cells` and `name`. It may have a `lineage`, a `note`, and an `action`:
        "discard" or "split".
    groupby
        The column of `.obs` that the report showed.
    column
        The column of the sheet to give the cells. With ``"lineage"``, a cluster that has none gets its name.

    Returns
    -------
    A categorical Series, indexed like `.obs`.

    Examples
    --------
    {example_data}
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "names.csv"
    >>> _ = path.write_text("cluster,n_cells,name,note\\n4,66,B cells,\\n8,31,Plasma cells,IGJ is high\\n")
    >>> adata.obs["cell_type"] = scloco.read_names(adata, path, groupby="louvain")
    """
    refuse_mudata(adata)
    labelling = Grouping.of(adata, groupby)
    sizes = dict(zip(labelling.names, labelling.sizes.tolist(), strict=True))
    rows = _place(_read_sheet(path), sizes, _store.cluster_ids(adata, labelling), groupby)
    columns = next(iter(rows.values())).texts
    wanted = column.lower()
    if wanted not in columns:
        raise ValueError(f"{path} has no column {column!r}. There: {listing(columns)}.")

    kept = [label for label in labelling.names if label not in rows or rows[label].action != "discard"]
    _log_decisions(rows, kept, obs_column(adata, groupby), wanted)
    given = {label: _value(rows.get(label), label, wanted) for label in kept}
    of_clusters = [given.get(label) for label in labelling.names]
    values = pd.Categorical([*of_clusters, None], list(filter(None, dict.fromkeys(of_clusters))))[labelling.labels]
    return pd.Series(values, adata.obs_names, name=f"{groupby}_{wanted}")


def _value(row: _Row | None, label: str, column: str) -> str | None:
    own = "" if row is None else row[column]
    if own or column not in ("name", "lineage"):
        return own or None
    return label if column == "name" else _value(row, label, "name")


def _log_decisions(rows: dict[str, _Row], kept: list[str], labels: pd.Series, column: str) -> None:
    """Say in one message all that the sheet holds beside the values."""
    lines = []
    if discarded := [label for label in rows if label not in kept]:
        n_cells = sum(rows[label].n_cells or 0 for label in discarded)
        lines.append(f"Discarded, so their {n_cells:,} cells have no value: {listing(discarded, len(rows))}.")
    # A user who reads both levels gets the rest once.
    if column == "name":
        lines += _requests(rows, labels) + _open_names(rows, kept)
    elif column == "lineage":
        lines += _open_lineages(rows, kept)
    if lines:
        logg.warning("\n    ".join(lines))


def _requests(rows: dict[str, _Row], labels: pd.Series) -> list[str]:
    lines = [f"Note on {label!r}: {row['note']}" for label, row in rows.items() if row["note"]]
    to_split = [label for label, row in rows.items() if row.action == "split"]
    if to_split:
        lines.append(f"A split is asked for: {listing(to_split, len(rows))}. Raise the resolution for more parts:")
    source, finer = labels.name, f"{labels.name}_split"
    if to_split and not (labels.dtype == "category" and holds_strings(labels.cat.categories.to_series())):
        lines.append(f"adata.obs[{finer!r}] = adata.obs[{source!r}].convert_dtypes().astype(str).astype('category')")
        source = finer
    # Each line starts from the one before, so that every cluster is cut on its own.
    for number, label in enumerate(to_split):
        restriction = (finer if number else source, [label])
        options = "resolution=0.5, flavor='igraph', n_iterations=2"
        lines.append(f"sc.tl.leiden(adata, restrict_to={restriction!r}, key_added={finer!r}, {options})")
    return lines


def _open_names(rows: dict[str, _Row], kept: list[str]) -> list[str]:
    lines = []
    named = [label for label in kept if label in rows and rows[label]["name"]]
    if proposals := [label for label in named if rows[label].is_proposal]:
        lines.append(f"The names of {listing(proposals, 30)} are proposals, which nobody has accepted.")
    if unnamed := [label for label in kept if label not in named]:
        lines.append(f"The sheet gives no name to {listing(unnamed)}, so those clusters keep their labels.")
    return lines


def _open_lineages(rows: dict[str, _Row], kept: list[str]) -> list[str]:
    lines = []
    if lone := [label for label in kept if label not in rows or not rows[label]["lineage"]]:
        lines.append(f"No lineage for {listing(lone)}, so each is a lineage of its own.")
    both = {(_value(rows.get(label), label, "name"), _value(rows.get(label), label, "lineage")) for label in kept}
    if divided := sorted(str(name) for name, count in Counter(name for name, _ in both).items() if count > 1):
        lines.append(f"The clusters named {listing(divided)} are in different lineages. Give each name one.")
    return lines


def _read_sheet(path: str | PathLike[str]) -> list[_Row]:
    file = TextFile.read(Path(path).expanduser())
    delimiter = next((each for each in ",;\t" if _find_header(file.rows(each, strict=False)) is not None), ",")
    table = file.rows(delimiter)
    start = _find_header(table)
    header = [] if start is None else _as_header(table[start])
    if start is None or any(header.count(column) > 1 for column in _NEEDED):
        raise ValueError(f"{path} is no sheet of names: it needs one column each of {listing(_NEEDED)}.")
    if repeated := [column for column in _OPTIONAL if header.count(column) > 1]:
        raise ValueError(f"{path} has the column {repeated[0]!r} twice. Delete one.")

    rows = []
    for number, cells in enumerate(table[start + 1 :], start + 2):
        by_column = dict(zip(header, cells, strict=False))
        cluster, n_cells = by_column.get("cluster", ""), by_column.get("n_cells", "")
        texts = {column: _as_text(by_column.get(column, "")) for column in filter(None, header)}
        if cluster.strip() or any(texts.get(column) for column in ("name", "lineage", "action")):
            count = _COUNT.fullmatch(n_cells.strip())
            size = int(re.sub(r"\D", "", count[1])) if count else None
            rows.append(_Row(number, _GUARD.sub("", cluster), size, texts))
    if not rows:
        raise ValueError(f"{path} has no rows of clusters.")
    if unknown := [f"{row} has {row['action']!r}" for row in rows if row.action not in ("", *_ACTIONS)]:
        raise ValueError(f"An action is 'discard', 'split' or empty, but {first_few(unknown)}. Put remarks in 'note'.")
    file.check_spelling(row[column] for row in rows for column in ("name", "lineage"))
    return rows


def _as_text(cell: str) -> str:
    return "" if cell.strip() == _MISSING else tidied(_GUARD.sub("", cell.strip()))


def _as_header(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _find_header(rows: Rows) -> int | None:
    return next((number for number, cells in enumerate(rows) if set(_NEEDED) <= set(_as_header(cells))), None)


def _place(rows: list[_Row], sizes: dict[str, int], ids: dict[str, str], groupby: str) -> dict[str, _Row]:
    """Return the row of each label that has one."""
    placed: dict[str, _Row] = {}
    problems = []
    for row in rows:
        alike = (
            [row.cluster] if row.cluster in sizes else [each for each in sizes if _plain(each) == _plain(row.cluster)]
        )
        fitting = [label for label in alike if sizes[label] == row.n_cells]
        if not alike:
            problems.append(f"{row} is no cluster there")
        elif not fitting:
            problems.append(f"{row} has {row.n_cells or 'no number of'} cells, and not {sizes[alike[0]]}")
        elif len(fitting) > 1:
            problems.append(f"{row} could be any of {listing(fitting)}")
        elif row["cells_id"].lower() not in ("", ids[fitting[0]]):
            problems.append(f"{row} is of other cells")
        elif placed.setdefault(fitting[0], row).decision != row.decision:
            problems.append(f"{row} differs from row {placed[fitting[0]].number}, of the same cluster")
    if problems:
        raise ValueError(
            f"The sheet does not fit .obs[{groupby!r}]: {first_few(problems, 12)}. If it is of another clustering, "
            "pass the data and the column that its report was written from. If only the cells' names have "
            "changed, delete the sheet's column 'cells_id'. Else correct those rows."
        )
    return placed


def _plain(label: str) -> str | float:
    """Return what is left of a label when a spreadsheet has taken it for a number, or changed its case."""
    plain = tidied(label).lower()
    return float(plain.replace(",", ".")) if _NUMBER.fullmatch(plain) else plain
