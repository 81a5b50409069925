"""From the arguments of `fit` to the `Fit` that they stand for, which may be one begun earlier."""

import contextlib
from collections.abc import Callable
from typing import Any

from qmc_qiskit.classifier.data_kind import takes_amplitudes
from qmc_qiskit.classifier.examples import checked_examples
from qmc_qiskit.classifier.fitting import Fit, FitCall
from qmc_qiskit.classifier.settings import SETTINGS, Settings, plain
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

    fit = Fit(call_on(X), {})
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
    released = call.settings.released_defaults()
    if any(plain(fit.settings[name]) != plain(value) for name, value in released.items()):
        with contextlib.suppress(ValueError):  # What those defaults refuse was never begun.
            if (twin := Fit(call, released)).resumes():
                return twin
    if call.previous is None and "category" in call.examples.columns.kinds:
        with contextlib.suppress(ValueError, TypeError, AttributeError):  # They are no numbers.
            if (twin := Fit(on_numbers(), released)).resumes():
                return twin
    return None
