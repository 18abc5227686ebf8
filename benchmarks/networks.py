"""Scores of the WSST paper's models on unseen patients, on simulated four-tissue scans.

The images have their real size. The scans are coarse, because every pixel passes through
ResNet-50; all folds and both networks share that pass.
"""

import argparse
import tempfile
import time

from timing import print_table

import terahisto as th
from terahisto.simulate import write_scans

MODELS = ["resnet50", "siamese", "mixture"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=10)
    parser.add_argument("--side", type=int, default=30, help="pixels along a scan's side")
    parser.add_argument("--pixels", type=int, default=300, help="training pixels from a patient")
    parser.add_argument("--schedule", default="frozen", choices=["frozen", "paper"])
    parser.add_argument("--seed", type=int, default=0)
    settings = parser.parse_args()
    started = time.perf_counter(), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        study = write_scans(
            folder, patients=settings.patients, size=settings.side, seed=settings.seed
        )
        evaluation = th.evaluate(
            study, MODELS, shuffled=False, schedule=settings.schedule, pixels=settings.pixels
        )
    rows = []
    for name, outcome in evaluation.models.items():
        scores = outcome.scores["pulses"]
        accuracy, cancer = scores.accuracy, scores.classes["cancer"]
        others = (scores.balanced_accuracy, cancer["dice"], cancer["auc"])
        interval = f"{accuracy.value:.3f} ({accuracy.low:.2f}–{accuracy.high:.2f})"
        rows.append([f"`{name}`", interval, *(f"{other.value:.3f}" for other in others)])
    print(
        f"Simulated: {settings.patients} patients, {scores.count:,} tissue pixels, "
        f"{evaluation.plan.description}, {settings.schedule} schedule. It took "
        f"{time.perf_counter() - started[0]:.0f} s ({time.process_time() - started[1]:.0f} s of "
        "processor time).\n"
    )
    print_table(["Model", "Accuracy (95%)", "Balanced", "Cancer Dice", "Cancer AUC"], rows)


if __name__ == "__main__":
    main()
