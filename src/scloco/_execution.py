"""Where tasks run: on this machine's threads, or on a dask cluster. Results always come in task order."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import joblib
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _serially(function: Callable[..., R], *args: Any) -> R:
    # OpenMP's limit belongs to the calling thread, so each task sets its own.
    with _thread_pools().limit(limits=1, user_api="openmp"):
        return function(*args)


class Executor:
    """Runs tasks in parallel. Make one with :func:`executing`."""

    def __init__(self, threads: ThreadPoolExecutor, client: Any, progress: tqdm) -> None:
        self._threads, self._client, self._progress = threads, client, progress
        self._sent: tuple[object, Any] = (None, None)

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Apply a function on local threads."""
        return self._threads.map(partial(_serially, function), items)

    def map_bundles(self, function: Callable[[Any, Any], R], shared: object, bundles: Sequence[Any]) -> list[R]:
        """Apply ``function(shared, bundle)``, on the cluster if there is one. `shared` travels once."""
        self._progress.total = self._progress.n + sum(map(len, bundles))
        if self._client is None:
            pending = self.map(lambda bundle: function(shared, bundle), bundles)
        else:
            if self._sent[0] is not shared:
                # A copy on every worker outlives the loss of any but the last.
                self._sent = shared, self._client.scatter([shared], broadcast=True, hash=False)[0]
            futures = [self._client.submit(_serially, function, self._sent[1], b, pure=False) for b in bundles]
            pending = (future.result() for future in futures)
        results = []
        for bundle, result in zip(bundles, pending, strict=True):
            results.append(result)
            self._progress.update(len(bundle))
        return results


@contextmanager
def executing(n_jobs: int | None = None, client: Any = None, *, progress: bool = False) -> Iterator[Executor]:
    """Open an executor. Libraries' own threads are off meanwhile, so results do not depend on `n_jobs`."""
    if n_jobs == 0:
        raise ValueError("n_jobs must be a number of threads, or None or -1 for one on each core.")
    with joblib.parallel_config("threading"):
        threads = ThreadPoolExecutor(joblib.effective_n_jobs(n_jobs or -1))
    with (
        _thread_pools().limit(limits=1),
        warnings.catch_warnings(),
        tqdm(total=0, unit=" patches", leave=False, delay=2, mininterval=0.5, disable=not progress) as bar,
    ):
        # Some of thousands of random patches are bound to be degenerate.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes is greater", UserWarning)
        try:
            yield Executor(threads, client, bar)
        finally:  # after an error or Ctrl-C, wait only for the tasks that have begun
            threads.shutdown(cancel_futures=True)
