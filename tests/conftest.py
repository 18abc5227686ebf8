import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real instrument files, which is not part of the project."""
    folder = os.environ.get("TERAHISTO_REAL_DATA")
    if not folder:
        pytest.skip("TERAHISTO_REAL_DATA does not name a folder of real files")
    return Path(folder)
