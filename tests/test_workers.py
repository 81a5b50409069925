"""Work in joblib's worker processes. The tests stand together, so that they start them once."""

import joblib
import numpy as np
from numpy.testing import assert_array_equal
from qiskit.quantum_info import SparsePauliOp
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support import quick, scrambled

from qmc_qiskit.losses import CrossEntropy
from qmc_qiskit.simulators.threads import default_threads
from qmc_qiskit.studies import run_study


def test_grid_search_in_workers_equals_one_job(iris):
    grid = {"quantumclassifier__n_layers": [1, 2], "quantumclassifier__n_qubits": [2, 3]}
    searches = [
        GridSearchCV(make_pipeline(PCA(2), quick()), grid, cv=2, n_jobs=jobs, error_score="raise")
        for jobs in (1, 2)
    ]
    assert_array_equal(*(s.fit(*iris).cv_results_["mean_test_score"] for s in searches))


def test_a_study_of_objects_in_workers_equals_one_job_and_stores_its_cells(unrendered):
    X = np.random.default_rng(0).random((24, 2))

    def run(out, jobs):
        model = {
            "backend": "native",
            "epochs": 2,
            "circuit": scrambled(2, np.random.default_rng(0)),
            "observables": [SparsePauliOp(["ZI", "XX"], [1, 0.5]), SparsePauliOp("IZ")],
            "loss": CrossEntropy(0.3),
        }
        return run_study({"seeds": 4, "model": model}, out, data=(X, X[:, 0] > 0.5), jobs=jobs)

    parallel = run("parallel", 2)
    assert not parallel.failures and parallel.table.equals(run("alone", 1).table)
    assert run("parallel", 1).n_reused == 4


def test_workers_share_the_cores():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)(joblib.delayed(default_threads)() for _ in "ab") == [1, 1]
