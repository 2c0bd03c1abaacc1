"""`synlf calibrate grid`, on simulated and on real captures."""

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree
from support.optics import Refused, calibrate_grid, capture_wall, synlf
from support.real_captures import LYTRO_SCENES, WHITES, centroid_misses_px, lytro_misses_px, needs_real_captures

from synlf_core.calibration import load_calibration, save_calibration
from synlf_core.errors import SynLFError
from synlf_core.fitting import grid
from synlf_core.fitting.lenslets import fit_lenslets
from synlf_core.io.images import read_image, write_image
from synlf_core.lenslet.lattice import Lattice
from synlf_core.simulation import Optics, Sensor, SimulatedCamera

SMALL = SimulatedCamera(Optics(lenslets=(36, 48), sensor_width_m=0.0045))


def misses_px(calibration, optics):
    """From each centre found to the nearest true one."""
    step = np.exp(1j * np.pi / (3 if optics.layout == "hex" else 2))
    i, j = np.mgrid[-150:150, -150:150].reshape(2, -1)
    true = complex(*optics.origin_px) + optics.pitch_px * np.exp(1j * np.radians(optics.rotation_deg)) * (i + j * step)
    return KDTree(np.c_[true.real, true.imag]).query(Lattice.of(calibration).centres())[0]


def dirtied(white, pitch_px, full_scale, rng):
    """With the shadows of dust, and hot and dead pixels."""
    y, x = np.indices(white.shape[:2])
    shade = np.ones(x.shape)
    for dust_y, dust_x in rng.uniform(0, x.shape, (6, 2)):
        shade[np.hypot(x - dust_x, y - dust_y) < pitch_px * rng.uniform(0.3, 2)] *= rng.uniform(0.1, 0.7)
    white = (white.T * shade.T).T.astype(white.dtype)
    white[rng.random(x.shape) < 0.002], white[rng.random(x.shape) < 0.001] = full_scale, 0
    return white


def check_random_white(seed):
    rng = np.random.default_rng(seed)
    pitch_px = (5, 40, 8, 10)[seed] if seed < 4 else 5 * 8 ** rng.random()
    optics = Optics(
        lenslets=tuple(round(side * max(1, 12 / pitch_px)) for side in rng.integers(16, 28, 2)),
        layout=("rect", "hex")[rng.integers(2)],
        pitch_px=pitch_px,
        rotation_deg=rng.uniform(-5, 5) * (seed not in (2, 3)),  # whole pitches, unturned, beat with a mosaic
        grid_shift_px=tuple(rng.uniform(-pitch_px, pitch_px, 2)),
        fill=rng.uniform(0.8, 1),
        vignetting=rng.uniform(0, 0.7),
    )
    colour, bits = ("mono", "rgb", "rggb", "grbg")[rng.integers(4)], int(rng.choice([8, 10, 12, 14, 16]))
    sensor = Sensor(colour, bits, full_well_electrons=3000)
    white = SimulatedCamera(optics, sensor).white(seed)
    if sensor.bayer:  # a real mosaic passes less red and blue
        gains = [{"r": 0.55, "g": 1, "b": 0.4}[site] for site in colour]
        white = (white * np.tile(np.reshape(gains, (2, 2)), np.array(white.shape) // 2)).astype(white.dtype)
    fit = fit_lenslets(dirtied(white, pitch_px, 2**bits - 1, rng))
    assert fit.calibration.grid.layout == optics.layout
    assert fit.calibration.grid.pitch_px == pytest.approx(pitch_px, rel=1e-3)
    assert (fit.calibration.sensor.bayer, fit.calibration.sensor.white_level) == (sensor.bayer, 2**bits - 1)
    assert np.median(misses_px(fit.calibration, optics)) < 0.1
    assert misses_px(fit.calibration, optics).max() < 0.25


@pytest.mark.parametrize("seed", range(24))
def test_any_grid_is_found_with_no_hints(seed):
    check_random_white(seed)


def sharp_discs(pitch_px, layout, fill):
    """A white image, and its discs' centres."""
    i, j = np.mgrid[-12:20, -2:20].reshape(2, -1)
    spots = 7 + 5j + pitch_px * np.exp(0.005j) * (i + j * np.exp(1j * np.pi / (3 if layout == "hex" else 2)))
    centres_px, image = (
        np.c_[spots.real, spots.imag],
        np.full((round(13 * pitch_px), round(14 * pitch_px)), 5, np.uint8),
    )
    for x, y in np.rint(16 * centres_px).astype(int).tolist():
        cv2.circle(image, (x, y), round(8 * fill * pitch_px), 225, cv2.FILLED, cv2.LINE_AA, shift=4)
    return image, centres_px


@pytest.mark.parametrize(
    ("pitch_px", "layout", "fill"),
    [
        (48.2, "rect", 0.9),
        (48.2, "rect", 1),
        (46, "rect", 0.6),
        (55.5, "hex", 0.95),
        (77, "hex", 0.7),
        (100, "rect", 0.9),
    ],
)
def test_coarse_grids_of_sharp_discs(pitch_px, layout, fill):
    white, centres_px = sharp_discs(pitch_px, layout, fill)
    calibration = fit_lenslets(white).calibration
    assert (calibration.grid.layout, calibration.grid.pitch_px) == (layout, pytest.approx(pitch_px, rel=1e-3))
    assert KDTree(centres_px).query(Lattice.of(calibration).centres())[0].max() < 0.25


@pytest.mark.parametrize("is_white", [True, False])
@pytest.mark.parametrize(("layout", "fill"), [("rect", 0.7), ("rect", 1), ("hex", 0.9)])
def test_a_harmonic_of_a_grid_beyond_the_limit_is_refused(layout, fill, is_white, monkeypatch):
    monkeypatch.setattr(grid, "COARSE_PITCH_PX", grid.FINE_PITCH_PX)
    with pytest.raises(SynLFError, match="no lenslet grid"):
        fit_lenslets(sharp_discs(56, layout, fill)[0], is_white=is_white)


@pytest.mark.parametrize(("layout", "rotation_deg"), [("rect", -2), ("hex", 1), ("hex", 90.5)])
def test_a_scene_gives_the_grid_too(layout, rotation_deg):
    camera = SimulatedCamera(Optics(lenslets=(60, 80), layout=layout, rotation_deg=rotation_deg), Sensor("bggr"))
    fit = fit_lenslets(capture_wall(camera, 0.5), is_white=False, bayer="bggr")
    assert misses_px(fit.calibration, camera.optics).max() < 0.15


def test_twelve_bits_at_the_top_of_sixteen_and_a_jpeg(tmp_path):
    white = SimulatedCamera(SMALL.optics, Sensor(bits=12)).white(1)
    write_image(tmp_path / "high.tif", white << 4)
    Image.fromarray((white >> 4).astype(np.uint8)).convert("RGB").save(tmp_path / "blanc é.JPG", quality=75)
    for name, bits in (("high.tif", 16), ("blanc é.JPG", 8)):
        report = synlf("calibrate", "grid", "--white", tmp_path / name, "--out", tmp_path / "camera.yaml")
        assert f"{bits} bits" in report
        assert misses_px(load_calibration(tmp_path / "camera.yaml"), SMALL.optics).max() < 0.05


def test_the_picture_marks_the_spots(tmp_path):
    calibrate_grid(SMALL, tmp_path)
    picture = read_image(tmp_path / "camera.grid.png").astype(int)
    marked = picture[..., 0] - picture[..., 1] == 255
    beside = np.roll(marked, (3, 3), (0, 1)) & ~marked
    assert marked.sum() > 9 * 50 * 20
    assert np.percentile(picture[beside, 1], 5) > 200


@pytest.mark.parametrize("content", ["noise", "photograph", "jpeg blocks", "stripes", "flat", "black"])
def test_an_image_with_no_grid_is_refused(content, tmp_path):
    rng = np.random.default_rng(0)
    blobs = np.array(Image.fromarray(rng.integers(0, 256, (30, 40), np.uint8)).resize((640, 480), Image.BICUBIC))
    image = {
        "noise": rng.integers(0, 256, blobs.shape),
        "stripes": 128 + 90 * np.sin(np.indices(blobs.shape)[1] * 0.6),
        "flat": blobs * 0 + 200,
        "black": blobs * 0,
    }.get(content, blobs)
    path = tmp_path / ("a.jpg" if content == "jpeg blocks" else "a.png")
    Image.fromarray(image.astype(np.uint8)).save(path, quality=10)
    with pytest.raises(Refused, match=f"{path.name}: (no lenslet grid|it is no brighter than black)"):
        synlf("calibrate", "grid", "--scene", path, "--out", tmp_path / "camera.yaml")
    assert list(tmp_path.iterdir()) == [path]


def test_a_scene_given_as_a_white_image_is_refused(tmp_path):
    write_image(tmp_path / "wall.png", capture_wall(SMALL, 0.6))
    with pytest.raises(Refused, match=r"wall\.png: it is not an even white field.*--scene"):
        synlf("calibrate", "grid", "--white", tmp_path / "wall.png", "--out", tmp_path / "camera.yaml")


def test_a_new_white_image_keeps_what_was_measured_but_another_camera_cannot(tmp_path):
    measured = SimulatedCamera(Optics(lenslets=(36, 48), sensor_width_m=0.0045, inverted=True)).true_calibration()
    save_calibration(measured, tmp_path / "camera.yaml")
    updated = load_calibration(calibrate_grid(SMALL, tmp_path))
    assert (updated.depth, updated.camera, updated.grid.inverted) == (measured.depth, measured.camera, True)
    with pytest.raises(Refused, match="measurements for another grid"):
        calibrate_grid(SimulatedCamera(Optics(lenslets=(36, 48), layout="hex")), tmp_path)
    assert load_calibration(tmp_path / "camera.yaml") == updated


@needs_real_captures
@pytest.mark.parametrize("name", WHITES)
def test_real_white_images(name, tmp_path):
    white, dark = WHITES[name]
    synlf("calibrate", "grid", "--white", white, "--dark", dark, "--out", tmp_path / "camera.yaml")
    assert np.median(centroid_misses_px(load_calibration(tmp_path / "camera.yaml"), white, dark)) < 0.15


@needs_real_captures
@pytest.mark.parametrize("scene", LYTRO_SCENES, ids=lambda path: path.name)
def test_real_lytro_scenes(scene, tmp_path):
    synlf("calibrate", "grid", "--scene", scene, "--bayer", "BGGR", "--out", tmp_path / "camera.yaml")
    calibration = load_calibration(tmp_path / "camera.yaml")
    assert (calibration.grid.layout, calibration.grid.pitch_px) == ("hex", pytest.approx(9.932, abs=0.02))
    assert np.sqrt(np.mean(lytro_misses_px(calibration) ** 2)) < 0.6
