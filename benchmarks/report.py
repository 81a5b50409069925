"""The tables of docs/performance.md, from the measurements."""

import math

from workloads import WORKLOADS

PEERS = ("PennyLane jax.jit", "lightning.qubit", "Qulacs", "sQUlearn", "EstimatorQNN")
# The slower one, the faster one, the workload, and the ratio to reach.
TARGETS = [
    ("PennyLane jax.jit", "native", "2x7500", 3),
    ("PennyLane jax.jit", "native", "8x7500", 15),
    ("PennyLane jax.jit", "native", "16x300", 25),
    *(("fastest peer", "native", workload, 3) for workload in WORKLOADS),
    ("EstimatorQNN", "aer", "4x32", 2000),
    ("EstimatorQNN", "aer", "8x7500", 2000),
    *(("Aer forward only", "aer", workload, 1 / 1.5) for workload in WORKLOADS),
    ("aer, shots", "native, shots", "4x32", 100),
    ("EstimatorQNN, shots", "aer, shots", "4x32", 3),
    ("PennyLane jax.jit", "native", "iris fit", 2),
    ("native, 1 thread", "native", "8x7500", 1.7),
]


def number(value):
    return f"{float(f'{value:.3g}'):,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def report(results):
    cases = {tuple(key.split(" | ")): figures for key, figures in results.items()}
    names = list(dict.fromkeys(name for name, workload in cases if workload in WORKLOADS))

    def per_row(figures):
        return figures["median_s"] / figures.get("rows", 1)

    def grid(title, cell):
        rows = [
            [n, *(cell(cases[n, w]) if (n, w) in cases else "" for w in WORKLOADS)] for n in names
        ]
        return table([title, *WORKLOADS], rows)

    targets = []
    for slow, fast, workload, wanted in TARGETS:
        if slow == "fastest peer" and (run := [p for p in PEERS if (p, workload) in cases]):
            slow = min(run, key=lambda peer, w=workload: per_row(cases[peer, w]))
            label = f"{fast} against the fastest peer ({slow})"
        else:
            label = f"{fast} against {slow}"
        if (slow, workload) in cases and (fast, workload) in cases:
            ratio = per_row(cases[slow, workload]) / per_row(cases[fast, workload])
            met = "yes" if ratio >= wanted else "**no**"
            targets.append([label, workload, f"{round(wanted, 2):,}x", f"{number(ratio)}x", met])
    whole = [
        [f"{name} ({workload})", number(figures["median_s"]), f"{figures['peak_mib']:,.0f}"]
        for (name, workload), figures in cases.items()
        if workload not in WORKLOADS
    ]
    return "\n\n".join(
        [
            grid("Microseconds per row", lambda figures: number(1e6 * per_row(figures))),
            table(["Speed", "Workload", "Target", "Measured", "Met"], targets),
            grid(
                "Rows timed / first call, s / peak MiB",
                lambda f: f"{f['rows']} / {f['first_s']:.1f} / {f['peak_mib']:,.0f}",
            ),
            table(["Whole runs", "Seconds", "Peak MiB"], whole),
        ]
    )
