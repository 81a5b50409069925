"""The angles of a transpiled circuit, which are sums of its parameters and constants."""

from collections.abc import Sequence

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression
from scipy import sparse

from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.checks import Array


class LinearAngles:
    def __init__(self, angles: Sequence[ParameterExpression], parameters: Sequence[Parameter]):
        column = {parameter: index for index, parameter in enumerate(parameters)}
        slopes, self._offsets = {}, np.zeros(len(angles))
        for row, angle in enumerate(angles):
            for parameter in angle.parameters:
                if isinstance(slope := angle.gradient(parameter), ParameterExpression):
                    raise BackendError(f"Transpiling made the angle {angle}, which is not linear.")
                slopes[row, column[parameter]] = float(slope)
            self._offsets[row] = float(angle.bind(dict.fromkeys(angle.parameters, 0.0)))
        places, shape = np.array([*slopes], int).reshape(-1, 2).T, (len(angles), len(parameters))
        self._slopes = sparse.csr_array(([*slopes.values()], places), shape, float)
        self._slopes.eliminate_zeros()
        self._transposed = self._slopes.T.tocsr()
        self.used_columns = np.unique(self._slopes.indices)

    def __call__(self, values: Array) -> Array:
        """The angles, shape (A, B), for values of shape (B, P)."""
        angles = self._slopes @ values.T
        angles += self._offsets[:, None]
        return angles

    def pull_back(self, cotangent: Array) -> Array:
        """The (B, P) gradient of the values, from the (A, B) gradient of the angles."""
        return (self._transposed @ cotangent).T
