"""Memory for the kernels' vectors."""

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.simulators.compiling import kernel
from qmc_qiskit.simulators.vectors import VECTOR_BYTES, lane_count


@kernel
def new_vectors(like: Array, count: int) -> Array:
    """Uninitialised room for `count` vectors, aligned so that none straddles two cache lines."""
    lanes = lane_count(like)
    buffer = np.empty((count + 1) * lanes, like.dtype)
    skip = (-np.int64(buffer.ctypes.data) % VECTOR_BYTES) // buffer.itemsize  # To the next line.
    return buffer[skip : skip + count * lanes]
