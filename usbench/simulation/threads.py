"""Threads for kernels that release the GIL."""

from functools import partial

import numba

from usbench.plumbing.parallel import parallel_map

# Numba's count follows CPU affinity and the NUMBA_NUM_THREADS variable.
THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]

# Results come in order, so that sums do not depend on the number of threads.
threaded_map = partial(parallel_map, threads=THREADS)
