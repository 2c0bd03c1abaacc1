"""No content of a calibration's file or message may stop a node, and both nodes accept the same calibrations."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from support import small_camera

from synlf_core.calibration import (
    calibration_digest,
    calibration_files,
    load_calibration,
    pack_calibration,
    unpack_calibration,
)
from synlf_core.errors import SynLFError
from synlf_core.io.images import encode_image
from synlf_core.messages import calibration_fields, read_calibration, require_metric

STORED = Path(__file__).parent / "format_1" / "camera.yaml"
TEXT = STORED.read_text()
WHITE = STORED.with_name("white.png").read_bytes()
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
ODD_VALUES = [
    *("", "~", "[]", "{}", "[[1]]", "{[1]: 2}", "{? {a: b}: c}", "*nowhere", "&self [*self]", "<<", "=", "2027-13-45"),
    *("0", "-1", "1e300", "1e-300", "1e999", "9" * 5000, "0x", "0o9", "1_", "._", ".inf", ".nan", "1:2:3", "[0, 1e6]"),
    *('"\\0"', '"a\\0b"', '"\\ud800"', '"\\U99999999"', '"a\\nb"', "x" * 5000, ".", "/", "~nobody-at-all/x"),
    *("!!bool x", '!!int ""', "!!float x", "!!binary é", "!!binary AAAA", "!!set {a}", "!!omap [1]", "!!str [1]"),
    *("!!timestamp x", "!!python/name:os.getcwd", "!own 1", "!!map 1", "!!pairs [{a: 1}]"),
]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = shutil.copytree(STORED.parent, tmp_path_factory.mktemp("odd") / "camera")
    (folder / "loop").symlink_to("loop")
    os.mkfifo(folder / "pipe")
    return folder / "camera.yaml"


@st.composite
def edits(draw, text):
    lines = text.splitlines()
    for at in draw(st.lists(st.integers(0, len(lines) - 1), min_size=1, max_size=2)):
        key, _, value = lines[at].partition(": ")
        odd = draw(st.sampled_from(ODD_VALUES) | st.text(max_size=6) | st.floats().map(repr))
        indent = " " * key.count(" ")
        lines[at] = draw(st.sampled_from([f"{key}: {odd}", f"{key}: [{odd}, 1]", f"{indent}{odd}: {value}", odd]))
    return draw(st.sampled_from(["", "", "", "%YAML 1.1\n---\n", "%YAML 2.0\n---\n"])) + "\n".join(lines)


@st.composite
def damaged(draw, data):
    at = draw(st.integers(0, len(data)))
    return data[:at] + draw(st.binary(max_size=4)) + data[at + draw(st.sampled_from([0, 1, 4, len(data)])) :]


def publish_or_refuse(read, source):
    """What a node does with a calibration. A refusal must be text that a log can carry."""
    try:
        calibration = read()
        assert unpack_calibration(*pack_calibration(calibration)) == calibration
        assert calibration_digest(calibration) and calibration_fields(calibration, source)
        require_metric(calibration, source)
    except SynLFError as refusal:
        assert str(refusal).startswith(source) and str(refusal).isprintable()


@settings(max_examples=200, phases=[Phase.generate])
@given(edits(TEXT).map(str.encode) | damaged(TEXT.encode()))
def test_any_file_loads_or_is_refused(file, data):
    file.write_bytes(data)
    assert calibration_files(file)[0] == file
    publish_or_refuse(lambda: load_calibration(file), str(file))


@settings(max_examples=150, phases=[Phase.generate])
@given(
    st.tuples(edits(TEXT), st.just(WHITE))
    | st.tuples(st.just(TEXT), damaged(WHITE) | damaged(encode_image(np.ones((32, 48), np.uint16), ".tiff"))),
    st.sampled_from(["white_image", "dark_image", "other"]),
)
def test_any_message_loads_or_is_refused(content, key):
    files = [SimpleNamespace(key=key, data=np.frombuffer(content[1], np.uint8))]
    publish_or_refuse(lambda: read_calibration(SimpleNamespace(source="sent", yaml=content[0], files=files)), "sent")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("# A", "%YAML 1.0\n---\n#", "not valid YAML .*version"),
        ("# A", ALIASES + "#", "16 aliases"),
        ("16.5", "[" * 30000, "8 levels"),
        ("16.5", "!!bool x", "not valid YAML"),
        ("white.png", '"white\\0.png"', "white_image is not a file name"),
        ("white.png", "loop", "loop: Too many levels of symbolic links"),
        ("white.png", "pipe", "pipe: a folder, pipe or device"),
        ("tool0", '"tool\\0"', "mount.parent_frame"),
        ("[0.25, 0.0, 0.5]", "[0, 1e6]", "grid.distortion_x_px add up to more than this sensor's limit of 12 px"),
        ("[0.5, 0.1,", "[1e300, 0.1,", "depth.field_curvature_px"),
        ("[0.5, 0.1,", "[1e6, 0.1,", "field_curvature_px add up to more than the limit"),
        ("[23.5, 15.5]", "[1e300, 0]", "grid.origin_px"),
        ("width_px: 48", "width_px: 5000000", "sensor.width_px: .*65535"),
    ],
    ids=lambda value: value[:20],
)
def test_odd_content_is_named(file, old, new, message):
    file.write_text(TEXT.replace(old, new))
    with pytest.raises(SynLFError, match=message):
        load_calibration(file)


@pytest.mark.parametrize("name", ["{}/loop", "{}/pipe", "{}", "{}/a\0b", "~nobody-at-all/camera.yaml"])
def test_an_odd_path_is_refused(file, name):
    path = name.format(file.parent)
    assert calibration_files(path) == [Path(path)]
    with pytest.raises(SynLFError):
        load_calibration(path)


def test_an_alias_still_repeats_a_value(file):
    file.write_text(TEXT.replace("4080.0", "&focal 4080.0").replace("4081.0", "*focal"))
    assert load_calibration(file).camera.fy == 4080


def test_a_long_thin_sensor_is_refused_before_its_lattice_is_built():
    whole = small_camera.calibration().replace(white_image=None)
    sensor, grid = whole.sensor.replace(width_px=65000, height_px=64), whole.grid.replace(pitch_px=4, rotation_deg=45)
    with pytest.raises(SynLFError, match="25 million lenslets"):
        require_metric(whole.replace(sensor=sensor, grid=grid), "camera.yaml")


CHANGES = st.one_of(
    st.tuples(st.just("depth"), st.sampled_from(["min_m", "alpha"]), st.floats(-3, 3).map(lambda power: 10**power)),
    st.tuples(st.just("depth"), st.just("beta"), st.floats(-100, 100)),
    st.tuples(st.just("depth"), st.just("field_curvature_px"), st.lists(st.floats(-60, 60), max_size=3)),
    st.tuples(st.just("grid"), st.just("pitch_px"), st.floats(4, 128)),
    st.tuples(st.just("grid"), st.just("view_step_px"), st.floats(0.25, 4)),
    st.tuples(st.just("grid"), st.just("rotation_deg"), st.floats(-180, 180)),
    st.tuples(st.just("camera"), st.just("distortion"), st.tuples(*[st.floats(-50, 50)] * 5)),
    st.tuples(st.just("camera"), st.just("rectified_zoom"), st.floats(0.5, 2)),
)


@settings(max_examples=60, phases=[Phase.explicit, Phase.generate])
@example([("depth", "min_m", 0.01)])
@given(st.lists(CHANGES, min_size=1, max_size=2))
def test_the_calibration_node_publishes_just_what_the_depth_node_can_use(changes):
    calibration = small_camera.calibration()
    for section, key, value in changes:
        with suppress(ValueError):
            calibration = calibration.replace(**{section: getattr(calibration, section).replace(**{key: value})})
    accepted = []
    for check in (lambda each: require_metric(each, "camera.yaml"), small_camera.pipeline().with_calibration):
        with suppress(SynLFError):
            accepted.append(check(calibration))
    assert len(accepted) in (0, 2)


def test_the_check_needs_no_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, synlf_core.messages; sys.exit('torch' in sys.modules)"], check=True
    )
