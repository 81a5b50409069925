"""The contenders that are made from the model: its variants, and other uses of its parts."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from qmc_qiskit.audit.classical import PENALTIES, logistic, tuned
from qmc_qiskit.audit.contender import (
    FROZEN,
    MODEL,
    NO_ENTANGLEMENT,
    ON_DEVICE,
    Contender,
    Fitted,
    Kind,
)
from qmc_qiskit.backends import BackendError
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import ModelCircuit
from qmc_qiskit.classifier import QuantumClassifier, rows
from qmc_qiskit.classifier.planning import plan_fit
from qmc_qiskit.classifier.settings import Settings
from qmc_qiskit.config.data import Data
from qmc_qiskit.model import FittedModel, QuantumModel
from qmc_qiskit.model.reach import Reach
from qmc_qiskit.observables import PauliSet
from qmc_qiskit.observables.named import NAMED_SETS

# A variant keeps these as they come out for the model, so that it differs in one thing only.
_KEPT = ("n_layers", "input_scale", "temperature", "epochs", "learning_rate", "average")
# The fidelity kernel learns from at most so many rows, and holds at most so many amplitudes.
MAX_KERNEL_ROWS, MAX_KERNEL_AMPLITUDES = 4000, 2**26


class Variants:
    """Makes the contenders of a classifier that trains on `"native"`.

    Args:
        clf: The classifier.
        train: The training rows of one fold. Every variant is checked on them.

    Attributes:
        n_parameters: How many the model trains.
    """

    def __init__(self, clf: QuantumClassifier, train: Data):
        self._clf, self._train = clf, train
        fit = plan_fit(clf, None, *train)
        self._settings, self._model = fit.settings, fit.model
        self.n_parameters = sum(fit.model.n_trained(fit.settings.frozen()).values())
        left_open = filter(Settings.of(clf).is_auto, (*_KEPT, "encoding", "n_qubits"))
        self._kept = {name: fit.settings[name] for name in left_open}

    @property
    def model(self) -> Contender:
        return Contender(MODEL, "model", partial(_fit, self._clf))

    def on_device(self, where: dict[str, Any], n_rows: int) -> Contender:
        """The model, which predicts with the settings `where` and is priced for so many rows."""
        return Contender(ON_DEVICE, "model", partial(_on_device, self._clf, where, n_rows))

    def contenders(self) -> tuple[list[Contender], dict[str, str]]:
        """Those that apply, and by name the reason why each other one does not."""
        others = [name for name in NAMED_SETS if not self._settings.equals("observables", name)]
        makers: dict[str, Callable[[str], Contender]] = {
            NO_ENTANGLEMENT: self._unentangled,
            FROZEN: self._frozen,
            **{f"{name} observables": partial(self._observed_by, name) for name in others},
            "encoder and linear layer": self._linear_layer,
            "fidelity kernel": self._kernel,
        }
        made, left_out = [], {}
        for name, make in makers.items():
            try:
                made.append(make(name))
            except (ValueError, MemoryError, BackendError) as error:
                left_out[name] = str(error)
        return made, left_out

    def _variant(self, name: str, kind: Kind, note: str = "", **changes: Any) -> Contender:
        clf = clone(self._clf).set_params(**self._kept | changes)
        reach = Reach.of(plan_fit(clf, None, *self._train).model)
        if unseen := len(reach.unseen_features):
            note = f"{unseen} of the {len(self._model.columns.kinds)} columns reach no observable"
        return Contender(name, kind, partial(_fit, clf), note)

    def _unentangled(self, name: str) -> Contender:
        member = self._model.circuit.member
        if not any(gate.name == "cx" for gate in member.ansatz.lowered.gates):
            raise ValueError("The model has no entangling gate.")
        own = self._settings["circuit"]
        circuit = None if own is None else _without_cx(own)
        return self._variant(name, "ablation", entanglement="none", circuit=circuit)

    def _frozen(self, name: str) -> Contender:
        frozen = self._settings.frozen()
        if "circuit" in frozen:
            raise ValueError("The model's circuit is frozen already.")
        changes: dict[str, Any] = {"frozen": [*frozen, "circuit"], "initial_weights": None}
        if any(self._model.n_trained(changes["frozen"]).values()):
            return self._variant(name, "ablation", **changes)
        note = "with trained observables, since nothing else would learn"
        return self._variant(name, "ablation", note, observables="trained", **changes)

    def _observed_by(self, observables: str, name: str) -> Contender:
        try:
            return self._variant(name, "observables", observables=observables)
        except ValueError:
            if "n_qubits" not in self._kept:
                raise
        note = "on another number of qubits"
        return self._variant(name, "observables", note, observables=observables, n_qubits=None)

    def _linear_layer(self, name: str) -> Contender:
        if self._model.takes_states:
            raise ValueError("The rows are loaded as amplitudes, so there is no encoder.")
        return Contender(name, "surrogate", partial(_linear_layer, self._clf))

    def _kernel(self, name: str) -> Contender:
        circuit, n_rows = self._model.circuit, min(len(self._train.y), MAX_KERNEL_ROWS)
        if (n_rows * circuit.n_members) << circuit.member.n_qubits > MAX_KERNEL_AMPLITUDES:
            raise ValueError(
                f"The states of {circuit.member.n_qubits} qubits are too large to hold."
            )
        note = "the mean of the members' fidelities" * (circuit.n_members > 1)
        return Contender(name, "kernel", partial(_kernel_svc, self._clf), note)


def _without_cx(circuit: ModelCircuit) -> ModelCircuit:
    """The user's circuit as CX gates and rotations, less the CX gates."""
    if circuit.amplitudes and not circuit.takes_states:
        raise ValueError("The circuit loads amplitudes beside other inputs.")
    ansatz = circuit.ansatz
    gates, slots = ansatz.lowered.to_qiskit(), list(ansatz.lowered.angles.slots)
    gates.data = [step for step in gates.data if step.name != "cx"]
    gates = gates.assign_parameters([slots[slot] for slot in ansatz.lowered.gate_slots])
    return ModelCircuit(gates, inputs=ansatz.inputs, weights=ansatz.weights)


def _trained(clf: QuantumClassifier, train: Data, seed: int) -> QuantumClassifier:
    return clone(clf).set_params(random_state=seed).fit(*train)


def _fit(clf: QuantumClassifier, train: Data, seed: int) -> Fitted:
    clf = _trained(clf, train, seed)
    return Fitted(lambda data: clf.measure(data.X).labels, sum(clf.n_parameters_.values()))


def _on_device(
    clf: QuantumClassifier, where: dict[str, Any], n_rows: int, train: Data, seed: int
) -> Fitted:
    clf = _trained(clf, train, seed).set_params(**where)
    cost = clf.estimate(train.take(np.arange(n_rows) % len(train.y)).X)
    figures = {"qpu_seconds": cost.device_seconds, "backend": cost.backend, "shots": clf.shots}
    return Fitted(lambda data: clf.measure(data.X).labels, sum(clf.n_parameters_.values()), figures)


def _linear_layer(clf: QuantumClassifier, train: Data, seed: int) -> Fitted:
    """A logistic regression on what the trained model feeds its circuit."""
    clf = _trained(clf, train, seed)
    scaler = StandardScaler().fit(inputs := _inputs(clf, train.X))
    head, size = logistic(scaler.transform(inputs), train.y, seed)
    size += clf.n_parameters_["encoder"]
    return Fitted(lambda data: head.predict(scaler.transform(_inputs(clf, data.X))), size)


def _kernel_svc(clf: QuantumClassifier, train: Data, seed: int) -> Fitted:
    """An SVC on the overlaps of the states that the trained circuit prepares."""
    clf = _trained(clf, train, seed)
    kept = train.take(np.random.default_rng(seed).permutation(len(train.y))[:MAX_KERNEL_ROWS])
    known = _states(clf.fitted_model_, _inputs(clf, kept.X))

    def kernel(X: Any) -> Array:
        pairs = zip(_states(clf.fitted_model_, _inputs(clf, X)), known, strict=True)
        return np.asarray(sum(np.abs(new.conj() @ old.T) ** 2 for new, old in pairs)) / len(known)

    svc = tuned(SVC(kernel="precomputed"), {"C": PENALTIES}, kernel(kept.X), kept.y, seed)
    size = sum(clf.n_parameters_.values()) + svc.dual_coef_.size + svc.intercept_.size
    return Fitted(lambda data: svc.predict(kernel(data.X)), size)


def _inputs(clf: QuantumClassifier, X: Any) -> Array:
    """`encode`, without a warning in each fold for rows with gaps."""
    return rows.encoded(clf, clf.fitted_model_, X).inputs


def _states(model: FittedModel, inputs: Array) -> list[Array]:
    """Each member's states."""
    member, n_members = model.circuit.member, model.circuit.n_members
    unread = PauliSet([letter * member.n_qubits for letter in "ZX"])
    own = zip(
        np.hsplit(inputs, n_members), np.split(model.parameters.circuit, n_members), strict=True
    )
    return [QuantumModel(member, unread, backend="native").states(*point) for point in own]
