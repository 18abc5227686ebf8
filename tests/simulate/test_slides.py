import numpy as np
import pytest

from terahisto.simulate import Instrument, make_scan, make_slide, stain


@pytest.fixture(scope="module")
def values():
    fine = make_scan(size=40, instrument=Instrument(samples=32, step_ps=0.2)).fine_values
    return np.where(fine == 1, 0, fine)


def area_scale(source):
    (a, b), (c, d) = np.gradient(source[0]), np.gradient(source[1])
    return a * d - b * c


@pytest.mark.parametrize("seed", range(20))
def test_a_slide_holds_the_whole_specimen_without_a_fold(values, seed):
    slide = make_slide(values, size=200, bend=0.06 if seed % 2 else 0.03, seed=seed)
    scale = area_scale(slide.source) * (-1 if slide.mirrored else 1)
    assert scale[slide.values > 0].min() > 0
    assert np.count_nonzero(slide.values[1:-1, 1:-1]) == np.count_nonzero(slide.values)
    for value in np.unique(values)[1:]:
        assert scale[slide.values == value].sum() == pytest.approx(
            np.sum(values == value), rel=0.03
        )


def test_the_turn_is_anticlockwise_after_mirroring(values):
    rigid = {"size": 150, "bend": 0, "shrink": 0}
    upright = make_slide(values, turn_deg=0, mirrored=False, **rigid).values
    turned = make_slide(values, turn_deg=90, mirrored=True, **rigid).values
    assert np.mean(turned == np.rot90(np.fliplr(upright))) > 0.999


def test_cancer_stains_darkest_and_glass_stays_clear(values):
    brightness = stain(values).mean(axis=-1)
    means = {value: brightness[values == value].mean() for value in np.unique(values)}
    assert (min(means, key=means.get), max(means, key=means.get)) == (2, 0)
