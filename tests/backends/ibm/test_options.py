"""Every Runtime option is applied and priced, or refused."""

import pytest
from ibm_support import ROWS, fitted

from qmc_qiskit import IBMRuntime

OPTIONS = {
    "dynamical_decoupling": {"enable": True, "sequence_type": "XpXm"},
    "twirling": {"enable_measure": True},
    "execution": {"rep_delay": 400e-6},
    "environment": {"job_tags": ["mine"]},
}


def applied(job):
    return job.program.passthrough_data["post_processor"]["options"]


@pytest.mark.parametrize("given_as", ["estimator_options", "sampler_options"])
@pytest.mark.parametrize("observables", ["pauli", "projector"])
def test_shared_options_reach_both_primitives_and_are_priced(ibm, observables, given_as):
    clf = fitted(IBMRuntime("ibm_calm", **{given_as: OPTIONS}), observables, shots=100)
    estimate = clf.estimate(ROWS)
    clf.predict(ROWS)
    (job,) = ibm.jobs
    for section in ("dynamical_decoupling", "twirling", "execution"):
        assert OPTIONS[section].items() <= applied(job)[section].items()
    assert job.request["params"]["options"]["rep_delay"] == 400e-6
    assert "mine" in job.request["tags"]
    # Twirling rounds 100 shots up.
    assert estimate.executions == job.executions == 4 * 128


def test_a_primitives_own_options_outrank_the_others(ibm):
    backend = IBMRuntime(
        "ibm_calm",
        estimator_options={"execution": {"rep_delay": 300e-6}},
        sampler_options={"execution": {"rep_delay": 100e-6}},
    )
    fitted(backend, "pauli").predict(ROWS)
    fitted(backend, "projector").predict(ROWS)
    assert [job.request["params"]["options"]["rep_delay"] for job in ibm.jobs] == [300e-6, 100e-6]


@pytest.mark.parametrize(
    "options", [{"resilience_level": 2}, {"resilience": {"measure_mitigation": True}}]
)
def test_resilience_is_refused_for_projectors(ibm, options):
    clf = fitted(IBMRuntime("ibm_calm", estimator_options=options))
    for method in (clf.estimate, clf.predict):
        with pytest.raises(ValueError, match=r"resilience.*would not apply"):
            method(ROWS)
    assert not ibm.jobs


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"default_shots": 5}, "default_shots"),
        ({"environment": {"private": True}}, "private"),
        ({"environment": {"max_execution_time": 5}}, "max_execution_time"),
        ({"simulator": {"seed_simulator": 1}}, "simulator"),
        ({"execution": {"meas_type": "kerneled"}}, "meas_type"),
        ({"resilience_level": 1}, "resilience_level"),
        ({"twirling": {"enable": True}}, "twirling.enable"),
        ({"twirling": True}, "twirling must be a dict"),
        ("twirling", "sampler_options must be a dict"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused_at_once(options, named):
    with pytest.raises(ValueError, match=named):
        IBMRuntime(sampler_options=options)


def test_none_means_no_options(ibm):
    backend = IBMRuntime("ibm_calm", sampler_options=None, estimator_options=None)
    assert backend == IBMRuntime("ibm_calm", sampler_options={})
    assert backend.identity[-1] == "({}, {})"
    assert fitted(backend).measure(ROWS).job_ids == ("job-0",)


def test_a_backend_does_not_change_with_the_callers_dict():
    options = {"twirling": {"enable_gates": True}}
    backend = IBMRuntime(sampler_options=options)
    options["twirling"]["enable_gates"] = False
    assert backend.sampler_options == {"twirling": {"enable_gates": True}}


@pytest.mark.parametrize("set_by", ["device", "user"])
def test_a_long_repetition_delay_is_priced(ibm, set_by):
    options = {"execution": {"rep_delay": 0.004}} if set_by == "user" else None
    ibm.rep_delays = {"ibm_calm": 4000 if set_by == "device" else 2000}
    estimate = fitted(IBMRuntime("ibm_calm", sampler_options=options), shots=1000).estimate(ROWS)
    # The circuit itself adds a few microseconds to each of the 4,000 shots.
    assert 2 + 4000 * 0.004 < estimate.qpu_seconds < 2 + 4000 * 0.00402
