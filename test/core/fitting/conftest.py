import pytest

from synlf_core.calibration import save_calibration


@pytest.fixture
def file(captured, tmp_path):
    """A copy of the calibration that the module's `captured` begins with, for a step to change."""
    save_calibration(captured[0], tmp_path / "camera.yaml")
    return tmp_path / "camera.yaml"
