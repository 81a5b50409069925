"""One call of `fit`: from settings and examples to a running `Trainer`."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qmc_qiskit import checks, storage
from qmc_qiskit.backends import Estimate, Work
from qmc_qiskit.backends.ibm.unseeded import FitSeed
from qmc_qiskit.checks import Array
from qmc_qiskit.classifier import automatic
from qmc_qiskit.classifier.data_kind import Tables
from qmc_qiskit.classifier.examples import Examples, class_weights
from qmc_qiskit.classifier.progress import check_callback, progress_bar
from qmc_qiskit.classifier.settings import Settings, plain
from qmc_qiskit.classifier.structure import build_model
from qmc_qiskit.classifier.trained import Trained, lasting
from qmc_qiskit.losses import FidelityLoss
from qmc_qiskit.model import Parameters, predicting
from qmc_qiskit.model.randomness import PredictionSeeds, root_seed, stream
from qmc_qiskit.storage import digest
from qmc_qiskit.training import Checkpoint, Rows, Schedule, Trainer, TrainingState
from qmc_qiskit.training.optimizers import check_optimizer
from qmc_qiskit.training.splitting import held_out_counts, held_out_mask

# With shots, SPSA reaches a given accuracy on far fewer of them than parameter shift.
SAMPLED_GRADIENT = "spsa"
SMALL_WEIGHTS = 0.1
MAX_EPOCHS = 10_000_000


@dataclass(frozen=True)
class FitCall:
    """What the user asked for.

    Attributes:
        settings: The settings as the user has them, with the automatic ones unresolved.
        previous: The fit to go on from, if any.
        partial: Whether to train for one epoch, without early stopping or a checkpoint.
    """

    settings: Settings
    data_kind: Tables
    examples: Examples
    previous: Trained | None
    partial: bool


class Fit:
    """One fit. It checks the settings when it is made, before anything is changed or spent.

    Args:
        call: What the user asked for.
        overrides: Values that take the place of some of the call's settings.
        released: Whether its key names the backend as the first release did.
    """

    def __init__(self, call: FitCall, overrides: dict[str, Any], *, released: bool = False):
        self.call, self.partial, self._released = call, call.partial, released
        X, _, sample_weight, names, classes, columns = call.examples
        overrides = automatic.for_rows(call.settings, len(X)) | overrides
        if call.previous is None:
            assert classes is not None
            chosen = automatic.for_classes(call.settings | overrides, call.data_kind, len(classes))
            overrides = overrides | chosen
            found = call.data_kind.resolve(call.settings | overrides, X, sample_weight)
            self._resolved = overrides | found
            self.settings = settings = call.settings | self._resolved
            self.model = build_model(
                settings, call.data_kind, X, names, classes, columns, sample_weight
            )
        else:
            self._resolved = overrides | call.previous.resolved_under(call.settings)
            self.settings = settings = call.settings | self._resolved
            model = call.previous.model_under(call.settings)
            encoder = call.data_kind.configured(model.encoder, settings)
            self.model = replace(model, encoder=encoder, rule=settings.rule())
        self.previous = call.previous.state if call.previous else None
        self.evaluator, self.loss = self.model.evaluator(settings.execution()), settings.loss()
        if self.model.observables.n_weights and isinstance(self.loss, FidelityLoss):
            raise ValueError(
                "The fidelity loss would grow the offsets of observables='trained' without end. "
                "Use loss='cross_entropy'."
            )
        y = call.examples.class_indices(self.model.classes)
        by_class = settings["class_weight"]
        weight = sample_weight * class_weights(
            by_class, self.model.classes, y, partial=self.partial
        )
        # One batch of many keeps its weights as they are, or it could not outweigh another.
        if not self.partial:
            weight = checks.row_weights(weight, len(y)) / weight.mean()
        self.rows = Rows(self.model.scale(X), y, weight)
        self.adam = isinstance(settings["optimizer"], str)
        self._check_optimizer()
        check_callback(settings["callback"])
        self.schedule = self._schedule()
        if not len(self.model.parameters.to_vector()):
            raise ValueError("The circuit has no weights, so there is nothing to train.")
        self.n_validation = int(self._held_out_counts().sum())
        self._state: TrainingState | None = None
        self._seeds = PredictionSeeds()

    @property
    def has_key(self) -> bool:
        """Whether the fit leaves something to resume from: journalled jobs or a checkpoint."""
        return self.evaluator.backend.billed or self.settings["checkpoint"] is not None

    @property
    def worth_keeping(self) -> bool:
        """Whether the weights reached should replace the old ones though the fit was cut short.

        A billed fit that the next call would build on resumes only from the same start.
        """
        start = self.previous.progress if self.previous else (0, 0)
        if self._state is None or self._state.progress == start:
            return False
        return not (self.evaluator.backend.billed and (self.partial or self.settings["warm_start"]))

    def resumes(self) -> bool:
        """Whether this very fit has left a checkpoint, or paid work that was cut short."""
        if self._checkpoint is not None and self._checkpoint.matches():
            return True
        return self.evaluator.backend.billed and self.evaluator.resumes(self._identity)

    def has_checkpoint_of(self, epochs: int) -> bool:
        """Whether this fit has a checkpoint that was begun for so many epochs, or may have been."""
        if self._checkpoint is None or not self._checkpoint.matches():
            return False
        return self._checkpoint.planned_epochs() in (None, epochs)

    def estimate(self, then_predict: int, confidence: float | None) -> Estimate:
        """Price the whole fit, and a prediction of `then_predict` rows after it."""
        if not self.adam:
            raise ValueError("Only a fit with optimizer='adam' can be priced.")
        total = self.evaluator.estimate(self._workload(0))
        if checks.count("then_predict", then_predict, 0):
            total += predicting.estimate(
                self.model, self.evaluator.execution, then_predict, confidence
            )
        return total

    def run(self, call_back: Callable[[], bool]) -> None:
        """Train. If there is a callback, `call_back` runs it and returns whether to stop."""
        if self._starts_unseeded and self.evaluator.backend.billed and self._checkpoint is None:
            raise ValueError(
                "A paid fit of your own network needs checkpoint=PATH, and so fit rather than "
                "partial_fit. The file keeps the network's starting weights, without which a "
                "rerun would pay for every job again."
            )
        state, done = self._state_to_resume()
        workload = self._workload(done)
        seed = state.seed if state else root_seed(self.settings["random_state"])
        with self.evaluator.call(self._identity, workload, seed, self.model.fit_seed) as seed:
            state = state or TrainingState.start(seed, self._initial_parameters(seed).to_vector())
            if not self.evaluator.shots:
                self.evaluator.block_rows(self.schedule.request)  # Refuses what cannot fit.
            self._state = state
            with self._reporting(state, done, call_back) as on_epoch:
                parts = self.model, self.evaluator, self.loss, self.schedule, state
                trainer = Trainer(*parts, *self._split(state.seed), on_epoch)
                if self.adam:
                    trainer.run_adam(done)
                else:
                    trainer.run_optimizer(self.settings["optimizer"])

    def result(self, *, interrupted: bool = False) -> Trained:
        """What the fit has reached."""
        assert self._state is not None
        model = self.model.with_vector(self._state.parameters)
        if self.previous is None:
            drawn = self.settings["random_state"] is None
            model = replace(model, fit_seed=FitSeed(self._state.seed, drawn))
        resolved = lasting(self._resolved)
        return Trained(model, self._state, self._hashes, resolved, interrupted, self._seeds)

    @property
    def _starts_unseeded(self) -> bool:
        """Whether a rerun may start from other weights, though its key is the same."""
        return self.previous is None and not self.model.encoder.draws_weights

    @functools.cached_property
    def _hashes(self) -> dict[str, str]:
        previous = self.call.previous
        return previous.structural_hashes if previous else self.call.settings.structural_hashes()

    @functools.cached_property
    def _fingerprint(self) -> dict[str, str]:
        """The hashes, by name, by which a checkpoint and the journal know this fit."""
        if not self.has_key:
            return {}
        spelled, backend = self.settings.seeded().spelled(), self.evaluator.backend
        values = {name: v for name, v in spelled.items() if self.settings.kind(name).keyed}
        if len(self.schedule.shots) > 1:
            values["epochs"] = self.schedule.epochs
        return {name: digest(plain(value)) for name, value in values.items()} | {
            "backend": digest(backend.released_identity if self._released else backend.identity),
            "data": digest(self.rows, self.model.classes.astype(str)),
            "starting weights": digest(self.previous and self.previous.parameters),
        }

    @property
    def _identity(self) -> tuple[Any, ...]:
        return self._fingerprint, self.schedule.epochs

    @functools.cached_property
    def _checkpoint(self) -> Checkpoint | None:
        path = self.settings["checkpoint"]
        if path is None or self.partial:
            return None
        return Checkpoint(path, self._fingerprint, self.schedule.epochs)

    def _state_to_resume(self) -> tuple[TrainingState | None, int]:
        """Find the state to go on from, and how many of this fit's epochs it holds already."""
        if self._checkpoint is not None:
            storage.check_writable(self._checkpoint.path)
            if state := self._checkpoint.load(self.previous):
                done = len(state.history) - (len(self.previous.history) if self.previous else 0)
                if done > self.schedule.epochs:
                    raise ValueError(
                        f"The checkpoint holds {done} epochs, more than "
                        f"epochs={self.schedule.epochs}. Raise epochs, or choose another path."
                    )
                return state, done
        if self.previous is None:
            return None, 0
        # A device's shots are fresh anyway, and a rerun there must draw the same SPSA directions.
        fresh = self.settings["random_state"] is None and not self.evaluator.backend.billed
        return self.previous.resumed(fresh_shots=fresh), 0

    def _workload(self, done: int) -> list[Work]:
        return self.schedule.workload(len(self.rows.y) - self.n_validation, self.n_validation, done)

    def _check_optimizer(self) -> None:
        check_optimizer(self.settings["optimizer"])
        if self.adam:
            return
        if self.has_key or self.partial:
            raise ValueError(
                "This optimizer cannot resume and its cost is not known ahead, so it refuses "
                "checkpoints, partial_fit and IBM backends. Use optimizer='adam'."
            )
        if self.settings["early_stopping"]:
            raise ValueError(
                "This optimizer tries many points that are no better, so early_stopping would end "
                "it at once. Use its maxiter, or optimizer='adam'."
            )

    def _schedule(self) -> Schedule:
        settings, batch_size = self.settings, self.settings["batch_size"]
        request = self.evaluator.request(gradient=True, inputs=self.model.encoder.n_weights > 0)
        # The line searches of the other optimizers need a gradient that is not a random guess.
        if request.shots and settings["gradient"] == "auto" and self.adam:
            request = request._replace(gradient=SAMPLED_GRADIENT)
        return Schedule(
            request,
            tuple(stage or request.shots for stage in settings.shot_stages()),
            1 if self.partial else checks.count("epochs", settings["epochs"], 1, MAX_EPOCHS),
            None if batch_size is None else checks.count("batch_size", batch_size),
            checks.positive("learning_rate", settings["learning_rate"]),
            checks.count("n_iter_no_change", settings["n_iter_no_change"]),
        )

    def _initial_parameters(self, seed: int) -> Parameters:
        rng, wanted = stream(seed, "weights"), self.settings["initial_weights"]
        size = self.model.circuit.n_weights
        if wanted is None:
            weights = rng.uniform(0, 2 * np.pi, size)
        elif isinstance(wanted, str):
            checks.choice("initial_weights", wanted, ["small"])
            weights = rng.normal(0, SMALL_WEIGHTS, size)
        else:
            weights = checks.finite_array("initial_weights", np.ravel(wanted), (size,))
        encoder, observables = self.model.encoder, self.model.observables
        return Parameters(weights, encoder.initial_weights(rng), observables.initial_weights(rng))

    def _held_out_counts(self) -> Array:
        """Count the validation rows of each class."""
        if not self.settings["early_stopping"] or self.partial:
            return np.zeros(0, dtype=int)
        fraction = checks.share("validation_fraction", self.settings["validation_fraction"])
        counts = held_out_counts(self.rows.y, fraction, np.ceil)
        if not counts.any():
            raise ValueError("early_stopping needs a class with two rows or more.")
        return counts

    def _split(self, seed: int) -> tuple[Rows, Rows | None]:
        if not self.n_validation:
            return self.rows, None
        draw: Any = functools.partial(stream(seed, "split").choice, replace=False)
        held = held_out_mask(self.rows.y, self._held_out_counts(), draw)
        return self.rows.take(~held), self.rows.take(held)

    @contextlib.contextmanager
    def _reporting(
        self, state: TrainingState, done: int, call_back: Callable[[], bool]
    ) -> Iterator[Callable[[], bool]]:
        """Yield what happens after each epoch: checkpoint, progress bar, callback."""
        checkpoint, advance = self._checkpoint, None
        with contextlib.ExitStack() as stack:
            if self.settings["verbose"]:
                total = self.schedule.epochs if self.adam else None
                advance = stack.enter_context(progress_bar(total, done))
            if checkpoint:
                stack.callback(checkpoint.flush)
                if self._starts_unseeded:
                    checkpoint.note(state)

            def on_epoch() -> bool:
                record = state.history[-1]
                if checkpoint:
                    checkpoint.note(state)
                if advance:
                    advance(f"loss {record['loss']:.4f}  macro F1 {record['macro_f1']:.3f}")
                return self.settings["callback"] is not None and call_back()

            yield on_epoch
