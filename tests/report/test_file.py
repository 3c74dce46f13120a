"""What the report's file holds, and the sheet that comes back."""

import json
import pickle
import re

import numpy as np
import pytest

import scloco
from scloco.report import _embedding


def written(adata, tmp_path, **options):
    scloco.write_report(adata, tmp_path / "report.html", **options)
    text = (tmp_path / "report.html").read_text("utf-8")
    return text, json.loads(re.search(r'id="report">(.*?)</script>', text)[1])


def test_the_file_holds_no_barcode_no_path_and_no_unnamed_column(odd, tmp_path):
    before = pickle.dumps(odd.uns)
    text, _ = written(odd, tmp_path, gene_sets={"some": ["t_0"]})
    for private in ("BARCODE", "secret", "patient's name", '"donor"', tmp_path.name, "://"):
        assert private not in text
    assert pickle.dumps(odd.uns) == before
    assert '"donor"' in written(odd, tmp_path, composition="donor")[0]
    for n_with_barcode in (odd.n_obs, 30):
        odd.obs["barcode"] = odd.obs_names.where(np.arange(odd.n_obs) < n_with_barcode, "none")
        with pytest.raises(ValueError, match="differs from cell to cell"):
            written(odd, tmp_path, composition="barcode")


def test_a_subset_needs_a_tree_of_its_own(odd, tmp_path):
    with pytest.raises(ValueError, match="made on more cells"):
        written(odd[::2].copy(), tmp_path)


def test_the_embedding_is_a_sample_of_fixed_size_that_keeps_rare_clusters(odd, tmp_path, monkeypatch):
    monkeypatch.setattr(_embedding, "N_POINTS", 130)
    odd.obsm["X_umap"][:3] = np.nan
    sizes = [len(points) // 2 for points in written(odd, tmp_path)[1]["embedding"]["points"]]
    assert (sum(sizes), min(sizes)) == (130, 20)


def test_stored_gene_sets_are_shown_only_for_todays_clusters(odd, tmp_path):
    scloco.tl.gene_set_loco(odd, "donor", {"some": ["t_0"]}, key_added="of_donors")
    assert "sets" not in written(odd, tmp_path)[1]["clusters"][0]
    with pytest.raises(ValueError, match="no result of"):
        written(odd, tmp_path, gene_sets="of_donors")
    scloco.tl.gene_set_loco(odd, "cell_type", {"some": ["t_0"]}, key_added="mine")
    assert any(cluster["sets"] for cluster in written(odd, tmp_path)[1]["clusters"])


def test_a_refusal_leaves_an_earlier_file_whole(odd, tmp_path):
    text, _ = written(odd, tmp_path)
    with pytest.raises(KeyError, match="No embedding 'tsne'"):
        written(odd, tmp_path, basis="tsne")
    with pytest.raises(ValueError, match=r"end in \.html"):
        scloco.write_report(odd, tmp_path / "cells.h5ad")
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == [text]


@pytest.fixture
def numbered(adata):
    adata.obs["leiden"] = adata.obs["cell_type"].cat.rename_categories(["0", "1", "10"])
    adata.obs.loc[adata.obs_names[0], "leiden"] = np.nan
    return adata


def names_from(adata, tmp_path, text, encoding="utf-8"):
    (tmp_path / "names.csv").write_text(text, encoding)
    return scloco.read_names(adata, tmp_path / "names.csv", groupby="leiden")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "cluster,n_cells,name,note\n0,89,naïve\u00a0T,\n1,70,NA,\n10,50,naïve T,\n",
        'My names;;\n\nNote;Name ;N_cells;Cluster\n"a; b\nc"; naïve  T;50;10,0\n;NA;70,00;1\n;naïve T;89;0\n;;;\n',
        "\tcluster\tn_cells\tname\n0\t0.0\t89.0\tnaïve T\n1\t1.0\t70.0\tNA\n2\t10.0\t50.0\tnaïve T\n",
    ],
)
def test_a_sheet_reaches_the_right_cells_however_it_was_saved(numbered, tmp_path, text, encoding):
    names = names_from(numbered, tmp_path, text, encoding)
    assert names.index.equals(numbered.obs_names)
    assert list(names.cat.categories) == ["naïve T", "1"]
    assert list(names.cat.codes) == [-1] + [0] * 89 + [1] * 70 + [0] * 50


@pytest.mark.parametrize(("encoding", "name", "as_read"), [("cp1252", "naïve", "naïve"), ("cp1250", "buňky", "buòky")])
def test_names_in_a_windows_code_page_are_shown_as_they_were_read(numbered, tmp_path, encoding, name, as_read):
    with pytest.warns(UserWarning, match=f"'{as_read}'.*CSV UTF-8"):
        names = names_from(numbered, tmp_path, f"cluster,n_cells,name\n0,89,{name}\n", encoding)
    assert names.iloc[1] == as_read


def test_a_table_pasted_into_a_note_does_not_change_the_delimiter(numbered, tmp_path):
    pasted = "gene\t1\n" * 15
    names = names_from(numbered, tmp_path, f'cluster,n_cells,name,note\n0,89,A,"{pasted}"\n1,70,B,\n10,50,C,\n')
    assert list(names.cat.categories) == ["A", "B", "C"]


def test_a_cluster_without_a_name_keeps_its_label(numbered, tmp_path, log):
    names = names_from(numbered, tmp_path, "cluster,n_cells,name\n0,89,\n1,70,B\n")
    assert list(names.cat.categories) == ["0", "B", "10"]
    assert "no name to '0', '10'" in log.text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,90,A\n1,70,B", r"row 2 \(cluster '0'\) has 90 cells, and not 89"),
        ("0,89,A\n7,70,B", r"row 3 \(cluster '7'\) is no cluster"),
        ("0,89,A\n,,B", r"row 3 \(cluster ''\) is no cluster"),
        ("0,89,A\n0,89,B", "row 3 .* is 'A' already"),
        ("", "no rows"),
        ('0,89,A\n1,70,"B\n10,50,C', "row 3 begins with a quotation mark"),
    ],
)
def test_rows_that_cannot_be_placed_are_named(numbered, tmp_path, rows, message):
    with pytest.raises(ValueError, match=message):
        names_from(numbered, tmp_path, f"cluster,n_cells,name\n{rows}\n")


def test_another_file_is_refused(numbered, tmp_path):
    with pytest.raises(ValueError, match="no sheet of names"):
        names_from(numbered, tmp_path, "a,b\n1,2\n")
    with pytest.raises(ValueError, match="save it as CSV"):
        names_from(numbered, tmp_path, "PK\x03\x04cluster,n_cells,name")
