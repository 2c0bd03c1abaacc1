"""The decoder, against the simulated camera, which shares no code with it."""

import cv2
import numpy as np
import pytest
import torch
from support.optics import Refused, capture_wall, synlf
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from synlf_core.calibration import save_calibration
from synlf_core.errors import SynLFError
from synlf_core.fitting.flat_target import measure_target
from synlf_core.io.images import read_image, write_image
from synlf_core.lenslet import LensletDecoder, decoder
from synlf_core.lightfield import CENTRE
from synlf_core.simulation import Optics, Sensor, SimulatedCamera, image_plane, pose

COLOURS = ["mono", "rgb", "rggb", "bggr", "gbrg", "grbg"]
CROSS = [CENTRE, (3, 0), (-3, 0), (0, 3), (0, -3), (2, -2)]


def camera_with(sensor=None, **optics):
    optics = {"lenslets": (48, 64), "sensor_width_m": 0.006, **optics}
    return SimulatedCamera(Optics(**optics), sensor or Sensor())


def decoder_of(camera, device="cpu"):
    return LensletDecoder(camera.true_calibration(), device)


def backdrop(colour):
    return image_plane(np.broadcast_to(colour, (4, 4, *np.shape(colour))), 5.0, pose((0, 0, 2)))


@pytest.mark.parametrize("layout", ["rect", "hex"])
@pytest.mark.parametrize("inverted", [False, True])
def test_a_spot_is_where_the_pinhole_and_its_disparity_put_it(layout, inverted):
    camera = camera_with(
        layout=layout, inverted=inverted, rotation_deg=-3, distortion=(-12, 0, 0, 0), axis_shift_px=(20, 9)
    )
    pinhole, point_m = camera.pinhole, np.array([0.011, -0.007, 0.6])
    spot = image_plane(0.8 * np.outer(*2 * [np.hanning(41)]), 0.006, pose(point_m))
    views = decoder_of(camera).decode(camera.capture(spot), CROSS).views[:, 0].numpy()
    centre_px = pinhole.fx * point_m[:2] / point_m[2] + (pinhole.cx, pinhole.cy)
    disparity = camera.optics.alpha / point_m[2] + camera.optics.beta
    for view, offset in zip(views, CROSS, strict=True):
        moments = cv2.moments(view.clip(min=0))
        found_px = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        assert found_px == pytest.approx(centre_px - disparity * np.array(offset), abs=0.06)


@pytest.mark.parametrize("angle_deg", [0, 90, 20])
def test_a_hexagonal_grid_leaves_no_zigzag_on_an_edge(angle_deg):
    camera = camera_with(Sensor(bits=16, full_well_electrons=np.inf), layout="hex")
    edge = image_plane(np.full((4, 4), 0.8), 1.0, pose((0, 0, 0.66), (0, 0, angle_deg)) @ pose((0.5, 0, 0)))
    view = decoder_of(camera).decode(camera.capture(edge), [CENTRE]).views[0, 0].numpy()
    places_px = (view.T if angle_deg == 90 else view)[4:-4].sum(axis=1) / 0.8
    # Rows left where they are would be off by a quarter of a pixel, each way in turn.
    assert np.abs(np.diff(places_px, 2) / 4).max() < 0.05


@pytest.mark.parametrize("colour", COLOURS)
def test_every_sensor_gives_the_same_depth_and_even_true_colours(colour):
    camera = camera_with(Sensor(colour, bits=12, black_level=200), layout="hex", vignetting=0.5)
    lenslets = decoder_of(camera)
    places_px = np.mgrid[20:45:6, 16:33:4].reshape(2, -1).T.astype(float)
    wall = measure_target(lenslets, capture_wall(camera, 0.55), places_px, patch_px=8)
    assert camera.optics.alpha / (wall.disparity_px.mean() - camera.optics.beta) == pytest.approx(0.55, rel=0.002)

    raw = camera.capture(backdrop((0.8, 0.5, 0.2)))
    expected = [0.5555] if colour == "mono" else [0.8, 0.5, 0.2]
    views = lenslets.decode(raw, CROSS, colour=True).views
    assert (views / views[0].mean() * np.mean(expected) - torch.tensor(expected)[:, None, None]).abs().max() < 0.05
    grey, centre = lenslets.decode_with_centre(raw, CROSS)
    assert torch.allclose(centre, views[0], atol=1e-6)
    assert torch.equal(grey.views, lenslets.decode(raw, CROSS).views)


def test_a_dark_image_takes_out_fixed_pattern_noise():
    camera = camera_with(Sensor(bits=12))
    clean, raw = camera.true_calibration(), capture_wall(camera, 0.6)
    dark = np.random.default_rng(0).integers(100, 300, raw.shape, np.uint16)
    noisy = clean.replace(white_image=clean.white + dark, dark_image=dark)
    ratio = LensletDecoder(noisy).decode(raw + dark, CROSS).views / LensletDecoder(clean).decode(raw, CROSS).views
    assert ratio.median() == pytest.approx(4095 / (4095 - 200), rel=0.002)
    assert (ratio / ratio.median() - 1).abs().quantile(0.99) < 1e-4


def test_views_beyond_the_aperture_are_left_out():
    camera = camera_with(fill=0.62)
    lenslets = decoder_of(camera)
    assert 2.8 < np.hypot(*np.transpose(lenslets.offsets)).max() < 0.62 * 10.6 / 2
    assert max(decoder_of(camera_with()).offsets)[0] == 4
    with pytest.raises(SynLFError, match=r"View \(4, 0\) is too dark"):
        lenslets.decode(camera.white(), [(4, 0)])


@pytest.mark.parametrize("colour", ["mono", "rgb", "gbrg"])
def test_strips_give_what_the_whole_frame_gives(colour, monkeypatch):
    camera = camera_with(Sensor(colour), rotation_deg=4)
    raw, whole = capture_wall(camera, 0.6), decoder_of(camera)
    monkeypatch.setattr(decoder, "CPU_STRIP_PIXELS", 1)
    monkeypatch.setattr(decoder, "CPU_VIEW_PIXELS", 100)
    for in_colour in (False, True):
        expected = whole.decode(raw, whole.offsets, in_colour).views
        assert torch.allclose(decoder_of(camera).decode(raw, whole.offsets, in_colour).views, expected, atol=1e-3)


class Devices(TorchDispatchMode):
    """Notes where every operand is. Reading a value on the meta device raises, as would a CUDA graph's capture."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        self.seen |= {leaf.device.type for leaf in tree_leaves((args, result)) if isinstance(leaf, torch.Tensor)}
        return result


@pytest.mark.parametrize("sensor", [Sensor(), Sensor("rgb"), Sensor("rggb", bits=12, black_level=64)])
def test_a_frame_on_a_device_never_touches_the_host(sensor):
    camera = camera_with(sensor)
    lenslets, raw = decoder_of(camera, "meta"), torch.from_numpy(camera.white()).to("meta")
    lenslets.decode_with_centre(raw, CROSS)
    with Devices() as devices:
        grey, _ = lenslets.decode_with_centre(raw, CROSS)
        lenslets.exposure(raw)
    assert devices.seen == {"meta"}
    assert grey.views.shape == (len(CROSS), 1, 48, 64)


def test_exposure_is_0_when_capped_and_1_when_saturated():
    camera = camera_with(Sensor("rggb", bits=12, black_level=200))
    for level, expected in ((200, 0), (1174, 0.25), (4095, 1)):
        exposure = decoder_of(camera).exposure(np.full_like(camera.white(), level))
        assert exposure.numpy() == pytest.approx(np.full((48, 64), expected), abs=1e-3)


def test_a_frame_that_does_not_fit_is_refused():
    camera = camera_with(Sensor("rggb", bits=12))
    lenslets, raw = decoder_of(camera), camera.white()
    for frame, bayer, message in (
        (raw[:, :-2], None, "is 676x508 pixels, but the calibration is for 678x508"),
        (np.dstack([raw, raw, raw // 2]), None, "is RGB, but the calibration is for a rggb mosaic"),
        (raw, "grbg", "is grbg, but"),
        (raw / 4095, None, "pixels are float64"),
        (raw << 4, None, "white_level is 4095. Its driver shifts them to the top of 16 bits"),
        (raw * 3, None, "with --bits of 14"),
    ):
        with pytest.raises(SynLFError, match=message):
            lenslets.decode(frame, [CENTRE], bayer=bayer)


@pytest.mark.parametrize("sensor", [Sensor(), Sensor(bits=16), Sensor(bits=12, black_level=240)])
def test_8_bit_values_in_16_bit_pixels_are_refused(sensor):
    with pytest.raises(SynLFError, match="If they are 8-bit values"):
        decoder_of(camera_with(sensor)).checked(capture_wall(camera_with(), 0.6).astype(np.uint16))


@pytest.mark.parametrize(("bits", "black_level", "level"), [(16, 0, 0), (16, 100, 100), (12, 0, 120), (12, 64, 64)])
def test_a_capped_lens_or_a_dim_scene_is_still_a_frame(bits, black_level, level):
    camera = camera_with(Sensor(bits=bits, black_level=black_level))
    raw = np.random.default_rng(0).normal(level, 20, camera.white().shape).clip(0).astype(np.uint16)
    assert decoder_of(camera).exposure(raw).max() < 0.05


def test_a_mosaic_saved_as_rgb_is_still_a_mosaic():
    camera = camera_with(Sensor("rggb"))
    lenslets, raw = decoder_of(camera), capture_wall(camera, 0.6)
    assert torch.equal(*(lenslets.decode(frame, CROSS, colour=True).views for frame in (raw, np.dstack([raw] * 3))))


def test_a_driver_that_stretches_8_bits_to_16_gives_the_same_views():
    camera = camera_with(Sensor(black_level=10))
    lenslets, raw = decoder_of(camera), capture_wall(camera, 0.6)
    stretched = (raw.astype(np.uint16) * 257).astype(">u2")
    assert torch.allclose(lenslets.decode(stretched, CROSS).views, lenslets.decode(raw, CROSS).views, atol=1e-5)


def test_the_command_writes_the_views_and_a_contact_sheet(tmp_path):
    camera = camera_with(Sensor("bggr"))
    write_image(tmp_path / "raw.png", raw := capture_wall(camera, 0.55))
    save_calibration(camera.true_calibration(), tmp_path / "camera.yaml")
    command = ("decode", tmp_path / "raw.png", "--calibration", tmp_path / "camera.yaml", "--out", tmp_path / "views")
    assert "7x7 views of 64x48" in synlf(*command)
    expected = decoder_of(camera).decode(raw, [(3, -2)], colour=True).views[0].permute(1, 2, 0).numpy()
    assert read_image(tmp_path / "views" / "view_01_06.png") / 65535 == pytest.approx(expected, abs=1e-4)
    assert read_image(tmp_path / "views" / "contact_sheet.png").shape == (7 * 50, 7 * 66, 3)

    (tmp_path / "views" / "view_08_08.png").touch()
    with pytest.raises(Refused, match="belongs to a larger light field"):
        synlf(*command)
