"""How the kernels are compiled."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.misc.appdirs import user_cache_dir

# Numba's disk cache watches only a kernel's own file, not those of the helpers compiled into it.
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
).hexdigest()[:12]


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function into its callers. It allocates nothing, so it counts no references."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(function, error_model="numpy", forceinline=True, **options)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point that releases the GIL.

    It is cached in `NUMBA_CACHE_DIR` or else in the user's cache folder, if that is writable.
    Numba's own default is the package's folder, where the files would outlive an uninstall and
    leave an empty package that hides the next install.
    """
    function.__qualname__ += f"_{_SOURCES}"
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    configured = numba.config.CACHE_DIR
    folder = numba.config.CACHE_DIR = configured or user_cache_dir("numba", appauthor=False)
    try:
        with contextlib.suppress(RuntimeError):  # Numba found no writable folder at all.
            cached = numba.njit(function, cache=True, **options)
            if Path(cached.stats.cache_path).is_relative_to(folder):
                return cached
    finally:
        numba.config.CACHE_DIR = configured
    return numba.njit(function, **options)
