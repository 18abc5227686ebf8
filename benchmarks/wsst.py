"""WSST, its images and pulse-to-label time, beside ssqueezepy and eager torch."""

import tempfile
from dataclasses import replace

import numpy as np
import torch
from ssqueezepy import Wavelet, ssq_cwt
from timing import best_seconds, print_table

import terahisto as th
from terahisto.features.scalograms import JET, PAPER_LIMIT
from terahisto.models.deep.architectures import RESNET50
from terahisto.models.deep.backbones import pretrained
from terahisto.simulate import Instrument, make_scan, write_scans

INSTRUMENT = Instrument(samples=1024, step_ps=0.03)
STEP_PS, SIZE = INSTRUMENT.step_ps, 224
BATCH = 16

BUMP = Wavelet(("bump", {"mu": 5, "s": 1, "dtype": "float32"}))
ALL_SCALES = 2 ** (np.arange(1, 289) / 32)
CENTRES_THZ = 5 / (2 * np.pi * ALL_SCALES * STEP_PS)
SCALES = ALL_SCALES[(CENTRES_THZ >= 0.1) & (CENTRES_THZ <= 3.0)].astype(np.float32)
FREQUENCIES_THZ = np.linspace(0.1, 3.0, len(SCALES))  # it gives one row for each scale


def squeezed(pulses):
    """ssqueezepy at its fastest: batched, float32, unpadded, with only the scales in the band."""
    for start in range(0, len(pulses), BATCH):
        yield ssq_cwt(
            pulses[start : start + BATCH],
            BUMP,
            scales=SCALES,
            fs=1 / STEP_PS,
            ssq_freqs=FREQUENCIES_THZ,
            padtype=None,
            preserve_transform=False,
            nan_checks=False,
            cache_wavelet=True,
        )[0]


def peer_wsst(pulses):
    return [np.abs(batch) for batch in squeezed(pulses)]


def peer_images(pulses):
    """The cheapest resizing: nearest rows and columns, picked before the magnitude is taken."""
    rows, columns = (np.arange(SIZE) * count // SIZE for count in (len(SCALES), pulses.shape[1]))
    for batch in squeezed(pulses):
        levels = np.abs(batch.take(columns, axis=2)) * np.float32(256 / PAPER_LIMIT)
        yield JET.take(np.minimum(levels, 255).astype(np.uint8).take(rows, axis=1), axis=0)


def peer_labels(pulses, network):
    with torch.inference_mode():
        return [network(torch.from_numpy(images)).argmax(1) for images in peer_images(pulses)]


def compared(task, count, peer, ours, repeats):
    seconds = best_seconds({"peer": peer, "ours": ours}, repeats)
    times = [f"{1e3 * seconds[name] / count:.2f}" for name in ("peer", "ours")]
    return task, count, *times, f"{seconds['peer'] / seconds['ours']:.1f}×"


def main():
    with tempfile.TemporaryDirectory() as folder:
        study = write_scans(folder, patients=3, size=16, instrument=INSTRUMENT)
        model = th.train(study, "resnet50", schedule="frozen", pixels=40)
    network = torch.nn.Sequential(pretrained(RESNET50, None), torch.nn.Linear(2048, 4))
    network = network.to(memory_format=torch.channels_last).eval()

    scan = make_scan(9, size=24, instrument=INSTRUMENT).measurement
    pulses = np.asarray(scan.pulses, np.float32)
    patch = replace(scan, pulses=pulses[8:16, 6:18])
    few, pulses = patch.pulses.reshape(-1, 1024), pulses.reshape(-1, 1024)[:512]
    rows = [
        compared(
            "`wsst`",
            len(pulses),
            lambda: peer_wsst(pulses),
            lambda: th.features.wsst(pulses, STEP_PS),
            repeats=4,
        ),
        compared(
            "`wsst_images`",
            len(pulses),
            lambda: list(peer_images(pulses)),
            lambda: th.features.wsst_images(pulses, STEP_PS),
            repeats=4,
        ),
        compared(
            "Pulse to label, `resnet50`",
            len(few),
            lambda: peer_labels(few, network),
            lambda: model.predict(patch),
            repeats=3,
        ),
    ]
    header = ["Task", "Pulses", "ssqueezepy, torch (ms a pulse)", "terahisto (ms a pulse)", "Ratio"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
