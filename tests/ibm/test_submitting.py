"""The pace of submissions, and how many jobs wait at once."""

import numpy as np
from filelock import FileLock
from ibm_support import LABELS, ROWS, assert_accounts_agree, fitted, learner

from qmc_qiskit import IBMRuntime, Journal
from qmc_qiskit.ibm import pacing


def test_a_fit_waits_out_the_rate_limit_and_then_keeps_to_it(ibm, monkeypatch):
    def sleep(seconds):
        # Meanwhile other programs can use the journal.
        with FileLock(f"{Journal().path}.lock", timeout=0):
            ibm.sleep(seconds)

    monkeypatch.setattr(pacing, "sleep", sleep)
    ibm.per_minute = 5
    assert len(learner(epochs=6).fit(ROWS, LABELS).history_) == 6
    assert [job.created for job in ibm.jobs] == [0] * 5 + [60 + 12 * i for i in range(7)]
    assert ibm.rate_limited == 1
    assert_accounts_agree(ibm)


def test_a_429_for_the_clients_own_retry_makes_no_second_job(ibm):
    ibm.replies = [(502, True), (429, False)]
    assert fitted().measure(ROWS).job_ids == ("job-0",)
    assert len(ibm.jobs) == 1


def test_a_job_waits_for_earlier_ones_when_the_budget_cannot_hold_its_limit(ibm):
    Journal().set_budget(20)
    result = fitted(IBMRuntime("ibm_calm", max_executions=100), shots=100).measure(ROWS)
    assert result.job_ids == ("job-0", "job-1", "job-2", "job-3")
    assert np.unique([job.request["cost"] for job in ibm.jobs]).tolist() == [10]
    assert_accounts_agree(ibm)
