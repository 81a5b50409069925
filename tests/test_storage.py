from pathlib import Path

import joblib
import numpy as np
import pytest

from qmc_qiskit import QuantumClassifier
from qmc_qiskit.storage import replacing


def test_a_failed_save_leaves_the_old_file(trained, monkeypatch, tmp_path):
    trained().save("m.qmc")
    before = Path("m.qmc").read_bytes()

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match=r"No space left.*m\.qmc"):
        trained("projector").save("m.qmc")
    assert Path("m.qmc").read_bytes() == before
    assert [path.name for path in tmp_path.iterdir()] == ["m.qmc"]


def test_two_writers_leave_one_whole_file(trained):
    models = [trained(), trained("projector")] * 8
    joblib.Parallel(4, "threading")(joblib.delayed(clf.save)("m.qmc") for clf in models)
    assert any(np.array_equal(QuantumClassifier.load("m.qmc").weights_, m.weights_) for m in models)


def test_a_private_file_stays_private_when_it_is_replaced():
    (path := Path("labels.csv")).touch(0o600)
    with replacing(path) as partial:
        partial.write_text("new")
        assert partial.stat().st_mode & 0o077 == 0
        partial.chmod(0o644)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_writers_own_message_is_kept():
    with pytest.raises(OSError, match="cannot write mode P"), replacing("image.jpg"):
        raise OSError("cannot write mode P")
