import math

import numpy as np
import pytest
import torch
from scipy import ndimage

from synlf_core.geometry.depth import depth_from_disparity, disparity_from_depth, points_from_depth
from synlf_core.geometry.projection import forward_project, pixel_grid, sample_views, visibility

OFFSETS = torch.tensor([[0.0, 0], [2, 0], [-1, 0], [0, 3], [-2, 2]])


def test_the_z_buffer_equals_a_loop_over_pixels():
    disparity = torch.randn(2, 9, 11, generator=torch.Generator().manual_seed(0))
    expected = np.full((2, len(OFFSETS), 9, 11), -np.inf, np.float32)
    for sample, view, y, x in np.ndindex(expected.shape):
        d, (u, v) = float(disparity[sample, y, x]), OFFSETS[view].tolist()
        row, column = math.floor(y - v * d + 0.5), math.floor(x - u * d + 0.5)
        if 0 <= row < 9 and 0 <= column < 11:
            expected[sample, view, row, column] = max(expected[sample, view, row, column], d)
    np.testing.assert_array_equal(forward_project(disparity, OFFSETS).z_buffer, expected)


def test_a_plate_hides_the_wall_on_the_side_that_it_moves_to():
    disparity = torch.zeros(1, 4, 30)
    disparity[..., 12:20] = 2
    right, left = visibility(disparity, torch.tensor([[2.0, 0], [-1, 0]]))[0, :, 0]
    assert (right == 0).nonzero().flatten().tolist() == [8, 9, 10, 11]
    assert (left == 0).nonzero().flatten().tolist() == [20, 21]


def test_a_slanted_wall_is_hidden_only_where_it_leaves_the_image():
    disparity = (1 + 0.05 * torch.arange(30.0)).expand(1, 4, 30)
    seen = visibility(disparity, torch.tensor([[3.0, 0]]))[0, 0, 0]
    assert seen[:3].tolist() == [0, 0, 0]
    assert (seen[3:] == 1).all()


def test_sampling_equals_scipy():
    generator = torch.Generator().manual_seed(0)
    views, disparity = torch.rand(1, 5, 1, 9, 11, generator=generator), torch.randn(1, 1, 9, 11, generator=generator)
    sampled = sample_views(views, pixel_grid(9, 11, views.device), disparity, OFFSETS)
    y, x = np.mgrid[:9, :11]
    for view, (u, v) in enumerate(OFFSETS.tolist()):
        d = disparity[0, 0].numpy()
        expected = ndimage.map_coordinates(views[0, view, 0].numpy(), [y - v * d, x - u * d], order=1, mode="nearest")
        np.testing.assert_allclose(sampled[0, view, 0], expected, atol=1e-5)


def test_depth_and_disparity_are_inverses_and_nothing_lies_beyond_infinity():
    assert disparity_from_depth(2.0, 16.5, -8.3) == pytest.approx(-0.05)
    depth_m = depth_from_disparity(torch.tensor([-0.05, -8.5, -20.0]), 16.5, -8.3)
    assert depth_m.tolist() == pytest.approx([2, math.inf, math.inf])


def test_points_are_in_the_optical_frame_and_never_infinite():
    points = points_from_depth(np.array([[2, np.inf], [-np.inf, 4]], np.float32), fx=10, fy=20, cx=0.5, cy=0)
    np.testing.assert_allclose(points, [[[-0.1, 0, 2], [np.nan] * 3], [[np.nan] * 3, [0.2, 0.2, 4]]], rtol=1e-6)


def test_a_nan_spoils_no_more_than_the_pixels_that_it_meets():
    disparity = torch.zeros(1, 8, 8)
    disparity[0, 3, 3] = torch.nan
    assert visibility(disparity, torch.tensor([[1.0, 1.0]]))[0, 0, 4:].eq(1).all()
