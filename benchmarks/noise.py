"""Times noisy simulation beside Aer and the peers: python benchmarks/noise.py [--qubits N ...]

The peers cannot express a device's noise, so they get a depolarizing error on both qubits after
each CX. Each has a process of its own and an equal share of the time that is left. A result that
differs from the compiled simulator's fails. See run.py for how to install the peers.
"""

import argparse
import functools
import json
import subprocess
import sys
import time

import numpy as np
from contenders import jax_cross_entropy, jitted, mindquantum, ours
from qiskit_aer.noise import NoiseModel, depolarizing_error
from report import number, table
from run import timed
from workloads import LAYERS, Workload

from qmc_qiskit import Device, Native, QuantumModel

DEPOLARIZING, TOLERANCE, TOTAL_SECONDS = 0.01, 1e-9, 140
# Rows to time on, by the number of qubits.
ROWS = {
    "native": {4: 2048, 8: 64},
    "aer": {4: 32, 8: 4},
    "MindQuantum mqmatrix": {4: 32, 8: 2},
    "PennyLane default.mixed, jax.jit": {4: 256, 8: 4},
}


def pennylane_mixed(workload, X, y):
    import jax
    import pennylane as qml

    jax.config.update("jax_enable_x64", True)
    wires = range(workload.n_qubits)

    @qml.qnode(qml.device("default.mixed", wires=wires), interface="jax", diff_method="backprop")
    def circuit(row, weights):
        for layer in weights.reshape(LAYERS, len(wires), 3):
            for q in wires:
                qml.RX(row[q], q)
                qml.Rot(*layer[q], q)
            for q in wires[:-1]:
                qml.CNOT([q, q + 1])
                # Its parameter leaves out the identity's quarter.
                qml.DepolarizingChannel(0.75 * DEPOLARIZING, q)
                qml.DepolarizingChannel(0.75 * DEPOLARIZING, q + 1)
        return qml.probs(wires[::-1])

    def loss(weights, X, y):
        return jax_cross_entropy(jax.vmap(circuit, (0, None))(X, weights) @ workload.signs.T, y)

    return jitted(loss, X, y)


PEERS = {
    "MindQuantum mqmatrix": functools.partial(mindquantum, depolarizing=DEPOLARIZING),
    "PennyLane default.mixed, jax.jit": pennylane_mixed,
}


def chain(name, n_qubits):
    """The workload, with the contender's inputs and labels and the weights."""
    workload = Workload(n_qubits, ROWS[name][n_qubits], entanglement="chain")
    return workload, *workload.data(workload.n_rows)


def depolarized():
    noise, error = NoiseModel(), depolarizing_error(DEPOLARIZING, 1)
    noise.add_all_qubit_quantum_error(error.tensor(error), "cx")
    return ours(Native(noise_model=noise))


def per_row(function, n_rows):
    """The result, and microseconds per row."""
    result, figures = timed(function)
    return result, 1e6 * figures["median_s"] / n_rows


def check(name, result, wanted):
    if not (error := np.abs(np.subtract(result, wanted)).max()) < TOLERANCE:
        raise SystemExit(f"{name} differs from native by {error:.2g}.")


def time_values(simulator, n_qubits):
    workload, X, _, weights = chain(simulator, n_qubits)
    device = Device("fake_fez", exact=True, simulator=simulator)
    model = QuantumModel(workload.circuit, workload.observables, backend=device)
    return per_row(lambda: model.expectations(X, weights), len(X))


def time_step(contender, name, n_qubits):
    workload, X, y, weights = chain(name, n_qubits)
    step = contender(workload, X, y)
    (loss, gradient), microseconds = per_row(lambda: step(weights), len(X))
    return np.append(loss, gradient), microseconds


def time_ours(n_qubits):
    values, native = time_values("native", n_qubits)
    reference, aer = time_values("aer", n_qubits)
    check("aer", reference, values[: len(reference)])
    on_device = ours(Device("fake_fez", exact=True, simulator="native"))
    return {
        "fake_fez, values: native": native,
        "fake_fez, values: aer": aer,
        "fake_fez, loss and gradient: native": time_step(on_device, "native", n_qubits)[1],
        "depolarizing, loss and gradient: native": time_step(depolarized(), "native", n_qubits)[1],
    }


def time_peer(name, n_qubits, seconds):
    """The peer's cell of the table."""
    command = [sys.executable, __file__, "--peer", name, "--qubits", str(n_qubits)]
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, timeout=seconds, check=True)
    except subprocess.TimeoutExpired:
        return f"not finished in {seconds:.0f} s"
    result, microseconds = json.loads(done.stdout.splitlines()[-1])
    workload, X, y, weights = chain(name, n_qubits)
    check(name, result, np.append(*depolarized()(workload, X, y)(weights)))
    return number(microseconds)


def main():
    deadline = time.monotonic() + TOTAL_SECONDS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--qubits", nargs="+", type=int, choices=[4, 8], default=[4, 8])
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        result, microseconds = time_step(PEERS[arguments.peer], arguments.peer, *arguments.qubits)
        print(json.dumps([result.tolist(), microseconds]))
        return
    rows = {}

    def record(label, n_qubits, cell):
        rows.setdefault(label, []).append(cell)
        print(f"{label}, {n_qubits} qubits: {cell}", file=sys.stderr)

    for n_qubits in arguments.qubits:
        for label, microseconds in time_ours(n_qubits).items():
            record(label, n_qubits, number(microseconds))
    cases = [(name, n_qubits) for n_qubits in arguments.qubits for name in PEERS]
    for index, (name, n_qubits) in enumerate(cases):
        seconds = max(0, deadline - time.monotonic()) / (len(cases) - index)
        record(
            f"depolarizing, loss and gradient: {name}", n_qubits, time_peer(name, n_qubits, seconds)
        )
    header = ["Microseconds per row", *(f"{n_qubits} qubits" for n_qubits in arguments.qubits)]
    print(table(header, [[label, *cells] for label, cells in rows.items()]))


if __name__ == "__main__":
    main()
