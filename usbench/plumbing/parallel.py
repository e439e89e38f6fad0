"""An ordered map over threads that holds only a few items at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from usbench.plumbing.hardware import usable_cores

_MOST_THREADS = 8


def parallel_map[T, U](
    function: Callable[[T], U], items: Iterable[T], threads: int | None = None
) -> Iterator[U]:
    """`items` is consumed in the caller's thread. `Executor.map` would hold back results."""
    threads = threads or min(_MOST_THREADS, usable_cores())
    pending: deque[Future[U]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            while pending and (pending[0].done() or len(pending) > 4 * threads):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
