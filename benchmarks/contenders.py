"""Loss and gradient in each library, with its best settings.

A contender takes a workload and its rows, and returns a function of the weights. The function
returns the mean cross entropy and its gradient.
"""

import numpy as np
from workloads import CLASSES, LAYERS, TEMPERATURE

from qmc_qiskit import CrossEntropy, Native, QuantumModel

LOSS = CrossEntropy(TEMPERATURE)
SHOTS = 1024


def ours(backend, **settings):
    def build(workload, X, y):
        model = QuantumModel(workload.circuit, workload.observables, backend=backend, **settings)
        return lambda weights: model.loss_and_gradient(X, y, weights, LOSS)

    return build


def pennylane_circuit(workload, device, **options):
    import pennylane as qml

    wires = range(workload.n_qubits)

    @qml.qnode(qml.device(device, wires=wires), **options)
    def circuit(X, weights):
        if workload.paper:
            for layer in weights.reshape(LAYERS, 1, len(wires), 3):
                qml.AngleEmbedding(X, wires)
                qml.StronglyEntanglingLayers(layer, wires)
        else:
            for _ in range(2):
                for q in wires:
                    qml.Hadamard(q)
                    qml.RZ(2 * X[..., q], q)
                for q in wires:
                    for p in range(q):
                        qml.IsingZZ(2 * (np.pi - X[..., p]) * (np.pi - X[..., q]), [p, q])
            for depth, (about_y, about_z) in enumerate(weights.reshape(4, 2, -1)):
                for q in reversed(wires[:-1]) if depth else ():
                    qml.CNOT([q, q + 1])
                for q in wires:
                    qml.RY(about_y[q], q)
                    qml.RZ(about_z[q], q)
        return [qml.expval(qml.prod(*map(qml.Z, support))) for support in workload.supports]

    return circuit


def jax_loss(workload):
    import jax

    jax.config.update("jax_enable_x64", True)
    circuit = pennylane_circuit(workload, "default.qubit", interface="jax", diff_method="backprop")

    def loss(weights, X, y):
        scores = jax.nn.log_softmax(jax.numpy.stack(circuit(X, weights), axis=1) / TEMPERATURE)
        return -jax.numpy.take_along_axis(scores, y[:, None], axis=1).mean()

    return loss


def pennylane_jax(workload, X, y):
    import jax

    step = jax.jit(jax.value_and_grad(jax_loss(workload)))
    X, y = jax.numpy.asarray(X), jax.numpy.asarray(y)
    return lambda weights: jax.block_until_ready(step(weights, X, y))


def lightning(workload, X, y):
    """One adjoint sweep per row for all observables, through the device's own VJP."""
    import pennylane as qml

    circuit = pennylane_circuit(workload, "lightning.qubit", diff_method="adjoint", device_vjp=True)

    def loss(weights):
        logits = qml.math.stack(circuit(X, weights), axis=1) / TEMPERATURE
        total = qml.numpy.log(qml.numpy.exp(logits).sum(axis=1))
        return (total - logits[np.arange(len(y)), y]).mean()

    from autograd import value_and_grad

    return lambda weights: value_and_grad(loss)(qml.numpy.array(weights))


def qulacs(workload, X, y):
    """`backprop_inner_product` goes back from the final state, so nothing is simulated twice."""
    import qulacs

    lowered, n = workload.circuit.lowered, workload.n_qubits
    circuit = qulacs.ParametricQuantumCircuit(n)
    for gate in lowered.gates:
        if gate.name == "cx":
            circuit.add_CNOT_gate(*gate.qubits)
        elif gate.slot >= 0:
            getattr(circuit, f"add_parametric_{gate.name.upper()}_gate")(*gate.qubits, 0)
        else:
            getattr(circuit, f"add_{gate.name.upper()}_gate")(*gate.qubits, -gate.angle)
    index = np.arange(2**n)
    signs = np.array([(-1.0) ** sum(index >> q & 1 for q in s) for s in workload.supports])
    state, adjoint = qulacs.QuantumState(n), qulacs.QuantumState(n)
    per_row = np.flatnonzero(lowered.gate_slots >= lowered.angles.n_shared).tolist()

    def step(weights):
        total, by_gate = 0.0, 0.0
        # Qulacs turns the other way.
        for row, angles in enumerate((-lowered.gate_angles(lowered.angles(X, weights))).tolist()):
            for gate in per_row if row else range(len(angles)):
                circuit.set_parameter(gate, angles[gate])
            state.set_zero_state()
            circuit.update_quantum_state(state)
            vector = state.get_vector()
            loss, cotangent = LOSS((signs @ np.abs(vector) ** 2)[None], y[row : row + 1])
            adjoint.load(cotangent[0] @ signs * vector)
            total, by_gate = (
                total + loss[0],
                by_gate + np.array(circuit.backprop_inner_product(adjoint)),
            )
        gradient = np.bincount(lowered.gate_slots, -2 * by_gate)[: len(weights)]
        return total / len(y), gradient / len(y)

    return step


def from_jacobian(values, jacobian, y):
    losses, cotangent = LOSS(values, y)
    return losses.mean(), np.einsum("nk,nkw->w", cotangent, jacobian) / len(y)


def squlearn(workload, X, y):
    """On Qulacs, its fastest simulator."""
    from qiskit.circuit import ParameterVector
    from squlearn import Executor
    from squlearn.encoding_circuit import QiskitEncodingCircuit
    from squlearn.observables import CustomObservable
    from squlearn.qnn.lowlevel_qnn import LowLevelQNN

    circuit, n = workload.circuit, workload.n_qubits
    renamed = dict(zip(circuit.inputs, ParameterVector("f", n), strict=True))
    renamed |= dict(zip(circuit.weights, ParameterVector("p", circuit.n_weights), strict=True))
    encoding = QiskitEncodingCircuit(
        circuit.circuit.assign_parameters(renamed), feature_label="f", parameter_label="p"
    )
    # Its strings have qubit 0 on the left.
    observables = [CustomObservable(n, label[::-1]) for label in workload.observables.labels]
    network = LowLevelQNN(encoding, observables, Executor("qulacs"), num_features=n, caching=False)

    def step(weights):
        result = network.evaluate(X, weights, np.empty(0), "f", "dfdp")
        shape = len(X), CLASSES
        return from_jacobian(
            np.reshape(result["f"], shape), np.reshape(result["dfdp"], (*shape, -1)), y
        )

    return step


def estimator_qnn(shots):
    def build(workload, X, y):
        from qiskit.primitives import BackendEstimatorV2
        from qiskit.quantum_info import SparsePauliOp
        from qiskit_aer import AerSimulator
        from qiskit_aer.primitives import EstimatorV2
        from qiskit_machine_learning.gradients import ParamShiftEstimatorGradient
        from qiskit_machine_learning.neural_networks import EstimatorQNN

        precision, parallel = shots**-0.5 if shots else 0.0, {"max_parallel_experiments": 0}
        estimator = EstimatorV2(options={"backend_options": parallel})
        if shots:
            options = {"default_precision": precision}
            estimator = BackendEstimatorV2(backend=AerSimulator(**parallel), options=options)
        network = EstimatorQNN(
            circuit=workload.circuit.circuit,
            estimator=estimator,
            observables=[SparsePauliOp(label) for label in workload.observables.labels],
            input_params=workload.circuit.inputs,
            weight_params=workload.circuit.weights,
            gradient=ParamShiftEstimatorGradient(estimator),
            default_precision=precision,
        )
        return lambda w: from_jacobian(network.forward(X, w), network.backward(X, w)[1], y)

    return build


def aer_forward(workload, X, y):
    """Aer's fastest forward pass alone: fused `u` gates whose angles are ready, and no loss."""
    from qmc_qiskit.backends.aer.primitives import bound_results
    from qmc_qiskit.backends.aer.states import AerStates

    engine = AerStates(workload.circuit.lowered)
    values = np.random.default_rng(0).random((len(X), engine.circuit.num_parameters))
    blocks = np.split(values, range(engine.block_rows, len(X), engine.block_rows))

    def step(weights):
        for block in blocks:
            bound_results(engine.aer, engine.circuit, block)

    return step


CONTENDERS = {
    "native": ours("native"),
    "native, 1 thread": ours(Native(threads=1)),
    "native, float32": ours(Native(dtype="float32")),
    "aer": ours("aer"),
    "Aer forward only": aer_forward,
    "PennyLane jax.jit": pennylane_jax,
    "lightning.qubit": lightning,
    "Qulacs": qulacs,
    "sQUlearn": squlearn,
    "EstimatorQNN": estimator_qnn(None),
    "native, shots": ours("native", shots=SHOTS, gradient="shift"),
    "aer, shots": ours("aer", shots=SHOTS, gradient="shift"),
    "EstimatorQNN, shots": estimator_qnn(SHOTS),
}
