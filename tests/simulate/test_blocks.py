from collections import Counter

import numpy as np
import pytest
from scipy import stats

from terahisto.physics import optical_constants
from terahisto.simulate import Contrast, Instrument, make_blocks

QUICK = Instrument(samples=256, step_ps=0.1)


def test_the_cohort_is_like_the_papers():
    blocks = make_blocks(instrument=QUICK)
    assert len({block.specimen for block in blocks}) == 296
    assert len({block.patient for block in blocks}) == 63
    counts = Counter(block.label for block in blocks)
    assert sorted(counts) == ["cancer", "fat", "fibrous"]
    assert min(counts.values()) > 90
    true = np.array([block.true_thickness_mm for block in blocks])
    assert (true.mean(), true.std()) == pytest.approx((2.0, 0.5), abs=0.08)
    groups = [true[[block.label == name for block in blocks]] for name in counts]
    assert stats.f_oneway(*groups).pvalue > 0.01
    read = np.array([block.measurement.thickness_mm for block in blocks])
    assert np.std(read - true) == pytest.approx(0.01, rel=0.2)
    days = {(block.batch, block.measurement.reference.tobytes()) for block in blocks}
    assert len(days) == len({reference for _, reference in days}) == 13


def test_blocks_have_their_tissues_constants():
    contrast = Contrast(embedded=1, index_spread=0, absorption_spread=0)
    steady = Instrument(gain_drift=0, delay_drift_ps=0)
    expected = {"cancer": (1.62, 12), "fibrous": (1.57, 8), "fat": (1.51, 3)}
    for block in make_blocks(2, spots=5, contrast=contrast, instrument=steady):
        constants = optical_constants(block.measurement, band_thz=(0.93, 1.07))
        assert len(constants.index) == 5
        index, absorbed = expected[block.label]
        assert constants.index.mean() == pytest.approx(index, abs=0.01)
        assert constants.absorption_per_cm.mean() == pytest.approx(absorbed, abs=0.3)


def test_no_echo_wraps_round_to_before_the_pulse():
    quiet = Instrument(noise=0, humidity=0.5)
    for block in make_blocks(3, instrument=quiet):
        m = block.measurement
        assert np.abs(m.pulses[:, m.time_ps < 5]).max() < 1e-4
