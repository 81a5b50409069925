"""By how much each real device's noise exceeded its calibration. A file beside the journal."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pydantic
from filelock import FileLock

from qmc_qiskit import storage
from qmc_qiskit.backends.device import Device, chip_name
from qmc_qiskit.ibm.journal import journal_path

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


def as_expected(rehearsal: Device, journal: storage.PathLike | None) -> tuple[Device, str]:
    """A real device's rehearsal at the noise that plans rest on, and where that comes from."""
    # Only the rehearsal's name says which device is the least busy.
    found = _read(_path(journal)).get(chip_name(rehearsal.name).split()[0])
    if found is None:
        source = "a margin from public jobs, until compare has seen a run on this device"
        return replace(rehearsal, noise_scale=MARGIN), source
    source = f"which compare found for the run of {found.time:%Y-%m-%d}"
    return replace(rehearsal, noise_scale=found.scale), source


class _Scales(pydantic.RootModel[dict[str, FoundScale]]):
    model_config = pydantic.ConfigDict(defer_build=True)


def _path(journal: storage.PathLike | None) -> Path:
    return Path(f"{journal_path(journal)}.scales.json")


def _read(path: Path) -> dict[str, FoundScale]:
    try:
        return _Scales.model_validate_json(path.read_bytes()).root if path.exists() else {}
    except pydantic.ValidationError as error:
        raise storage.FileFormatError(
            f"{path} is damaged. Delete it, and compare a run again."
        ) from error
