"""Reading the sheet of names, as the page or a spreadsheet saved it. page/sheet.js has the same rules."""

import re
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
from scloco.inputs.text_files import Rows, TextFile, tidied

_NEEDED = ("cluster", "n_cells", "name")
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
    name: str
    cells_id: str  #: empty if the sheet has none
    is_proposal: bool  #: whether nobody has chosen the name

    def __str__(self) -> str:
        return f"row {self.number} (cluster {self.cluster!r})"


@shared_docs
def read_names(adata: AnnData, path: str | PathLike[str], *, groupby: str) -> pd.Series:
    """Return each cell's name from the sheet that a report saved, ready for `.obs`.

    Clusters with the same name are joined, and one without a name keeps its label. Proposals that nobody accepted are
    returned too, and named in the log. The sheet may have been sorted or edited in a spreadsheet. It is refused if its
    clusters, their sizes or their cells are not those of the column.

    Parameters
    ----------
    adata
        The data that the report was written from.
    path
        A CSV file with the columns `cluster`, `n_cells` and `name`.
    groupby
        The column of `.obs` that the report showed.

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
    given = {label: row.name for label, row in rows.items()}

    if proposals := [label for label, row in rows.items() if row.name and row.is_proposal]:
        logg.warning(f"the names of {listing(proposals, 30)} are proposals, which nobody has accepted.")
    unnamed = [label for label in labelling.names if not given.get(label)]
    if unnamed:
        logg.warning(f"the sheet gives no name to {listing(unnamed)}, so those clusters keep their labels.")
    names = [given.get(label) or label for label in labelling.names]
    values = pd.Categorical([*names, None], list(dict.fromkeys(names)))[labelling.labels]
    return pd.Series(values, adata.obs_names, name=f"{groupby}_name")


def _read_sheet(path: str | PathLike[str]) -> list[_Row]:
    file = TextFile.read(Path(path).expanduser())
    delimiter = next((each for each in ",;\t" if _find_header(file.rows(each, strict=False)) is not None), ",")
    table = file.rows(delimiter)
    start = _find_header(table)
    header = [] if start is None else _as_header(table[start])
    if start is None or any(header.count(column) > 1 for column in _NEEDED):
        raise ValueError(f"{path} is no sheet of names: it needs one column each of {listing(_NEEDED)}.")

    rows = []
    for number, cells in enumerate(table[start + 1 :], start + 2):
        by_column = dict(zip(header, cells, strict=False))
        cluster, n_cells = by_column.get("cluster", ""), by_column.get("n_cells", "")
        name, proposed, status, cells_id = (
            _as_text(by_column.get(column, "")) for column in ("name", "proposed", "status", "cells_id")
        )
        if cluster.strip() or name:
            count = _COUNT.fullmatch(n_cells.strip())
            size = int(re.sub(r"\D", "", count[1])) if count else None
            # A name that was typed over a proposal in a spreadsheet was chosen, whatever the status says.
            is_untouched = name == proposed if "proposed" in header else status.lower() == "proposed"
            is_proposal = is_untouched and status.lower() != "chosen"
            rows.append(_Row(number, _GUARD.sub("", cluster), size, name, cells_id.lower(), is_proposal))
    if not rows:
        raise ValueError(f"{path} has no rows of clusters.")
    file.check_spelling(row.name for row in rows)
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
        elif row.cells_id not in ("", ids[fitting[0]]):
            problems.append(f"{row} is of other cells")
        elif placed.setdefault(fitting[0], row).name != row.name:
            problems.append(f"{row} names a cluster that is {placed[fitting[0]].name!r} already")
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
