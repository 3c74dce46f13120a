import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest
import scanpy as sc
from helpers import blood, planted, run, unshared
from hypothesis import settings

import scloco
from scloco._base.execution import executing

mpl.use("agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture
def executor():
    with executing(1) as one_thread:
        yield one_thread


@pytest.fixture
def adata():
    """Three types, with five planted markers each among 120 genes."""
    return planted()


@pytest.fixture(scope="session")
def _clean():
    return run(planted())


@pytest.fixture
def clean(_clean):
    """The result on `adata`, which untidy forms of it must give too."""
    return unshared(_clean)


@pytest.fixture(scope="session")
def _pbmc():
    adata = sc.datasets.pbmc68k_reduced()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("scloco.core.explanation.SETTLED", 0)
        scloco.tl.cluster_loco(adata, "bulk_labels")
    sc.tl.rank_genes_groups(adata, "bulk_labels", method="wilcoxon")
    return adata


@pytest.fixture
def pbmc(_pbmc):
    """Real cells with a result of ours and one of Wilcoxon's. Four labels contain a slash."""
    return unshared(_pbmc)


@pytest.fixture
def log(caplog):
    """What scanpy's logger says, at verbosity "info"."""
    logger, verbosity = sc.settings._root_logger, sc.settings.verbosity
    sc.settings.verbosity = 2
    logger.addHandler(caplog.handler)
    yield caplog
    logger.removeHandler(caplog.handler)
    caplog.handler.setLevel(0)  # pytest keeps one handler, whose level scanpy sets along with its verbosity
    sc.settings.verbosity = verbosity


@pytest.fixture(scope="session")
def _tree():
    adata = blood()
    scloco.tl.cluster_tree(adata, "cell_type")
    return adata


@pytest.fixture
def tree(_tree):
    return unshared(_tree)
