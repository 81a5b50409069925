"""Prints the learning rate that each pilot chooses: python configs/paper/choose_rates.py TABLE ...

A table is the `table.csv` of a study `rates_*.toml`, whose held-out rows are validation rows. As
in the paper, one rate serves all model types.
"""

import sys

import pandas as pd

# Rates whose mean F1 is this close to the best one count as tied. On Blobs2 most are.
TIE = 0.002


def best_rate(pilot: pd.DataFrame) -> float:
    """The rate with the best mean validation F1 and, among ties, the best validation loss.

    The models' losses have different scales, so the rates are ranked within each model and seed.
    """
    runs = [column for column in ("model", "seed") if column in pilot]
    ranked = pilot.assign(loss_rank=pilot.groupby(runs)["test_loss"].rank())
    means = ranked.groupby("learning_rate")[["test_f1", "loss_rank"]].mean()
    tied = means[means["test_f1"] >= means["test_f1"].max() - TIE]
    return float(tied["loss_rank"].idxmin())


def settings_of(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rows of each setting, or all rows under an empty name."""
    return dict(list(table.groupby("setting", sort=False))) if "setting" in table else {"": table}


if __name__ == "__main__":
    for path in sys.argv[1:]:
        for setting, pilot in settings_of(pd.read_csv(path)).items():
            scores = pilot.groupby("learning_rate")["test_f1"].mean()
            rate = best_rate(pilot)
            place = "inside" if scores.index[0] < rate < scores.index[-1] else "AT THE EDGE OF"
            print(f"{path} {setting}: {rate:g}, {place} the grid")
            print("   ", ", ".join(f"F1 {f1:.3f} at {one:g}" for one, f1 in scores.items()))
