"""By how much each real device's noise exceeded its calibration. A file beside the journal."""

from datetime import datetime
from pathlib import Path

import pydantic
from filelock import FileLock

from qmc_qiskit import storage
from qmc_qiskit.backends.device import chip_name
from qmc_qiskit.ibm.journal import _located

# Six public jobs on two Heron devices had about twice the error that their snapshots predict.
MARGIN = 2.0


class FoundScale(storage.Header):
    """A `noise_scale` that explains a run, and when that run was."""

    scale: float = pydantic.Field(ge=0, allow_inf_nan=False)
    time: datetime


def keep_scale(journal: storage.PathLike | None, device: str, found: FoundScale) -> None:
    """Replace what is known of a real device."""
    path = _path(journal)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        scales = _Scales(_read(path) | {chip_name(device): found})
        with storage.replacing(path) as partial:
            partial.write_text(scales.model_dump_json(indent=1), encoding="utf-8")


def assumed_scale(journal: storage.PathLike | None, device: str) -> tuple[float, str]:
    """The `noise_scale` that a plan for a real device rests on, and where that comes from."""
    if (found := _read(_path(journal)).get(chip_name(device))) is None:
        return MARGIN, "a margin from public jobs, until compare has seen a run on this device"
    return found.scale, f"which compare found for the run of {found.time:%Y-%m-%d}"


class _Scales(pydantic.RootModel[dict[str, FoundScale]]):
    model_config = pydantic.ConfigDict(defer_build=True)


def _path(journal: storage.PathLike | None) -> Path:
    return Path(f"{_located(journal)}.scales.json")


def _read(path: Path) -> dict[str, FoundScale]:
    try:
        return _Scales.model_validate_json(path.read_bytes()).root if path.exists() else {}
    except pydantic.ValidationError as error:
        raise storage.FileFormatError(
            f"{path} is damaged. Delete it, and compare a run again."
        ) from error
