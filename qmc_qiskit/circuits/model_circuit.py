"""A Qiskit circuit whose parameters are sorted into inputs and weights."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qmc_qiskit.checks import Array
from qmc_qiskit.circuits.lowering import LoweredCircuit, Members
from qmc_qiskit.circuits.raw_features import with_raw_features
from qmc_qiskit.records.identity import described, opaque


class ModelCircuit:
    """A parameterised circuit for a model. It keeps a copy and does not change afterwards.

    Any unitary gates may be used, with shared parameters and with expressions such as `w * x`.
    An evolution gate is the exact evolution, as in `Statevector`. A transpiled circuit is read
    through its layout, so its width and its observables are those from before transpiling.
    qiskit-machine-learning's `raw_feature_vector` may come first on its qubits: it loads signed
    inputs as normalised amplitudes. So may a `reset` or an `initialize`.

    Args:
        circuit: The circuit, without measurements.
        inputs: The parameters that take a row's columns, in column order.
        weights: The parameters that are trained, in the order of the weight vector.

    Raises:
        ValueError: A parameter is not listed exactly once, an instruction is not unitary, or a
            gate has no exact form and must be decomposed first.

    Examples:
        >>> from qiskit.circuit import Parameter, QuantumCircuit
        >>> x, w, circuit = Parameter("x"), Parameter("w"), QuantumCircuit(2)
        >>> _ = circuit.cry(w * x, 0, 1)
        >>> ModelCircuit(circuit, inputs=[x], weights=[w])
        ModelCircuit(2 qubits, 1 inputs, 1 weights)
    """

    def __init__(
        self, circuit: QuantumCircuit, *, inputs: Iterable[Parameter], weights: Iterable[Parameter]
    ):
        if not isinstance(circuit, QuantumCircuit) or circuit.num_qubits == 0:
            raise TypeError(f"circuit must be a QuantumCircuit with qubits, got {circuit!r}.")
        self._circuit = with_raw_features(circuit)
        self.inputs, self.weights = tuple(inputs), tuple(weights)
        self._check_parameters()
        self.lowered = LoweredCircuit(self._circuit, self.inputs, self.weights)
        self.arguments: dict[str, Any] | None = None
        self.member = self

    @property
    def circuit(self) -> QuantumCircuit:
        """A copy of the Qiskit circuit, to draw or to bind by hand."""
        return self._circuit.copy()

    @property
    def n_qubits(self) -> int:
        return self.lowered.n_qubits

    @property
    def n_members(self) -> int:
        """How often the circuit holds its `member`, which is itself unless a classifier made it."""
        return self.n_qubits // self.member.n_qubits

    @property
    def n_inputs(self) -> int:
        return len(self.inputs)

    @property
    def n_weights(self) -> int:
        return len(self.weights)

    @property
    def amplitude_inputs(self) -> set[int]:
        """The inputs that are loaded as amplitudes, by their column."""
        return {column for loader in self.lowered.angles.loaders for column in loader.columns}

    def check_amplitudes(self, X: Array) -> None:
        """Refuse rows that give no state, before any of them runs.

        Args:
            X: The inputs, shape (N, D).

        Raises:
            ValueError: If all amplitudes of a row are zero. It gives the row's number.
        """
        for loader in self.lowered.angles.loaders:
            loader.check(X)

    def _check_parameters(self) -> None:
        listed, present = self.inputs + self.weights, set(self._circuit.parameters)
        faults = {
            "listed more than once": [p for p, n in Counter(listed).items() if n > 1],
            "listed but not in the circuit": [p for p in listed if p not in present],
            "neither inputs nor weights": present.difference(listed),
        }
        for fault, parameters in faults.items():
            if parameters:
                names = ", ".join(sorted(map(str, parameters)))
                raise ValueError(f"These parameters are {fault}: {names}.")

    def __getstate__(self) -> dict[str, Any]:
        members = self.lowered.members
        # Pickling can reorder the terms of an expression, which would change a fresh identity.
        return {
            **vars(self),
            "lowered": self.lowered.identity,
            "members": members and members.columns,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        columns = vars(self).pop("members")
        self.lowered = LoweredCircuit(self._circuit, self.inputs, self.weights)
        self.lowered.identity = state["lowered"]
        if columns is not None:
            self.lowered.members = Members(self.member.lowered, columns)

    def __deepcopy__(self, memo: object) -> "ModelCircuit":
        return self

    def __repr__(self) -> str:
        return (
            f"ModelCircuit({self.n_qubits} qubits, {self.n_inputs} inputs, "
            f"{self.n_weights} weights)"
        )


@described.register
def _(circuit: ModelCircuit) -> dict[str, Any]:
    return opaque("ModelCircuit", circuit.lowered.identity)
