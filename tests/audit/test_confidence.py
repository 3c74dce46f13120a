"""Each cell's held-out probability of its label."""

import numpy as np
import pytest
from helpers import KEY, planted, run

import scloco


@pytest.mark.parametrize("max_cells", [None, 120])
def test_confidence_singles_out_mislabelled_cells(max_cells):
    adata = planted(n_markers=15)
    adata.obs.loc[["cell0", "cell1", "cell2"], "cell_type"] = ["type 1", "type 2", np.nan]
    run(adata, method=scloco.RampartLOCO(n_patches=200, max_cells=max_cells), confidence=True)
    confidence = adata.obs[f"{KEY}_confidence"]
    assert confidence.iloc[:2].max() < 0.1
    assert list(confidence.index[confidence.isna()]) == ["cell2"]
    assert confidence.median() > 0.95


def test_confidence_is_batch_corrected_outside_the_working_sample_too():
    adata = planted(n_markers=15)
    adata.obs["batch"] = np.arange(adata.n_obs) % 2
    adata.X = adata.X.toarray() + 3 * np.outer(adata.obs["batch"], adata.var["marker_of"] == "type 2")
    run(adata, method=scloco.RampartLOCO(n_patches=200, max_cells=120), batch_key="batch", confidence=True)
    assert adata.obs[f"{KEY}_confidence"].quantile(0.1) > 0.9
