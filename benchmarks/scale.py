"""Time and peak memory on simulated scans up to 1.5 GB, and on 100 scans. Needs 3 GB of disk."""

import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from processes import command_cost
from timing import best_seconds, print_table

import terahisto as th
from terahisto.simulate import Instrument, make_scan, write_scans

MODELS = ("auto", "eser-subspace-discriminant")
#: The usual scan, ten times its pixels, and 1.5 GB.
SIDES = (100, 316, 610)
SCANS = (10, 100)
PATIENTS = 3


@dataclass(frozen=True)
class Repeated:
    """The pulses of a scan laid side by side to fill a larger frame, made a tile at a time."""

    pulses: np.ndarray
    shape: tuple[int, int, int]

    def __getitem__(self, key):
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        places = (
            np.arange(side)[part] % period
            for part, side, period in zip(
                (rows, columns), self.shape, self.pulses.shape, strict=False
            )
        )
        return self.pulses[np.ix_(*places)]


def write_large_scan(path, scan, side):
    shape = (side, side, len(scan.time_ps))
    th.io.write(path, replace(scan, pulses=Repeated(scan.pulses, shape)))


def microseconds_a_pixel(model, scan, side):
    """Without the start of the process, which would flatter the larger scan."""
    if side == SIDES[-1]:
        return ""
    run = partial(th.report.predict_files, model, [scan], scan.with_name("out"))
    return f"{1e6 * best_seconds({'run': run}, repeats=1)['run'] / side**2:.0f}"


def measure_prediction(folder):
    study = write_scans(folder / "scans", patients=PATIENTS)
    models = {name: th.train(study, name) for name in MODELS}
    scan, path, out = make_scan(PATIENTS + 1).measurement, folder / "scan.thz", folder / "out"
    rows = []
    for side in SIDES:
        write_large_scan(path, scan, side)
        size = f"{side} × {side} × {len(scan.time_ps):,}", f"{path.stat().st_size / 1e6:,.0f}"
        for name, model in models.items():
            model.save(folder / "lab.model")
            each = microseconds_a_pixel(model, path, side)
            cost = command_cost("predict", folder / "lab.model", path, "--out", out)
            figures = f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}", each
            rows.append((f"`predict`, {name}", *size, *figures))
        cost = command_cost("convert", path, "--out", folder / "scan.npz")
        rows.append(("`convert` to .npz", *size, f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}", ""))
    header = ["Command", "Simulated dotTHz scan", "MB", "Seconds", "Peak memory (MB)"]
    print_table(
        [*header, "Microseconds a pixel, once started"], sorted(rows, key=lambda row: row[0])
    )


def measure_training(folder):
    instrument, rows = Instrument(samples=256, step_ps=0.1), []
    study = write_scans(folder / "many", patients=SCANS[-1], instrument=instrument)
    table = th.io.read_table(study)
    for count in SCANS:
        th.io.write_table(study, table[:count])
        size = sum(file.stat().st_size for file in th.read_study(study).input_files)
        cost = command_cost("train", study, "--out", folder / "many.model")
        kept = th.load_model(folder / "many.model").training["pulses"]
        figures = f"{size / 1e6:,.0f}", f"{kept:,}", f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}"
        rows.append((count, *figures))
    title = "`train` on simulated scans of 100 × 100 × 256"
    print_table([title, "MB", "Pixels kept", "Seconds", "Peak memory (MB)"], rows)


if __name__ == "__main__":
    for measure in (measure_prediction, measure_training):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch))
