from qmc_qiskit.cli import app

app(prog_name="qmc-qiskit")
