"""One call of `fit`: from the classifier's settings to a running `Trainer`."""

import contextlib
import numbers
import secrets
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from qmc_qiskit import checks
from qmc_qiskit.backends import Estimate
from qmc_qiskit.checks import Array
from qmc_qiskit.classifier.structure import Structure, plain
from qmc_qiskit.losses import resolve_loss
from qmc_qiskit.storage import digest
from qmc_qiskit.training import Checkpoint, Rows, Schedule, Trainer, TrainingState
from qmc_qiskit.training.state import stream

if TYPE_CHECKING:
    from qmc_qiskit.classifier.estimator import QuantumClassifier

# With shots, SPSA reaches a given accuracy on far fewer of them than parameter shift.
SAMPLED_GRADIENT = "spsa"
SMALL_WEIGHTS = 0.1
MAX_EPOCHS = 10_000_000
# These do not change which weights an epoch ends with.
_INCIDENTAL = ("backend", "callback", "checkpoint", "epochs", "verbose", "warm_start")


@dataclass(frozen=True)
class Progress:
    """What a callback receives after each epoch, whatever the optimizer.

    Attributes:
        epoch: Counted from 1, over all fits since the last cold start.
        loss: The mean over the epoch's minibatches.
        macro_f1: From the same minibatch values.
        weights: The circuit's weights now.
        classifier: It predicts with those weights.
    """

    epoch: int
    loss: float
    macro_f1: float
    weights: Array
    classifier: "QuantumClassifier"


def root_seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(63)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(7))
    return checks.count("random_state", random_state, 0, 2**63 - 1)


def shot_stages(shots: Any) -> tuple[int | None, ...]:
    """`shots` as a schedule. Predictions use its last entry."""
    if shots is None:
        return (None,)
    stages = shots if isinstance(shots, list | tuple | np.ndarray) and len(shots) else [shots]
    return tuple(checks.count("shots", stage) for stage in stages)


class Fit:
    """Checks the settings when made, so that nothing is changed or spent before they are valid.

    Args:
        clf: The settings.
        structure: What is trained.
        previous: The state to go on from, if any.
        X: Scaled features.
        y: Class indices.
        sample_weight: One positive number per row.
        partial: One epoch, without early stopping or a checkpoint.
    """

    def __init__(
        self,
        clf: "QuantumClassifier",
        structure: Structure,
        previous: TrainingState | None,
        X: Array,
        y: Array,
        sample_weight: Array,
        *,
        partial: bool,
    ):
        self.clf, self.structure, self.previous, self.partial = clf, structure, previous, partial
        self.model = clf._configured(structure.model)
        self.loss = resolve_loss(clf.loss, clf.temperature, clf.penalty)
        weight = sample_weight * self._class_weights(y)
        # One batch of many keeps its weights as they are, or it could not outweigh another.
        self.rows = Rows(
            X, y, weight if partial else checks.row_weights(weight, len(y)) / weight.mean()
        )
        self.schedule = self._schedule()
        self.adam = not hasattr(clf.optimizer, "minimize")
        if self.adam:
            checks.choice("optimizer", clf.optimizer, ["adam"])
        elif clf.checkpoint is not None or self.model.description.billed or partial:
            raise ValueError(
                f"{type(clf.optimizer).__name__} cannot resume and its cost is not known ahead, so "
                "it refuses checkpoints, partial_fit and IBM backends. Use optimizer='adam'."
            )
        elif clf.early_stopping:
            raise ValueError(
                f"{type(clf.optimizer).__name__} tries many points that are no better, so "
                "early_stopping would end it at once. Use its maxiter, or optimizer='adam'."
            )
        if clf.callback is not None and not callable(clf.callback):
            raise ValueError(f"callback must be callable, got {clf.callback!r}.")
        if not self.model.circuit.n_weights + structure.encoder.n_weights:
            raise ValueError("The circuit has no weights, so there is nothing to train.")
        self.n_validation = int(self._held_out_counts().sum())
        self._state: TrainingState | None = None

    @property
    def advanced(self) -> bool:
        """Whether any training has been done."""
        start = self.previous.progress if self.previous else (0, 0)
        return self._state is not None and self._state.progress != start

    def estimate(self, then_predict: int) -> Estimate:
        if not self.adam:
            raise ValueError("Only a fit with optimizer='adam' can be priced.")
        n_rows = len(self.rows.y) - self.n_validation
        total = self.model.runner.estimate(self.schedule.workload(n_rows, self.n_validation))
        return total + self.model.estimate(then_predict) if then_predict else total

    def run(self, adopt: Callable[[TrainingState], None]) -> None:
        """Train. `adopt` is given the live state once nothing can refuse the fit any more."""
        clf, fingerprint = self.clf, self._fingerprint()
        use_checkpoint = clf.checkpoint is not None and not self.partial
        checkpoint = Checkpoint(clf.checkpoint, fingerprint) if use_checkpoint else None
        state = checkpoint.load(self.previous) if checkpoint else None
        before = len(self.previous.history) if self.previous else 0
        done = len(state.history) - before if state else 0
        if done > self.schedule.epochs:
            raise ValueError(f"The checkpoint holds {done} epochs, more than epochs={clf.epochs}.")
        state = state or (self.previous and self.previous.resumed())
        n_rows = len(self.rows.y) - self.n_validation
        workload = self.schedule.workload(n_rows, self.n_validation, done)
        seed = state.seed if state else root_seed(clf.random_state)
        with self.model.call((fingerprint, self.schedule.epochs), workload, seed) as seed:
            state = state or TrainingState.start(seed, self._initial_parameters(seed))
            if not workload or not workload[0].request.shots:
                self.model.runner.block_rows(self.schedule.request)  # Refuses what cannot fit.
            self._state = state
            adopt(state)
            with self._reporting(state, done, checkpoint) as on_epoch:
                rows, validation = self._split(state.seed)
                parts = (self.structure.encoder, self.loss, self.schedule, state, rows, validation)
                trainer = Trainer(self.model, *parts, on_epoch)
                if self.adam:
                    trainer.run_adam(done)
                else:
                    trainer.run_optimizer(clf.optimizer)

    def _schedule(self) -> Schedule:
        clf = self.clf
        request = self.model.request(gradient=True, inputs=self.structure.encoder.n_weights > 0)
        # The line searches of the other optimizers need a gradient that is not a random guess.
        if request.shots and clf.gradient == "auto" and clf.optimizer == "adam":
            request = request._replace(gradient=SAMPLED_GRADIENT)
        return Schedule(
            request,
            tuple(stage or request.shots for stage in shot_stages(clf.shots)),
            1 if self.partial else checks.count("epochs", clf.epochs, 1, MAX_EPOCHS),
            None if clf.batch_size is None else checks.count("batch_size", clf.batch_size),
            checks.positive("learning_rate", clf.learning_rate),
            checks.count("n_iter_no_change", clf.n_iter_no_change),
        )

    def _class_weights(self, y: Array) -> Array:
        weights, classes = self.clf.class_weight, self.structure.classes.tolist()
        if isinstance(weights, dict):
            if unknown := [label for label in weights if label not in classes]:
                raise ValueError(f"class_weight names {unknown}, but the classes are {classes}.")
            for weight in weights.values():
                checks.positive("class_weight", weight, or_zero=True)
            return np.array([weights.get(label, 1.0) for label in classes])[y]
        if checks.choice("class_weight", weights, [None, "balanced"]) and self.partial:
            raise ValueError("partial_fit cannot balance the classes. Give class_weight a dict.")
        return compute_sample_weight(weights, y) if weights else np.ones(len(y))

    def _initial_parameters(self, seed: int) -> Array:
        rng, wanted, size = (
            stream(seed, "weights"),
            self.clf.initial_weights,
            self.model.circuit.n_weights,
        )
        if wanted is None:
            weights = rng.uniform(0, 2 * np.pi, size)
        elif isinstance(wanted, str):
            checks.choice("initial_weights", wanted, ["small"])
            weights = rng.normal(0, SMALL_WEIGHTS, size)
        else:
            weights = checks.finite_array("initial_weights", np.ravel(wanted), (size,))
        return np.concatenate([weights, self.structure.encoder.initial_weights(rng)])

    def _held_out_counts(self) -> Array:
        """Validation rows per class. Every class keeps a row to train on."""
        sizes = np.bincount(self.rows.y)
        if not self.clf.early_stopping or self.partial:
            return np.zeros_like(sizes)
        fraction = checks.share("validation_fraction", self.clf.validation_fraction)
        counts = np.clip(np.ceil(fraction * sizes).astype(int), 0, np.maximum(sizes - 1, 0))
        if not counts.any():
            raise ValueError("early_stopping needs a class with two rows or more.")
        return counts

    def _split(self, seed: int) -> tuple[Rows, Rows | None]:
        if not self.n_validation:
            return self.rows, None
        rng, held = stream(seed, "split"), np.zeros(len(self.rows.y), dtype=bool)
        for index, count in enumerate(self._held_out_counts()):
            held[rng.choice(np.flatnonzero(self.rows.y == index), count, replace=False)] = True
        return self.rows.take(~held), self.rows.take(held)

    def _fingerprint(self) -> dict[str, str]:
        """Hashes by name, for the checkpoint and the journal. Other fits need none."""
        if self.clf.checkpoint is None and not self.model.description.billed:
            return {}
        settings = {
            k: v for k, v in self.clf.get_params(deep=False).items() if k not in _INCIDENTAL
        }
        if not isinstance(settings["random_state"], numbers.Integral):
            settings["random_state"] = None
        if len(self.schedule.shots) > 1:
            settings["epochs"] = self.schedule.epochs
        return {name: digest(plain(value)) for name, value in settings.items()} | {
            "backend": digest(self.model.description.identity),
            "data": digest(self.rows, self.structure.classes.astype(str)),
            "starting weights": digest(self.previous and self.previous.parameters),
        }

    @contextlib.contextmanager
    def _reporting(
        self, state: TrainingState, done: int, checkpoint: Checkpoint | None
    ) -> Iterator[Callable[[], bool]]:
        """Yield what happens after each epoch: checkpoint, progress bar, callback."""
        clf = self.clf
        with contextlib.ExitStack() as stack:
            total = self.schedule.epochs if self.adam else None
            advance = stack.enter_context(_progress_bar(total, done)) if clf.verbose else None
            if checkpoint:
                stack.callback(checkpoint.flush)

            def on_epoch() -> bool:
                record = state.history[-1]
                if checkpoint:
                    checkpoint.note(state)
                if advance:
                    advance(f"loss {record['loss']:.4f}  macro F1 {record['macro_f1']:.3f}")
                if clf.callback is None:
                    return False
                figures = int(record["epoch"]), record["loss"], record["macro_f1"]
                stop = clf.callback(Progress(*figures, clf.weights_, clf))
                return stop is True or stop is np.True_

            yield on_epoch


@contextlib.contextmanager
def _progress_bar(total: int | None, done: int) -> Iterator[Callable[[str], None]]:
    from rich import console, progress

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(
        *columns, console=console.Console(file=sys.stderr), redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda text: bar.update(task, advance=1, description=text)
