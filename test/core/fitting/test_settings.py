"""The sensor's settings in `synlf calibrate grid`, and what the steps do to the files around them."""

import errno
from pathlib import Path

import numpy as np
import pytest
from support.optics import Refused, synlf

from synlf_core.calibration import calibration_files, load_calibration
from synlf_core.io.images import write_image
from synlf_core.simulation import Optics, Sensor, SimulatedCamera

OPTICS = Optics(lenslets=(20, 24), sensor_width_m=0.00225)
LIGHT = SimulatedCamera(OPTICS, Sensor(bits=12)).white(1)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mosaic(pattern, red=0.55, blue=0.4, black=0):
    gains = np.reshape([{"r": red, "g": 1, "b": blue}[site] for site in pattern], (2, 2))
    return (black + 0.9 * LIGHT * np.tile(gains / gains.max(), np.array(LIGHT.shape) // 2)).astype(np.uint16)


def grid(white, *options):
    write_image("white.png", white)
    return synlf("calibrate", "grid", "--white", "white.png", *options, "--out", "camera.yaml")


def sensor():
    return load_calibration("camera.yaml").sensor


def folder():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("black", [("--black-level", 168), ("--dark", "dark.png")])
def test_a_rerun_keeps_what_is_not_given_again(black):
    write_image("dark.png", np.full_like(LIGHT, 168))
    grid(mosaic("bggr", black=168), "--bayer", "bggr", "--bits", 13, *black)
    Path("camera.yaml").write_text(Path("camera.yaml").read_text().replace("inverted: false", "inverted: true"))
    first, files = load_calibration("camera.yaml"), folder()

    report = grid(mosaic("bggr", black=168))
    assert folder() == files
    assert "Changed:\n  nothing" in report and "taken to be" not in report

    report = grid(mosaic("bggr", red=0.6, black=168))
    again = load_calibration("camera.yaml")
    assert (again.sensor, again.dark_image, again.grid.inverted) == (first.sensor, first.dark_image, True)
    assert "white_image: replaced" in report and "sensor." not in report


def test_a_rerun_changes_what_is_given_and_says_so():
    write_image("dark.png", np.full_like(LIGHT, 168))
    grid(mosaic("bggr", black=168), "--bayer", "bggr", "--dark", "dark.png")
    report = grid(mosaic("bggr", black=168), "--bayer", "none", "--black-level", 160)
    assert (sensor().bayer, sensor().black_level, load_calibration("camera.yaml").dark) == (None, 160, None)
    for line in ("sensor.bayer: bggr -> none", "sensor.black_level: 0.0 -> 160.0", "dark_image: removed"):
        assert line in report


def test_a_black_level_is_not_carried_to_another_pixel_format():
    white = mosaic("gggg", black=168)
    grid(white, "--black-level", 168)
    for other in (white << 4, (white >> 4).astype(np.uint8)):
        with pytest.raises(Refused, match="Give --dark or --black-level"):
            grid(other)
    grid(white << 4, "--black-level", 168 << 4)
    with pytest.raises(Refused, match="give --bits"):
        grid(white)
    assert (sensor().black_level, sensor().white_level) == (168 << 4, 65535)


@pytest.mark.parametrize(("red", "blue"), [(0.55, 0.4), (0.6, 0.6), (1.9, 0.4)], ids=["daylight", "alike", "tungsten"])
@pytest.mark.parametrize(("true", "wrong"), [("grbg", "rggb"), ("bggr", "gbrg")])
def test_a_pattern_with_green_in_the_wrong_places_is_refused(true, wrong, red, blue):
    with pytest.raises(Refused, match=f"green pixels are those of .*{true}.*, not of {wrong}"):
        grid(mosaic(true, red, blue), "--bayer", wrong)
    grid(mosaic(true, red, blue))
    assert sensor().bayer.index("g") == true.index("g")
    grid(mosaic(true, red, blue), "--bayer", true)
    assert sensor().bayer == true


@pytest.mark.parametrize("options", [(), ("--bits", 12), ("--bits", 16)])
@pytest.mark.parametrize("dimmed", [1, 5])
def test_twelve_bits_at_the_top_of_sixteen_reach_full_scale(options, dimmed):
    write_image("other.png", (LIGHT // dimmed + 1) << 4)
    grid(LIGHT // dimmed << 4, "other.png", *options)
    assert sensor().white_level == 65535


def test_bits_that_the_image_does_not_have_are_refused():
    with pytest.raises(Refused, match="not those of 10 bits"):
        grid(LIGHT, "--bits", 10)
    with pytest.raises(Refused, match="8-bit values in 16-bit pixels"):
        grid(LIGHT >> 4, "--bits", 8)
    assert "If these are 8-bit values" in grid(LIGHT >> 4)


def test_a_file_of_the_users_is_never_replaced():
    write_image("camera.grid.png", LIGHT)
    Path("board.pdf").write_bytes(b"%PDF-1.4 a thesis")
    grid(LIGHT)
    write_image(calibration_files("camera.yaml")[1], LIGHT // 2)  # retouched in place
    theirs = {path: data for path, data in folder().items() if path.name not in ("camera.yaml", "camera.grid-2.png")}
    assert "Check the centres in camera.grid-2.png" in grid(LIGHT)
    np.testing.assert_array_equal(load_calibration("camera.yaml").white, LIGHT)

    board = ("calibrate", "print", "--squares", "5x4", "--square-mm", 18, "--out")
    for command in (board, ("calibrate", "grid", "--white", "white.png", "--out")):
        with pytest.raises(Refused, match=r"board\.pdf"):
            synlf(*command, "board.pdf")
    assert "Wrote" in synlf(*board, "new.pdf") and "Wrote" in synlf(*board, "new.pdf")
    assert theirs.items() <= folder().items()


@pytest.mark.parametrize("failing", ["camera.yaml", "camera.grid.png", "camera.white-*"])
def test_a_full_disk_leaves_every_file_as_it_was(failing, monkeypatch):
    grid(LIGHT)
    write_image("new.png", LIGHT - LIGHT // 8)
    before, write = folder(), Path.write_bytes

    def write_until_full(path, data):
        if path.match(failing):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(Refused, match=r"space|full"):
        synlf("calibrate", "grid", "--white", "new.png", "--out", "camera.yaml")
    assert folder() == before
