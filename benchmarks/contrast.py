"""The score that fixes the simulator's default contrast: MiniRocket on unseen patients.

It sees raw simulated pulses, and no terahisto model takes part. The defaults are chosen so
that it labels 0.80 to 0.87 of them correctly, in four-tissue scans and in blocks.
"""

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from timing import print_table

from terahisto import simulate

SEEDS = range(3)
TRAINING_SCANS, TEST_SCANS = 10, 15
TRAINING_PIXELS, TEST_PIXELS = 200, 60
TRAINING_PATIENTS, TEST_PATIENTS = 50, 100


def scan_pixels(patients, count, contrast, seed):
    """Random tissue pixels of each patient's scan, with their labels."""
    rng = np.random.default_rng(seed)
    pulses, labels = [], []
    for patient in patients:
        scan = simulate.make_scan(patient, contrast=contrast, seed=seed)
        tissue = (scan.labels != "background") & ~scan.dead
        chosen = rng.choice(np.flatnonzero(tissue), count, replace=False)
        where = np.unravel_index(chosen, tissue.shape)
        pulses.append(scan.measurement.pulses[where])
        labels.append(scan.labels[where])
    return np.concatenate(pulses), np.concatenate(labels)


def scan_split(contrast, seed):
    patients = range(1, TRAINING_SCANS + TEST_SCANS + 1)
    return (
        scan_pixels(patients[:TRAINING_SCANS], TRAINING_PIXELS, contrast, seed),
        scan_pixels(patients[TRAINING_SCANS:], TEST_PIXELS, contrast, seed),
    )


def block_split(contrast, seed):
    blocks = simulate.make_blocks(TRAINING_PATIENTS + TEST_PATIENTS, contrast=contrast, seed=seed)
    pulses = np.concatenate([block.measurement.pulses for block in blocks])
    labels = np.array([block.label for block in blocks])
    seen = np.array([int(block.patient[1:]) <= TRAINING_PATIENTS for block in blocks])
    return (pulses[seen], labels[seen]), (pulses[~seen], labels[~seen])


def accuracies(split, contrast):
    """MiniRocket's accuracy on the unseen patients of one cohort for each seed."""
    scores = []
    for seed in SEEDS:
        training, test = split(contrast, seed)
        scores.append(MiniRocketClassifier(random_state=seed).fit(*training).score(*test))
    return scores


if __name__ == "__main__":
    rows = []
    for name, split in (("Four-tissue scans", scan_split), ("Paraffin blocks", block_split)):
        scores = accuracies(split, simulate.Contrast())
        rows.append((name, f"{np.mean(scores):.3f}", ", ".join(f"{s:.3f}" for s in scores)))
    print_table(("Simulated cohort", "MiniRocket's accuracy", "Each seed"), rows)
