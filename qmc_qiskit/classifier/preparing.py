"""From the arguments of `fit` to the `Fit` that they stand for, which may be one begun earlier."""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

from qmc_qiskit.circuits.model_circuit import ModelCircuit, misread_by_release
from qmc_qiskit.classifier.data_kind import takes_amplitudes
from qmc_qiskit.classifier.examples import checked_examples
from qmc_qiskit.classifier.fitting import Fit, FitCall
from qmc_qiskit.classifier.settings import SETTINGS, Settings
from qmc_qiskit.classifier.structure import check_reach
from qmc_qiskit.classifier.trained import Trained

RELEASED_EPOCHS = SETTINGS["epochs"].released


def prepare_fit(
    estimator: Any,
    previous: Trained | None,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    classes: Any = None,
    *,
    partial: bool = False,
) -> Fit:
    """Check a call of `fit` or `partial_fit`, which goes on from `previous` if there is one."""
    settings, goes_on = Settings.of(estimator), previous is not None
    if partial and not goes_on:
        _check_first_batch(settings, classes)

    def call_on(rows: Any) -> FitCall:
        examples = checked_examples(
            estimator, rows, y, sample_weight, classes, partial=partial, goes_on=goes_on
        )
        return FitCall(settings, estimator.data_kind, examples, previous, partial)

    call = call_on(X)
    try:
        fit = Fit(call, {})
    except ValueError:
        # The observables may be as wide as the device that a misread circuit was transpiled for.
        if settings["circuit"] is not None and (begun := _as_released(call)):
            return begun
        raise
    if fit.has_key and (begun := _as_begun(fit, lambda: call_on(X.astype(float)))):
        return begun
    if not goes_on:
        check_reach(fit.model)
    return fit


def _check_first_batch(settings: Settings, classes: Any) -> None:
    if classes is None:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    scales = settings["angle_range"] is not None and not takes_amplitudes(settings)
    if scales and isinstance(settings["feature_range"], str | None):
        raise ValueError(
            "The scaling freezes at the first fit, and one batch does not show the features' "
            "range. partial_fit needs feature_range=(low, high), or angle_range=None."
        )


def _as_begun(fit: Fit, on_numbers: Callable[[], FitCall]) -> Fit | None:
    """Find the form of this fit that has left a checkpoint or unfinished paid jobs, if any has.

    Work goes on as it was begun, which may have been under the defaults of the first release. That
    release also read every column as numbers, categories too, as `on_numbers` does.
    """
    call = fit.call
    if fit.resumes():
        # A checkpoint's key leaves the epochs out, so automatic ones could cut its fit short.
        is_shorter = call.settings.is_auto("epochs") and fit.schedule.epochs < RELEASED_EPOCHS
        if is_shorter and fit.has_checkpoint_of(RELEASED_EPOCHS):
            return Fit(call, {"epochs": RELEASED_EPOCHS})
        return fit
    if twin := _as_released(call):
        return twin
    if call.previous is None and "category" in call.examples.columns.kinds:
        with contextlib.suppress(ValueError, TypeError, AttributeError):  # They are no numbers.
            return _as_released(on_numbers())
    return None


def _as_released(call: FitCall) -> Fit | None:
    """The call as the first release read it, if that fit has left something to go on with."""
    overrides, circuit = call.settings.released_defaults(), call.settings["circuit"]
    if isinstance(circuit, ModelCircuit) and (misread := misread_by_release(circuit)):
        overrides["circuit"] = misread
    try:
        twin = Fit(call, overrides, released=True)
    except ValueError:  # What that release refused was never begun.
        return None
    if not twin.resumes():
        return None
    if "circuit" in overrides:
        warnings.warn(
            "This fit goes on with the circuit as version 0.1.0 read it when the fit began: a "
            "layout is ignored and evolutions are approximated. To train the circuit as it is read "
            "today, delete any checkpoint, and give up any paid jobs with: qmc-qiskit jobs "
            "--forget JOB",
            stacklevel=2,
        )
    return twin
