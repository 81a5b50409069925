"""Placing experiments on a device: layout, routing and native gates, on parts that work."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from qiskit import QuantumCircuit
from qiskit.transpiler import Target, TranspilerError, generate_preset_pass_manager

from qmc_qiskit import checks
from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.experiments import Experiment

# A gate or a readout with this error carries no information. IBM marks dead couplers with 1.
BROKEN_ERROR = 0.5


@dataclass(frozen=True, kw_only=True)
class TranspilerOptions:
    """How circuits are fitted to a device. `Device`, `IBMRuntime` and `Primitives` take these.

    Args:
        layout: The physical qubit for each logical one. By default the transpiler chooses.
        optimization_level: The level of Qiskit's preset pass manager.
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
    def transpiler_identity(self) -> tuple[Any, ...]:
        """These options as JSON."""
        return self.layout, self.optimization_level, self.pass_manager is None, self.qubit_wise


def place(
    experiments: list[Experiment], target: Target | None, options: TranspilerOptions
) -> list[Experiment]:
    """Fit experiments to a device, all on one layout.

    Raises:
        BackendError: They do not fit, or the user's layout or pass manager needs a broken part.
    """
    placed = transpiled(experiments, target, options)
    if target is None:
        return placed
    if broken := sorted({part for one in placed for part in _broken_parts(one.circuit, target)}):
        if options.layout is not None or options.pass_manager is not None:
            chosen = f"layout {list(options.layout)}" if options.layout else "pass manager"
            raise BackendError(
                f"The {chosen} needs {', '.join(broken)}, which the device's calibration shows "
                "as broken. Choose other qubits, or leave the layout to the transpiler."
            )
        placed = transpiled(experiments, working_part(target), options)
    return placed


def transpiled(
    experiments: list[Experiment], target: Target | None, options: TranspilerOptions
) -> list[Experiment]:
    """The experiments in the target's instructions, whatever their errors."""
    width = experiments[0].circuit.num_qubits
    if target is not None and width > (target.num_qubits or width):
        raise BackendError(f"The circuit has {width} qubits, the device {target.num_qubits}.")

    def run(manager: Any, experiment: Experiment) -> Experiment:
        circuit = manager.run(experiment.circuit)
        # Aer cannot bind a parameterised global phase, and no measurement sees one.
        circuit.global_phase = 0
        if target is not None:
            _check_supported(circuit, target)
        layout = circuit.layout and tuple(circuit.layout.initial_index_layout(filter_ancillas=True))
        return replace(experiment, circuit=circuit, layout=layout)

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
            manager = preset(options.layout or run(preset(None), experiments[0]).layout)
        return experiments if manager is None else [run(manager, one) for one in experiments]
    except TranspilerError as error:
        raise BackendError(f"The circuit cannot be transpiled: {error}") from error


def is_device(target: Target | None) -> bool:
    """Whether a target has couplers, as a chip does and an ideal simulator does not."""
    return target is not None and target.build_coupling_map() is not None


def error_of(target: Target, name: str, qubits: tuple[int, ...]) -> float:
    """The calibrated error of one instruction, or 0 where there is none."""
    properties = target[name].get(qubits) if name in target else None
    return getattr(properties, "error", None) or 0.0


def working_part(target: Target) -> Target:
    """The target without its broken couplers, and with no coupler to a broken qubit."""
    dead = {
        qubits[0]
        for name in target
        for qubits in target[name]
        if qubits and len(qubits) == 1 and error_of(target, name, qubits) >= BROKEN_ERROR
    }
    working = Target(
        num_qubits=target.num_qubits, dt=target.dt, qubit_properties=target.qubit_properties
    )
    for name, places in target.items():
        if None not in places:
            kept = {
                qubits: properties
                for qubits, properties in places.items()
                if len(qubits) == 1
                or (dead.isdisjoint(qubits) and error_of(target, name, qubits) < BROKEN_ERROR)
            }
            working.add_instruction(target.operation_from_name(name), kept, name)
    return working


def instructions(circuit: QuantumCircuit) -> Iterator[tuple[str, tuple[int, ...]]]:
    """The name and the qubits of each gate and measurement."""
    index = {qubit: position for position, qubit in enumerate(circuit.qubits)}
    for step in circuit.data:
        if step.name != "barrier":
            yield step.name, tuple(index[qubit] for qubit in step.qubits)


def _broken_parts(circuit: QuantumCircuit, target: Target) -> Iterator[str]:
    for name, qubits in set(instructions(circuit)):
        if error_of(target, name, qubits) >= BROKEN_ERROR:
            yield f"qubit {qubits[0]}" if len(qubits) == 1 else f"coupler {tuple(sorted(qubits))}"


def _check_supported(circuit: QuantumCircuit, target: Target) -> None:
    """Runtime's primitives do not check this, and a job that fails on the device is billed."""
    for name, qubits in dict.fromkeys(instructions(circuit)):
        if not target.instruction_supported(name, qubits):
            raise BackendError(
                f"The transpiled circuit holds {name!r} on qubits {qubits}, which the device "
                "does not support. Check the pass manager."
            )
