"""Work of other libraries that the tests would repeat thousands of times, with the same result.

Importing this module takes the shortcuts. None of them touches qmc_qiskit, and any of them can go
if a new release of its library breaks it.
"""

import functools
import inspect
import marshal
from copy import copy, deepcopy

import dateutil.parser
import requests.utils
import stevedore
import typer.testing
from ibm_cloud_sdk_core.http_adapter import SSLHTTPAdapter
from qiskit.circuit.commutation_library import StandardGateCommutations
from qiskit.transpiler import basepasses
from qiskit.transpiler.passes.optimization import commutative_cancellation
from qiskit_ibm_runtime import ibm_backend
from qiskit_ibm_runtime.models import QasmBackendConfiguration
from qiskit_ibm_runtime.utils import backend_decoder, converters


@functools.lru_cache(maxsize=16)
def _decoded(reply, **options):
    return backend_decoder.properties_from_server_data(marshal.loads(reply), **options)


def _properties(reply, **options):
    """Decode each calibration once. Version 2 of `marshal` gives equal bytes for equal replies."""
    return _decoded(marshal.dumps(reply, 2), **options)


@functools.cache
def _checker(gates, make=commutative_cancellation.CommutationChecker):
    return make(StandardGateCommutations, gates=set(gates))


def _copy(value, memo=None):
    """The client copies a configuration for each job, and changes nothing inside it."""
    return copy(value) if isinstance(value, QasmBackendConfiguration) else deepcopy(value, memo)


ibm_backend.properties_from_server_data, ibm_backend.deepcopy = _properties, _copy
# A large device's calibration has thousands of dates, and few that differ.
converters.utc_to_local = functools.cache(converters.utc_to_local)
dateutil.parser.isoparse = functools.cache(dateutil.parser.isoparse)
# The stand-in speaks plain HTTP, and the loopback guard has removed all proxies.
del SSLHTTPAdapter.init_poolmanager
requests.utils.getproxies = requests.utils.proxy_bypass = lambda *_: {}
# Each pass manager loads all plugins, reads each pass's signature, and tabulates what commutes.
stevedore.ExtensionManager = functools.cache(stevedore.ExtensionManager)
commutative_cancellation.CommutationChecker = lambda _, gates: _checker(frozenset(gates))
basepasses.signature = functools.cache(inspect.signature)
# Each invocation builds every command from its signature.
typer.testing._get_command = functools.cache(typer.testing._get_command)
