"""The undocumented parts of Numba that helpers are compiled with."""

import numba
import numpy as np
from numba.core.codegen import JITCodeLibrary

from qmc_qiskit.simulators import linking
from qmc_qiskit.simulators.compiling import helper


def test_numba_still_has_each_step_that_is_skipped():
    skipped = [name for name in vars(linking._Unoptimised) if not name.startswith(("__", "_abc"))]
    assert skipped
    assert [name for name in skipped if not hasattr(JITCodeLibrary, name)] == []


def test_a_helper_runs_in_its_caller_and_gets_no_machine_code(monkeypatch):
    @helper
    def doubled(values, at):
        return 2 * values[at]

    def caller(values):
        return doubled(values, 0) + doubled(values, 1)

    def noting(library, finalize=JITCodeLibrary._finalize_final_module):
        compiled.append(library.name)
        finalize(library)

    compiled = []
    monkeypatch.setattr(JITCodeLibrary, "_finalize_final_module", noting)
    assert numba.njit(caller)(np.array([1.0, 2.5])) == 7
    assert caller.__qualname__ in compiled
    assert doubled.py_func.__qualname__ not in compiled
