"""Files from real instruments, with values known from their sources."""

import numpy as np
import pytest

import terahisto as th

#: file: (shape, samples, step in ps)
READ = {
    "advantest-csv/BGair.csv": ((1,), 131072, 0.002),
    "dotthz-image/1750085285.8557956_data.thz": ((1, 300), 1001, 0.05),
    "dotthz-point/PLA_DR.thz": ((3,), 3000, 0.03333),
    "hdf5-repeats/test.h5": ((100,), 3000, 0.03333),
    "known-n-water-silicon-yale/lactose_si_data/Jun30_257.tims": ((3,), 2036, 0.02063),
    "matlab-v5/SamplePurge.mat": ((1,), 550, 0.06667),
    "matlab-v5/ref_15_28_05.mat": ((1,), 993, 0.04883),
    "misc-text/Jasmin_reference.csv": ((1,), 182, 0.0371),
    "misc-text/PaperSiDataset_3sets.csv": ((3,), 600, 0.06673),
    "misc-text/Scan003.thz": ((1,), 267, 0.05003),
    "misc-text/aaTHzExpt19.csv": ((1,), 1299, 0.007698),
    "reflection-layers-marburg/metal_pe_ref.txt": ((1,), 4088, 0.04807),
    "teraview-text-export/30 ps waveform.txt": ((1,), 4096, 0.007378),
    "toptica-csv/12K_0T_ab.csv": ((1,), 2001, 0.05),
}
REFUSED = {
    "PE20_100-1_fft.txt": "holds a spectrum",
    "test_image.thz": "4,001 values but the pulses have 100",
    "quartz_450um_D=450.csv": "holds a spectrum",
    "silicon_380um_D=380.csv": "holds a spectrum",
    "water_lit_data.mat": "holds a spectrum",
    "tdnoisefit_test_data.mat": "which array is the time axis",
    "notes_on_THz_transmission_data.txt": "no rows of numbers",
}


@pytest.fixture
def formats(real_data):
    return real_data / "formats"


def transfer(measurement, frequency_thz):
    """Sample over reference, by a plain Fourier sum on absolute time."""

    def spectrum(values, time_ps):
        return np.exp(-2j * np.pi * np.outer(frequency_thz, time_ps)) @ (values - values.mean())

    reference = np.atleast_2d(measurement.reference)[0]
    return spectrum(measurement.pulses[0], measurement.time_ps) / spectrum(
        reference, measurement.reference_time_ps
    )


def test_every_file_is_read_or_refused_for_its_known_cause(formats):
    paths = [p for p in formats.rglob("*.*") if p.suffix not in (".json", ".par")]
    paths = [path for path in paths if path.name != "SOURCE.txt"]
    assert {path.name for path in paths} >= set(REFUSED)
    for path in paths:
        if path.name in REFUSED:
            with pytest.raises(th.InputError, match=REFUSED[path.name]):
                th.read(path)
        else:
            assert np.isfinite(th.read(path).pulses).all(), path


@pytest.mark.parametrize(("name", "known"), READ.items(), ids=READ)
def test_sizes_and_steps(formats, name, known):
    measurement = th.read(formats / name)
    assert (measurement.shape, len(measurement.time_ps)) == known[:2]
    assert measurement.step_ps == pytest.approx(known[2], rel=1e-3)


def test_the_project_agrees_with_its_dotthz_twin(formats):
    project = th.read(formats / "teraview-tprj-pvdf/PVDF_520um.tprj")
    twin = th.read(formats / "dotthz-point/PVDF_520um.thz")
    assert project.pulse_names == ("PVDF_T01", "PVDF_T02")
    np.testing.assert_allclose(project.pulses, twin.pulses)
    np.testing.assert_allclose(project.reference, twin.reference)
    np.testing.assert_allclose(twin.time_ps - project.time_ps, 12.83, atol=1e-4)


def test_matlab_files_and_repeats_agree_with_their_twins(formats):
    matlab, text = (th.read(formats / f"matlab-v5/ref_15_28_05.{end}") for end in ("mat", "csv"))
    np.testing.assert_allclose(matlab.pulses, text.pulses)
    stem = formats / "known-n-water-silicon-yale/lactose_si_data/Jun30_257"
    repeats, mean = (th.read(stem.with_suffix(end)).pulses for end in (".tims", ".tim"))
    np.testing.assert_allclose(repeats.mean(axis=0), mean[0], atol=1e-6)


@pytest.mark.parametrize(
    ("folder", "sample", "reference", "thickness_mm", "index"),
    [
        ("known-n-silicon-quartz", "Quartz_450um.txt", "REF_AIR_Quartz.txt", 0.45, 2.13),
        ("known-n-silicon-quartz", "Silicon_380um.txt", "REF_AIR_Silicon.txt", 0.38, 3.455),
        ("known-n-water-silicon-yale", "si_ref_smp.tim", "si_ref_air.tim", 0.464, 3.43),
        ("dotthz-point", "PLA_DR.thz", None, 0.91, 1.644),
    ],
)
def test_known_indices(formats, folder, sample, reference, thickness_mm, index):
    home = formats / folder
    measurement = th.read(home / sample, reference=reference and home / reference)
    frequency = np.linspace(0.3, 1, 141)
    turns = np.unwrap(np.angle(transfer(measurement, frequency))) / (2 * np.pi)
    delay_ps = -(turns - round(np.polyfit(frequency, turns, 1)[1])) / frequency
    assert 1 + delay_ps.mean() * 0.299792 / thickness_mm == pytest.approx(index, abs=0.005)


@pytest.mark.parametrize(
    ("name", "reference"), [("Lactose.thz", None), ("lactose.csv", "ptfe.csv")]
)
def test_the_lactose_line(formats, name, reference):
    home, frequency = formats / "dotthz-point", np.linspace(0.4, 0.7, 301)
    measurement = th.read(home / name, reference=reference and home / reference)
    line = frequency[np.abs(transfer(measurement, frequency)).argmin()]
    assert line == pytest.approx(0.53, abs=0.005)


def test_the_beam_scan_is_in_order_of_position(formats):
    scan = th.read(formats / "dotthz-image/1750085285.8557956_data.thz")
    swing = np.ptp(scan.pulses[0], axis=-1)
    assert scan.pixel_mm == pytest.approx((0.1, 0.1))
    assert np.abs(np.diff(swing)).max() < 0.1 * np.ptp(swing)  # a knife edge is smooth
