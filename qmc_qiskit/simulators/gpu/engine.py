"""The GPU's `Engine`. States stay on the card, and the CPU's kernels deal with the angles."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import triton
from numpy.typing import ArrayLike
from torch import Tensor

from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import AngleGradient, Angles
from qmc_qiskit.observables import PauliSet, ProjectorSet, Terms
from qmc_qiskit.simulators.engine import INITIAL_STATES, Subcircuits
from qmc_qiskit.simulators.gpu import kernels
from qmc_qiskit.simulators.gpu.passes import plan_passes
from qmc_qiskit.simulators.statevector import fusion, sweeps
from qmc_qiskit.simulators.statevector.program import plan

# Under Triton's interpreter, which serves the tests, the kernels run in the CPU's memory.
DEVICE = "cpu" if triton.knobs.runtime.interpret else "cuda"
# The bits of a tile, and the lowest bits that every tile spans. Narrower states are padded.
TILE_BITS, LOW_BITS = {"float64": 10, "float32": 11}, {"float64": 2, "float32": 3}
OPTIONS = {"num_warps": 4, "enable_fp_fusion": True}
BLOCK_BYTES, MAX_QUBITS = 2**30, 31
# A sweep holds the final states, a copy, the adjoints, and up to two arrays in between.
COPIES = 5
WAYS_OUT = "Use fewer qubits or rows at once, Native(device='cuda', dtype='float32'), or 'native'."


def count_free_bytes() -> int:
    """The card's free memory, with what PyTorch holds unused."""
    if DEVICE == "cpu":
        return COPIES * BLOCK_BYTES
    unused = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return torch.cuda.mem_get_info()[0] + unused


@contextlib.contextmanager
def _explain_full_card() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(f"The GPU's memory is full. {WAYS_OUT}") from error


class GpuEngine:
    """State b of a block belongs to row `b // M` and subcircuit `b % M`."""

    def __init__(self, circuits: Subcircuits, terms: Terms, dtype: str = "float64"):
        self._n_qubits, self._n_circuits = circuits.n_qubits, len(circuits.slots)
        self._terms, self._dtype, tile_bits = terms, getattr(torch, dtype), TILE_BITS[dtype]
        self._n_bits = max(circuits.n_qubits, tile_bits)
        self._n_tiles, self._tile_size = 1 << (self._n_bits - tile_bits), 1 << tile_bits
        # A tile also has a torque or a quaternion for each run.
        size = self._n_tiles * self._dtype.itemsize * (2 * self._tile_size + circuits.n_runs)
        free = count_free_bytes()
        if circuits.n_qubits > MAX_QUBITS or COPIES * size * self._n_circuits > free:
            raise MemoryError(
                f"States of {circuits.n_qubits} qubits do not fit the GPU, which has "
                f"{free / 2**30:.1f} GiB free. {WAYS_OUT}"
            )
        # A power of two, so that small changes in the free memory leave the sums in their order.
        self.block_states = 1 << (max(min(BLOCK_BYTES, free // COPIES) // size, 1).bit_length() - 1)
        self._frame = fusion.Frame.start(self._n_bits)
        runs = fusion.address_runs(circuits.groups, self._frame)
        self._n_runs, self._passes, self._last_runs = len(runs), [], []
        for own, basis, free_bits in plan_passes(runs, self._n_bits, tile_bits, LOW_BITS[dtype]):
            steps = [(at, *fusion.address_in_tile(runs[at], basis), runs[at].read) for at in own]
            tables = steps, fusion.span(basis), fusion.span(free_bits)
            self._passes.append((*(_upload(table, torch.int32) for table in tables), len(own)))
            self._last_runs.append(max(own, default=INITIAL_STATES))
        # Only the program's rotations are used, so it gets the term that is cheapest to plan.
        unread = PauliSet(["Z" * circuits.n_qubits])
        self._program = plan(circuits, unread, np.dtype(float))[0].without_passes()

    @_explain_full_card()
    def run(self, angles: Angles, *, keep: bool) -> tuple[Array, tuple[Tensor, Tensor] | None]:
        states, quaternions = self._evolve(angles)
        if isinstance(self._terms, ProjectorSet):
            values = states[:, self._projected].square_().sum((2, 3), dtype=torch.float64)
        else:
            shares = states.new_empty(len(states), len(self._terms), self._n_tiles)
            self._launch(kernels.read_paulis, states, self._paulis, shares, len(self._terms))
            values = shares.sum(2, dtype=torch.float64)
        kept = (states, quaternions) if keep else None
        return values.numpy(force=True).reshape(len(angles.rows), -1), kept

    @_explain_full_card()
    def pull_back(
        self, angles: Angles, kept: tuple[Tensor, Tensor], first_run: int, cotangent: Array
    ) -> AngleGradient:
        source, quaternions = kept
        adjoints = self._start_adjoints(source, cotangent.reshape(len(source), -1))
        states = torch.empty_like(source)
        torques = source.new_zeros(self._n_runs, len(source), 3, self._n_tiles)
        wanted = [at for at, last in enumerate(self._last_runs) if last >= first_run]
        for at in reversed(range(min(wanted, default=len(self._passes)), len(self._passes))):
            arguments = source, states, adjoints, torques, quaternions, *self._passes[at]
            is_end = at == wanted[0] and first_run != INITIAL_STATES
            self._launch(kernels.undo_pass, *arguments, len(source), is_end=int(is_end))
            source = states
        summed = torques.sum(3, dtype=torch.float64).numpy(force=True)
        totals = np.zeros(len(angles.shared)), np.zeros(angles.rows.shape)
        by_slot = sweeps.differentiate_runs(self._program, (angles.shared, angles.rows), summed)
        sweeps.add_to_slots(self._program[0], *by_slot, *totals)
        if first_run != INITIAL_STATES:
            return AngleGradient(*totals)
        return AngleGradient(*totals, 2 * self._download(adjoints[:, : 1 << self._n_qubits]))

    @_explain_full_card()
    def states(self, angles: Angles) -> Array:
        return self._download(self._evolve(angles)[0][:, self._locate(range(self._n_qubits))])

    def _evolve(self, angles: Angles) -> tuple[Tensor, Tensor]:
        fused = sweeps.quaternions(self._program, (angles.shared, angles.rows))
        quaternions, given = _upload(fused, self._dtype), angles.initial_states
        states = quaternions.new_empty(len(angles.rows) * self._n_circuits, 1 << self._n_bits, 2)
        if given is not None:
            vectors = _upload(given.reshape(len(states), -1), torch.complex128)
            vectors = vectors / torch.linalg.vector_norm(vectors, dim=1, keepdim=True)
            states.zero_()[:, : 1 << self._n_qubits] = torch.view_as_real(vectors)
        for at, tables in enumerate(self._passes):
            arguments = states, quaternions, *tables, len(states)
            self._launch(kernels.apply_pass, *arguments, is_end=int(at == 0 and given is None))
        return states, quaternions

    def _start_adjoints(self, states: Tensor, cotangent: Array) -> Tensor:
        weights = _upload(cotangent, self._dtype)
        if isinstance(self._terms, ProjectorSet):
            adjoints, projected = torch.zeros_like(states), states[:, self._projected]
            adjoints[:, self._projected] = projected.mul_(weights[:, :, None, None])
        else:
            adjoints, n_terms = torch.empty_like(states), len(self._terms)
            self._launch(kernels.sum_paulis, states, self._paulis, weights, adjoints, n_terms)
        return adjoints

    def _launch(self, kernel: Any, states: Tensor, *arguments: Any, **flags: int) -> None:
        launch = kernel[(len(states) * self._n_tiles,)]
        launch(states, *arguments, self._n_tiles, **flags, SIZE=self._tile_size, **OPTIONS)

    @cached_property
    def _paulis(self) -> Tensor:
        masks = self._frame.pauli_masks(*self._terms.generators(self._n_qubits))
        return _upload(masks, torch.int32)

    @cached_property
    def _projected(self) -> Tensor:
        """For each projector, the stored indices of its amplitudes."""
        assert isinstance(self._terms, ProjectorSet)
        measured = self._terms.qubits
        others = [qubit for qubit in range(self._n_qubits) if qubit not in measured]
        return self._locate(measured)[: len(self._terms), None] ^ self._locate(others)

    def _locate(self, qubits: Sequence[int]) -> Tensor:
        """The stored index of each basis state of some qubits, with the others in |0>."""
        flips = [self._frame.flips[qubit] for qubit in qubits]
        low, high = (_upload(fusion.span(part), torch.int64) for part in (flips[:16], flips[16:]))
        return (high[:, None] ^ low).ravel()

    def _download(self, states: Tensor) -> Array:
        vectors = torch.view_as_complex(states).numpy(force=True).astype(complex, copy=False)
        return vectors.reshape(-1, self._n_circuits, 1 << self._n_qubits)


def _upload(values: ArrayLike, dtype: torch.dtype) -> Tensor:
    return torch.from_numpy(np.require(values, requirements=["C", "W"])).to(DEVICE, dtype)
