from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import pywt
from scipy.special import xlogy
from sklearn.utils.estimator_checks import parametrize_with_checks

from terahisto import InputError
from terahisto.features import Eser, eser


def by_the_equations(pulse, wavelet, level, entropy="paper"):
    pulse = np.array(pulse, float)
    tree = pywt.WaveletPacket(pulse, wavelet, mode="symmetric", maxlevel=level)
    power = np.array([node.data for node in tree.get_level(level, order="freq")]) ** 2
    share = power / power.sum(axis=1, keepdims=True)
    if entropy == "paper":
        share = share**2
    return power.sum(axis=1) / np.sum(pulse**2) / -xlogy(share, share).sum(axis=1)


def pulses(count, samples, noise=1e-2, seed=0):
    random = np.random.default_rng(seed)
    time = (np.arange(samples) - samples * random.uniform(0.3, 0.4, (count, 1))) / 6
    return -time * np.exp(-(time**2)) + noise * random.normal(size=(count, samples))


@pytest.mark.parametrize("wavelet", [*(f"db{n}" for n in range(1, 11)), "sym5", "coif3", "dmey"])
@pytest.mark.parametrize("samples", [17, 100, 777, 1024])
def test_agrees_with_pywavelets(wavelet, samples):
    given = pulses(19, samples)
    level = int(np.log2(samples)) - 3
    found = eser(given, wavelet)
    for row in (0, 9, 18):
        np.testing.assert_allclose(found[row], by_the_equations(given[row], wavelet, level), 1e-8)


@pytest.mark.parametrize("entropy", ["paper", "shannon"])
@pytest.mark.parametrize("wavelet", ["db1", "db4"])
def test_single_precision_holds_where_one_coefficient_dominates(wavelet, entropy):
    given = pulses(35, 1024, noise=1e-3).astype(np.float32)
    found = eser(given, wavelet, entropy=entropy)
    expected = [by_the_equations(pulse, wavelet, 7, entropy) for pulse in given]
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_a_case_worked_by_hand():
    # Haar turns (3, 1, 1, 0) into (4, 1)/√2 and (2, 1)/√2, of a total energy of 11.
    low = 8.5 / 11 / -(16 / 17 * np.log(16 / 17) + 1 / 17 * np.log(1 / 17))
    high = 2.5 / 11 / -(0.8 * np.log(0.8) + 0.2 * np.log(0.2))
    np.testing.assert_allclose(eser([3, 1, 1, 0], level=1, entropy="shannon"), [low, high])
    np.testing.assert_allclose(
        eser([3, 1, 1, 0], level=1, entropy="shannon", log=True), np.log([low, high])
    )


@pytest.mark.parametrize("samples", [2048, 4096])
def test_the_papers_setting_works_on_long_pulses(samples):
    pulse = pulses(1, samples)[0]
    np.testing.assert_allclose(eser(pulse, "db1", 10), by_the_equations(pulse, "db1", 10), 1e-5)


@pytest.mark.parametrize(
    ("samples", "default", "deepest"), [(1000, 6, 8), (1024, 7, 9), (1025, 7, 9), (1500, 7, 9)]
)
def test_the_papers_setting_is_refused_on_short_pulses(samples, default, deepest):
    with pytest.raises(InputError, match=f"Use level {default}, or at most level {deepest}"):
        eser(pulses(2, samples), level=10)
    assert np.isfinite(eser(pulses(2, samples), level=deepest)).all()


def test_the_default_level_stops_at_ten():
    assert eser(np.ones((2, 3, 2**15))).shape == (2, 3, 1024)
    assert eser(np.ones((0, 64))).shape == (0, 8)


@pytest.mark.parametrize("band", range(8))
def test_bands_rise_in_frequency(band):
    """PyWavelets issue 551: the tree's own order is not frequency order."""
    tone_thz = 1.25 * band + 0.6  # 3.1 THz lies in band 2
    tone = np.sin(2 * np.pi * tone_thz * 0.05 * np.arange(1024))
    assert eser(tone, "db8", 3).argmax() == band


@pytest.mark.parametrize("samples", [8, 9, 10])
def test_short_odd_and_even_lengths(samples):
    """PyWavelets issue 561: odd lengths grow on the way down."""
    pulse = pulses(1, samples)[0]
    np.testing.assert_allclose(eser(pulse, "db2", 2), by_the_equations(pulse, "db2", 2))


def test_any_array_layout_is_read_and_left_alone(tmp_path):
    """PyWavelets issue 839: read-only arrays crash it."""
    given = pulses(3, 256)
    expected = eser(given.copy())
    np.save(tmp_path / "pulses.npy", given)
    mapped = np.load(tmp_path / "pulses.npy", mmap_mode="r")
    for same in (mapped, np.asfortranarray(given), given.astype(">f8"), given.tolist(), given):
        np.testing.assert_array_equal(eser(same), expected)
    np.testing.assert_array_equal(eser(pd.DataFrame(given.T)[1]), expected[1])
    np.testing.assert_array_equal(given, mapped)
    assert given.flags.writeable


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("wavelet", ["db1", "db3"])
def test_bad_pulses_give_zeros_and_spare_their_neighbours(dtype, wavelet):
    given = pulses(40, 300).astype(dtype)
    expected = eser(given, wavelet)
    given[1], given[2, 7], given[3, -1], given[17, 0] = 0, np.nan, np.inf, -np.inf
    expected[[1, 2, 3, 17]] = 0
    np.testing.assert_array_equal(eser(given, wavelet), expected)
    assert np.isfinite(eser(given, wavelet, log=True)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pulses_without_entropy_stay_finite(dtype):
    given = np.array([np.eye(256)[40], np.ones(256), pulses(1, 256, noise=0)[0]], dtype)
    found = eser(given)
    assert np.isfinite(found).all()
    assert (found >= 0).all()
    assert (found[1, 1:] == 0).all()


@pytest.mark.parametrize("gain", [-1, 2.0**-100, 2.0**100])
def test_gain_and_sign_have_no_effect(gain):
    given = pulses(3, 512).astype(np.float32)
    np.testing.assert_allclose(eser(given * np.float32(gain)), eser(given), rtol=1e-6)


def test_many_callers_at_once_get_what_one_gets():
    given = pulses(1500, 512).astype(np.float32)
    expected = np.concatenate([eser(part, "db2") for part in np.split(given, 100)])
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(eser, [given] * 4, ["db2"] * 4):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "settings",
    [{"wavelet": "bior2.2"}, {"wavelet": "morl"}, {"level": -1}, {"level": 2.5}, {"entropy": "x"}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))} cannot be"):
        eser(pulses(1, 64), **settings)


@pytest.mark.parametrize("given", [3.0, np.ones((5, 1)), np.ones(64, complex), ["a", "b"]])
def test_what_is_no_pulse_is_refused(given):
    with pytest.raises(InputError, match="last axis"):
        eser(given)


@parametrize_with_checks([Eser(), Eser("db2", entropy="shannon", log=True)])
def test_the_transformer_passes_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_transformer_names_its_columns():
    given = pulses(4, 64)
    table = Eser("db2").set_output(transform="pandas").fit_transform(given)
    assert list(table.columns) == [f"eser{band}" for band in range(8)]
    np.testing.assert_array_equal(table, eser(given, "db2"))
