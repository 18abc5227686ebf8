"""Pitfalls of other tools that cut across packages. The rest stand beside the code they concern."""

from dataclasses import replace

import numpy as np
import pulse_files as files
import pytest
from PIL import Image
from pulse_files import TIME, pulse_at, save
from tone_studies import tone_pulse, write_tones

import terahisto as th

TWO = ("cancer", "fat")


def test_a_baseline_offset_does_not_reach_the_symmetric_padding(tmp_path):
    """With db10 at level 8, the padding would count an offset's energy several times over."""
    study = write_tones(tmp_path, 3, TWO, samples=1024)
    model = th.train(study, "eser-svm-gaussian", wavelet="db10", level=8, components=3)
    clean = tone_pulse("fat", np.random.default_rng(5), samples=1024)
    raised = replace(clean, pulses=clean.pulses + 3)
    bare, offset = (th.features.eser(each.pulses, "db10", 8) for each in (clean, raised))
    assert np.abs(offset - bare).max() > bare.max()
    expected = model.predict(clean)
    assert set(expected.labels) == {"fat"}
    np.testing.assert_allclose(
        model.predict(raised).probabilities, expected.probabilities, atol=1e-3
    )


@pytest.mark.parametrize("name", ["eser-subspace-knn", "amplitude-svm-gaussian"])
def test_a_dead_or_missing_pulse_does_not_stop_the_principal_components(tmp_path, name):
    model = th.train(write_tones(tmp_path, 3, TWO), name, components=3)
    points = tone_pulse("fat", np.random.default_rng(5))
    pulses = np.array(points.pulses)
    pulses[0], pulses[1, 7] = 0, np.nan
    prediction = model.predict(replace(points, pulses=pulses))
    assert prediction.labels.tolist() == ["", "", "fat", "fat"]
    assert np.isfinite(prediction.probabilities).all()


def test_an_axis_in_seconds_is_judged_by_its_own_scale(tmp_path):
    """An absolute tolerance would call any axis of about 1e-12 even."""
    uneven = TIME + np.random.default_rng(0).uniform(-0.02, 0.02, len(TIME))
    np.savetxt(tmp_path / "a.txt", np.column_stack([1e-12 * uneven, pulse_at(uneven)]))
    measurement = th.read(tmp_path / "a.txt")
    np.testing.assert_allclose(measurement.pulses[0], pulse_at(measurement.time_ps), atol=1e-3)


def test_a_mistyped_measurement_leaves_the_file_as_it_was(tmp_path):
    path = files.dotthz_points(tmp_path)
    before = path.read_bytes()
    with pytest.raises(th.InputError, match="Choose among 'px1', 'px2', 'px10'"):
        th.read(path, measurement="px3")
    assert path.read_bytes() == before


def test_a_mask_of_0_and_2_never_yields_class_1(tmp_path):
    files.npz(tmp_path)
    save(tmp_path / "legend.csv", "value,label\n1,fat\n2,cancer\n")
    table = save(tmp_path / "study.csv", "file,patient,mask\na.npz,1,mask.png\n")
    values = 2 * (np.indices((files.ROWS, files.COLUMNS)).sum(axis=0) % 2).astype(np.uint8)

    def labels(mask):
        Image.fromarray(mask).save(tmp_path / "mask.png")
        study = th.read_study(table)
        return study.labels(study.rows[0], study.load(study.rows[0]))

    np.testing.assert_array_equal(labels(values), np.where(values, "cancer", ""))
    with pytest.raises(th.InputError, match=r"mask\.png"):
        labels(np.tile(values, (3, 2)))


@pytest.mark.parametrize("side", [25, 333])
def test_morphing_0_and_2_up_or_down_never_yields_class_1(side):
    def ellipse(side):
        rows, columns = np.indices((side, side)) / side - 0.5
        return np.hypot(rows / 0.25, columns / 0.4) < 1

    assert set(np.unique(th.pathology.morph(2 * ellipse(side), ellipse(60)))) == {0, 2}
