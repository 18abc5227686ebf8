from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from terahisto import InputError
from terahisto.features import wsst, wsst_images
from terahisto.features.scalograms import JET
from terahisto.features.synchrosqueezing import cwt

STEP_PS = 0.03
TIME_PS = STEP_PS * np.arange(1024)
FREQUENCY_THZ = np.linspace(0.1, 3.0, 224)
GREYS = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1)


def plain_wsst(pulse, step_ps, band=(0.1, 3.0), bins=224, all_scales=False):
    """The definition, in float64, with one inverse FFT a scale."""
    count = len(pulse)
    pulse = pulse - pulse.mean()
    omega = 2 * np.pi * np.arange(count) / count * (np.arange(count) <= count // 2)
    spacing = (band[1] - band[0]) / (bins - 1)
    squeezed = np.zeros((bins, count), complex)
    for j in range(1, 32 * (int(np.log2(count)) - 1) + 1):
        scale = 2 ** (j / 32)
        lowest, highest = np.array([4, 6]) / (2 * np.pi * scale * step_ps)
        if not all_scales and (lowest > band[1] + spacing / 2 or highest < band[0] - spacing / 2):
            continue
        u = scale * omega - 5
        bump = np.zeros(count)
        bump[abs(u) < 1] = np.exp(1 - 1 / (1 - u[abs(u) < 1] ** 2))
        filtered = np.fft.fft(pulse) * bump
        w, slope = np.fft.ifft(filtered), np.fft.ifft(1j * omega * filtered)
        (times,) = np.nonzero(abs(w) > 1e-8 * abs(pulse).max())
        frequency = (slope[times] / w[times]).imag / (2 * np.pi * step_ps)
        rows = np.rint((frequency - band[0]) / spacing).astype(int)
        inside = (rows >= 0) & (rows < bins)
        squeezed[rows[inside], times[inside]] += w[times[inside]] / 32
    return abs(squeezed)


def pulse(time_ps=TIME_PS, seed=0):
    lag = (time_ps - time_ps[len(time_ps) // 3]) / 0.25
    echo = -0.3 * (lag - 9) * np.exp(-((lag - 9) ** 2) / 2)
    noise = np.random.default_rng(seed).normal(0, 1e-3, len(time_ps))
    return -lag * np.exp(0.5 - lag**2 / 2) + echo + noise + 0.2


def difference(found, expected):
    return abs(found - expected).sum() / expected.sum()


@pytest.mark.parametrize(
    ("samples", "step_ps", "band", "bins"),
    [
        (1024, 0.03, (0.1, 3.0), 224),
        (777, 0.05, (0.2, 2.0), 64),
        (2001, 0.05, (0.1, 3.0), 99),
        (250, 0.2, (0.0, 4.0), 50),
        (16, 0.1, (0.1, 3.0), 2),
        (33, 0.1, (0.1, 3.0), 7),
    ],
)
def test_agrees_with_the_definition(samples, step_ps, band, bins):
    noise = np.random.default_rng(samples).normal(size=samples)
    for signal in (pulse(step_ps * np.arange(samples)), noise):
        found = wsst(signal, step_ps, band, bins)
        assert found.shape == (bins, samples)
        assert difference(found, plain_wsst(signal, step_ps, band, bins)) < 2e-4


@pytest.mark.parametrize("samples", [1024, 777])
def test_wavelets_outside_the_band_add_next_to_nothing(samples):
    noise = np.random.default_rng(0).normal(size=samples)
    for signal, most in ((pulse(TIME_PS[:samples]), 1e-3), (noise, 1e-2)):
        assert difference(wsst(signal), plain_wsst(signal, STEP_PS, all_scales=True)) < most


def test_a_tone_has_the_ridge_and_height_of_its_closed_form():
    magnitudes = wsst(np.cos(2 * np.pi * 50 * np.arange(1024) / 1024))
    ridge = abs(FREQUENCY_THZ - 50 / (1024 * STEP_PS)).argmin()
    # Half the amplitude, times the bump summed over 32 voices an octave, over 32.
    np.testing.assert_allclose(magnitudes[ridge], 0.1753, atol=1e-4)
    assert np.delete(magnitudes, ridge, axis=0).max() < 1e-6


def test_the_frequency_axis_is_true():
    ridge = wsst(np.sin(2 * np.pi * TIME_PS))[:, 300:700].argmax(axis=0)
    assert abs(FREQUENCY_THZ[ridge] - 1).max() <= 2.9 / 223


def test_a_rising_chirp_rises():
    rate = 1.5 / TIME_PS[-1]
    ridge = wsst(np.sin(2 * np.pi * (0.8 + rate * TIME_PS / 2) * TIME_PS)).argmax(axis=0)
    expected = 0.8 + rate * TIME_PS
    np.testing.assert_allclose(FREQUENCY_THZ[ridge][250:800], expected[250:800], atol=0.03)


@pytest.mark.parametrize("amplitude", [1e-6, 1e-25, 1e12])
def test_amplitude_only_scales_the_result(amplitude):
    assert difference(wsst(amplitude * pulse()) / amplitude, wsst(pulse())) < 1e-5


def test_bad_pulses_are_blank_and_inputs_stay_as_they_were():
    pulses = np.array([pulse(), np.full(1024, 0.1), pulse(), pulse()])
    pulses[2, 5], pulses[3, 9] = np.nan, np.inf
    pulses.flags.writeable = False
    magnitudes = wsst(pulses)
    assert not magnitudes[1:].any()
    np.testing.assert_array_equal(magnitudes[0], wsst(pulse()))
    assert (wsst_images(pulses, size=32)[1:] == JET[0]).all()


def test_leading_axes_and_concurrent_callers():
    pulses = np.random.default_rng(0).integers(-99, 99, (3, 7, 200), np.int16)
    with ThreadPoolExecutor(3) as pool:
        apart = list(pool.map(wsst_images, pulses))
    np.testing.assert_array_equal(wsst_images(np.asfortranarray(pulses)), apart)
    assert wsst(pulses, bins=9).shape == (3, 7, 9, 200)
    assert wsst(pulses[:0], bins=9).shape == (0, 7, 9, 200)


def test_images_show_the_transform_at_the_middle_of_each_column():
    signal = pulse(0.05 * np.arange(5 * 75))
    image = wsst_images(signal, 0.05, size=75, limit=0.02, colours=GREYS)
    expected = np.minimum(plain_wsst(signal, 0.05, bins=75)[::-1, 2::5] / 0.02 * 256, 255.5)
    assert expected.max() > 100
    assert np.mean(abs(image[..., 0] + 0.5 - expected) > 0.51) < 1e-3


def test_images_share_one_limit():
    weak, strong = wsst_images([pulse() / 4, pulse()], limit=0.05, colours=GREYS).astype(int)
    assert abs(strong / 4 - weak).max() <= 1
    np.testing.assert_array_equal(wsst_images(pulse()), wsst_images(pulse(), limit=6e-3))


def test_cwt_peaks_at_a_tone_with_half_its_amplitude():
    frequency_thz, magnitudes = cwt(np.cos(2 * np.pi * 50 * np.arange(1024) / 1024), STEP_PS)
    assert frequency_thz[magnitudes[:, 500].argmax()] == pytest.approx(50 / 30.72, rel=0.011)
    assert magnitudes.max() == pytest.approx(0.5, rel=0.01)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (wsst, {"step_ps": -0.03}, "step_ps cannot"),
        (wsst, {"step_ps": 3e-14}, "picoseconds"),
        (wsst, {"band_thz": (3.0, 0.1)}, "band_thz cannot"),
        (wsst, {"bins": 1}, "bins cannot"),
        (wsst, {"pulses": np.ones((1024, 2))}, "last axis"),
        (wsst, {"pulses": np.ones(64, complex)}, "real pulses"),
        (wsst, {"pulses": np.ones(60_000)}, "too long"),
        (wsst_images, {"size": 8}, "size cannot"),
        (wsst_images, {"limit": 0}, "limit cannot"),
        (wsst_images, {"colours": np.ones((4, 3))}, "colours must"),
    ],
)
def test_bad_settings_are_refused(function, options, message):
    with pytest.raises(InputError, match=message):
        function(**{"pulses": pulse(), **options})
