"""Tables, read so that no value is silently changed.

`reading` turns a file into a `Table` of text cells, `features` interprets columns, `selection`
chooses the features and labels, and `writing` writes results.
"""

from qmc_qiskit.datasets.tables.reading import read_table
from qmc_qiskit.datasets.tables.selection import prediction_rows, training_rows
from qmc_qiskit.datasets.tables.table import Table
from qmc_qiskit.datasets.tables.writing import write_aligned, write_csv

__all__ = ["Table", "prediction_rows", "read_table", "training_rows", "write_aligned", "write_csv"]
