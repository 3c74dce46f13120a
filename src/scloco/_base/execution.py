"""Where tasks run: on this machine's threads, or on a dask cluster. Results always come in task order."""

import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

import joblib
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from scloco._base.remote import DaskRunner

T = TypeVar("T")
R = TypeVar("R")
# Results that `Executor.ahead` makes before they are used.
_AHEAD = 2
# The progress bar counts percent, and is not full until the call ends.
_BAR_TOTAL = 100
_BAR_LAST = 99.0
# How many rounds will follow is not known, so each takes this share of what is left of its stage.
_ROUND_SHARE = 0.2


@cache
def _pools(kind: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=kind)


def _serially(function: Callable[..., R], *args: Any) -> R:
    with _pools("openmp").limit(limits=1):
        return function(*args)


class _ProcessSettings:
    """BLAS on one thread, and quiet learners. Both hold for the whole process, so calls in threads share them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._undo.enter_context(_pools("blas").limit(limits=1))
                self._undo.enter_context(warnings.catch_warnings())
                # Some of thousands of random patches are bound to be degenerate.
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", "The number of unique classes is greater", UserWarning)
                warnings.filterwarnings("ignore", "Sending large graph", UserWarning)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._undo.close()


process_settings = _ProcessSettings()


class Executor:
    """Runs tasks in parallel. Make one with :func:`executing`."""

    def __init__(self, threads: ThreadPoolExecutor, client: Any, bar: tqdm, closing: threading.Event) -> None:
        self._threads = threads
        self._dask = None if client is None else DaskRunner(client)
        self._bar = bar
        self._stage_end = _BAR_LAST
        self._span: tuple[float, float] = (0, _BAR_TOTAL)
        self._closing = closing

    def stage(self, name: str, until: float) -> None:
        """Name what comes next, and the percentage that it may take the progress bar to."""
        self._bar.set_description_str(name, refresh=False)
        start, end = self._span
        self._stage_end = max(start + (end - start) * until / _BAR_TOTAL, self._bar.n)

    def restart_stages(self, until: float) -> None:
        """Fit the stages that follow, which count from 0 again, into the bar from here to a percentage."""
        self._span = (self._bar.n, until)

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Apply a function on local threads."""
        return self._threads.map(function, items)

    def ahead(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        """Like `map`, for large results: only a few are made before they are used."""
        waiting: deque[Future[R]] = deque()
        for item in items:
            waiting.append(self._threads.submit(function, item))
            if len(waiting) > _AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def meanwhile(self, work: Callable[["Executor"], R]) -> Future[R]:
        """Start work on one of the threads, and leave the others to what comes next.

        It suits work that is mostly Python, and so gains little from more threads.
        """
        return self._threads.submit(work, self.serial())

    def serial(self) -> "Executor":
        """Return an executor for work that is itself on one of the threads."""
        hidden_bar = tqdm(total=_BAR_TOTAL, disable=True)
        return _OnOneThread(self._threads, None, hidden_bar, self._closing)

    def tracked(self, results: Iterable[R], n_results: int, share: float = 1) -> Iterator[R]:
        """Pass results on, while the bar crosses a share of what is left of its stage. So it never runs backwards."""
        step = share * self._left_of_stage() / max(n_results, 1)
        for result in results:
            self._bar.update(step)
            yield result

    def ticker(self, n_steps: int) -> Callable[[], None]:
        """Return what long tasks call after each of their steps: it moves the bar, and ends them after a Ctrl-C."""
        step = self._left_of_stage() / max(n_steps, 1)
        lock = threading.Lock()

        def tick() -> None:
            self._stop_if_closing()
            with lock:
                self._bar.update(step)

        return tick

    def _left_of_stage(self) -> float:
        return max(self._stage_end - self._bar.n, 0)

    def _stop_if_closing(self) -> None:
        if self._closing.is_set():
            raise CancelledError

    def run(self, function: Callable[[T], None], items: Iterable[T]) -> None:
        """Apply a function that writes its own part of a result, and wait for all."""
        list(self.map(function, items))

    def map_bundles(
        self, function: Callable[[Any, Any], R], shared: object, bundles: Sequence[Any], parts: int = 1
    ) -> list[R]:
        """Apply ``function(shared, bundle)``, on the cluster if there is one. `shared` travels once.

        The bundles are one of so many `parts` of a step of the progress bar.
        """
        if self._dask is None:
            results = self.map(lambda bundle: function(shared, bundle), bundles)
        else:
            results = self._dask.map(_serially, function, shared, bundles)
        return list(self.tracked(results, len(bundles), share=_ROUND_SHARE / parts))


class _OnOneThread(Executor):
    """Runs its tasks itself: waiting for a pool from one of its own threads could be for ever."""

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        for item in items:
            self._stop_if_closing()
            yield function(item)

    ahead = map


def _progress_bar(*, shown: bool) -> tqdm:
    """Make a bar that appears only in calls that take a while, and never in a log file."""
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        total=_BAR_TOTAL,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}",
        leave=False,
        delay=2,
        mininterval=0.5,
        miniters=0,
        disable=not (shown and is_watched),
    )


@contextmanager
def executing(n_jobs: int | None = None, client: Any = None, *, progress: bool = False) -> Iterator[Executor]:
    """Open an executor. Libraries' own threads are off meanwhile, so results do not depend on `n_jobs`."""
    if n_jobs == 0:
        raise ValueError("n_jobs must be a number of threads, or None or -1 for one on each core.")
    with joblib.parallel_config("threading"):
        n_threads = joblib.effective_n_jobs(n_jobs or -1)
    # OpenMP's limit belongs to the thread that sets it.
    threads = ThreadPoolExecutor(n_threads, initializer=lambda: _pools("openmp").limit(limits=1))
    closing = threading.Event()
    with process_settings, _pools("openmp").limit(limits=1), _progress_bar(shown=progress) as bar:
        try:
            yield Executor(threads, client, bar, closing)
        finally:  # after an error or Ctrl-C, wait only for the tasks that have begun
            closing.set()
            threads.shutdown(cancel_futures=True)
