from pathlib import Path

import pytest
from support import cli

from qmc_qiskit import QuantumClassifier

CLEAN = "a,b,kind\n0.5,1.25,NA\n0.75,1,NA\n3.5,-2,007\n4,-2.5,007\n"


def write(text, name="d.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model]\nn_layer = 3", "model.n_layer is not a known key. Did you mean 'n_layers'?"),
        ("[modle]", "modle is not a known key. Did you mean 'model'?"),
        ("[model]\nepochs = 'many'", "model.epochs cannot be 'many'"),
        ("[model]\nshots = 1.5", "model.shots cannot be 1.5"),
        ("[model]\nobservables = 'projectors'", "Did you mean 'projector'?"),
        ("[model]\nbackend = {name = 'native', dtyp = 'float32'}", "Did you mean 'dtype'?"),
        ("[model]\nbackend = {name = 'fake_manila', layout = 3}", "layout"),
        ("[model]\nbackend = {name = 'aer', noise_model = {p = 0.1}}", "takes a Python object"),
        ("[model]\nbackend = {name = 'fake_manila', pass_manager = 'x'}", "takes a Python object"),
        ("[model]\nbackend = {name = 'fake_manila', exact = 'no'}", "exact cannot be 'no'"),
        ("[model]\nbackend = {name = 'native', dtype = 32}", "backend.dtype cannot be 32"),
        ("[model]\nbackend = {name = 'ibm_fez', sampler_options = 3}", "options cannot be 3"),
        ("[model]\nbackend = {name = 'ibm_fez', journal = 3}", "journal cannot be 3"),
        ("[model]\nbackend = {dtype = 'float32'}", "model.backend needs a name"),
        ("[model]\nfeature_range = 'max'", "model.feature_range cannot be 'max'"),
        ("imbalance = 0.5", "data.imbalance does not apply to iris"),
        ("[model", "not valid TOML"),
    ],
)
def test_config_errors_name_the_key(text, message):
    result = cli("train", write(f"[data]\nname = 'iris'\n{text}", "c.toml"), "--out", "m.qmc")
    assert (result.exit_code, message in result.stderr) == (1, True), result.stderr


def test_a_config_finds_its_table_beside_it():
    Path("sub").mkdir()
    write(CLEAN, "sub/d.csv")
    text = "\ufeff[data]\r\npath = 'd.csv'\r\ntarget = 'kind'\r\n[model]\r\nbatch_size = 'none'"
    cli("train", write(text, "sub/c.toml"), "--out", "m.qmc")
    assert QuantumClassifier.load("m.qmc").batch_size is None
