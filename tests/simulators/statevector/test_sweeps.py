"""The compiled kernels against the plain NumPy reference, in both memory layouts."""

import shutil
import tracemalloc

import numpy as np
import pytest
import statevector_reference as reference
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.quantum_info import SparsePauliOp
from support import ROOT, quick, random_point, run_fresh, scrambled

from qmc_qiskit import (
    CrossEntropy,
    Native,
    PauliSet,
    ProjectorSet,
    QuantumModel,
    reuploading_circuit,
)
from qmc_qiskit.simulators.engine import Subcircuits
from qmc_qiskit.simulators.statevector import sweeps, teams
from qmc_qiskit.simulators.statevector.engine import CompiledEngine


def engine_of(circuit, terms, **options):
    return CompiledEngine(Subcircuits.whole(circuit.lowered), terms, **options)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 2e-5)])
@pytest.mark.parametrize("paulis", [True, False])
@pytest.mark.parametrize("n_qubits", [1, 2, 5, 11, 12, 13, 14, 15])
def test_sweeps_equal_the_reference(n_qubits, paulis, dtype, tolerance, monkeypatch):
    if n_qubits == 15:  # Teams work on much wider states, for which the reference is slow.
        monkeypatch.setattr(teams, "VECTORS_PER_THREAD", 512)
    rng = np.random.default_rng(n_qubits)
    circuit = scrambled(n_qubits, rng)
    lowered, index = circuit.lowered, np.arange(2**n_qubits)
    if paulis:
        strings = {"".join(rng.choice(list("IXYZ"), n_qubits - 1)) + c for c in "XYZY"}
        scored = PauliSet(sorted(strings))
        matrices = [SparsePauliOp(label).to_matrix(sparse=True) for label in scored.labels]
        apply = [matrix.dot for matrix in matrices]
    else:
        scored = ProjectorSet(min(3, 2**n_qubits), min(3, n_qubits))
        low = index % 2**scored.n_measured
        apply = [(low == k).__mul__ for k in range(scored.n_classes)]
    angles = lowered.angles(
        *random_point(circuit, 19 if n_qubits < 11 else 1 if n_qubits == 15 else 2)
    )
    engine = engine_of(circuit, scored, dtype=dtype)
    values, states = engine.run(angles, keep=True)
    cotangent = rng.standard_normal(values.shape)
    gradient = engine.pull_back(angles, states, 0, cotangent)
    vectors, by_slot = engine.states(angles)[:, 0], []
    for row, inputs in enumerate(angles.rows):
        slots = np.concatenate([angles.shared, inputs])
        state = reference.final_state(lowered.gates, n_qubits, slots)
        images = np.array([observable(state) for observable in apply])
        assert_allclose(vectors[row], state, atol=tolerance)
        assert_allclose(values[row], (images @ state.conj()).real, atol=tolerance)
        by_slot.append(
            reference.slot_gradient(lowered.gates, slots, state, cotangent[row] @ images)
        )
    assert_allclose(gradient.shared, np.sum(by_slot, axis=0)[:6], atol=10 * tolerance)
    assert_allclose(gradient.rows, np.array(by_slot)[:, 6:], atol=10 * tolerance)


@pytest.mark.parametrize(("n_qubits", "y"), [(13, [0, 1, 2]), (17, [1])])
def test_wide_states_pass_through_aer(n_qubits, y):
    circuit = reuploading_circuit(n_qubits, 2)
    (X, weights), scored = random_point(circuit, len(y)), PauliSet.xyz(3, n_qubits)
    on_aer, native = (
        QuantumModel(circuit, scored, backend=b).gradients(X, y, weights, CrossEntropy())
        for b in ("aer", "native")
    )
    for mine, theirs in zip(native, on_aer, strict=True):
        assert_allclose(mine, theirs, atol=1e-11)


@pytest.mark.parametrize(("n_qubits", "n_rows"), [(6, 9000), (13, 21), (17, 1)])
def test_threads_change_no_bit(n_qubits, n_rows):
    circuit = reuploading_circuit(n_qubits, 2)
    X, weights = random_point(circuit, n_rows)
    results = [
        QuantumModel(circuit, ProjectorSet(3), backend=Native(threads=threads)).gradients(
            X, np.arange(n_rows) % 3, weights, CrossEntropy()
        )
        for threads in (1, 3)
    ]
    for one, three in zip(*results, strict=True):
        assert_array_equal(one, three)


def test_threads_share_one_wide_row(monkeypatch):
    seen, apply = set(), teams._apply

    def recording(*args):
        seen.add(args[-2:])
        apply(*args)

    monkeypatch.setattr(teams, "_apply", recording)
    circuit = reuploading_circuit(17, 1)
    model = QuantumModel(circuit, ProjectorSet(2), backend=Native(threads=2))
    model.expectations(*random_point(circuit, 1))
    assert seen == {(0, teams.PARTS // 2), (teams.PARTS // 2, teams.PARTS)}


def test_a_team_reads_more_outcomes_than_it_keeps_parts_for():
    circuit = reuploading_circuit(17, 1)
    engine = engine_of(circuit, ProjectorSet.complete(range(11)), threads=2)
    angles = circuit.lowered.angles(*random_point(circuit, 1))
    vectors = engine.states(angles)
    wanted = (abs(vectors) ** 2).reshape(1, -1, 2**11).sum(axis=1)
    assert_allclose(engine.run(angles, keep=False)[0], wanted, atol=1e-14)


def test_after_a_narrow_and_a_wide_circuit_new_ones_compile_nothing():
    def use(n_qubits, scored):
        circuit = reuploading_circuit(n_qubits, n_qubits % 3 + 1)
        X, weights = random_point(circuit)
        model = QuantumModel(circuit, scored, backend="native")
        model.loss_and_gradient(X, [0, 1, 0], weights, CrossEntropy())
        return len(sweeps.forward.signatures), len(sweeps.backward.signatures)

    use(2, ProjectorSet(2))
    compiled = use(13, ProjectorSet(2))
    assert use(14, PauliSet.xyz(2, 14)) == use(3, PauliSet.xyz(2, 3)) == compiled
    assert use(1, ProjectorSet(2)) == compiled


def test_memory_does_not_grow_with_the_rows():
    circuit = reuploading_circuit(12, 1)
    model, peaks = QuantumModel(circuit, ProjectorSet(2), backend="native"), []
    for n_rows in (8, 300, 3000):
        X, weights = random_point(circuit, n_rows)
        tracemalloc.start()
        model.loss_and_gradient(X, np.zeros(n_rows, int), weights, CrossEntropy())
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert 2**23 < peaks[2] < 1.1 * peaks[1]


@pytest.mark.parametrize("settings", [{}, {"backend": "native"}, {"shots": 8}])
def test_too_wide_is_refused_with_the_size(settings):
    circuit = reuploading_circuit(40, 6)
    model = QuantumModel(circuit, ProjectorSet(2), **settings)
    assert model.estimate(5).circuits == 5
    with pytest.raises(MemoryError, match=r"40 qubits would take [\d,.]+ GiB.*fewer qubits"):
        model.expectations(*random_point(circuit))


@pytest.mark.parametrize("folder", ["home", "chosen", "blocked"])
def test_kernels_are_never_cached_inside_the_package(tmp_path, folder):
    """Such files would outlive an uninstall. A file in a folder's place blocks it even for root."""
    package = shutil.copytree(
        ROOT / "qmc_qiskit", tmp_path / "qmc_qiskit", ignore=lambda *_: ["__pycache__"]
    )
    (tmp_path / "blocked").touch()
    code = """
        import numba
        import numpy as np
        from qmc_qiskit.simulators import vectors
        print(len(vectors.align(np.empty(24))), vectors.__file__, numba.config.CACHE_DIR)
    """
    home = str(tmp_path / ("blocked" if folder == "blocked" else "home"))
    chosen = str(tmp_path / "chosen") if folder == "chosen" else ""
    done = run_fresh(code, HOME=home, XDG_CACHE_HOME=home, NUMBA_CACHE_DIR=chosen)
    assert done.stdout == f"16 {package / 'simulators/vectors.py'} {chosen}\n", done.stderr
    holders = {path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.nb[ic]")}
    assert holders == {folder} - {"blocked"}


@pytest.mark.parametrize(("setting", "wanted"), [(None, 6), ("", 6), ("3", 3), ("4,2", 4)])
def test_threads_default_to_every_core(monkeypatch, setting, wanted):
    monkeypatch.setattr("qmc_qiskit.simulators.threads._cores", lambda: 6)
    monkeypatch.delenv("OMP_NUM_THREADS")
    if setting is not None:
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert engine_of(reuploading_circuit(2, 1), ProjectorSet(2)).threads == wanted


@pytest.mark.parametrize("n_qubits", [3, 13])
def test_rows_without_a_cotangent_add_nothing_and_hide_no_other(n_qubits):
    rng = np.random.default_rng(n_qubits)
    circuit = scrambled(n_qubits, rng)
    angles = circuit.lowered.angles(*random_point(circuit, 19))
    engine = engine_of(circuit, ProjectorSet(3, 2))
    values, states = engine.run(angles, keep=True)
    dense, sparse = rng.standard_normal(values.shape), np.zeros(values.shape)
    sparse[15, 2] = 1.0
    alone, base, both = (
        engine.pull_back(angles, states, 0, cotangent)
        for cotangent in (sparse, dense, dense + sparse)
    )
    assert np.abs(alone.shared).max() > 1e-3
    assert_allclose(alone.shared, both.shared - base.shared, atol=1e-12)
    assert_allclose(alone.rows, both.rows - base.rows, atol=1e-12)


@pytest.mark.parametrize("backend", ["native", "aer"])
def test_no_layout_of_the_rows_compiles_a_kernel_again(backend):
    def count_variants():
        return len(sweeps.forward.signatures), len(sweeps.quaternions.signatures)

    rng, y = np.random.default_rng(0), [0, 1] * 3
    circuit = scrambled(2, rng)
    model = QuantumModel(circuit, PauliSet(["ZI", "IX"]), backend=backend)
    (X, weights), states = random_point(circuit, 6), rng.normal(size=(6, 4))
    clf = quick(encoding="amplitude", backend=backend, epochs=1).fit(states + 0j, y)
    wanted = model.expectations(X, weights), clf.expectations(states + 0j)
    before = count_variants()
    X.flags.writeable = states.flags.writeable = False
    for layout in np.asarray, np.asfortranarray:
        assert_allclose(model.expectations(layout(X), weights), wanted[0])
        assert_allclose(clf.expectations(layout(states)), wanted[1])
    assert count_variants() == before
