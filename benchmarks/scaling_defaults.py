"""The automatic defaults on many classes and many rows, beside fixed ones and an `SVC`."""

import warnings

from accuracy import EARLIER
from sklearn.datasets import make_blobs, make_classification
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from qmc_qiskit import QuantumClassifier

FIXED = EARLIER | {"temperature": 0.1}
SVC_ROWS = 10_000
TABLES = {
    "26 classes, 4 features": make_blobs(1300, 4, centers=26, cluster_std=0.5, random_state=0),
    "100 classes, 10 features": make_blobs(3000, 10, centers=100, random_state=0),
    "100 classes, 4 features": make_blobs(3000, 4, centers=100, cluster_std=0.3, random_state=0),
    "100,000 rows to train on": make_classification(
        133_334, 4, n_informative=4, n_redundant=0, n_classes=3, random_state=0
    ),
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*outside the training range")
    for name, (X, y) in TABLES.items():
        X, new, y, new_y = train_test_split(X, y, stratify=y, random_state=0)
        automatic = QuantumClassifier(backend="native", random_state=0).fit(X, y)
        fixed = QuantumClassifier(backend="native", random_state=0, **FIXED).fit(X, y)
        svc = make_pipeline(StandardScaler(), SVC()).fit(X[:SVC_ROWS], y[:SVC_ROWS])
        f1 = [f1_score(new_y, m.predict(new), average="macro") for m in (automatic, fixed, svc)]
        print(
            f"{name}: macro F1 {f1[0]:.3f} in {len(automatic.history_)} epochs, "
            f"fixed defaults {f1[1]:.3f}, SVC {f1[2]:.3f}",
            flush=True,
        )
