"""Lists of genes, in the forms that people hold them."""

import numpy as np
import pandas as pd
import pytest
from helpers import planted

import scloco
from scloco.inputs.genes import GeneIndex
from scloco.inputs.lists import read_genes, read_lists

INDEX = GeneIndex(["MS4A1", "CD79A", "CD3D", "T", "GNLY", "Ab1", "AB1", "odd name"], {})
EXPECTED = {"B": ["MS4A1", "CD79A"], "T": ["CD3D"], "naïve NK": ["GNLY"]}
LONG = pd.Series(EXPECTED).explode().rename_axis("cell type").reset_index(name="gene")
WIDE = pd.DataFrame({"B": ["MS4A1", "CD79A"], "T": ["CD3D", None], "naïve NK": ["", "GNLY"]})


def found(source):
    return {name: list(each.found) for name, each in read_lists("known_markers", source, INDEX).items()}


@pytest.mark.parametrize(
    "source",
    [
        {"B ": [" MS4A1", "CD79A", "", np.nan, "MS4A1"], "T": "CD3D", "naïve NK": {"GNLY"}, "empty": []},
        {"B": "MS4A1, CD79A", "T": np.array(["Cd3d"]), "naïve NK": ("gnly;",)},
        {"B": "MS4A1, CD79A.", "T": "CD3D", "nai\u0308ve\u00a0NK": "GNLY"},
        pd.Series(EXPECTED),
        pd.Series(EXPECTED).explode(),
        LONG,
        LONG[["gene", "cell type"]].assign(source="a paper", organ="blood", weight=1.0),
        LONG.set_axis(["source", "target"], axis=1),
        LONG.set_axis(["name", "Official gene symbol"], axis=1),
        LONG.set_index("cell type"),
        LONG.replace({"cell type": {"T": "T "}}).set_axis(["cell type", "x"], axis=1),
        pd.DataFrame({"cell type": list(EXPECTED), "markers": ["MS4A1,CD79A", "CD3D", "GNLY"]}),
        WIDE,
        pd.DataFrame.from_dict(EXPECTED, orient="index"),
    ],
)
def test_every_form_gives_the_same_lists(source):
    assert found(source) == EXPECTED


@pytest.mark.filterwarnings("ignore:.*does not say how its letters are encoded")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lists.gmt", "B\tna\tMS4A1\tCD79A\t\r\n\r\nT\t\tCD3D\nnaïve NK\tsome words\tGNLY\n"),
        ("lists.csv", LONG.to_csv(index=False)),
        ("lists.csv", LONG.to_csv()),
        ("lists.csv", LONG.to_csv(index=False, header=False)),
        ("lists.csv", "My markers;\n\n" + LONG.to_csv(index=False, sep=";") + ";\n"),
        ("lists.tsv", WIDE.to_csv(index=False, sep="\t")),
    ],
)
def test_files(tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding)
    assert found(tmp_path / name) == found(str(tmp_path / name)) == EXPECTED


def test_what_cannot_be_named_lists_is_refused(tmp_path):
    for source in (["CD3D"], "CD3D", pd.Series(["CD3D"]), {"T": {"CD4": ["CD3D"]}}):
        with pytest.raises(TypeError, match="its genes"):
            found(source)
    with pytest.raises(ValueError, match="without a list's name, such as 'CD79A'"):
        found(LONG.assign(**{"cell type": ["B", None, "T", "NK"]}))
    (tmp_path / "lists.gmt").write_text("B MS4A1 CD79A\n")
    with pytest.raises(ValueError, match="with tabs"):
        found(tmp_path / "lists.gmt")


def test_case_is_ignored_only_where_that_is_unambiguous():
    genes = read_genes("include", ["ab1", "Ab1", "cd3d", "odd name"], INDEX)
    assert (list(genes.found), genes.missing) == (["Ab1", "CD3D", "odd name"], ["ab1"])


def test_a_table_or_a_file_of_genes_to_exclude_is_read_whole(tmp_path):
    adata = planted()
    markers = adata.var_names[adata.var["marker_of"].notna()]
    (tmp_path / "genes.txt").write_text("\n".join(markers))
    for exclude in (pd.DataFrame({"gene": markers, "why": "no probe"}), pd.Series(markers), tmp_path / "genes.txt"):
        scloco.tl.select_panel(adata, "cell_type", n_genes=3, exclude=exclude)
        assert adata.uns["panel"]["params"]["n_excluded"] == len(markers)
        assert not scloco.get.panel(adata)["gene"].isin(markers).any()


def test_an_empty_file_is_refused_as_such(tmp_path):
    (tmp_path / "lists.csv").write_text("cell type,gene\n")
    with pytest.raises(ValueError, match="holds no genes"):
        found(tmp_path / "lists.csv")
