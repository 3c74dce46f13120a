"""What a call does to the process around it."""

import contextlib
import gc
import os
import subprocess
import sys
import threading
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest
import scanpy as sc
from helpers import planted
from threadpoolctl import threadpool_info, threadpool_limits
from tqdm import tqdm

import scloco
from scloco._base import execution
from scloco._base.compile import announcing_compiles
from scloco.core.rounds import Rounds
from scloco.data import columns
from scloco.tl import _cluster_loco, _running


def in_a_fresh_process(script, **environment):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert finished.returncode == 0, finished.stderr


def test_importing_changes_no_setting_of_another_library():
    in_a_fresh_process("""
import matplotlib, numpy, scanpy

def settings():
    public = [name for name in dir(scanpy.settings) if not name.startswith(("_", "model_"))]
    named = {name: getattr(scanpy.settings, name) for name in public}
    plain = {name: (type(value), repr(value)) for name, value in named.items() if not callable(value)}
    assert "n_jobs" in plain
    was_set = set(getattr(scanpy.settings, "model_fields_set", ()))
    return plain, was_set, numpy.geterr(), numpy.get_printoptions(), repr(dict.items(matplotlib.rcParams))

before = settings()
import scloco
assert settings() == before
""")


def test_without_numbas_compiler_the_plain_engine_runs():
    script = """
import scloco
from helpers import run, top, truth
adata = scloco.datasets.planted_markers((20, 20), 12, n_markers=2)
adata.X = adata.X.log1p()
run(adata, n_patches=60)
assert all(genes <= truth(adata)[group] for group, genes in top(adata, 1).items())
"""
    in_a_fresh_process(script, NUMBA_DISABLE_JIT="1")


def test_overlapping_calls_leave_threads_and_warning_filters_as_they_were():
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))

    def call(began, wait_for):
        def error(labels, probabilities):
            if len(labels) > 6:  # not the check before the run
                began.set()
                assert wait_for.wait(60)
            return probabilities[:, 0]

        scloco.tl.cluster_loco(planted_cells.copy(), "cell_type", method="mp", n_patches=300, error=error)

    planted_cells = planted()
    with threadpool_limits(2), warnings.catch_warnings(), ThreadPoolExecutor(2) as pool:
        warnings.simplefilter("ignore")
        before = list(warnings.filters), [each["num_threads"] for each in threadpool_info()]
        first = pool.submit(call, first_began, second_began)
        first_began.wait(60)
        second = pool.submit(call, second_began, first_ended)
        first.result()
        first_ended.set()
        second.result()
        assert (list(warnings.filters), [each["num_threads"] for each in threadpool_info()]) == before


@pytest.mark.parametrize("tool", ["audit_clusters", "select_panel"])
def test_scanpys_n_jobs_holds_once_it_is_set(adata, tool, monkeypatch):
    asked, executing = [], _running.executing
    monkeypatch.setattr(
        _running, "executing", lambda n_jobs, *a, **k: asked.append(n_jobs) or executing(n_jobs, *a, **k)
    )
    call, before = getattr(scloco.tl, tool), sc.settings.n_jobs
    call(adata, "cell_type")
    sc.settings.n_jobs = 2
    try:
        call(adata, "cell_type")
        call(adata, "cell_type", n_jobs=3)
    finally:
        sc.settings.n_jobs = before
        getattr(sc.settings, "model_fields_set", set()).discard("n_jobs")
    assert asked == [None, 2, 3]


@pytest.mark.parametrize(
    ("tool", "options"),
    [
        ("cluster_loco", {"n_top": 10}),
        ("cluster_loco", {"n_top": 10, "reference": "nearest"}),
        ("select_panel", {}),
        ("cluster_tree", {}),
    ],
)
def test_the_progress_bar_only_moves_forward(adata, monkeypatch, log, tool, options):
    shares = []

    class Watched(tqdm):
        def update(self, n):
            super().update(n)
            shares.extend([] if self.disable else [self.n / self.total])

    monkeypatch.setattr(execution, "tqdm", Watched)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with warnings.catch_warnings(action="ignore"):
        getattr(scloco.tl, tool)(adata, "cell_type", **options)
    assert shares == sorted(shares)
    assert len(set(shares)) > 20
    assert 0.5 < shares[-1] <= 1


@pytest.mark.parametrize("through", ["map", "ticker"])
def test_long_work_on_a_thread_ends_with_an_interrupted_call(through):
    began, steps = threading.Event(), []

    def step(n):
        steps.append(n)
        began.set()
        time.sleep(0.01)

    def work(alone):
        tick = alone.ticker(500)
        return list(alone.map(step, range(500))) if through == "map" else [(step(n), tick()) for n in range(500)]

    with contextlib.suppress(KeyboardInterrupt), execution.executing(1) as executor:
        executor.meanwhile(work)
        began.wait(60)
        raise KeyboardInterrupt
    assert 0 < len(steps) < 500


def test_the_working_sample_and_the_screening_scores_are_freed_before_the_tables_are_made(adata, monkeypatch):
    held, alive, run, tabulate = [], {}, Rounds.run, _cluster_loco.rank_genes

    def watched_run(self, sample, *args, **options):
        alive["screening"] = [each() is not None for each in held[1::2]]
        outcome = run(self, sample, *args, **options)
        held.extend(map(weakref.ref, (sample, outcome.scores)))
        return outcome

    def watched_tabulate(*args):
        gc.collect()
        alive["sample"] = held[0]() is not None
        return tabulate(*args)

    monkeypatch.setattr(Rounds, "run", watched_run)
    monkeypatch.setattr(_cluster_loco, "rank_genes", watched_tabulate)
    with warnings.catch_warnings(action="ignore"):
        scloco.tl.cluster_loco(adata, "cell_type", n_top=10)
    assert alive["screening"]
    assert not any(alive["screening"])
    assert not alive["sample"]


@pytest.mark.parametrize("is_terminal", [False, True])
def test_the_progress_bar_stays_out_of_a_log_file(monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    assert execution._progress_bar(shown=True).disable != is_terminal


def test_compiling_is_announced_once():
    said = []
    with announcing_compiles(lambda: said.append(1)):
        numba.njit(lambda: 1)()
        assert not said
        for signature in ("i4", "i8"):
            numba.njit(f"void({signature}[:], f4[:], i8[:])")(columns._count.py_func)
    assert len(said) == 1
