"""Dry runs go only where they are free, and leave nothing behind."""

import pytest
from ibm_support import LABELS, ROWS, fitted
from stand_in import FAILED, QUEUED, UNITS_PER_SECOND, Instance
from support import quick

from qmc_qiskit import BackendError, IBMRuntime, Journal
from qmc_qiskit.ibm import tracking


@pytest.fixture
def premium(ibm):
    devices = "ibm_calm", "mock_calm", "ibm_busy", "ibm_heron", "mock_heron"
    ibm.instances = {"other": Instance("premium", devices), "lab": Instance("premium", devices)}
    return lambda name="ibm_calm", **settings: IBMRuntime(name, instance="lab", **settings)


@pytest.mark.parametrize(
    ("observables", "counts"), [("pauli", False), ("pauli", True), ("projector", False)]
)
def test_a_quote_is_the_usage_of_the_very_jobs_that_would_run(ibm, premium, observables, counts):
    clf = fitted(premium(max_executions=9000), observables, shots=3000)
    quote = clf.quote(ROWS, counts=counts)
    clf.measure(ROWS, counts=counts)
    dry, real = ibm.jobs[:2], ibm.jobs[2:]
    assert [(job.request["backend"], job.instance) for job in dry] == [("mock_calm", "lab")] * 2
    for one, other in zip(dry, real, strict=True):
        assert (one.role, one.executions) == (other.role, other.executions)
        assert (
            one.program.items[0].circuit.count_ops() == other.program.items[0].circuit.count_ops()
        )
    assert (quote.jobs, quote.qpu_seconds, quote.backend) == (2, ibm.charged, "ibm_calm")
    assert quote.resource_units == pytest.approx(ibm.charged * UNITS_PER_SECOND)
    assert "IBM validated" in repr(quote)


def test_a_quote_needs_no_budget_and_fetches_no_data(ibm, premium):
    Journal().set_budget(0)
    assert fitted(premium(mode="session")).quote(ROWS).qpu_seconds == 3
    assert (Journal().left(), Journal().jobs(), ibm.sessions) == (0, [], [])
    assert [job.result for job in ibm.jobs] == [None]


def test_members_and_their_copies_can_be_quoted(ibm, premium):
    clf = quick(n_members=3).fit(ROWS, LABELS)
    quote = clf.set_params(backend=premium("ibm_heron", copies=2), shots=8).quote(ROWS)
    assert (quote.copies, quote.executions) == (2, ibm.jobs[0].executions)
    assert ibm.jobs[0].request["backend"] == "mock_heron"


@pytest.mark.parametrize("plan", ["open", "pay-as-you-go"])
def test_a_plan_without_dry_runs_is_refused_before_anything_is_sent(ibm, plan):
    ibm.instances = {"lab": Instance(plan, ("ibm_calm", "mock_calm"))}
    with pytest.raises(BackendError, match=f"'lab' is on the {plan} plan. Nothing was sent"):
        fitted(IBMRuntime("ibm_calm", instance="lab")).quote(ROWS)
    assert not ibm.jobs


def test_a_device_without_dry_runs_is_refused_before_anything_is_sent(ibm, premium):
    with pytest.raises(BackendError, match=r"(?s)find mock_busy.*Nothing was sent"):
        fitted(premium("ibm_busy")).quote(ROWS)
    assert not ibm.jobs


@pytest.mark.parametrize("backend", ["native", "fake_manila"])
def test_only_an_ibm_device_quotes(backend):
    with pytest.raises(ValueError, match=f"{backend} is not one"):
        fitted(backend).quote(ROWS)


@pytest.mark.parametrize(("ending", "message"), [(FAILED, "injected fault"), (QUEUED, "queued")])
def test_a_dry_run_that_does_not_pass_says_why(ibm, premium, ending, message):
    ibm.endings = {0: ending}
    with pytest.raises(BackendError, match=f"(?s)job-0.*{message}"):
        fitted(premium(timeout=0)).quote(ROWS)


@pytest.mark.parametrize("fault", [{"accounting_pending": True}, {"usage_fields": ()}])
def test_a_usage_that_is_not_known_is_never_quoted_as_zero(ibm, premium, monkeypatch, fault):
    monkeypatch.setattr(tracking, "ACCOUNTING_SECONDS", 0)
    vars(ibm).update(fault)
    with pytest.raises(BackendError, match="no seconds"):
        fitted(premium()).quote(ROWS)


def test_the_random_data_of_a_mock_device_never_become_a_result(ibm, premium):
    with pytest.raises(BackendError, match="its data are random"):
        fitted(premium("mock_calm")).predict(ROWS)
    assert not ibm.jobs
