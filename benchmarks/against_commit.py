"""Times this checkout beside an earlier commit: python benchmarks/against_commit.py COMMIT

Both run the same public calls, in turn and in processes of their own. Each figure is the least of
several rounds, which is the one that other work on the machine disturbed least.
"""

import argparse
import json
import time

from checkouts import COMMIT_HELP, ROOT, checkout, timed_in

SECONDS, LONG = 0.7, 30


def cases():
    """Each case builds a function to time."""
    from sklearn.datasets import load_iris
    from workloads import WORKLOADS

    from qmc_qiskit import CrossEntropy, QuantumClassifier, QuantumModel

    def gradient(workload, backend, n_rows):
        X, y, weights = workload.data(n_rows)
        model = QuantumModel(workload.circuit, workload.observables, backend=backend)
        return lambda: model.loss_and_gradient(X, y, weights, CrossEntropy())

    def iris_fit():
        X, y = load_iris(return_X_y=True)
        settings = {"entanglement": "ring", "epochs": 200, "temperature": 0.1, "random_state": 0}
        return lambda: QuantumClassifier(backend="native", **settings).fit(X, y)

    def noisy_prediction():
        X, y = load_iris(return_X_y=True)
        clf = QuantumClassifier(backend="native", entanglement="chain", random_state=0).fit(X, y)
        clf.set_params(backend="fake_fez", shots=1024).predict(X[:1])
        return lambda: clf.predict(X.repeat(7, axis=0)[:1000])

    fewer_rows = {"16x300": 32, "20x8": 4}
    for name, workload in WORKLOADS.items():
        n_rows = fewer_rows.get(name, workload.n_rows)
        yield f"native {name}, {n_rows} rows", lambda w=workload, n=n_rows: gradient(w, "native", n)
    yield "native 20x8, 1 row", lambda: gradient(WORKLOADS["20x8"], "native", 1)
    yield "aer 4x32", lambda: gradient(WORKLOADS["4x32"], "aer", 32)
    yield "native Iris fit, 1,000 steps", iris_fit
    yield "fake_fez, 1,000 rows", noisy_prediction


def least_time(function):
    """A first call that is quick enough to have been slowed by compiling is followed by more."""
    times = []
    while not times or (len(times) < 3 and sum(times) < LONG) or sum(times) < SECONDS:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default="HEAD", help=COMMIT_HELP)
    parser.add_argument("--only", default="", help="time only the cases whose name has this text")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        print(json.dumps({n: least_time(build()) for n, build in cases() if arguments.only in n}))
        return
    with checkout(arguments.commit) as earlier:
        runs = [
            [timed_in(folder, __file__, ["--only", arguments.only]) for folder in (earlier, ROOT)]
            for _ in range(arguments.rounds)
        ]
    print(f"{'milliseconds':<32}{'earlier':>10}{'now':>10}{'ratio':>8}")
    for name in runs[0][0]:
        then, now = (1e3 * min(run[side][name] for run in runs) for side in (0, 1))
        print(f"{name:<32}{then:>10.3f}{now:>10.3f}{now / then:>8.2f}")


if __name__ == "__main__":
    main()
