"""A local HTTP service that the real qiskit-ibm-runtime client takes for IBM Quantum.

Its replies are inferred from what the client reads. It shows how we and the client behave, and
nothing about IBM's own validation. Jobs run on Aer without noise.
"""

import json
import math
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jwt
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_ibm_runtime.fake_provider.executor.run_quantum_program import run_quantum_program
from qiskit_ibm_runtime.options_models.simulator import SimulatorOptions
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS

TOKEN = "not-a-real-api-key-0123456789"
INSTANCE = "crn:v1:bluemix:public:quantum-computing:us-east:a/test:test::"
COMPLETED = {"status": "Completed"}
FAILED = {"status": "Failed", "reason": "injected fault", "reason_code": 1}
CANCELLED = {"status": "Cancelled"}
OVERLONG = {"status": "Cancelled", "reason": "limit reached", "reason_code": 1305}
QUEUED = {"status": "Queued"}


@dataclass
class Submitted:
    id: str
    request: dict
    state: dict
    result: str | None = None

    def __post_init__(self):
        converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[self.request["params"]["schema_version"]]
        self.model = converter.model.model_validate(self.request["params"])
        self.program = converter.decoder(self.model)[0]
        self.executions = self.program.shots * sum(item.size() for item in self.program.items)
        self.role = self.model.quantum_program.semantic_role

    @property
    def charge(self):
        if self.state is OVERLONG:
            return self.request["cost"]
        used = math.floor(2 + 0.00035 * self.executions)
        return used if self.state is COMPLETED else int(self.state is FAILED)

    def summary(self):
        return {
            "id": self.id,
            "backend": self.request["backend"],
            "program": {"id": self.request["program_id"]},
            "created": "2026-01-01T00:00:00Z",
            "tags": self.request["tags"],
            "session_id": self.request.get("session_id"),
            "state": self.state,
        }

    def run(self):
        for item in self.program.items:
            if hasattr(item, "samplex"):
                item.samplex.finalize()
        outputs = run_quantum_program(AerSimulator(), self.program, SimulatorOptions())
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
        queues: The devices, with the length of their queue.
    """

    jobs: list = field(default_factory=list)
    sessions: list = field(default_factory=list)
    endings: dict = field(default_factory=dict)
    replies: list = field(default_factory=list)
    queues: dict = field(default_factory=lambda: {"ibm_calm": 1, "ibm_busy": 50})
    quota_left: int = 10**6
    accounting_pending: bool = False
    refuse_sessions: bool = False
    refuse_results: bool = False
    blind_searches: int = 0
    jobs_per_session: float = math.inf

    def __enter__(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.stand_in = self
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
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
        }

    @property
    def charged(self):
        return sum(job.charge for job in self.jobs)

    def answer(self, verb, path, query, body):
        routes = {
            "POST /identity/token": self._token,
            "POST /v3/resources/search": self._instances,
            "GET /catalog/.*": self._plan,
            "GET /backends": self._devices,
            r"GET /backends/(\w+)/(\w+)": self._device,
            "GET /instances/usage": self._usage,
            "POST /jobs": lambda: self._submit(json.loads(body)),
            "GET /jobs": lambda: self._search(query),
            r"(?:GET|POST) /jobs/job-(\d+)/?(\w*)": self._job,
            "POST /sessions": lambda: self._open(json.loads(body)),
            r"(GET|PATCH|DELETE) /sessions/session-(\d+).*": self._session,
        }
        for pattern, route in routes.items():
            if found := re.fullmatch(pattern, f"{verb} {path.removeprefix('/experimental')}"):
                reply = route(*found.groups())
                return reply if isinstance(reply, tuple) else (200, reply)
        return _error(404, f"no route for {verb} {path}")

    def _token(self):
        claims = {"iat": int(time.time()), "exp": int(time.time()) + 3600}
        return {"access_token": jwt.encode(claims, "k" * 32)}

    def _instances(self):
        item = {"crn": INSTANCE, "name": "test", "tags": [], "service_plan_unique_id": "open"}
        return {"items": [item | {"doc": {"extensions": {"quantum": True}}}]}

    def _plan(self):
        return {
            "overview_ui": {"en": {"display_name": "Open"}},
            "metadata": {"pricing": {"type": "free"}},
        }

    def _devices(self):
        online = {"status": {"name": "online"}, "qubits": 5}
        return {
            "devices": [online | {"name": k, "queue_length": n} for k, n in self.queues.items()]
        }

    def _device(self, name, part):
        if part == "status":
            return {"state": True, "status": "active", "length_queue": self.queues[name]}
        file = (
            FakeManilaV2.conf_filename if part == "configuration" else FakeManilaV2.props_filename
        )
        return json.loads(Path(FakeManilaV2.dirname, file).read_text()) | {"backend_name": name}

    def _usage(self):
        return {
            "usage_limit_seconds": 10**6,
            "usage_consumed_seconds": 10**6 - self.quota_left,
            "usage_limit_reached": self.quota_left == 0,
        }

    def _submit(self, request):
        status, created = self.replies.pop(0) if self.replies else (200, True)
        if session := request.get("session_id"):
            earlier = [job for job in self.jobs if job.request.get("session_id") == session]
            if len(earlier) >= self.jobs_per_session:
                self.sessions[-1]["state"] = "closed"
                return _error(409, "the session has been closed")
        if created:
            state = self.endings.get(len(self.jobs), COMPLETED)
            self.jobs.append(Submitted(f"job-{len(self.jobs)}", request, state))
        if status != 200:
            return _error(status, f"refused a request from {TOKEN}")
        return {"id": self.jobs[-1].id, "backend": request["backend"]}

    def _search(self, query):
        if self.blind_searches:
            self.blind_searches -= 1
            return {"jobs": [], "count": 0}
        tagged = [j.summary() for j in self.jobs if set(query["tags"]) <= set(j.request["tags"])]
        return {"jobs": tagged[int(query.get("offset", [0])[0]) :], "count": len(tagged)}

    def _job(self, index, part):
        job = self.jobs[int(index)]
        if part == "cancel":
            if job.state is not QUEUED:
                return _error(409, "the job has ended")
            job.state = CANCELLED
            return 204, ""
        if part == "metrics":
            pending = self.accounting_pending or job.state is QUEUED
            usage = {"status": "pending" if pending else "complete"}
            return {"usage": usage | {"qpu_charge_time_seconds": 0 if pending else job.charge}}
        if part == "results":
            if self.refuse_results:
                return _error(408, "connection lost")
            job.result = job.result or (job.run() if job.state is COMPLETED else "none")
            return job.result
        return job.summary()

    def _open(self, request):
        if self.refuse_sessions and request["mode"] == "dedicated":
            return _error(400, "this plan has no sessions")
        session = {"id": f"session-{len(self.sessions)}", "state": "active", "elapsed_time": 17}
        self.sessions.append(request | session | {"backend_name": request["backend"]})
        return session

    def _session(self, verb, index):
        if verb == "GET":
            return self.sessions[int(index)] | {"accepting_jobs": True}
        self.sessions[int(index)]["state"] = "closed"
        return 204, ""


def _error(status, message):
    return status, {"errors": [{"message": message, "code": status}]}


class _Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        try:
            status, reply = self.server.stand_in.answer(
                self.command, url.path, parse_qs(url.query), body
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
