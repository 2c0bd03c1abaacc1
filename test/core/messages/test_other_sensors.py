"""Another sensor's CameraInfo, against OpenCV's forward projections."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from synlf_core.messages.other_sensors import read_intrinsics

K = np.array([[70.0, 0, 41], [0, 72, 29], [0, 0, 1]])
P = np.array([[60.0, 0, 40, 0], [0, 60, 30, 0], [0, 0, 1, 0]])
STILL = np.zeros(3), np.zeros(3)


def info(model, d, roi=(0, 0, 0, 0), binning=0):
    region = SimpleNamespace(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True)))
    lens = {"k": K.ravel(), "p": P.ravel(), "d": np.array(d), "distortion_model": model}
    return SimpleNamespace(height=60, width=80, roi=region, binning_x=binning, binning_y=binning, **lens)


@pytest.mark.parametrize(
    ("model", "d", "project"),
    [
        ("plumb_bob", [-0.2, 0.05, 0.002, -0.001, 0], cv2.projectPoints),
        ("rational_polynomial", [0.5, -0.02, 0, 0, 0, 0.85, 0.08, -0.01], cv2.projectPoints),
        ("equidistant", [0.03, -0.01, 0, 0], cv2.fisheye.projectPoints),
    ],
)
def test_each_ray_lands_on_its_pixel_in_a_binned_region(model, d, project):
    rays = read_intrinsics(info(model, d, (10, 6, 64, 48), binning=2), rectified=False).rays()
    landed = project(rays.reshape(-1, 1, 3), *STILL, K, np.array(d, float))[0].reshape(24, 32, 2)
    np.testing.assert_allclose(landed, np.stack(np.meshgrid(np.r_[10.5:74:2], np.r_[6.5:54:2]), axis=-1), atol=0.01)


def test_a_rectified_image_is_described_by_p():
    rays = read_intrinsics(info("plumb_bob", [-0.2, 0, 0, 0, 0]), rectified=True).rays()
    assert rays[0, 10] == pytest.approx([-0.5, -0.5, 1])
