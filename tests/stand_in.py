"""A local HTTP service that the real qiskit-ibm-runtime client takes for IBM Quantum.

Its replies follow IBM's guides and what the client reads. It shows how we and the client behave,
and nothing about IBM's own validation. Jobs run on Aer without noise or, given hidden errors,
under those and the noise of the snapshot.
"""

import functools
import json
import math
import re
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jwt
import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2
from qiskit_ibm_runtime.fake_provider.executor.broadcast_sample import broadcast_sample
from qiskit_ibm_runtime.fake_provider.executor.run_quantum_program import run_quantum_program
from qiskit_ibm_runtime.options_models.simulator import SimulatorOptions
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS

from qmc_qiskit.backends.noise.calibrated import Calibration
from qmc_qiskit.backends.noise.hidden import DriftingShots, HiddenErrors, HiddenNoise
from qmc_qiskit.backends.placing.experiments import measured_qubits

TOKEN = "not-a-real-api-key-0123456789"
CRN = "crn:v1:bluemix:public:quantum-computing:us-east:a/test:{}::"
INSTANCE = CRN.format("test")
PRICING_TYPES = {"open": "free", "pay-as-you-go": "paygo", "premium": "subscription"}
COMPLETED = {"status": "Completed"}
FAILED = {"status": "Failed", "reason": "injected fault", "reason_code": 1}
CANCELLED = {"status": "Cancelled"}
OVERLONG = {"status": "Cancelled", "reason": "limit reached", "reason_code": 1305}
# IBM has reported a time limit in these two ways as well, without its code.
RAN_TOO_LONG = {"status": "Cancelled", "reason": "Ran too long"}
RAN_TOO_LONG_STATUS = {"status": "Cancelled - Ran too long"}
TOO_UNEQUAL = {"status": "Failed", "reason": "too many circuits in one shot loop"}
WITHDRAWN = {"status": "Cancelled", "reason": "Device taken offline"}
QUEUED = {"status": "Queued"}
# The two ways in which a queued job ends when its batch or session reaches its time limit.
EXPIRED_CANCELLED = {"status": "Cancelled"}
EXPIRED_FAILED = {"status": "Failed", "reason": "session closed"}
# Every other device is a copy of the 5-qubit Manila.
SNAPSHOTS = {"ibm_heron": FakeFez, "mock_heron": FakeFez}
OPEN_PLAN_BATCH_SECONDS = 600
UNITS_PER_SECOND = 0.016667


@dataclass
class Instance:
    """An instance beside the usual one, which is "test", on the Open plan, and has every device.

    A device named "mock_..." serves dry runs.
    """

    plan: str
    devices: tuple
    quota_left: int = 10**6


class Chip:
    """A snapshot with hidden errors, on the compiled simulator. It compiles a circuit once."""

    def __init__(self, snapshot, errors):
        noise = HiddenNoise(Calibration.of(snapshot()), errors=errors)
        self._source, self._prepared = DriftingShots(noise, "auto"), {}
        self._running = threading.Lock()

    def run(self, program, rng):
        with self._running:
            self._source.start_job(rng)
            return [self._run_item(item, program.shots, rng) for item in program.items]

    def _run_item(self, item, shots, rng):
        circuit, output = item.circuit, {}
        if hasattr(item, "samplex"):
            output = broadcast_sample(item.samplex, item.samplex_arguments, item.shape, rng)
            values = output.pop("parameter_values")
        else:
            values = item.circuit_arguments
        rows = np.reshape(values, (item.size(), circuit.num_parameters)).astype(float)
        bits = self._prepare(circuit)(rows, shots, rng).reshape(*item.shape, shots, -1)
        for register in circuit.cregs:
            output[register.name] = bits[..., [circuit.find_bit(bit).index for bit in register]]
        return output

    def _prepare(self, circuit):
        key = tuple((s.name, s.qubits, s.clbits, *map(str, s.params)) for s in circuit.data)
        if key not in self._prepared:
            self._prepared[key] = self._source.prepare(circuit, measured_qubits(circuit))
        return self._prepared[key]


@dataclass
class Submitted:
    id: str
    request: dict
    state: dict
    result: str | None = None
    created: float = 0.0
    instance: str = "test"
    set_seconds: float = 0.0
    cut_off_at: int | None = None
    hidden_errors: HiddenErrors | None = None

    def __post_init__(self):
        converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[self.request["params"]["schema_version"]]
        self.model = converter.model.model_validate(self.request["params"])
        self.program = converter.decoder(self.model)[0]
        self.sets = sum(item.size() for item in self.program.items)
        self.executions = self.program.shots * self.sets
        self.role = self.model.quantum_program.semantic_role
        self.running = threading.Lock()

    @property
    def charge(self):
        if self.state in (OVERLONG, RAN_TOO_LONG, RAN_TOO_LONG_STATUS):
            return self.cut_off_at or self.request["cost"]
        # What Herons charge, by public bills.
        used = round(2.2 + 0.00027 * self.executions + self.set_seconds * self.sets)
        return used if self.state is COMPLETED else int(self.state is FAILED)

    @property
    def smallest_shot_loop(self):
        """IBM runs the items in proportion, with at least one circuit of each in a shot loop."""
        sizes = [item.size() for item in self.program.items]
        return sum(size // min(sizes) for size in sizes)

    @property
    def expired(self):
        return self.state is EXPIRED_CANCELLED or self.state is EXPIRED_FAILED

    def summary(self):
        return {
            "id": self.id,
            "backend": self.request["backend"],
            "program": {"id": self.request["program_id"]},
            "created": "2026-01-01T00:00:00Z",
            "tags": self.request.get("tags", []),
            "session_id": self.request.get("session_id"),
            "state": self.state,
        }

    def run(self):
        for item in self.program.items:
            if hasattr(item, "samplex"):
                item.samplex.finalize()
        if errors := self.hidden_errors:
            chip = _chip(SNAPSHOTS.get(self.request["backend"], FakeManilaV2), errors)
            rng = np.random.default_rng([errors.seed, int(self.id.removeprefix("job-"))])
            outputs = chip.run(self.program, rng)
        else:
            # Copies and the Estimator use more qubits of a large device than a statevector holds.
            wide = self.request["backend"] in SNAPSHOTS
            simulator = AerSimulator(method="matrix_product_state" if wide else "automatic")
            outputs = run_quantum_program(simulator, self.program, SimulatorOptions())
        tensors = [{k: CompressedTensorModel.from_numpy(v) for k, v in o.items()} for o in outputs]
        return QuantumProgramResultModel(
            data=[{"results": results, "metadata": {}} for results in tensors],
            metadata={"chunk_timing": []},
            passthrough_data=self.model.quantum_program.passthrough_data,
            semantic_role=self.role,
        ).model_dump_json()


@dataclass
class StandIn:
    """
    Attributes:
        endings: The state of the n-th job, where that is not `COMPLETED`.
        replies: For the next submissions: (HTTP status, whether the job is created anyway).
        blind_searches: How many of the next searches find nothing, as if the index lagged.
        queues: The devices, with the length of their queue. "ibm_heron" has 156 qubits.
        rep_delays: A device's repetition delay in microseconds, where that is not 250.
        paused: The devices that queue jobs but run none.
        usage_fields: Whether usage is given in "seconds", in resource "units", or in both.
        quota_left: The seconds below the instance's limit. A job that crosses it is cut off.
        has_limit: Otherwise the quota is only an allocation, which stops no job.
        set_seconds: What it costs to load one set of angles.
        busy_replies: By the end of a path, how many of its next GET requests get a 429.
        batch_lasts: For how many requests a batch outlives its last job.
        miscount: By how much a search overstates its number of jobs.
        empty_results: How many of the next results are a 204.
        session_seconds: The least that a closed session reports as its usage; it may be `None`.
        per_minute: The most submissions in one minute of `clock`. Others get a 429.
        instances: More instances by name. Each has its own devices, quota and jobs, and the usual
            one lacks the devices in `reserved`.
        dead_couplers: The pairs of qubits whose gates have the error 1, on every device.
        error_scale: A factor on the errors of all gates, on every device.
        faulty_qubits: The qubits that are marked as not operational, on every device.
        shot_loop: The most circuits in one shot loop. IBM does not publish its own limit.
        history: Makes the reply about a past calibration from today's.
        hidden_errors: With them, jobs run as on a `Device` of the undamaged snapshot, which is
            also far faster for many regions. Their seed and a job's number fix its shots and drift.
        clock: The time in seconds, which passes only when a test moves it.
    """

    jobs: list = field(default_factory=list)
    sessions: list = field(default_factory=list)
    endings: dict = field(default_factory=dict)
    replies: list = field(default_factory=list)
    queues: dict = field(default_factory=lambda: {"ibm_calm": 1, "ibm_busy": 50, "ibm_heron": 99})
    rep_delays: dict = field(default_factory=dict)
    paused: tuple = ()
    usage_fields: tuple = ("seconds", "units")
    quota_left: int = 10**6
    has_limit: bool = True
    set_seconds: float = 0.0
    busy_replies: dict = field(default_factory=dict)
    batch_lasts: float = math.inf
    miscount: int = 0
    accounting_pending: bool = False
    refuse_sessions: bool = False
    refuse_results: bool = False
    blind_searches: int = 0
    jobs_per_session: float = math.inf
    refuse_metrics: bool = False
    empty_results: int = 0
    session_seconds: int | None = 17
    per_minute: float = math.inf
    clock: float = 0.0
    rate_limited: int = 0
    instances: dict = field(default_factory=dict)
    reserved: tuple = ()
    dead_couplers: tuple = ()
    error_scale: float = 1
    faulty_qubits: tuple = ()
    shot_loop: float = math.inf
    history: object = None
    history_asked: list = field(default_factory=list)
    hidden_errors: HiddenErrors | None = None

    def __enter__(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.stand_in = self
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        # The server notices within half a second, and no test waits for that.
        threading.Thread(target=self._stop, daemon=True).start()

    def _stop(self):
        self.server.shutdown()
        self.server.server_close()

    @property
    def environment(self):
        base = f"http://127.0.0.1:{self.server.server_port}"
        return {
            "QISKIT_IBM_TOKEN": TOKEN,
            "QISKIT_IBM_INSTANCE": INSTANCE,
            # The client builds no other host names from a URL with this word in it.
            "QISKIT_IBM_URL": f"{base}/experimental",
            "IAM_URL": base,
            "GLOBAL_SEARCH_URL": base,
            "GLOBAL_CATALOG_URL": f"{base}/catalog",
            "IBM_CREDENTIALS_FILE": "/dev/null",
            # Or else the client reads the source of the whole call stack for every request.
            "USAGE_DATA_OPT_OUT": "True",
        }

    @property
    def charged(self):
        return sum(job.charge for job in self.jobs if job.request["backend"].startswith("ibm_"))

    def sleep(self, seconds):
        self.clock += seconds

    def answer(self, verb, path, query, body, crn):
        instance = (crn or INSTANCE).split(":")[-3]
        for ending, count in self.busy_replies.items():
            if count and verb == "GET" and path.endswith(ending):
                self.busy_replies[ending] -= 1
                return _error(429, "too many requests")
        routes = {
            "POST /identity/token": self._token,
            "POST /v3/resources/search": self._instances,
            "GET /catalog/(.*)": self._plan,
            "GET /backends": lambda: self._devices(instance, "include_mocks" in query),
            r"GET /backends/(\w+)/(\w+)": functools.partial(self._device, query),
            "GET /instances/usage": lambda: self._usage(instance),
            "POST /jobs": lambda: self._submit(json.loads(body), instance),
            "GET /jobs": lambda: self._search(query, instance),
            r"(?:GET|POST) /jobs/job-(\d+)/?(\w*)": functools.partial(self._job, instance),
            "POST /sessions": lambda: self._open(json.loads(body), instance),
            r"(\w+) /sessions/session-(\d+).*": functools.partial(self._session, instance),
        }
        for pattern, route in routes.items():
            if found := re.fullmatch(pattern, f"{verb} {path.removeprefix('/experimental')}"):
                reply = route(*found.groups())
                return reply if isinstance(reply, tuple) else (200, reply)
        return _error(404, f"no route for {verb} {path}")

    def _token(self):
        claims = {"iat": int(time.time()), "exp": int(time.time()) + 3600}
        return {"access_token": jwt.encode(claims, None, "none")}

    def _instance(self, name):
        usual = tuple(device for device in self.queues if device not in self.reserved)
        return self.instances.get(name) or Instance("open", usual, self.quota_left)

    def _instances(self):
        shared = {"tags": [], "doc": {"extensions": {"quantum": True}}}
        items = [
            {"crn": CRN.format(name), "name": name, **shared}
            | {"service_plan_unique_id": self._instance(name).plan}
            for name in {"test": None} | self.instances
        ]
        return {"items": items}

    def _plan(self, plan):
        return {
            "overview_ui": {"en": {"display_name": plan.title()}},
            "metadata": {"pricing": {"type": PRICING_TYPES[plan]}},
        }

    def _devices(self, instance, with_mocks):
        devices = [
            {
                "name": name,
                "status": {"name": "paused" if name in self.paused else "online"},
                "qubits": _snapshot(name, "configuration")["n_qubits"],
                "queue_length": length,
            }
            for name, length in self.queues.items()
            if name in self._instance(instance).devices
        ]
        mocks = [name for name in self._instance(instance).devices if name.startswith("mock_")]
        if with_mocks:
            devices += [devices[0] | {"name": name, "class": "mock"} for name in mocks]
        return {"devices": devices}

    def _device(self, query, name, part):
        if "updated_before" in query:
            return self._history(name, datetime.fromisoformat(query["updated_before"][0]))
        if part == "status":
            status = "maintenance" if name in self.paused else "active"
            return {"state": True, "status": status, "length_queue": self.queues.get(name, 0)}
        if part == "configuration" and name in self.rep_delays:
            delay = self.rep_delays[name]
            delays = {"default_rep_delay": delay, "rep_delay_range": [0, 2 * delay]}
            return _snapshot(name, part) | delays
        if part == "properties" and (
            self.dead_couplers or self.faulty_qubits or self.error_scale != 1
        ):
            return json.dumps(self._damaged(json.loads(_snapshot_text(name, part))))
        return _snapshot_text(name, part)

    def _history(self, name, when):
        self.history_asked.append(when)
        today = self._device({}, name, "properties")
        return self.history(json.loads(today)) if self.history else today

    def _damaged(self, properties):
        for gate in properties["gates"]:
            is_dead = set(gate["qubits"]) in map(set, self.dead_couplers)
            for error in (p for p in gate["parameters"] if p["name"] == "gate_error"):
                error["value"] = 1 if is_dead else error["value"] * self.error_scale
        for qubit in self.faulty_qubits:
            entries = properties["qubits"][qubit]
            entries.append(entries[0] | {"name": "operational", "unit": "", "value": 0})
        return properties

    def _usage(self, instance):
        quota_left = self._instance(instance).quota_left
        reply = {"usage_limit_reached": self.has_limit and quota_left == 0}
        bound = "limit" if self.has_limit else "allocation"
        for shape, suffix, rate in (("seconds", "seconds", 1), ("units", "ru", UNITS_PER_SECOND)):
            if shape in self.usage_fields:
                reply[f"usage_{bound}_{suffix}"] = 10**6 * rate
                reply[f"usage_consumed_{suffix}"] = (10**6 - quota_left) * rate
        return reply

    def _in_units(self, seconds):
        """The resource-unit fields of a job's or session's usage."""
        if "units" not in self.usage_fields:
            return {}
        units = {"value": seconds * UNITS_PER_SECOND, "unit": "resource_units"}
        details = [units | {"metric": {"id": "qpu", "value": seconds}}] if seconds else []
        return units | {"details": details}

    def _submit(self, request, instance):
        if sum(job.created > self.clock - 60 for job in self.jobs) >= self.per_minute:
            self.rate_limited += 1
            return _error(429, "too many requests")
        status, created = self.replies.pop(0) if self.replies else (200, True)
        if request.get("session_id"):
            session = self._session_of(request)
            if len(self._jobs_in(session)) >= self.jobs_per_session:
                self._close(session, after=session["max_ttl"])
            self._age(session)
            if session["state"] == "closed":
                return _error(409, "the session has been closed")
        if created:
            state = self.endings.get(len(self.jobs), COMPLETED)
            job = Submitted(f"job-{len(self.jobs)}", request, state, None, self.clock, instance)
            job.hidden_errors = self.hidden_errors
            if job.smallest_shot_loop > self.shot_loop:
                job.state = TOO_UNEQUAL
            self._bill(job, self.instances.get(instance, self))
            self.jobs.append(job)
        if status != 200:
            return _error(status, f"refused a request from {TOKEN}")
        return {"id": self.jobs[-1].id, "backend": request["backend"]}

    def _bill(self, job, payer):
        job.set_seconds = self.set_seconds
        if job.state is not COMPLETED or job.request["backend"].startswith("mock_"):
            return
        if job.charge > job.request.get("cost", math.inf):
            job.state = OVERLONG
        if self.has_limit and job.charge > payer.quota_left:
            job.state, job.cut_off_at = RAN_TOO_LONG, payer.quota_left
        payer.quota_left = max(payer.quota_left - job.charge, 0)

    def _search(self, query, instance):
        if self.blind_searches:
            self.blind_searches -= 1
            return {"jobs": [], "count": 0}
        own = [job for job in self.jobs if job.instance == instance]
        tagged = [j.summary() for j in own if set(query["tags"]) <= set(j.summary()["tags"])]
        offset = int(query.get("offset", [0])[0])
        if offset and self.miscount:
            return _error(400, "the client would ask for this empty page for ever")
        return {"jobs": tagged[offset:], "count": len(tagged) + self.miscount}

    def _job(self, instance, index, part):
        job = self.jobs[int(index)]
        if job.instance != instance:
            return _error(404, "this instance has no such job")
        if part == "cancel":
            if job.state is not QUEUED:
                return _error(409, "the job has ended")
            job.state = CANCELLED
            return 204, ""
        if part == "metrics":
            return _error(408, "connection lost") if self.refuse_metrics else self._metrics(job)
        if part == "results":
            if self.refuse_results:
                return _error(408, "connection lost")
            if self.empty_results:
                self.empty_results -= 1
                return 204, ""
            # Two clients that ask at once must get the same shots.
            with job.running:
                job.result = job.result or (job.run() if job.state is COMPLETED else "none")
            return job.result
        return job.summary()

    def _metrics(self, job):
        pending = self.accounting_pending or job.state is QUEUED
        seconds = 0 if pending else job.charge
        usage = {"status": "pending" if pending else "complete"} | self._in_units(seconds)
        if "seconds" in self.usage_fields:
            usage["qpu_charge_time_seconds"] = seconds
        times = {"created": _time(0)}
        if job.expired:
            session = self._session_of(job.request)
            self._close(session, after=session["max_ttl"])
            times["finished"] = _time(session["max_ttl"])
        elif job.state is not QUEUED:
            times |= {"running": _time(1) if job.charge else None, "finished": _time(5)}
        return {"usage": usage, "timestamps": times}

    def _open(self, request, instance):
        if self.refuse_sessions and request["mode"] == "dedicated":
            return _error(400, "this plan has no sessions")
        session = {"id": f"session-{len(self.sessions)}", "state": "active"}
        defaults = {"max_ttl": OPEN_PLAN_BATCH_SECONDS, "backend_name": request["backend"]}
        self.sessions.append(defaults | request | session | {"instance": instance})
        return session

    def _session(self, instance, verb, index):
        session = self.sessions[int(index)]
        if session["instance"] != instance:
            return _error(404, "this instance has no such session")
        if verb != "GET":
            self._close(session, after=20)
            return 204, ""
        if session["mode"] == "batch" and len(self._jobs_in(session)) >= self.jobs_per_session:
            self._close(session, after=session["max_ttl"])
        self._age(session)
        closed, used = session["state"] == "closed", bool(self._jobs_in(session))
        reply = session | {"accepting_jobs": not closed, "started_at": _time(0) if used else None}
        seconds = self.session_seconds if closed and used else None
        if seconds is not None:
            seconds = max(seconds, session["clock"] - self._jobs_in(session)[0].created)
        if "seconds" in self.usage_fields:
            reply["elapsed_time"] = seconds
        if seconds is not None:
            reply["usage"] = self._in_units(seconds) or None
        return reply

    def _close(self, session, after):
        if session["state"] != "closed":
            session.update(state="closed", closed_at=_time(after), clock=self.clock)

    def _age(self, session):
        jobs = self._jobs_in(session)
        if session["mode"] == "batch" and jobs and all(job.result for job in jobs):
            session["idle"] = session.get("idle", 0) + 1
            if session["idle"] > self.batch_lasts:
                self._close(session, after=5)

    def _session_of(self, request):
        return self.sessions[int(request["session_id"].removeprefix("session-"))]

    def _jobs_in(self, session):
        return [job for job in self.jobs if job.request.get("session_id") == session["id"]]


_chip = functools.lru_cache(maxsize=4)(Chip)


@functools.cache
def _snapshot(name, part):
    fake = SNAPSHOTS.get(name, FakeManilaV2)
    file = fake.conf_filename if part == "configuration" else fake.props_filename
    return json.loads(Path(fake.dirname, file).read_text()) | {"backend_name": name}


@functools.cache
def _snapshot_text(name, part):
    return json.dumps(_snapshot(name, part))


def _time(seconds):
    """A timestamp, counted from the start of a job's batch or session."""
    return datetime.fromtimestamp(1_800_000_000 + seconds, UTC).isoformat().replace("+00:00", "Z")


def _error(status, message):
    return status, {"errors": [{"message": message, "code": status}]}


class _Handler(BaseHTTPRequestHandler):
    # A connection stays open for the next request, and a reply leaves at once and in one piece.
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

    def handle_request(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        try:
            status, reply = self.server.stand_in.answer(
                self.command, url.path, parse_qs(url.query), body, self.headers["Service-CRN"]
            )
        except Exception as error:  # A 5xx would be retried for a quarter of a minute.
            status, reply = _error(422, f"fault in the stand-in: {error!r}")
        payload = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST = do_PATCH = do_DELETE = handle_request

    def log_message(self, *_):
        pass
