import shutil

import pytest
from tone_studies import write_tones

import terahisto as th


@pytest.fixture(scope="package")
def pristine_lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    th.train(write_tones(folder, patients=3)).save(folder / "lab.model")
    return folder


@pytest.fixture
def lab(pristine_lab, tmp_path):
    """A folder with a small study of points, `study.csv`, and its model, `lab.model`."""
    return shutil.copytree(pristine_lab, tmp_path / "lab")
