"""The quick renderer against slow, literal ray tracing, and its truth against plain geometry."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from synlf_core.calibration import field_curvature
from synlf_core.simulation import (
    MovingTabletop,
    Optics,
    Sensor,
    SimulatedCamera,
    Solid,
    image_plane,
    pose,
    tabletop_viewpoint,
    textured_plane,
)

SMALL = {"lenslets": (24, 32), "sensor_width_m": 0.003, "vignetting": 0.0}
NOISELESS = Sensor(bits=16, full_well_electrons=np.inf)


def ripples(x_m, y_m):
    return 0.5 + 0.2 * np.sin(x_m * 1100) + 0.2 * np.sin(y_m * 800 + x_m * 300)


def rippled(hits):
    return cv2.merge([ripples(*hits.points_m[:2])] * 3)


def plain(grey):
    return lambda hits: np.full((*hits.points_m.shape[1:], 3), grey, np.float32)


def trace_literally(optics, pixel, centre, rng, rays=4000):
    """Mean radiance on a pixel under the lenslet whose micro-image is at `centre`, refracting at both lenses.

    The scene is a rippled plane through (0, 0, 0.9), turned 30° about y, behind a ball of radius 5 mm at Z = 0.5.
    """
    b, f_m = optics.array_distance_m, optics.lenslet_focal_m
    on_sensor = -(pixel + rng.uniform(-0.5, 0.5, (rays, 2)) - optics.axis_px) * optics.pixel_m
    lenslet = -(centre - optics.axis_px) * optics.pixel_m * b / (b + f_m)
    on_array = lenslet + rng.uniform(-0.5, 0.5, (rays, 2)) * optics.lenslet_pitch_m
    slope = (on_array - on_sensor) / f_m - (on_array - lenslet) / f_m
    on_lens = on_array + slope * b
    slope = slope - on_lens / optics.focal_length_m

    tan = np.tan(np.radians(30))
    z = (0.9 - tan * on_lens[:, 0]) / (1 + tan * slope[:, 0])
    x, y = (on_lens + slope * z[:, None]).T
    on_ball = np.linalg.norm(on_lens + slope * 0.5, axis=1) / np.hypot(1, np.linalg.norm(slope, axis=1)) < 0.005
    return np.where(on_ball, 0.95, ripples(x / np.cos(np.radians(30)), y)).mean()


@pytest.mark.parametrize("layout", ["rect", "hex"])
def test_pixels_equal_rays_traced_through_both_lenses(layout):
    optics = Optics(**SMALL, layout=layout, rotation_deg=2.0, axis_shift_px=(9, -6))
    camera = SimulatedCamera(optics, NOISELESS)
    scene = [
        Solid("ball", (0.01,) * 3, pose((0, 0, 0.5)), plain(0.95)),
        Solid("box", (1, 1, 1e-6), pose((0, 0, 0.9), (0, 30, 0)), rippled),
    ]
    radiance = camera.capture(scene) / np.maximum(camera.white(), 1)
    rng = np.random.default_rng(0)
    basis = [(1, 0), (0.5, 0.75**0.5) if layout == "hex" else (0, 1)] @ Rotation.from_euler(
        "z", 2, degrees=True
    ).as_matrix()[:2, :2].T
    errors = []
    for _ in range(400):
        centre = optics.origin_px + rng.integers(-10, 11, 2) @ basis * optics.pitch_px
        x, y = np.rint(centre + rng.uniform(-2.5, 2.5, 2)).astype(int)
        errors.append(radiance[y, x] - trace_literally(optics, np.array([x, y]), centre, rng))
    # The ripples change by 0.02 in a tenth of a lenslet. The largest errors are on the ball's blurred outline.
    assert np.percentile(np.abs(errors), 75) < 0.007 and np.abs(errors).max() < 0.08


@pytest.mark.parametrize("inverted", [False, True])
def test_a_spot_lands_where_the_true_calibration_says(inverted):
    optics = Optics(
        lenslets=(49, 65),
        pitch_px=10,
        rotation_deg=0,
        grid_shift_px=(0.5, 0.5),
        sensor_width_m=0.02,
        axis_shift_px=(20, -10),
        inverted=inverted,
        distortion=(-3, 0, 0.03, 0),
        field_curvature_px=0.8,
    )
    camera, point = SimulatedCamera(optics, NOISELESS), np.array([0.012, -0.008, 0.3])
    blob = np.outer(*[np.hanning(64)] * 2)
    radiance = camera.capture(image_plane(blob, 0.006, pose(point))) / np.maximum(camera.white(), 1)
    truth = camera.true_calibration()
    focal, middle = truth.camera.fx, np.array([truth.camera.cx, truth.camera.cy])
    lens = np.array([[focal, 0, middle[0]], [0, focal, middle[1]], [0, 0, 1]])
    curvature = field_curvature(truth, 49, 65)
    for step in np.array([(0, 0), (3, 0), (0, -3)]):
        view = radiance[5 + step[1] :: 10, 5 + step[0] :: 10]
        moments = cv2.moments(view)
        found = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.05  # the grid's half-pixel shift
        disparity = truth.depth.alpha / point[2] + truth.depth.beta + cv2.getRectSubPix(curvature, (1, 1), found).item()
        ideal = point / point[2] - np.append(step * disparity * (-1 if inverted else 1) / focal, 0)
        expected = cv2.projectPoints(ideal[None], np.zeros(3), np.zeros(3), lens, np.array(truth.camera.distortion))[0]
        assert found == pytest.approx(expected.ravel(), abs=0.05)


def test_detail_finer_than_a_lenslet_does_not_alias():
    camera = SimulatedCamera(Optics(**SMALL), NOISELESS)
    stripes = np.tile(np.array([0, 255], np.uint8), (200, 100))
    lenslet_m = camera.optics.focus_m / camera.optics.focal_lenslets
    scene = image_plane(stripes, 100 * 1.04 * lenslet_m, pose((0, 0, camera.optics.focus_m)))
    white = camera.white()
    assert (camera.capture(scene)[white > 30000] / white[white > 30000]).std() < 0.05  # point samples would give 0.5


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_a_mosaic_holds_the_colours_that_its_name_lists(pattern):
    scene, optics = textured_plane(pose((0, 0, 0.6))), Optics(**SMALL)
    rgb, mosaic = (
        SimulatedCamera(optics, Sensor(colour, full_well_electrons=np.inf)).capture(scene)
        for colour in ("rgb", pattern)
    )
    for (row, column), colour in zip([(0, 0), (0, 1), (1, 0), (1, 1)], pattern, strict=True):
        np.testing.assert_array_equal(mosaic[row::2, column::2], rgb[row::2, column::2, "rgb".index(colour)])


def test_noise_is_that_of_counting_electrons():
    camera = SimulatedCamera(Optics(**SMALL), Sensor(bits=12, black_level=100, full_well_electrons=4000))
    mean, exposure = camera.white().astype(float), camera.white(seed=1)
    assert exposure.dtype == np.uint16 and mean.min() == 100 and 3500 < mean.max() < 4095
    electrons, error = (np.array([mean - 100, exposure - mean]) * 4000 / 3995)[:, mean > 2000]
    assert (error / np.sqrt(electrons)).std() == pytest.approx(1, abs=0.03)


def test_the_moving_source_s_depth_and_poses_put_the_table_at_height_zero():
    source = MovingTabletop(columns=48)
    pinhole, mount = source.calibration.camera, source.calibration.mount
    for time_s in (0.0, 4.0, 13.0):
        frame = source.frame(time_s)
        rows, columns = np.indices(frame.true_depth_m.shape).reshape(2, -1)
        rays = np.stack([(columns - pinhole.cx) / pinhole.fx, (rows - pinhole.cy) / pinhole.fy, np.ones(len(rows))], 1)
        points = rays * frame.true_depth_m.reshape(-1, 1)
        for link in (mount, frame.flange):
            points = Rotation.from_quat(link.rotation_xyzw).apply(points) + link.translation_m
        assert np.mean(np.abs(points[:, 2]) < 1e-5) > 0.6
        assert points[:, 2].max() == pytest.approx(0.086, abs=1e-4)  # the carton's lid
    np.testing.assert_array_equal(source.frame(13.0).raw, frame.raw)


def test_the_tabletop_can_be_seen_from_the_whole_sway():
    source = MovingTabletop(columns=32)
    depth = source.calibration.depth
    for time_s in np.arange(0, 20, 0.5):
        true_m = source.camera.true_depth(source.scene, tabletop_viewpoint(time_s))
        assert depth.min_m < true_m.min() and true_m.max() < depth.max_m
        assert source.frame(time_s).raw.mean() > 40
