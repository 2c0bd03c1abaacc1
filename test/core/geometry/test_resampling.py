import numpy as np
import pytest
import torch
from scipy import ndimage

from synlf_core.geometry import resampling

IMAGE = torch.rand(12, 18, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("radius", [0, 1, 2, 4, 10])
def test_dilation_and_erosion_equal_scipy(radius):
    np.testing.assert_array_equal(resampling.dilate(IMAGE, radius), ndimage.maximum_filter(IMAGE, 2 * radius + 1))
    np.testing.assert_array_equal(resampling.erode(IMAGE, radius), ndimage.minimum_filter(IMAGE, 2 * radius + 1))


def test_blurs_equal_scipy():
    np.testing.assert_allclose(resampling.box3(IMAGE), ndimage.uniform_filter(IMAGE, 3, mode="nearest"), atol=1e-6)
    expected = ndimage.gaussian_filter(IMAGE, 1.2, mode="nearest", radius=3)
    np.testing.assert_allclose(resampling.gaussian_blur(IMAGE, 1.2), expected, atol=1e-6)
    np.testing.assert_allclose(resampling.shrink(IMAGE, 3), IMAGE.view(4, 3, 6, 3).mean((1, 3)), atol=1e-6)


def test_phases_read_the_pixel_that_they_name():
    shifts = [(0, 0), (1, 0), (0, -1), (-2, 2)]
    for (x, y), phases in zip(shifts, resampling.shifted_phases(IMAGE, shifts), strict=True):
        np.testing.assert_array_equal(
            resampling.from_phases(phases), ndimage.shift(IMAGE, (-y, -x), order=0, mode="nearest")
        )


def test_resizing_a_disparity_invents_nothing_between_two_surfaces():
    step = (torch.arange(12) > 4).float().expand(1, 8, 12) * 3
    assert resampling.halve_disparity(step).unique().tolist() == [0, 3]
    assert resampling.enlarge_disparity(step, 3).round(decimals=4).unique().tolist() == [0, 3]
