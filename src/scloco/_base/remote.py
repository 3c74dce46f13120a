"""Tasks on a dask cluster whose workers come and go."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

# Losses in a row, with no task finished between them, after which the tasks themselves are taken to be the cause.
_MAX_LOSSES = 4


class DaskRunner:
    """Sends what tasks share once, and again if the workers that held it are gone."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._shared: object = None
        self._sent: Any = None

    def map(self, run: Callable[..., Any], function: Any, shared: object, items: Sequence[Any]) -> Iterator[Any]:
        """Yield ``run(function, shared, item)`` for each item in turn. A failure cancels the tasks that are left."""
        from distributed import KilledWorker

        n_done = 0
        n_losses = 0
        while n_done < len(items):
            futures: list[Any] = []
            try:
                sent = self._send(shared, via_scheduler=n_losses > 0)
                futures = [self._client.submit(run, function, sent, item, pure=False) for item in items[n_done:]]
                for future in futures:
                    yield future.result()
                    n_done += 1
                    n_losses = 0
            except (CancelledError, KilledWorker, ConnectionError) as error:
                self._shared = None
                n_losses += 1
                if n_losses == _MAX_LOSSES or self._client.status != "running":
                    raise RuntimeError(
                        "The dask cluster keeps losing scloco's tasks. Its workers may be short of memory."
                    ) from error
            finally:
                if n_done < len(items) and self._client.status == "running":
                    self._client.cancel(futures)

    def _send(self, shared: object, *, via_scheduler: bool) -> Any:
        if self._shared is not shared:
            if via_scheduler or not self._client.nthreads():
                # The scheduler keeps a task's arguments, and can hand them to workers that do not exist yet.
                self._sent = self._client.submit(_unwrap, _Opaque(shared), pure=False)
            else:
                self._sent = self._client.scatter([shared], hash=False)[0]
            self._shared = shared
        return self._sent


class _Opaque:
    """Keeps dask from searching a dataclass's fields for tasks."""

    def __init__(self, content: object) -> None:
        self.content = content


def _unwrap(wrapped: _Opaque) -> object:
    return wrapped.content
