"""Everything that a fit needs to go on, and the checkpoint file that holds it."""

import copy
import math
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeInt

from qmc_qiskit import checks, storage
from qmc_qiskit.checks import Array
from qmc_qiskit.model.randomness import stream

# Format 2 adds `planned_epochs`.
CHECKPOINT_FORMAT = 2


class _StoredState(storage.Header):
    seed: NonNegativeInt
    streams: dict[str, dict[str, Any]]
    steps: NonNegativeInt
    history: list[dict[str, int | float]]
    best_loss: float | None
    stale: NonNegativeInt
    stopped: bool


class _CheckpointHeader(storage.Header):
    fingerprint: dict[str, str]
    state: _StoredState
    planned_epochs: NonNegativeInt | None = None


@dataclass
class TrainingState:
    """The state of a fit. Its arrays are replaced and never changed in place.

    Attributes:
        parameters: The model's `Parameters`, as one vector.
        mean: Adam's first moment.
        square: Adam's second moment.
        best: The parameters with the lowest validation loss so far, `best_loss`.
        stale: The number of epochs since that loss.
        stopped: Whether early stopping or the callback ended the fit.
    """

    seed: int
    parameters: Array
    mean: Array
    square: Array
    best: Array
    streams: dict[str, np.random.Generator]
    steps: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    best_loss: float | None = None
    stale: int = 0
    stopped: bool = False

    @classmethod
    def start(cls, seed: int, parameters: Array) -> "TrainingState":
        zeros = np.zeros_like(parameters)
        streams = {name: stream(seed, name) for name in ("shuffle", "shots", "ties")}
        return cls(seed, parameters, zeros, zeros, parameters, streams)

    @property
    def progress(self) -> tuple[int, int]:
        """Adam's steps, and epochs."""
        return self.steps, len(self.history)

    def resumed(self, *, fresh_shots: bool) -> "TrainingState":
        """A copy for a further fit, which starts its early stopping afresh.

        Without `fresh_shots`, every such copy draws the same shots.
        """
        state = copy.copy(self)
        state.streams, state.history = copy.deepcopy(self.streams), list(self.history)
        if fresh_shots:
            state.streams |= {name: stream(None, name) for name in ("shots", "ties")}
        state.best_loss, state.stale, state.stopped = None, 0, False
        return state

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        arrays = {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        header = {key: value for key, value in vars(self).items() if key not in arrays}
        header["streams"] = {name: rng.bit_generator.state for name, rng in self.streams.items()}
        header["history"] = list(self.history)
        return header, arrays

    @classmethod
    def from_stored(cls, header: Any, arrays: dict[str, Array]) -> "TrainingState":
        stored, size = _StoredState.model_validate(header), len(arrays["parameters"])
        state = cls.start(stored.seed, np.empty(0))
        for key in ("parameters", "mean", "square", "best"):
            setattr(state, key, checks.finite_array(key, arrays[key], (size,)))
        for name, rng in state.streams.items():
            rng.bit_generator.state = stored.streams[name]
        return replace(state, **stored.model_dump(exclude={"streams"}))


class Checkpoint:
    """A file that holds the state at the end of an epoch.

    Args:
        path: Where it lives.
        fingerprint: Hashes of what the fit depends on, by name. A file with others is refused.
        epochs: How many epochs the fit is to take. A later fit may take more.
    """

    # Writing more often than this would slow a fit whose epochs take a millisecond.
    MIN_SECONDS = 0.25

    def __init__(self, path: storage.PathLike, fingerprint: dict[str, str], epochs: int):
        self.path, self.fingerprint, self._epochs = Path(path), fingerprint, epochs
        self._pending: tuple[dict[str, Any], dict[str, Array]] | None = None
        self._written = -math.inf

    def matches(self) -> bool:
        """Whether the file exists and belongs to this fit."""
        return self.path.exists() and not self._differences(self._read()[0])

    def planned_epochs(self) -> int | None:
        """How many epochs the fit that wrote the file was to take. Format 1 does not say."""
        return self._read()[0].planned_epochs

    def load(self, previous: TrainingState | None) -> TrainingState | None:
        """Read the state to resume, unless the warm start `previous` has got as far already."""
        if not self.path.exists():
            return None
        header, state = self._read()
        if previous is not None and previous.history[: len(state.history)] == state.history:
            return None
        if changed := self._differences(header):
            raise ValueError(
                f"The checkpoint {self.path} belongs to another fit, which differs in: "
                f"{', '.join(changed)}. Choose another path, or delete the file to start again."
            )
        return state

    def note(self, state: TrainingState) -> None:
        """Keep the state, and write it unless the file was written a moment ago."""
        self._pending = state.to_stored()
        if time.monotonic() - self._written > self.MIN_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Write the state that was noted last, if it is not written yet."""
        if self._pending is not None:
            (state, arrays), self._pending = self._pending, None
            header = {
                "fingerprint": self.fingerprint,
                "state": state,
                "planned_epochs": self._epochs,
            }
            storage.write_archive(self.path, "checkpoint", CHECKPOINT_FORMAT, header, arrays)
            self._written = time.monotonic()

    def _read(self) -> tuple[_CheckpointHeader, TrainingState]:
        with storage.read_archive(self.path, "checkpoint", CHECKPOINT_FORMAT) as (content, arrays):
            header = _CheckpointHeader.model_validate(content)
            return header, TrainingState.from_stored(header.state, arrays)

    def _differences(self, header: _CheckpointHeader) -> list[str]:
        """Name what differs between the file's fit and this one."""
        ours, theirs = self.fingerprint, header.fingerprint
        return [name for name in theirs | ours if ours.get(name) != theirs.get(name)]
