"""`synlf calibrate hand-eye`"""

import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.optics import Refused, capture_from_arm, imperfect_camera, synlf

from synlf_core.calibration import load_calibration, save_calibration
from synlf_core.errors import SynLFError
from synlf_core.fitting.board import Board
from synlf_core.fitting.flange_poses import read_flange_poses
from synlf_core.simulation import pose

CAMERA, BOARD = imperfect_camera(columns=160), Board(8, 5, 0.018)
MOUNT = pose((0.05, -0.03, 0.11), (4, -10, 180))  # half a turn, at which some closed forms fail
TABLE = "image,x,y,z,qx,qy,qz,qw\na.png,0.5,-0.25,1e-1,0,0,0.6,0.8\n"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return capture_from_arm(CAMERA, BOARD, tmp_path_factory.mktemp("arm"), MOUNT)


@pytest.fixture
def file(tmp_path):
    save_calibration(CAMERA.true_calibration(), tmp_path / "camera.yaml")
    return tmp_path / "camera.yaml"


def calibrate(file, table, *changes):
    options = ("--squares", "8x5", "--square-mm", 18, "--flange-frame", "tool0", "--camera-frame", "/optical")
    return synlf("calibrate", "hand-eye", table, "--calibration", file, *options, *changes)


def test_the_mount_is_found(file, table):
    report = calibrate(file, table)
    mount = load_calibration(file).mount
    assert (mount.parent_frame, mount.child_frame) == ("tool0", "optical")
    assert np.linalg.norm(mount.translation_m - MOUNT[:3, 3]) < 0.001
    assert (
        np.degrees((Rotation.from_quat(mount.rotation_xyzw) * Rotation.from_matrix(MOUNT[:3, :3].T)).magnitude()) < 0.1
    )
    assert 0 < float(re.search(r"Mean held-out error: ([\d.]+) mm", report)[1]) < 1.5


def test_a_quaternion_in_the_wrong_order_is_refused(file, table):
    wrong = table.with_name("wxyz.csv")
    wrong.write_text(table.read_text().replace("qx,qy,qz,qw", "qw,qx,qy,qz"))
    with pytest.raises(Refused, match=r"wxyz\.csv: the poses and the captures disagree"):
        calibrate(file, wrong)
    assert load_calibration(file).mount is None


def test_turning_about_one_axis_is_refused(file, tmp_path):
    poses = [pose((0, 0, 0.6 + turn / 1000), (0, 0, turn)) @ pose(rotation_deg=(20, 0, 0)) for turn in range(0, 60, 10)]
    with pytest.raises(Refused, match=r"one axis at most.*about its x and y axes"):
        calibrate(file, capture_from_arm(CAMERA, BOARD, tmp_path, MOUNT, poses))


def test_other_mistakes_are_named(file, table):
    with pytest.raises(Refused, match="looks the same upside down"):
        calibrate(file, table, "--squares", "8x6")
    with pytest.raises(Refused, match="must differ"):
        calibrate(file, table, "--camera-frame", "tool0")
    save_calibration(load_calibration(file).replace(camera=None), file)
    with pytest.raises(Refused, match="calibrate board` first"):
        calibrate(file, table)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace(",", ";"),
        "\ufeff" + TABLE.replace("\n", "\r\n") + ",,,\r\n\r\n",
        'Time, QW, QX, QY, QZ, X, Y, Z, Image,\n12:00, 0.8, 0, 0, 0.6, .5, -0.25, +0.1, "a.png" ,',
    ],
)
def test_tables_as_users_save_them(text, tmp_path):
    (tmp_path / "poses.csv").write_bytes(text.encode())
    ((image, flange),) = read_flange_poses(tmp_path / "poses.csv").items()
    assert image == tmp_path / "a.png"
    assert flange == pytest.approx(
        np.array([[0.28, -0.96, 0, 0.5], [0.96, 0.28, 0, -0.25], [0, 0, 1, 0.1], [0, 0, 0, 1]])
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("qw", "w", "the first line must name the columns"),
        ("0.5,", "500,", "line 2: .*in metres"),
        ("0.5,", "nan,", "line 2: .*in metres"),
        ("0.5,", "0,5,", "line 2: it needs one value under each"),
        ("0.5,", "0.5 m,", "line 2: .*'0.5 m'.*plain numbers"),
        ("0.6,0.8", "30,45", "line 2: .*as a quaternion"),
        ("0.8\n", "0.8\na.png,0,0,0,0,0,0,1", "line 3: a.png is listed twice"),
    ],
)
def test_a_wrong_table_names_its_line(old, new, message, tmp_path):
    (tmp_path / "poses.csv").write_text(TABLE.replace(old, new))
    with pytest.raises(SynLFError, match=message):
        read_flange_poses(tmp_path / "poses.csv")
