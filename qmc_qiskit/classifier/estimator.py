"""`QuantumClassifier`."""

import copy
import functools
import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qmc_qiskit import checks
from qmc_qiskit.backends import Estimate, Work
from qmc_qiskit.checks import Array
from qmc_qiskit.circuits import Entanglement, ModelCircuit
from qmc_qiskit.classifier import model_file
from qmc_qiskit.classifier.fitting import Fit, Progress, root_seed, shot_stages
from qmc_qiskit.classifier.measurement import Measurement
from qmc_qiskit.classifier.measuring import measure, workload
from qmc_qiskit.classifier.structure import Structure, auto_encoding
from qmc_qiskit.encoding import ENCODERS, Encoder, Scaling
from qmc_qiskit.losses import Loss
from qmc_qiskit.model import QuantumModel, storable
from qmc_qiskit.observables import ObservableSet
from qmc_qiskit.storage import PathLike
from qmc_qiskit.training import TrainingState
from qmc_qiskit.training.state import stream

if TYPE_CHECKING:
    import pandas as pd

# Rows per call of an encoder outside training, which bounds the memory of a neural one.
ENCODER_ROWS = 1024


class QuantumClassifier(ClassifierMixin, BaseEstimator):
    """A data re-uploading circuit with one observable per class, trained by gradients.

    `backend`, `shots` and `mitigation` are read on every call, so a fitted model moves to another
    backend with `set_params`.

    Args:
        observables: `"pauli"`, `"projector"`, `"noncommuting"`, a `PauliSet` or a `ProjectorSet`.
        loss: `"cross_entropy"`, `"fidelity"` or a `Loss`.
        temperature: Of the softmax, in the cross entropy and in `predict_proba`.
        penalty: Of the fidelity loss. `None` is 1 / (K - 1).
        n_qubits: By default what the features and classes need.
        n_layers: How often a row is uploaded.
        entanglement: `"ring"`, `"chain"` or a list of (control, target) pairs.
        circuit: Your own `ModelCircuit`, in place of the three above.
        encoding: `"angle"`, `"scaled"`, `"linear"`, or `"auto"`: angles up to 8 features.
        angle_range: What each feature's range is mapped to. `None` leaves features as they are.
        feature_range: (low, high), numbers or one per feature. By default from the first fit.
        backend: A name, a description such as `Native(...)`, or a Qiskit `BackendV2`.
        shots: Per measurement basis. A list is a schedule: a fit shares its epochs evenly among
            the entries, and predictions use the last.
        mitigation: `None` or `"readout"`.
        gradient: `"shift"`, `"spsa"`, or `"auto"`: adjoint where exact, SPSA with shots.
        optimizer: `"adam"`, or a qiskit-machine-learning optimizer, which takes all rows at once
            and its own `maxiter` in place of the next three.
        learning_rate: Adam's step.
        epochs: Passes over the rows in one `fit`.
        batch_size: `None` is all rows.
        initial_weights: An array, `"small"`, or `None` for uniform in [0, 2 pi).
        checkpoint: A path. A fit that finds the file goes on from it.
        random_state: Seeds the weights, the shuffling, the shots and the ties.
        warm_start: Let `fit` go on from the weights and optimizer state of the last one.
        class_weight: `"balanced"` or a dict by label.
        early_stopping: Hold rows out, stop when their loss stalls, and keep the best weights.
        validation_fraction: The share of each class to hold out.
        n_iter_no_change: How many epochs count as stalled.
        callback: Called with a `Progress` after each epoch. Returning `True` ends the fit.
        verbose: Show a progress bar on standard error.

    Attributes:
        classes_: The labels, in the order of the observables.
        n_qubits_: The width of the circuit.
        encoding_: The encoding in use.
        interrupted_: Whether Ctrl-C ended the last fit.
    """

    _file_kind: ClassVar[str] = "model"
    _encoders: ClassVar[dict[str, type[Encoder]]] = ENCODERS

    def __init__(
        self,
        *,
        observables: str | ObservableSet = "pauli",
        loss: str | Loss = "cross_entropy",
        temperature: float = 0.1,
        penalty: float | None = None,
        n_qubits: int | None = None,
        n_layers: int = 5,
        entanglement: Entanglement = "ring",
        circuit: ModelCircuit | None = None,
        encoding: str = "auto",
        angle_range: tuple[float, float] | None = (0.0, math.pi / 2),
        feature_range: Any = None,
        backend: Any = "aer",
        shots: int | list[int] | None = None,
        mitigation: str | None = None,
        gradient: str = "auto",
        optimizer: Any = "adam",
        learning_rate: float = 0.01,
        epochs: int = 200,
        batch_size: int | None = 32,
        initial_weights: Any = None,
        checkpoint: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        class_weight: Any = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        callback: Callable[[Progress], Any] | None = None,
        verbose: bool = False,
    ):
        self.observables = observables
        self.loss = loss
        self.temperature = temperature
        self.penalty = penalty
        self.n_qubits = n_qubits
        self.n_layers = n_layers
        self.entanglement = entanglement
        self.circuit = circuit
        self.encoding = encoding
        self.angle_range = angle_range
        self.feature_range = feature_range
        self.backend = backend
        self.shots = shots
        self.mitigation = mitigation
        self.gradient = gradient
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.batch_size = batch_size
        self.initial_weights = initial_weights
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.warm_start = warm_start
        self.class_weight = class_weight
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.callback = callback
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on features (N, m) and labels (N,). Ctrl-C keeps the weights reached."""
        return self._train(X, y, sample_weight, None, partial=False)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train for one epoch on these rows. The first call needs all `classes`."""
        if not hasattr(self, "classes_"):
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            if self.feature_range is None and self.angle_range is not None:
                raise ValueError(
                    "The scaling freezes at the first fit, and one batch does not show the "
                    "features' range. partial_fit needs feature_range, or angle_range=None."
                )
        return self._train(X, y, sample_weight, classes, partial=True)

    def predict(self, X: ArrayLike) -> Array:
        """The (N,) labels."""
        return self.measure(X).labels

    def predict_proba(self, X: ArrayLike) -> Array:
        """`softmax(values / temperature)`, shape (N, K)."""
        return self.measure(X).probabilities

    def decision_function(self, X: ArrayLike) -> Array:
        """The (N, K) values or, with two classes, the second minus the first."""
        values = self.expectations(X)
        return values[:, 1] - values[:, 0] if values.shape[1] == 2 else values

    def expectations(self, X: ArrayLike) -> Array:
        """The (N, K) values of the observables."""
        return self.measure(X).values

    def states(self, X: ArrayLike) -> Array:
        """The (N, 2^n) final states, on exact backends only."""
        return self.model_.states(self.encode(X), self.weights_)

    def encode(self, X: ArrayLike) -> Array:
        """The circuit's inputs for these rows, as `model_` takes them."""
        structure = self._checked_structure()
        scaled = structure.scaling(self._features(X), getattr(self, "feature_names_in_", None))
        own = self._state.parameters[structure.model.circuit.n_weights :]
        blocks = np.split(scaled, range(ENCODER_ROWS, len(scaled), ENCODER_ROWS))
        return np.concatenate([structure.encoder(block, own)[0] for block in blocks])

    def measure(
        self, X: ArrayLike, *, confidence: float | None = None, counts: bool = False
    ) -> Measurement:
        """Labels, values, probabilities and errors, all from one set of shots.

        Args:
            X: Features, shape (N, m).
            confidence: Measure in rounds, with `shots` as the cap, and stop each row once its
                winner is settled. `1 - confidence` bounds the chance that shot noise settles a
                row on another class than infinitely many shots on this backend would. It says
                nothing about the true label.
            counts: Keep the raw counts.
        """
        inputs = self.encode(X)
        if self._stream.get("random_state", self) is not self.random_state:
            rng = stream(root_seed(self.random_state), "predict")
            self._stream.update(random_state=self.random_state, rng=rng)
        seed = int(self._stream["rng"].integers(2**63))
        return measure(self, inputs, seed, confidence, counts)

    def estimate(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        confidence: float | None = None,
        then_predict: int = 0,
    ) -> Estimate:
        """The cost of `predict(X)` or, with `y`, of `fit(X, y)`. Nothing is submitted.

        With `confidence` it is the cost of a sequential measurement in which no row stops early.
        `then_predict` adds to a fit the prediction of so many rows.
        """
        if y is not None:
            return copy.copy(self)._prepare(X, y, None, None, partial=False).estimate(then_predict)
        work: list[Work] = workload(self.model_, len(self.encode(X)), confidence, False)
        return self.model_.runner.estimate(work)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON and arrays, without backend or account."""
        model_file.save(self, path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved model. It runs on exact Aer until `backend` or `shots` is set."""
        return model_file.load(cls, path)

    @property
    def model_(self) -> QuantumModel:
        """The model under the preprocessing, on the present backend."""
        return self._configured(self._checked_structure().model)

    @property
    def weights_(self) -> Array:
        """The circuit's weights."""
        check_is_fitted(self)
        return self._state.parameters[: self._structure.model.circuit.n_weights].copy()

    @property
    def history_(self) -> "pd.DataFrame":
        """Per epoch: `loss`, `macro_f1`, `total_shots` so far, and any validation figures."""
        import pandas as pd

        check_is_fitted(self)
        return pd.DataFrame(self._state.history)

    def _train(self, X: Any, y: Any, sample_weight: Any, classes: Any, *, partial: bool) -> Self:
        before, fit = dict(vars(self)), None
        try:
            fit = self._prepare(X, y, sample_weight, classes, partial=partial)
            fit.run(functools.partial(self._adopt, fit.structure))
        except BaseException as error:
            # A fit that ends before its first step leaves the classifier as it was. So does a
            # billed one that the next call would build on: it resumes only from the same start.
            goes_on = partial or self.warm_start
            if fit is None or not fit.advanced or (goes_on and fit.model.description.billed):
                self.__dict__ = before
                raise
            self.interrupted_ = isinstance(error, KeyboardInterrupt)
            # On a billed backend the script must not go on to spend more.
            if not self.interrupted_ or fit.model.description.billed:
                raise
            warnings.warn("Training was interrupted; the weights reached are kept.", stacklevel=3)
        return self

    def _prepare(self, X: Any, y: Any, sample_weight: Any, classes: Any, *, partial: bool) -> Fit:
        warm = hasattr(self, "classes_") and (partial or self.warm_start)
        X, y = self._features(X, y=y, reset=not warm)
        check_classification_targets(y)
        weight = np.ones(len(y))
        if sample_weight is not None:
            weight = checks.row_weights(sample_weight, len(y))
            X, y, weight = X[weight > 0], y[weight > 0], weight[weight > 0]
        labels = np.unique(y if classes is None else classes)
        structure = self._checked_structure() if warm else Structure.build(self, X, labels)
        known = structure.classes
        complete = classes is not None or not partial
        if not set(y.tolist()) <= set(known.tolist()) or (
            complete and labels.tolist() != known.tolist()
        ):
            raise ValueError(
                f"The classes are {known.tolist()} and cannot change while training goes on, but "
                f"this call has {sorted({*labels.tolist(), *y.tolist()})}."
            )
        scaled = structure.scaling(X, getattr(self, "feature_names_in_", None))
        previous, indices = self._state if warm else None, np.searchsorted(known, y)
        return Fit(self, structure, previous, scaled, indices, weight, partial=partial)

    def _adopt(self, structure: Structure, state: TrainingState) -> None:
        self._structure, self._state = structure, state
        self._stream: dict[str, Any] = {}
        self.classes_, self.encoding_ = structure.classes, structure.encoder.name
        self.n_qubits_, self.interrupted_ = structure.model.circuit.n_qubits, False

    def _checked_structure(self) -> Structure:
        check_is_fitted(self)
        self._structure.check_unchanged(self)
        return self._structure

    def _configured(self, model: QuantumModel) -> QuantumModel:
        model.backend, model.shots = self.backend, shot_stages(self.shots)[-1]
        model.mitigation, model.gradient = self.mitigation, self.gradient
        return model

    # A subclass for another kind of data replaces these three.

    def _features(self, X: Any, *, reset: bool = False, **labels: Any) -> Any:
        return validate_data(self, X, reset=reset, dtype=np.float64, **labels)

    def _encoder_kind(self, n_features: int) -> type[Encoder]:
        name = checks.choice("encoding", self.encoding, ["auto", *self._encoders])
        return self._encoders[auto_encoding(self, n_features) if name == "auto" else name]

    def _scaling(self, X: Array, kind: type[Encoder]) -> Scaling:
        standardise = kind.mixes_features
        return Scaling.fit(X, self.angle_range, self.feature_range, standardise=standardise)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "backend": storable(self.backend)}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")
