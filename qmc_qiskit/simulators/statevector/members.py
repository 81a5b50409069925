"""The sweeps for M members of one shape, each of which has its own slots of a wider circuit.

A member's weights stay shared among its rows, and all members take one call. `shared_slots` and
`row_slots` have shapes (M, S) and (M, R). They give each member's places in the wide circuit's
`shared` and `rows`.
"""

import numpy as np

from qmc_qiskit.checks import Array
from qmc_qiskit.simulators.compiling import allocating_kernel, helper
from qmc_qiskit.simulators.statevector import sweeps


@allocating_kernel
def forward(
    tables: tuple,
    term_tables: tuple,
    shared_slots: Array,
    row_slots: Array,
    shared: Array,
    rows: Array,
    states: Array,
    group_rows: int,
    values: Array,
    start: int,
    stop: int,
) -> None:
    """Fill `values`, shape (M, T, N), and `states`, which has a buffer for each member."""
    first, end = start * group_rows, min(stop * group_rows, len(rows))
    own_shared, own_rows = (
        np.zeros(shared_slots.shape[1]),
        np.empty((len(rows), row_slots.shape[1])),
    )
    for m in range(len(states)):
        _take(shared_slots[m], row_slots[m], shared, rows, first, end, own_shared, own_rows)
        sweeps.forward(
            tables, term_tables, own_shared, own_rows, None, states[m], values[m], start, stop
        )


@allocating_kernel
def backward(
    tables: tuple,
    term_tables: tuple,
    shared_slots: Array,
    row_slots: Array,
    shared: Array,
    rows: Array,
    states: Array,
    group_rows: int,
    cotangent: Array,
    first_run: int,
    by_shared: Array,
    by_row: Array,
    start: int,
    stop: int,
) -> None:
    """Pull back `cotangent`, shape (N, M * T). It adds to `by_shared` and `by_row`.

    Those have a row for each group and for each row, and the wide circuit's columns.
    """
    first, end = start * group_rows, min(stop * group_rows, len(rows))
    own_shared, own_rows = (
        np.zeros(shared_slots.shape[1]),
        np.empty((len(rows), row_slots.shape[1])),
    )
    pulled_shared = np.empty((len(by_shared), len(own_shared)))
    pulled_rows = np.empty(own_rows.shape)
    share = np.empty((cotangent.shape[1] // len(states), len(rows)))
    for m in range(len(states)):
        _take(shared_slots[m], row_slots[m], shared, rows, first, end, own_shared, own_rows)
        for row in range(first, end):
            for t in range(len(share)):
                share[t, row] = cotangent[row, m * len(share) + t]
        sweeps.backward(
            tables,
            term_tables,
            own_shared,
            own_rows,
            states[m],
            share,
            first_run,
            pulled_shared,
            pulled_rows,
            None,
            start,
            stop,
        )
        _add(shared_slots[m], pulled_shared, start, stop, by_shared)
        _add(row_slots[m], pulled_rows, first, end, by_row)


@helper
def _take(
    shared_slots: Array,
    row_slots: Array,
    shared: Array,
    rows: Array,
    first: int,
    end: int,
    own_shared: Array,
    own_rows: Array,
) -> None:
    for j in range(len(shared_slots)):
        own_shared[j] = shared[shared_slots[j]]
    for row in range(first, end):
        for j in range(len(row_slots)):
            own_rows[row, j] = rows[row, row_slots[j]]


@helper
def _add(slots: Array, own: Array, first: int, end: int, total: Array) -> None:
    for row in range(first, end):
        for j in range(len(slots)):
            total[row, slots[j]] += own[row, j]
