"""Drawing a model's circuit."""

from matplotlib.axes import Axes
from qiskit import QuantumCircuit

from qmc_qiskit.classifier import QuantumClassifier
from qmc_qiskit.model import QuantumModel
from qmc_qiskit.model.quantum_model import evaluator_of

# The columns of gates after which the drawing goes on in a new line.
FOLD = 30
SCALE = 0.5


def circuit(
    model: QuantumClassifier | QuantumModel,
    *,
    transpiled: bool = False,
    basis: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """The gates and measurements of a model. Nothing is submitted.

    Args:
        model: A fitted classifier or a `QuantumModel`.
        transpiled: Draw what the model's backend is sent, without idle qubits. Of several
            copies, the first is drawn.
        basis: Which measurement basis to draw, if there are several.
        ax: Where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.

    Raises:
        ValueError: If there is no such basis.
    """
    model = model if isinstance(model, QuantumModel) else model.model_
    circuits = model.circuits(logical=not transpiled)
    if basis not in range(len(circuits)):
        raise ValueError(f"basis must be from 0 to {len(circuits) - 1}, got {basis!r}.")
    drawn, regions = circuits[basis], evaluator_of(model).regions if transpiled else ()
    if len(regions) > 1:
        drawn = _first_copy(drawn, regions[0].qubits, len(regions))
    options = {"output": "mpl", "idle_wires": False, "fold": FOLD}
    if ax is None:
        from matplotlib import pyplot

        # Qiskit sizes a figure of its own to fit, but a notebook would not show that one.
        fitted = drawn.draw(**options, scale=SCALE)
        pyplot.close(fitted)
        ax = pyplot.figure(figsize=fitted.get_size_inches()).add_axes((0, 0, 1, 1))
    drawn.draw(**options, ax=ax)
    return ax


def _first_copy(packed: QuantumCircuit, qubits: tuple[int, ...], n_copies: int) -> QuantumCircuit:
    first = QuantumCircuit(packed.num_qubits, packed.num_clbits // n_copies)
    for step in packed.data:
        places = [packed.find_bit(qubit).index for qubit in step.qubits]
        if places[0] in qubits:
            first.append(step.operation, places, [packed.find_bit(b).index for b in step.clbits])
    return first
