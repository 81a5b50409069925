"""Transpiling a model's circuits once for a target, and checking the result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from qiskit import QuantumCircuit
from qiskit.transpiler import Target, TranspilerError, generate_preset_pass_manager

from qmc_qiskit import checks
from qmc_qiskit.backends.base import BackendError, Problem, Runner, Work
from qmc_qiskit.backends.results import Estimate

DEFAULT_SHOTS = 1024


@dataclass(frozen=True, kw_only=True)
class Transpiling:
    """How circuits are fitted to a device.

    Args:
        layout: The physical qubit for each logical one. By default the transpiler chooses.
        optimization_level: Of Qiskit's preset pass manager.
        pass_manager: Your own, in place of the two above.
        qubit_wise: Group Pauli strings only where that needs no extra two-qubit gates, at the
            price of more bases.
    """

    layout: Sequence[int] | None = None
    optimization_level: int = 2
    pass_manager: Any = None
    qubit_wise: bool = False

    def __post_init__(self) -> None:
        checks.count("optimization_level", self.optimization_level, 0, 3)
        if self.layout is not None and self.pass_manager is not None:
            raise ValueError("Give either layout or pass_manager: a pass manager has its own.")
        if self.layout is not None:
            if not isinstance(self.layout, Iterable):
                raise ValueError(f"layout must be a list of qubits, got {self.layout!r}.")
            qubits = tuple(checks.count("layout", qubit, 0) for qubit in self.layout)
            object.__setattr__(self, "layout", qubits)

    @property
    def placing(self) -> tuple[Any, ...]:
        """These options as JSON."""
        return self.layout, self.optimization_level, self.pass_manager is None, self.qubit_wise


@dataclass(frozen=True, eq=False)
class Transpiled:
    """One circuit per basis, ready to run, each with its measurements."""

    circuits: list[QuantumCircuit]

    @cached_property
    def unmeasured(self) -> list[QuantumCircuit]:
        """The same gates without the measurements, as an Estimator takes them."""
        return [
            QuantumCircuit.from_instructions(
                [step for step in circuit.data if step.name not in ("measure", "barrier")],
                qubits=circuit.qubits,
            )
            for circuit in self.circuits
        ]

    @cached_property
    def measured_qubits(self) -> list[list[int]]:
        """Per basis, the physical qubit behind each classical bit, after all routing swaps."""
        return [_measured(circuit) for circuit in self.circuits]

    @cached_property
    def columns(self) -> list[list[int]]:
        """Per basis, the gate angle that each of the circuit's parameters takes."""
        return [[p.index for p in circuit.parameters] for circuit in self.circuits]

    @cached_property
    def n_active(self) -> int:
        """The most qubits that one circuit touches."""
        return max(len({q for step in c.data for q in step.qubits}) for c in self.unmeasured)

    @property
    def layout(self) -> tuple[int, ...] | None:
        return _layout(self.circuits[0])

    @property
    def depth(self) -> int:
        return max(circuit.depth() for circuit in self.circuits)

    @property
    def two_qubit_gates(self) -> int:
        return max(circuit.num_nonlocal_gates() for circuit in self.unmeasured)


def transpile(
    circuits: list[QuantumCircuit], target: Target | None, options: Transpiling
) -> Transpiled:
    """Fit measured circuits to `target`, all on one layout."""
    if target is not None and circuits[0].num_qubits > (target.num_qubits or float("inf")):
        raise BackendError(
            f"The circuit has {circuits[0].num_qubits} qubits, the device {target.num_qubits}."
        )

    def preset(layout: Sequence[int] | None) -> Any:
        return generate_preset_pass_manager(
            options.optimization_level,
            target=target,
            initial_layout=None if layout is None else list(layout),
            seed_transpiler=0,
        )

    try:
        manager = options.pass_manager
        if manager is None and target is not None:
            # Choosing first and then pinning makes the routing a function of the layout alone.
            manager = preset(options.layout or _layout(preset(None).run(circuits[0])))
        ready = [circuit if manager is None else manager.run(circuit) for circuit in circuits]
    except TranspilerError as error:
        raise BackendError(f"The circuit cannot be transpiled: {error}") from error
    for circuit in ready:
        circuit.global_phase = 0
        if target is not None:
            _check(circuit, target)
    return Transpiled(ready)


def _layout(circuit: QuantumCircuit) -> tuple[int, ...] | None:
    layout = circuit.layout
    return None if layout is None else tuple(layout.initial_index_layout(filter_ancillas=True))


def _measured(circuit: QuantumCircuit) -> list[int]:
    steps = [step for step in circuit.data if step.name == "measure"]
    behind = {step.clbits[0]: circuit.find_bit(step.qubits[0]).index for step in steps}
    return [behind[bit] for bit in circuit.clbits]


def _check(circuit: QuantumCircuit, target: Target) -> None:
    """Runtime's primitives no longer check this, and a job that fails on the device is billed."""
    for step in circuit.data:
        qubits = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
        if step.name != "barrier" and not target.instruction_supported(step.name, qubits):
            raise BackendError(
                f"The transpiled circuit holds {step.name!r} on qubits {qubits}, which the device "
                "does not support. Check the pass manager."
            )


class TranspiledRunner(Runner):
    """A runner whose circuits are transpiled on first use, and then kept."""

    def __init__(self, name: str, problem: Problem, options: Transpiling, target: Target | None):
        super().__init__(name, problem, qubit_wise=options.qubit_wise)
        self.options, self.target = options, target
        self.on_device = target is not None and target.build_coupling_map() is not None

    @cached_property
    def transpiled(self) -> Transpiled:
        return transpile(Runner.circuits(self), self.target, self.options)

    def circuits(self) -> list[QuantumCircuit]:
        return [circuit.copy() for circuit in self.transpiled.circuits]

    @property
    def layout(self) -> tuple[int, ...] | None:
        return self.transpiled.layout

    def estimate(self, workload: Sequence[Work]) -> Estimate:
        return replace(
            super().estimate(workload),
            depth=self.transpiled.depth,
            two_qubit_gates=self.transpiled.two_qubit_gates,
        )
