"""Small studies in which each class rings at its own frequency."""

import numpy as np
import pandas as pd

from terahisto import Measurement

TONES_THZ = (0.5, 1.1, 1.7, 2.3)
LABELS = ("cancer", "fat", "fibrous")


def tone_pulse(label, random, *, count=4, samples=256, step_ps=0.05, delay_ps=0.0, noise=2e-3):
    """Points of the class `label`, which is a name in `LABELS` or an index."""
    tone_thz = TONES_THZ[LABELS.index(label) if label in LABELS else label]
    time_ps = step_ps * np.arange(round(samples * 0.05 / step_ps))
    since = time_ps - 5 - delay_ps
    width = random.uniform(0.9, 1.1, (count, 1))
    pulses = np.cos(2 * np.pi * tone_thz * since) * np.exp(-((since / width) ** 2))
    return Measurement(pulses + random.normal(0, noise, pulses.shape), time_ps)


def write_tones(folder, patients, labels=LABELS, **options):
    """A file for each patient and label; returns the path of the study table."""
    random, rows = np.random.default_rng(0), []
    for patient in range(patients):
        for index, label in enumerate(labels):
            points = tone_pulse(label if label in LABELS else index, random, **options)
            name = f"p{patient}-{index}.npz"
            np.savez(folder / name, pulses=points.pulses, time_ps=points.time_ps)
            rows.append({"file": name, "patient": f"{patient:03d}", "label": label})
    pd.DataFrame(rows).to_csv(folder / "study.csv", index=False)
    return folder / "study.csv"
