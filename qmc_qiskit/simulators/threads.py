"""A plain thread pool for the kernels, which keeps clear of Aer's OpenMP runtime."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import joblib

_cores = functools.cache(joblib.cpu_count)


def default_threads() -> int:
    """All usable cores, or `OMP_NUM_THREADS`, which joblib and Dask set in their workers."""
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or _cores())


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child inherits no threads."""
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="qmc_qiskit")


def split(kernel: Callable[..., None], args: tuple[Any, ...], n_groups: int, threads: int) -> None:
    """Call `kernel(*args, start, stop)` on `threads` even shares of the groups."""
    if threads <= 1:
        kernel(*args, 0, n_groups)
        return
    edges = [n_groups * share // threads for share in range(threads + 1)]
    pool = _pool(os.getpid())
    others = [pool.submit(kernel, *args, *edges[i : i + 2]) for i in range(1, threads)]
    kernel(*args, *edges[:2])
    for share in others:
        share.result()
