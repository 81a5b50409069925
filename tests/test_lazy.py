from support import run_script


def test_help_imports_no_qiskit():
    done = run_script("""
        import sys
        from qmc_qiskit.cli import app

        app(["train", "--help"], standalone_mode=False)
        print({"qiskit", "numpy"} & set(sys.modules))
    """)
    assert done.stdout.endswith("set()\n")


def test_a_missing_extra_is_named():
    done = run_script("""
        import sys
        sys.modules["torch"] = None
        from qmc_qiskit.interop import QuantumLayer
    """)
    assert 'pip install ".[torch]"' in done.stderr
