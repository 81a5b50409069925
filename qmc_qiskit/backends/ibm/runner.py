"""The runner for IBM devices: it chooses the device, and samples inside journalled calls."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from qmc_qiskit.backends.base import Runner
from qmc_qiskit.backends.errors import BackendError
from qmc_qiskit.backends.experiments import Experiment, compile_experiments
from qmc_qiskit.backends.ibm.account import NoAccountError, as_backend_error, instance_of, snapshot
from qmc_qiskit.backends.ibm.calls import Call, Placement, receipt
from qmc_qiskit.backends.ibm.paid_call import paid_call, resumes, submitting
from qmc_qiskit.backends.ibm.policy import CallPolicy
from qmc_qiskit.backends.ibm.released import SeparateCalibration, released_traits
from qmc_qiskit.backends.ibm.states import PAID
from qmc_qiskit.backends.ibm.submitting import Submitter
from qmc_qiskit.backends.ibm.tickets import Queue
from qmc_qiskit.backends.ibm.unseeded import FitSeed, Origin
from qmc_qiskit.backends.placing import TranspilerOptions, packed, place, transpiled
from qmc_qiskit.backends.pricing import Estimate, Pricing
from qmc_qiskit.backends.problem import Problem, Request, Work
from qmc_qiskit.backends.provenance import DeviceCalibration, Receipt, Setup, calibration_of
from qmc_qiskit.backends.results import Evaluation
from qmc_qiskit.backends.sampling.building import plain_executions
from qmc_qiskit.backends.sampling.jobs import Executor, Job
from qmc_qiskit.backends.sampling.pipeline import Pipeline, PrimitiveTraits, usual_kind
from qmc_qiskit.checks import Array
from qmc_qiskit.storage import digest


@dataclass(frozen=True)
class _Site:
    """A problem on one device.

    Attributes:
        device: The connected device or, without an account, its snapshot or `None`.
        connected: Whether jobs can be submitted to it.
        calibration: That of the device when the circuits were placed, if it is known.
        setups: By primitive, the record of what it sends, once that has been asked for.
    """

    device: Any
    connected: bool
    pipeline: Pipeline
    pricing: Pricing
    calibration: DeviceCalibration | None = None
    setups: dict[str, Setup] = field(default_factory=dict)


class _Open(NamedTuple):
    """A call that is open."""

    site: _Site
    executor: Executor
    workload: Sequence[Work]


class RuntimeRunner(Runner):
    """Connects on first use. Without an account it can still price work."""

    on_device = True

    def __init__(
        self,
        name: str,
        problem: Problem,
        options: TranspilerOptions,
        policy: CallPolicy,
        device_name: str | None,
    ):
        super().__init__(name, problem, qubit_wise=options.qubit_wise)
        self._options, self._policy = options, policy
        self.gives_outcomes = not policy.options.resilience
        self._device_name = device_name
        self._site: _Site | None = None
        # A callback can open a second call.
        self._open: list[_Open] = []
        self._latest: Call | None = None

    def evaluate(
        self, gate_angles: Array, request: Request, rng: np.random.Generator
    ) -> Evaluation:
        if not self._open:
            raise BackendError("Hardware jobs can only be submitted inside a journalled call.")
        site, executor, _ = self._open[-1]
        return site.pipeline.evaluate(gate_angles, request, executor)

    @property
    def experiments(self) -> list[Experiment]:
        return self._present_site().pipeline.experiments

    @property
    def pricing(self) -> Pricing:
        return self._present_site().pricing

    @property
    def setup(self) -> Setup:
        site = self._present_site()
        pipeline, workload = site.pipeline, self._open[-1].workload if self._open else ()
        if not workload:
            return Setup.of(pipeline.experiments, site.calibration)
        request = workload[0].request
        if (kind := pipeline.kind(request)) not in site.setups:
            (job,) = pipeline.jobs(np.ones((1, len(self.problem.circuit.gate_slots))), request)
            job = job._replace(pubs=job.pubs[: len(self.bases)])
            circuits, options = self._policy.options.as_sent(job, site.device)
            setup = Setup.of(pipeline.experiments, site.calibration, circuits)
            site.setups[kind] = setup._replace(primitive=kind, options=options)
        return site.setups[kind]

    @property
    def receipt(self) -> Receipt:
        call = self._latest
        return super().receipt if call is None else receipt(call.journal, call.id)

    @contextlib.contextmanager
    def call(
        self,
        key: Callable[[], str],
        workload: Sequence[Work],
        seed: int,
        fit_seed: FitSeed | None = None,
    ) -> Iterator[int]:
        """Enclose a paid call. `fit_seed` is that of the fitted model whose weights it uses."""
        with self._opened(key(), workload, seed, fit_seed, waits=True) as call:
            yield call.seed

    @contextlib.contextmanager
    def queue(
        self, key: str, workload: Sequence[Work], seed: int, fit_seed: FitSeed | None
    ) -> Iterator[Queue]:
        """Enclose a call that sends its jobs and leaves them to be collected later.

        Raises:
            ValueError: In session mode.
            BackendError: If the call can only go on by waiting.
        """
        if self._policy.mode == "session":
            raise ValueError(
                "A session is billed by the clock, so it cannot be left to run. To submit now and "
                "collect later, use mode='job' or mode='batch'."
            )
        with self._opened(key, workload, seed, fit_seed, waits=False) as call:
            site, executor, _ = self._open[-1]
            if not isinstance(executor, Submitter):
                raise BackendError(
                    "An earlier release left this very call unfinished. Finish it with measure or "
                    "predict, which reuse its jobs."
                )
            yield Queue(call, executor, site.pipeline, self._policy.account.service)

    @contextlib.contextmanager
    def _opened(
        self,
        key: str,
        workload: Sequence[Work],
        seed: int,
        fit_seed: FitSeed | None,
        *,
        waits: bool,
    ) -> Iterator[Call]:
        origin = None if fit_seed is None else Origin(self._shape(workload), fit_seed)
        with paid_call(self._policy, key, seed, origin, waits=waits) as call:
            if (earlier := call.placement) is None:
                site = self._own_site()
            else:
                site = replace(self._earlier_site(call, earlier), calibration=earlier.calibration)
            if call.reused_from is None:
                call.check_primitives({site.pipeline.kind(one.request) for one in workload})
            self.name, experiments = site.device.name, site.pipeline.experiments
            first, circuits = experiments[0], [one.single or one.circuit for one in experiments]
            here = Placement(self.name, first.layout, circuits, first.regions, site.calibration)
            price = site.pricing.estimate(workload), site.pricing.tariff
            with submitting(
                self._policy, call, site.device, here, *price, waits=waits
            ) as submitter:
                executor: Executor = submitter
                if earlier and earlier.circuits is None and site.pipeline.calibration:
                    executor = SeparateCalibration(submitter, site.pipeline.calibration)
                self._open.append(_Open(site, executor, workload))
                try:
                    yield call
                finally:
                    self._open.pop()
                    self._latest = call

    def resumes(self, key: Callable[[], str]) -> bool:
        return resumes(self._policy, key())

    def _shape(self, workload: Sequence[Work]) -> str:
        problem = self.problem.circuit.fingerprint, self.problem.observables.to_json()
        return digest(problem, workload, self._policy.identity)

    def _present_site(self) -> _Site:
        """That of the open call, else our own, else one that rests on a snapshot."""
        if self._open:
            return self._open[-1].site
        if self._site is None:
            try:
                self._own_site()
            except NoAccountError:
                device = snapshot(self._device_name or "")
                placed = self._placed(getattr(device, "target", None))
                self._site = self._site_on(device, placed, self._traits(device), connected=False)
        assert self._site is not None
        return self._site

    def _own_site(self) -> _Site:
        """On the device that was chosen first, placed anew whenever its calibration has changed."""
        account, width = self._policy.account, self.problem.circuit.n_qubits
        known = self._site.device if self._site and self._site.connected else None
        if known is None:
            device = account.find_device(self._device_name, width)
        else:
            device = account.find_device(known.name, width, known._instance)
        with as_backend_error(device.service, f"read the calibration of {device.name}"):
            properties = device.properties()
        if self._site is None or known is None or known.properties() != properties:
            placed = self._placed(device.target)
            site = self._site_on(device, placed, self._traits(device))
            self._site = replace(site, calibration=calibration_of(placed, device.target))
        self.name = device.name
        return self._site

    def _earlier_site(self, call: Call, earlier: Placement) -> _Site:
        """The instance, device and very circuits of an earlier call, whatever has drifted since."""
        jobs = call.journal.select("call = ?", call.id)
        device = self._policy.account.find_device(earlier.device, instance=jobs[0]["instance"])
        estimated = any(job["kind"] == "estimator" and job["state"] in PAID for job in jobs)
        traits = self._traits(device, keeps_estimator=estimated)
        if earlier.circuits is not None:
            pairs = zip(earlier.circuits, self.bases, strict=True)
            placed = [Experiment(circuit, basis, earlier.layout) for circuit, basis in pairs]
            if earlier.regions:
                placed = [packed(one, earlier.regions, device.target) for one in placed]
            return self._site_on(device, placed, traits)
        options = self._options
        if options.pass_manager is None:
            options = replace(options, layout=earlier.layout)
        placed = transpiled(
            compile_experiments(self.problem.circuit, self.bases), device.target, options
        )
        if placed[0].layout != earlier.layout:
            raise BackendError(
                f"That call ran on the layout {earlier.layout}, but the pass manager now gives "
                f"{placed[0].layout}. Give it that layout, or see qmc-qiskit jobs --forget."
            )
        return self._site_on(device, placed, released_traits(traits, len(placed)))

    def _placed(self, target: Any) -> list[Experiment]:
        return place(self.problem.circuit, self.bases, target, self._options)

    def _site_on(
        self, device: Any, placed: list[Experiment], traits: PrimitiveTraits, connected: bool = True
    ) -> _Site:
        pipeline = Pipeline(self.problem, placed, getattr(device, "target", None), traits)
        heading = Estimate(device.name if connected else self.name, billed=True)
        if connected:
            instance = instance_of(device)
            heading = replace(heading, instance=instance["name"], plan=instance["plan"])
        else:
            source = f"the snapshot {device.name}" if device else "IBM's usual timings"
            heading = replace(heading, note=f"No IBM account is set up, so this rests on {source}.")
        pricing = pipeline.pricing(heading)
        if device is None:
            pricing = replace(pricing, heading=heading)
        return _Site(device, connected, pipeline, pricing)

    def _traits(self, device: Any, *, keeps_estimator: bool = False) -> PrimitiveTraits:
        """Copies take the Sampler, unless resilience or a call's paid jobs need the Estimator."""
        options = self._policy.options

        def kind(problem: Problem, request: Request, copies: int) -> str:
            chosen = usual_kind(
                problem, request, 1 if keeps_estimator or options.resilience else copies
            )
            options.check_applies(chosen)
            return chosen

        def count_executions(job: Job) -> int:
            if not options.given(job.kind):
                return plain_executions(job)
            return options.executions(job, device)

        return PrimitiveTraits(
            kind,
            self._policy.terms(device),
            count_executions,
            estimator_mitigates=bool(options.given("estimator")),
            can_share=lambda job: options.can_share(job, device),
        )
