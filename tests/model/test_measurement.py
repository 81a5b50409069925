import pytest

from qmc_qiskit import (
    Measurement,
)


def test_results_are_saved_with_their_counts(iris, trained):
    result = trained("noncommuting", backend="fake_manila", shots=50).measure(
        iris[0][:4], counts=True
    )
    result.save("r.qmc")
    loaded = Measurement.load("r.qmc")
    assert loaded.to_frame().equals(result.to_frame())
    assert (loaded.backend, loaded.layout, loaded.job_ids) == (
        "fake_manila",
        result.layout,
        result.job_ids,
    )
    assert len(loaded.job_ids) == 1
    for basis, counts in zip(loaded.bases, loaded.counts, strict=True):
        from_counts = (counts[2].get("0", 0) - counts[2].get("1", 0)) / 50
        assert from_counts == pytest.approx(result.values[2, basis["classes"][0]])
