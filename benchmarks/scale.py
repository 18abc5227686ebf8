"""Time and peak memory on simulated scans up to 1.5 GB, and on 100 scans. Needs 3 GB of disk."""

import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from processes import command_cost
from timing import print_table

import terahisto as th
from terahisto.simulate import make_scan, write_scans

MODELS = ("auto", "eser-subspace-discriminant")
#: The usual scan, ten times its pixels, and 1.5 GB.
SIDES = (100, 316, 610)
PATIENTS = 5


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


def seconds_inside(model, scan, out):
    """Without the start of the process, which would flatter the large scans."""
    start = time.perf_counter()
    th.report.predict_files(model, [scan], out)
    return time.perf_counter() - start


def measure_prediction(folder, study):
    models = {name: th.train(study, name) for name in MODELS}
    scan, path, out = make_scan(PATIENTS + 1).measurement, folder / "scan.thz", folder / "out"
    rows = []
    for side in SIDES:
        write_large_scan(path, scan, side)
        size = f"{side} × {side} × {len(scan.time_ps):,}", f"{path.stat().st_size / 1e6:,.0f}"
        for name, model in models.items():
            model.save(folder / "lab.model")
            inside = min(seconds_inside(model, path, out) for _ in range(3 if side == 100 else 1))
            cost = command_cost("predict", folder / "lab.model", path, "--out", out)
            figures = f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}", f"{1e6 * inside / side**2:.0f}"
            rows.append((f"`predict`, {name}", *size, *figures))
        cost = command_cost("convert", path, "--out", folder / "scan.npz")
        rows.append(("`convert` to .npz", *size, f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}", ""))
    header = ["Command", "Simulated dotTHz scan", "MB", "Seconds", "Peak memory (MB)"]
    print_table(
        [*header, "Microseconds a pixel, once started"], sorted(rows, key=lambda row: row[0])
    )


def measure_training(folder, study):
    """Each simulated scan stands for several patients. It is read anew for each."""
    table, rows = th.io.read_table(study), []
    for count in (10, 100):
        many = pd.concat([table] * (count // PATIENTS)).assign(patient=range(count))
        many["file"] = [linked(study.parent / file, n) for n, file in enumerate(many["file"])]
        th.io.write_table(study.with_name("many.csv"), many)
        size = sum((study.parent / file).stat().st_size for file in many["file"])
        cost = command_cost("train", study.with_name("many.csv"), "--out", folder / "many.model")
        kept = th.load_model(folder / "many.model").training["pulses"]
        figures = f"{size / 1e6:,.0f}", f"{kept:,}", f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}"
        rows.append((count, *figures))
    header = ["`train` on simulated scans", "MB", "Pixels kept", "Seconds", "Peak memory (MB)"]
    print_table(header, rows)


def linked(file, number):
    link = file.with_stem(f"patient{number}")
    link.unlink(missing_ok=True)
    link.hardlink_to(file)
    return link.name


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        scans = write_scans(Path(scratch, "scans"), patients=PATIENTS)
        measure_prediction(Path(scratch), scans)
        measure_training(Path(scratch), scans)
