"""How the kernels are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# Numba's disk cache watches only a kernel's own file, not those of the helpers compiled into it.
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:12]


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function into its callers. It allocates nothing, so it counts no references."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(function, error_model="numpy", forceinline=True, **options)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point that releases the GIL, cached on disk if some folder is writable."""
    function.__qualname__ += f"_{_SOURCES}"
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:
        return numba.njit(function, **options)
