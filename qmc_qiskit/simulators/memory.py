"""Memory for the kernels' vectors."""

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.simulators.compiling import allocating_helper, allocating_kernel, helper
from qmc_qiskit.simulators.vectors import VECTOR_BYTES, lane_count, splat, store


@allocating_helper
def new_vectors(like: Array, count: int) -> Array:
    """Uninitialised room for `count` vectors, aligned so that none straddles two cache lines."""
    return aligned(np.empty((count + 1) * lane_count(like), like.dtype))


@allocating_kernel
def aligned(buffer: Array) -> Array:
    """The aligned vectors in a buffer that has room for one more. An empty one stays empty."""
    skip = (-np.int64(buffer.ctypes.data) % VECTOR_BYTES) // buffer.itemsize  # To the next line.
    return buffer[skip : skip + max(len(buffer) - lane_count(buffer), 0)]


@helper
def clear(vectors: Array) -> None:
    for v in range(len(vectors) // lane_count(vectors)):
        store(vectors, v, splat(vectors, 0.0))
