"""`synlf calibrate datasheet`"""

import pytest
from support.optics import Refused, assert_step_refuses, calibrate_grid, model_error, synlf

from synlf_core.calibration import Calibration, Grid, Sensor, load_calibration, save_calibration
from synlf_core.simulation import Optics, SimulatedCamera

CAMERA = SimulatedCamera(Optics(lenslets=(36, 48), sensor_width_m=0.0045, inverted=True))


def calibrate(file, *changes):
    lenslets = ("--pixel-um", CAMERA.optics.pixel_m * 1e6, "--lenslet-focal-um", CAMERA.optics.lenslet_focal_m * 1e6)
    lens = ("--focal-mm", 75, "--focus-m", 0.66, "--inverted")
    return synlf("calibrate", "datasheet", "--calibration", file, *lenslets, *lens, *changes)


def test_nominal_values_give_the_cameras_depth_and_never_overwrite_unasked(tmp_path):
    file = calibrate_grid(CAMERA, tmp_path)
    calibrate(file)
    calibration = load_calibration(file)
    assert model_error(calibration, CAMERA) < 0.001
    assert calibration.camera.fx == pytest.approx(CAMERA.pinhole.fx, rel=0.001)
    assert calibration.depth.min_m < 0.5 < 1 < calibration.depth.max_m

    with pytest.raises(Refused, match="Give --replace"):
        calibrate(file, "--focus-m", "inf")
    calibrate(file, "--focus-m", "inf", "--replace")
    assert load_calibration(file).depth.beta == 0


@pytest.mark.parametrize("focal_mm", [100, 200])
def test_a_slow_array_of_long_lenslets(focal_mm, tmp_path):
    array_mm = 1 / (1 / focal_mm - 1 / 1000)
    grid = Grid(layout="rect", pitch_px=300 / 12.9 * (1 + 18.6 / array_mm), rotation_deg=0, origin_px=(0, 0))
    save_calibration(Calibration(sensor=Sensor(width_px=640, height_px=512), grid=grid), file := tmp_path / "slow.yaml")
    optics = ("--pixel-um", 12.9, "--lenslet-focal-um", 18600, "--focal-mm", focal_mm, "--focus-m", 1)
    assert_step_refuses("datasheet", file, [*optics, "--range", 1e-5, 4], "narrower --range")
    synlf("calibrate", "datasheet", "--calibration", file, *optics)
    calibration, baseline_m = load_calibration(file), 12.9e-6 * array_mm / 18.6
    assert calibration.camera.fx == pytest.approx(array_mm / 0.3, rel=1e-5)
    assert calibration.depth.alpha == pytest.approx(array_mm / 0.3 * baseline_m, rel=1e-4)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--pixel-um", 0.0088),
        ("--lenslet-focal-um", 0.124),
        ("--focal-mm", 0.075),
        ("--focus-m", 660),
        ("--focus-m", 0),
    ],
)
def test_wrong_units_are_refused(option, value, tmp_path):
    with pytest.raises(Refused, match=f"{option} in"):
        calibrate(calibrate_grid(CAMERA, tmp_path), option, value)
