import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qmc_qiskit import Device, Measurement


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


def test_the_mean_of_mitigated_rows_is_covered_although_they_share_a_calibration(iris, trained):
    device, X = Device("fake_manila"), iris[0][::10]
    limit = trained(backend=device.without_shot_noise(), mitigation="readout").expectations(X)
    clf = trained(backend=device, mitigation="readout", shots=8000)
    results = [clf.measure(X) for _ in range(25)]
    means, errors = np.transpose([result.mean() for result in results], (1, 0, 2))
    assert np.mean(np.abs(means - limit.mean(axis=0)) < 1.96 * errors) >= 0.9
    assert 0.6 < np.mean(means.std(axis=0) / errors.mean(axis=0)) < 1.15
    results[0].save("r.qmc")
    assert_array_equal(Measurement.load("r.qmc").mean(), results[0].mean())


def test_a_mean_takes_distinct_rows(iris, trained):
    result = trained(shots=100).measure(iris[0])
    mean, error = result.mean(iris[1] == 0)
    assert_allclose(mean, result.values[:50].mean(axis=0))
    assert_allclose(error, np.linalg.norm(result.standard_errors[:50], axis=0) / 50)
    for rows in ([], [3, 3]):
        with pytest.raises(ValueError, match="at least one row, and none twice"):
            result.mean(rows)
