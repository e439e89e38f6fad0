"""Threads for kernels that release the GIL."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

T = TypeVar("T")
R = TypeVar("R")

# Numba's count follows CPU affinity and the NUMBA_NUM_THREADS variable.
THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def threaded_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Results in the order of `items`, so that sums do not depend on the number of threads."""
    pool = ThreadPoolExecutor(THREADS)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
