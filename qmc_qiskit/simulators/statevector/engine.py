"""The compiled `Engine`: NumPy arrays in and out."""

from functools import cached_property

import numpy as np

from qmc_qiskit import checks
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import AngleGradient, Angles
from qmc_qiskit.observables import Terms
from qmc_qiskit.simulators.engine import INITIAL_STATES, Subcircuits
from qmc_qiskit.simulators.statevector import sweeps, teams
from qmc_qiskit.simulators.statevector.fusion import Frame
from qmc_qiskit.simulators.statevector.program import locate_outcomes, plan
from qmc_qiskit.simulators.threads import default_threads, split
from qmc_qiskit.simulators.vectors import VECTOR_BYTES, align

MAX_BLOCK_STATES = 8192
# A thread is worth waking for about this many vector updates (100 microseconds).
WORK_PER_THREAD = 40_000


class CompiledEngine:
    """Keeps states in the kernels' layout. `held` counts the caller's copies of a block."""

    def __init__(
        self,
        circuits: Subcircuits,
        terms: Terms,
        *,
        dtype: str = "float64",
        threads: int | None = None,
        held: int = 1,
    ):
        self._qubits, self._n_circuits = range(circuits.n_qubits), len(circuits.slots)
        self._dtype, self.threads = np.dtype(dtype), threads or default_threads()
        size = (2 * self._dtype.itemsize) << circuits.n_qubits
        self.block_states = min(max(2**24 // size, min(16, 2**29 // size), 1), MAX_BLOCK_STATES)
        # Each row keeps its state, and each thread works on a copy and an adjoint state.
        checks.fits_in_memory(
            size * (held * self.block_states + 2 * min(self.threads, self.block_states)),
            f"The states of {circuits.n_qubits} qubits",
            "Use fewer qubits (encoding='linear' takes any number of features), "
            "Native(dtype='float32'), or shots on a device.",
        )
        self._program, self._frame = plan(circuits, terms, self._dtype)
        self._tables, self._lanes = tuple(self._program), VECTOR_BYTES // self._dtype.itemsize
        self._work = (len(self._program.runs) + 1) * (self._program.n_vectors + 8)
        self._team = teams.team_size(self._program, self.threads)
        self._no_states = np.empty(0, self._dtype)

    def run(self, angles: Angles, *, keep: bool) -> tuple[Array, Array]:
        if angles.initial_states is None:
            return self._forward(angles, None, True, keep)
        return self._forward(
            angles, _given(angles.initial_states, self._initial_places), True, keep
        )

    def read(self, angles: Angles, states: Array, *, keep: bool) -> tuple[Array, Array]:
        """As `run`, for (N, M, 2^n) final states that were computed elsewhere."""
        return self._forward(angles, _given(states, self._final_places), False, keep)

    def pull_back(
        self, angles: Angles, kept: Array, first_run: int, cotangent: Array
    ) -> AngleGradient:
        (shared, rows, _), slots, n_shared = angles, self._program.slots, self._program.n_shared
        n_groups = self._count_groups(len(rows))
        by_shared = np.zeros((n_groups, n_shared))
        by_row = np.zeros((len(slots), len(rows), slots.shape[1] - n_shared))
        adjoints = np.zeros_like(kept) if first_run == INITIAL_STATES else self._no_states
        final, out = (kept, np.ascontiguousarray(cotangent.T)), (by_shared, by_row, adjoints)
        arguments = self._tables, (shared, rows), final, first_run, out
        if self._team and n_groups == 1:
            teams.backward(self._team, *arguments)
        else:
            split(sweeps.backward, arguments, n_groups, self._count_threads(n_groups, 3))
        totals = np.zeros(len(shared)), np.zeros(rows.shape)
        sweeps.add_to_slots(slots, by_shared, by_row, *totals)
        if first_run != INITIAL_STATES:
            return AngleGradient(*totals)
        return AngleGradient(*totals, 2 * self._unpack(adjoints, len(rows), self._initial_places))

    def states(self, angles: Angles) -> Array:
        return self._unpack(self.run(angles, keep=True)[1], len(angles.rows), self._final_places)

    def quaternions(self, angles: Angles) -> Array:
        """Shape (runs, N, M, 4). Each run of rotations as the matrix `w - i(xX + yY + zZ)`."""
        return sweeps.quaternions(self._program.without_passes(), (angles.shared, angles.rows))

    def _forward(
        self, angles: Angles, given: tuple | None, evolve: bool, keep: bool
    ) -> tuple[Array, Array]:
        n_groups, states = self._count_groups(len(angles.rows)), self._no_states
        if keep:  # NumPy makes the buffer for `align`, since it asks for huge pages.
            states = np.empty(
                (2 * n_groups * self._program.n_vectors + 1) * self._lanes, self._dtype
            )
        # Term-major, so that NumPy's reductions over the few classes run along whole rows.
        values = np.empty((self._n_circuits * self._program.n_terms, len(angles.rows)))
        arguments = self._tables, (angles.shared, angles.rows), given, evolve, (values, states)
        if self._team and n_groups == 1:
            teams.forward(self._team, *arguments)
        else:
            split(sweeps.forward, arguments, n_groups, self._count_threads(n_groups, 1))
        return values.T, states

    def _unpack(self, states: Array, n_rows: int, places: tuple[Array, Array]) -> Array:
        """The (N, M, 2^n) amplitudes in Qiskit's order."""
        parts = align(states).reshape(-1, self._program.n_vectors, 2, self._lanes)
        stored, order = parts[:, :, 0] + 1j * parts[:, :, 1], np.bitwise_xor.outer(*places).ravel()
        if not self._program.lane_bits:
            stored, order = stored.transpose(0, 2, 1), places[0]
        vectors = np.empty((self._n_circuits, n_rows, len(order)), complex)
        vectors[:, :, order] = stored.reshape(self._n_circuits, -1, len(order))[:, :n_rows]
        return vectors.transpose(1, 0, 2)

    @cached_property
    def _initial_places(self) -> tuple[Array, Array]:
        frame = Frame.start(len(self._qubits), self._frame.mixers)
        return locate_outcomes(frame, self._qubits, self._lanes)

    @cached_property
    def _final_places(self) -> tuple[Array, Array]:
        return locate_outcomes(self._frame, self._qubits, self._lanes)

    def _count_groups(self, n_rows: int) -> int:
        return self._n_circuits * (n_rows if self._program.lane_bits else -(-n_rows // self._lanes))

    def _count_threads(self, n_groups: int, n_sweeps: int) -> int:
        worthwhile = n_groups * n_sweeps * self._work // WORK_PER_THREAD
        return worthwhile and min(self.threads, n_groups, worthwhile)


def _given(states: Array, places: tuple[Array, Array]) -> tuple:
    states = np.require(states, np.result_type(states, float), ["C", "W"])
    return states.view(float), places, np.empty(states.shape[:2]), int(states.dtype == complex)
