"""How long a clean table takes from its file to the features of a fit, beside pandas' reader.

python benchmarks/tables.py
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from qmc_qiskit.classifier.rows import first_codes
from qmc_qiskit.tables.reading import read_table
from qmc_qiskit.tables.selection import training_rows

SHAPES = {"long": (50_000, 20), "wide": (1_000, 1_000), "short": (200, 1_000)}
# Each file's format, and the options with which pandas writes and reads it.
FILES = {
    "csv": ("csv", {}),
    "csv, decimal commas": ("csv", {"sep": ";", "decimal": ","}),
    "parquet": ("parquet", {}),
}
REPEATS = 9


def table(n_rows, n_columns, cells):
    """Measurements with three decimals, or those with counts, categories and gaps among them."""
    rng = np.random.default_rng(0)
    columns = list(rng.normal(size=(n_columns, n_rows)).round(3))
    if cells == "mixed":
        for start in range(0, n_columns, 10):
            columns[start] = rng.choice(["north", "south", "east", "west"], n_rows)
            columns[start + 1] = rng.integers(0, 100, n_rows)
            columns[start + 2][rng.random(n_rows) < 0.05] = np.nan
    frame = pd.DataFrame({f"x{index}": column for index, column in enumerate(columns)})
    return frame.assign(kind=rng.choice(["a", "b", "c"], n_rows))


def features(path):
    X, _ = training_rows(read_table(path), "kind")
    columns, codes = first_codes(None, X)
    return columns.features(codes)


def seconds(read, path):
    """Processor time, summed over threads."""
    start = time.process_time()
    read(path)
    return time.process_time() - start


def main():
    print("| Table | Cells | File | pandas, ms | Ours, ms | Ratio |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, shape in SHAPES.items():
            for cells in ("numbers", "mixed"):
                frame = table(*shape, cells)
                for file, (kind, options) in FILES.items():
                    path = Path(folder, f"d.{kind}")
                    getattr(frame, f"to_{kind}")(path, index=False, **options)
                    readers = partial(getattr(pd, f"read_{kind}"), **options), features
                    times = [[seconds(read, path) for read in readers] for _ in range(REPEATS)]
                    theirs, ours = 1000 * np.min(times, axis=0)
                    figures = f"{theirs:.0f} | {ours:.0f} | {ours / theirs:.1f}"
                    print(f"| {name} | {cells} | {file} | {figures} |")


if __name__ == "__main__":
    main()
