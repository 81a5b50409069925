import shutil

import pytest
from release_0_2 import STORED


@pytest.fixture
def release_0_2(tmp_path):
    """Put a copy of all that the release stored, its journal too, in the working directory."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
