"""Pulses and studies in closed form, which owe nothing to the simulator."""

import numpy as np

import terahisto as th

TIME_PS = 0.05 * np.arange(512)


def pulse(time_ps=TIME_PS, at=8.0, width=0.3):
    """A Ricker wavelet of unit height: no area, and a known spectrum."""
    phase = (time_ps - np.asarray(at)[..., None]) / np.asarray(width)[..., None]
    return (1 - 2 * phase**2) * np.exp(-(phase**2))


def pulse_spectrum(frequency_thz, at=8.0, width=0.3):
    half = np.pi * frequency_thz * width
    return (
        2 * np.sqrt(np.pi) * width * half**2 * np.exp(-(half**2) - 2j * np.pi * frequency_thz * at)
    )


def write_study(folder, rows):
    """`rows` are dictionaries of columns; `file` and `mask` hold the things to write."""
    from PIL import Image

    folder.mkdir(exist_ok=True)
    lines = [",".join(rows[0])]
    for number, row in enumerate(rows):
        cells = row | {"file": f"m{number}.npz"}
        th.io.write(folder / cells["file"], row["file"])
        if "mask" in row:
            cells["mask"] = f"m{number}.png"
            Image.fromarray(row["mask"].astype(np.uint8)).save(folder / cells["mask"])
        lines.append(",".join(map(str, cells.values())))
    (folder / "legend.csv").write_text("value,label\n1,cancer\n2,fat\n", encoding="utf-8")
    (folder / "study.csv").write_text("\n".join(lines), encoding="utf-8")
    return th.read_study(folder / "study.csv")


def slab(label, rng, time_ps=TIME_PS, gain=1.0, reference=True, count=2):
    """Points behind a slab: cancer weakens and widens the pulse more than fat does."""
    height, width = {"cancer": (0.6, 0.36), "fat": (0.8, 0.32)}[label]
    height *= rng.normal(1, 0.02)
    pulses = height * pulse(time_ps, 10 + rng.normal(0, 0.3), rng.normal(width, 0.002, count))
    pulses += rng.normal(0, 1e-3, pulses.shape)
    return th.Measurement(gain * pulses, time_ps, gain * pulse(time_ps) if reference else None)


def slab_study(folder, patients=8, **options):
    rng = np.random.default_rng(0)
    rows = [
        {"file": slab(label, rng, **options), "patient": f"person{number}", "label": label}
        for number in range(patients)
        for label in ("cancer", "fat")
    ]
    return write_study(folder, rows)


def disc_scan(rng, size=32, time_ps=TIME_PS, gain=1.0, reference=True, tilt_ps=0.3, radius=0.75):
    """A disc of cancer (1) and fat (2) on a tilted window (0), and its mask."""
    y, x = np.meshgrid(*[np.linspace(-1, 1, size)] * 2, indexing="ij")
    turn = rng.uniform(0, 2 * np.pi)
    along = np.cos(turn) * x + np.sin(turn) * y
    mask = np.where(np.hypot(x, y) < radius, np.where(along > 0, 1, 2), 0)
    height = np.array([1, rng.normal(-0.8, 0.03), rng.normal(0.15, 0.02)])[mask]
    arrival = 8 + tilt_ps * (rng.uniform(-1, 1) * x + rng.uniform(-1, 1) * y)
    pulses = height[..., None] * pulse(time_ps, arrival, np.where(mask == 1, 0.33, 0.3))
    pulses += rng.normal(0, 2e-3, pulses.shape)
    bare = gain * pulse(time_ps) if reference else None
    return th.Measurement(gain * pulses.astype(np.float32), time_ps, bare, pixel_mm=0.2), mask


def disc_study(folder, patients=4, **options):
    rng = np.random.default_rng(0)
    scans = [disc_scan(rng, **options) for _ in range(patients)]
    rows = [{"file": m, "patient": f"person{n}", "mask": mask} for n, (m, mask) in enumerate(scans)]
    return write_study(folder, rows)
