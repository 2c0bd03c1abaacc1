"""The calibration's file: as it is stored, as users edit it, and there and back."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from synlf_core.calibration import (
    Calibration,
    Camera,
    Depth,
    Grid,
    Mount,
    Sensor,
    calibration_digest,
    calibration_files,
    field_curvature,
    load_calibration,
    pack_calibration,
    save_calibration,
    unpack_calibration,
)
from synlf_core.errors import SynLFError
from synlf_core.lenslet.lattice import Lattice

STORED = Path(__file__).parent / "format_1" / "camera.yaml"
TEXT = STORED.read_text()


@pytest.fixture
def file(tmp_path):
    return shutil.copytree(STORED.parent, tmp_path / "mes caméras") / "camera.yaml"


def test_format_1_keeps_its_values_and_their_meaning():
    calibration, written = load_calibration(STORED), yaml.safe_load(TEXT)
    for section in ("sensor", "grid", "depth", "camera", "mount"):
        assert getattr(calibration, section).model_dump(mode="json") == written[section]
    assert calibration.white[5].tolist() == list(range(3000, 3048))
    assert (calibration.dark == 168).all()
    # Lenslet (0, 1) is a pitch straight below the origin, where y = 0.5 of the way to the edge.
    assert Lattice.of(calibration).to_sensor(np.array([0, 1])) == pytest.approx((23.5 + 0.25 + 0.25, 23.5))
    # The top right pixel of 2x2 has x = 0.5 and y = -0.5.
    assert field_curvature(calibration, 2, 2)[0, 1] == pytest.approx(0.5 + 0.05 - 0.1 + 0.01 - 0.02 + 0.04)


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("16.5", "165e-1  # α, mesuré").replace("4080.0", "4.08e3").replace("4095", "4095.0").encode(),
        TEXT.replace("0.6\n", '"0.6"\n').replace("true", "yes").replace("  ", "    ").encode(),
        TEXT.replace("hex", "Hex").replace("grbg", "GRBG").encode(),
        b"---\n" + yaml.safe_dump(yaml.safe_load(TEXT), default_flow_style=True).encode() + b"...\n",
    ],
    ids=["bom", "utf-16", "crlf", "exponents", "quoted", "capitals", "flow"],
)
def test_files_as_users_save_them(file, data):
    file.write_bytes(data)
    assert load_calibration(file) == load_calibration(STORED)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("alpha", "alhpa", r"depth.alhpa is not a known key \(did you mean alpha\?\)"),
        ("mount", "Mount", r"Mount is not a known key \(did you mean mount\?\)"),
        ("  beta: -8.3", "beta: -8.3", "not valid YAML"),
        ("  beta", "\tbeta", r"not valid YAML \(line 1\d"),
        ("  beta: -8.3", "  beta: -8.3\n  beta: -8", 'duplicate key "beta"'),
        ("16.5", "16,5", "depth.alpha: .*not '16,5'"),
        ("16.5", "-16.5", "depth.alpha: .*greater than 0"),
        ("16.5", ".nan", "depth.alpha: .*finite"),
        ("16.5", "true", "depth.alpha: .*number"),
        ("min_m: 0.6", "min_m: 600", "min_m must be less than max_m"),
        ("[0.05, -0.03, 0.11]", "[50, -30, 110]", "mount.translation_m: .*metres"),
        ("0.6, 0.8]", "30, 45]", "a quaternion has length 1"),
        ("width_px: 48", "width_px: 64", "white_image is 48x32 pixels, but the sensor is 64x32"),
        ("white.png", "gone.png", "gone.png: No such file"),
        ("white.png", "camera.yaml", "not a complete PNG"),
        ("format_version: 1", "format_version: 2", "format_version is 2"),
        ("# A", "#" * 70000, "limit of 64 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(file, old, new, message):
    file.write_text(TEXT.replace(old, new))
    with pytest.raises(SynLFError, match=message) as refusal:
        load_calibration(file)
    assert str(file) in str(refusal.value)


def test_no_half_written_file_is_accepted(file):
    save_calibration(load_calibration(file), whole := file.with_name("saved.yaml"))
    text = whole.read_text()
    for length in range(0, text.index("format_version") + len("format_version: "), 7):
        file.write_text(text[:length])
        with pytest.raises(SynLFError):
            load_calibration(file)


def test_saving_keeps_comments_and_unchanged_images(file):
    file.write_text(TEXT.replace("-8.3", "-8.3  # by tape"))
    calibration = load_calibration(file)
    save_calibration(calibration.replace(depth=calibration.depth.replace(alpha=17)), file)
    assert file.read_text() == TEXT.replace("-8.3", "-8.3  # by tape").replace("16.5", "17.0")

    save_calibration(calibration.replace(white_image=calibration.white // 2), file)
    _, white, dark = calibration_files(file)
    assert (white.name != "white.png", dark.name) == (True, "dark.png")
    assert file.with_name("white.png").read_bytes() == STORED.with_name("white.png").read_bytes()
    assert calibration_digest(load_calibration(file)) != calibration_digest(calibration)


numbers, positives = st.floats(-1e6, 1e6), st.floats(1e-9, 1e6)
polynomials = st.lists(st.floats(-0.39, 0.39), max_size=21).map(tuple)  # all that a sensor of 33 px allows
frames = st.sampled_from(["yes", "null", "1e3", "007", "a:b", "#x", "bras/é"]) | st.from_regex(
    r"[a-z][!-~]{0,9}", fullmatch=True
)
grids = st.builds(
    Grid,
    pitch_px=st.floats(4, 128),
    rotation_deg=st.floats(-180, 180),
    origin_px=st.none() | st.tuples(numbers, numbers),
    distortion_x_px=polynomials,
    inverted=st.booleans(),
)
depths = st.builds(
    Depth,
    alpha=positives,
    beta=numbers,
    min_m=st.floats(1e-3, 1),
    max_m=st.floats(2, 1e3),
    field_curvature_px=polynomials,
)
cameras = st.builds(
    Camera, fx=positives, fy=positives, cx=numbers, cy=numbers, distortion=st.none() | st.tuples(*[numbers] * 5)
)
mounts = st.builds(
    Mount,
    parent_frame=frames,
    child_frame=st.just("Optical"),
    translation_m=st.tuples(*[st.floats(-2, 2)] * 3),
    rotation_xyzw=st.tuples(*[st.floats(0.498, 0.502)] * 4),
)
calibrations = st.builds(
    Calibration,
    sensor=st.just(Sensor(width_px=33, height_px=32, white_level=65535)),
    grid=st.none() | grids,
    depth=st.none() | depths,
    camera=st.none() | cameras,
    mount=st.none() | mounts,
    white_image=st.none() | arrays(np.uint16, (32, 33), elements=st.integers(1, 65535)),
    dark_image=st.none() | arrays(np.uint16, (32, 33, 3)),
)


@settings(max_examples=30, phases=[Phase.generate])
@given(calibrations, calibrations)
def test_any_calibration_survives_its_file_and_its_message(earlier, calibration):
    assert unpack_calibration(*pack_calibration(calibration)) == calibration
    with tempfile.TemporaryDirectory() as folder:
        save_calibration(earlier, Path(folder, "camera.yaml"))
        save_calibration(calibration, Path(folder, "camera.yaml"))
        assert load_calibration(Path(folder, "camera.yaml")) == calibration
