"""Pulses through layered media by the transfer-matrix method, independent of terahisto."""

import numpy as np

LIGHT = 0.299792458
FREQUENCY = np.arange(1, 2000) / 400  # so pulses repeat every 400 ps


def water(frequency):
    """The complex index of Kindt and Schmuttenmaer's double Debye model."""
    rate = 2j * np.pi * frequency
    return np.sqrt(3.48 + (78.36 - 4.93) / (1 + rate * 8.24) + (4.93 - 3.48) / (1 + rate * 0.18))


def absorption(index, frequency):
    return -np.imag(index) * 4 * np.pi * frequency / (LIGHT / 10)


def stack(before, layers, behind, angle_deg=0.0, polarisation="s", frequency=FREQUENCY):
    """Reflection and transmission of (index, thickness) layers between two media."""
    sine = np.sin(np.radians(angle_deg))

    def cosine(index):
        return np.sqrt(1 - (sine / index) ** 2 + 0j)

    def tilted(index):
        return index * cosine(index) if polarisation == "s" else index / cosine(index)

    electric, magnetic = np.ones(len(frequency)), tilted(behind)
    for index, thickness_mm in reversed(layers):
        phase = 2 * np.pi * frequency * thickness_mm * index * cosine(index) / LIGHT
        electric, magnetic = (
            np.cos(phase) * electric + 1j * np.sin(phase) * magnetic / tilted(index),
            1j * np.sin(phase) * electric * tilted(index) + np.cos(phase) * magnetic,
        )
    total = tilted(before) * electric + magnetic
    return (tilted(before) * electric - magnetic) / total, 2 * tilted(before) / total


def slab(index, thickness_mm, angle_deg=0.0, polarisation="s"):
    """Transmission of a free slab against air."""
    through = stack(1.0, [(index, thickness_mm)], 1.0, angle_deg, polarisation)[1]
    return through / stack(1.0, [(1.0, thickness_mm)], 1.0, angle_deg, polarisation)[1]


def lag(delay_ps):
    return np.exp(-2j * np.pi * FREQUENCY * delay_ps)


def pulse(time_ps, response=1.0, arrival_ps=8.0):
    """A single cycle of about unit height after `response`, at any times."""
    source = 1j * FREQUENCY * np.exp(-((FREQUENCY / 1.2) ** 2)) / 150
    waves = np.exp(2j * np.pi * np.outer(FREQUENCY, time_ps - arrival_ps))
    return np.real((source * response) @ waves)


def within(constants, low_thz, high_thz):
    """Frequency, index and absorption inside a band, which the result must cover."""
    frequency = constants.frequency_thz
    assert frequency[0] <= low_thz
    assert frequency[-1] >= high_thz
    inside = (frequency >= low_thz) & (frequency <= high_thz)
    return frequency[inside], constants.index[..., inside], constants.absorption_per_cm[..., inside]
