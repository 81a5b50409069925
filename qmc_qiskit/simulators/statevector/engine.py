"""The simulator as the backends use it: NumPy arrays in and out."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
from numpy.typing import DTypeLike

from qmc_qiskit import checks
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import Angles, LoweredCircuit
from qmc_qiskit.observables import Terms
from qmc_qiskit.simulators.memory import aligned
from qmc_qiskit.simulators.statevector import members, sweeps, teams
from qmc_qiskit.simulators.statevector.fusion import Frame
from qmc_qiskit.simulators.statevector.program import plan
from qmc_qiskit.simulators.statevector.terms import TermTable, pauli_table, projector_table
from qmc_qiskit.simulators.threads import default_threads, split
from qmc_qiskit.simulators.vectors import VECTOR_BYTES

MAX_BLOCK_ROWS = 8192
# A sweep that goes back so far also differentiates by the states that it started from.
TO_THE_START = -1
# A thread is worth waking for about this many vector updates (100 microseconds).
WORK_PER_THREAD = 40_000


class Simulator:
    """Simulates one circuit for blocks of rows.

    Args:
        circuit: The lowered circuit.
        dtype: `float64` or `float32`.
        threads: By default all usable cores.

    Attributes:
        block_rows: How many rows to pass at once. It never depends on `threads`, so neither
            does any rounding.
    """

    # How many times over a block's states are held at once.
    held_copies = 1
    # Whether `run_members` may stand in for `run`.
    runs_members = True

    def __init__(
        self, circuit: LoweredCircuit, *, dtype: DTypeLike = np.float64, threads: int | None = None
    ):
        n_qubits = circuit.n_qubits
        self.n_qubits, self.dtype = n_qubits, np.dtype(dtype)
        self.threads = threads or default_threads()
        state_bytes = (2 * self.dtype.itemsize) << n_qubits
        rows = max(2**24 // state_bytes, min(16, 2**29 // state_bytes), 1)
        self.block_rows = min(rows, MAX_BLOCK_ROWS)
        # Each row keeps its state, and each thread works on a copy and an adjoint state.
        checks.fits_in_memory(
            state_bytes
            * (self.held_copies * self.block_rows + 2 * min(self.threads, self.block_rows)),
            f"The states of {n_qubits} qubits",
            "Use fewer qubits (encoding='linear' takes any number of features), "
            "Native(dtype='float32'), or shots on a device.",
        )
        self._program, self._frame = plan(circuit, self.dtype)
        self.n_runs = len(self._program.runs)
        self._tables = tuple(self._program)
        self._lanes = VECTOR_BYTES // self.dtype.itemsize
        self._group_rows = 1 if self._program.lane_bits else self._lanes
        self._work = (self.n_runs + 1) * (self._program.n_vectors + 8)
        self._team = teams.team_size(self._program, self.threads)
        self._state_size = 2 * self._program.n_vectors * self._lanes
        self._no_states = np.empty(0, self.dtype)

    def term_table(self, terms: Terms) -> TermTable:
        """Prepare terms for `run`, `read` and `pull_back`."""
        return terms.read_with(
            partial(pauli_table, self._frame), partial(projector_table, self._program, self._frame)
        )

    def distribution(self, qubits: tuple[int, ...]) -> TermTable:
        """Prepare to read the probability of every outcome on `qubits`."""
        return projector_table(self._program, self._frame, qubits, 1 << len(qubits))

    def run(self, angles: Angles, terms: TermTable, *, keep: bool) -> tuple[Array, Array]:
        """The (N, K) values and, with `keep`, the states in the simulator's own layout."""
        states = self._new_states(len(angles.rows)) if keep else self._no_states
        return self._forward(angles, terms, states, True), states

    def read(self, angles: Angles, terms: TermTable, states: Array) -> Array:
        """The (N, K) values of states that are already computed."""
        return self._forward(angles, terms, states, False)

    def first_run(self, wanted: Array, *, starts: bool = False) -> int:
        """How far back a sweep must go for the slots marked in `wanted`, and for any `starts`."""
        if starts:
            return TO_THE_START
        needed = np.isin(self._program.rotations[:, 1], np.flatnonzero(wanted))
        first = needed.argmax() if needed.any() else len(needed)
        return int(np.searchsorted(self._program.runs[:, 1], first, side="right"))

    def pull_back(
        self, angles: Angles, terms: TermTable, states: Array, first_run: int, cotangent: Array
    ) -> Angles:
        """The gradient of `sum(cotangent * values)`, from one adjoint sweep.

        With a `first_run` of `TO_THE_START` it includes that of the given starting states.
        """
        shared, rows, _ = angles
        adjoints = np.zeros_like(states) if first_run == TO_THE_START else None
        n_groups = -(-len(rows) // self._group_rows)
        by_shared, by_row = np.empty((n_groups, len(shared))), np.empty(rows.shape)
        inputs = self._tables, tuple(terms), shared, rows, states, np.ascontiguousarray(cotangent.T)
        args = (*inputs, max(first_run, 0), by_shared, by_row, adjoints)
        if self._team and len(rows) == 1:
            teams.backward(self._team, *args)
        else:
            split(sweeps.backward, args, n_groups, self._threads(n_groups, 3 * self._work))
        sweeps.add_up(by_shared)
        if adjoints is None:
            return Angles(by_shared[0], by_row)
        by_start = 2 * self._vectors(adjoints, len(rows), self._first_order)
        return Angles(by_shared[0], by_row, by_start[:, None])

    def run_members(
        self, angles: Angles, slots: Angles, terms: TermTable, *, keep: bool
    ) -> tuple[Array, Array]:
        """`run` for M members, with (N, M * K) values.

        Args:
            angles: Those of the circuit of all members.
            slots: For each member, where `angles` has its own: shapes (M, S) and (M, R).
            terms: The terms of one member.
            keep: Whether to keep the states.
        """
        n_members, n_rows = len(slots.rows), len(angles.rows)
        n_groups = -(-n_rows // self._group_rows)
        size = n_groups * self._state_size + self._lanes if keep else 0
        states = np.empty((n_members, size), self.dtype)
        values = np.empty((n_members, terms.size, n_rows))
        args = self._tables, tuple(terms), *slots[:2], *angles[:2], states, self._group_rows, values
        split(members.forward, args, n_groups, self._threads(n_groups, n_members * self._work))
        return values.reshape(-1, n_rows).T, states

    def pull_back_members(
        self,
        angles: Angles,
        slots: Angles,
        terms: TermTable,
        states: Array,
        first_run: int,
        cotangent: Array,
    ) -> Angles:
        """`pull_back` for what `run_members` gave."""
        n_groups = -(-len(angles.rows) // self._group_rows)
        by_shared, by_row = np.zeros((n_groups, len(angles.shared))), np.zeros(angles.rows.shape)
        inputs = self._tables, tuple(terms), *slots[:2], *angles[:2], states, self._group_rows
        args = *inputs, np.ascontiguousarray(cotangent), first_run, by_shared, by_row
        threads = self._threads(n_groups, 3 * len(states) * self._work)
        split(members.backward, args, n_groups, threads)
        sweeps.add_up(by_shared)
        return Angles(by_shared[0], by_row)

    def quaternions(self, angles: Angles) -> Array:
        """Shape (4, N, runs). Each run of rotations as the matrix `w - i(xX + yY + zZ)`."""
        return sweeps.quaternions(self._tables, angles.shared, angles.rows)

    def to_statevectors(self, states: Array, n_rows: int) -> Array:
        """The (N, 2^n) amplitudes in Qiskit's order."""
        return self._vectors(states, n_rows, self._order)

    def _vectors(self, states: Array, n_rows: int, order: Array) -> Array:
        parts = aligned(states).reshape(-1, self._program.n_vectors, 2, self._lanes)
        stored = parts[:, :, 0] + 1j * parts[:, :, 1]
        if not self._program.lane_bits:
            stored = stored.transpose(0, 2, 1)
        vectors = np.empty((n_rows, 1 << self.n_qubits), dtype=np.complex128)
        vectors[:, order] = stored.reshape(-1, 1 << self.n_qubits)[:n_rows]
        return vectors

    def from_statevectors(self, vectors: Sequence[Array] | Array) -> Array:
        """The inverse of `to_statevectors`."""
        states = self._new_states(len(vectors))
        parts = aligned(states).reshape(-1, self._program.n_vectors, 2, self._lanes)
        if self._program.lane_bits:
            for part, vector in zip(parts, vectors, strict=True):
                stored = vector[self._order].reshape(-1, self._lanes)
                part[:, 0], part[:, 1] = stored.real, stored.imag
        else:
            ordered = np.asarray(vectors).T.take(self._order, axis=0)
            if missing := -len(vectors) % self._lanes:
                ordered = np.hstack([ordered, np.zeros((len(ordered), missing))])
            parts[:] = (
                ordered.view(float).reshape(-1, len(parts), self._lanes, 2).transpose(1, 0, 3, 2)
            )
        return states

    @cached_property
    def _order(self) -> Array:
        """The basis state at each stored index."""
        return self._frame.outcomes(range(self.n_qubits), range(self.n_qubits))

    @cached_property
    def _first_frame(self) -> Frame:
        return Frame.start(self.n_qubits, self._frame.mixers)

    @cached_property
    def _first_order(self) -> Array:
        """As `_order`, before the first gate."""
        return self._first_frame.outcomes(range(self.n_qubits), range(self.n_qubits))

    @cached_property
    def _first_places(self) -> tuple[Array, Array]:
        """The same by vector and by lane."""
        table = projector_table(self._program, self._first_frame, range(self.n_qubits), 0)
        return table.outcomes, table.lane_outcomes

    def _forward(self, angles: Angles, terms: TermTable, states: Array, evolve: bool) -> Array:
        shared, rows, given = angles
        starts = None
        if given is not None:
            starts = np.ascontiguousarray(given[:, 0]), np.empty(len(rows)), *self._first_places
        n_groups = -(-len(rows) // self._group_rows)
        # Class-major, so that NumPy's reductions over the few classes run along whole rows.
        values = np.empty((terms.size, len(rows)))
        tables, threads = (self._tables, tuple(terms)), self._threads(n_groups, self._work)
        if self._team and len(rows) == 1:
            teams.forward(self._team, *tables, shared, rows, starts, states, evolve, values)
        elif evolve:
            split(
                sweeps.forward, (*tables, shared, rows, starts, states, values), n_groups, threads
            )
        else:
            split(sweeps.read, (*tables, states, values), n_groups, threads)
        return values.T

    def _new_states(self, n_rows: int) -> Array:
        """A buffer for `aligned`. NumPy makes it, since it asks for huge pages for a large one."""
        n_groups = -(-n_rows // self._group_rows)
        return np.empty(n_groups * self._state_size + self._lanes, self.dtype)

    def _threads(self, n_groups: int, work: int) -> int:
        worthwhile = n_groups * work // WORK_PER_THREAD
        return worthwhile and min(self.threads, n_groups, worthwhile)
