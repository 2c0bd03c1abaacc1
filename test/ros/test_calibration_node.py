import shutil

import numpy as np
import pytest
from std_srvs.srv import Trigger
from support import small_camera
from support.ros import LATCHED
from tf2_msgs.msg import TFMessage

from synlf_core.calibration import Mount, calibration_digest, calibration_files, save_calibration
from synlf_core.io.images import write_image
from synlf_core.messages import read_calibration
from synlf_ros.msg import Calibration

FIRST, SECOND = small_camera.calibration(), small_camera.scaled(1.5)
DIMMER = FIRST.white // 2


def start(probe, file):
    probe.start("calibration_node", calibration_file=file)
    probe.listen("calibration", Calibration, LATCHED)
    published(probe, 1)


def published(probe, count):
    """All that was published, once that is `count` messages."""
    probe.wait(lambda: len(probe.heard["calibration"]) >= count)
    return [read_calibration(message) for message in probe.heard["calibration"]]


def fault(probe, cause):
    return probe.status("calibration_node", lambda status: status["level"] == 2 and cause in status["message"])


def in_place(new, target):
    target.write_bytes(new.read_bytes())


def by_rename(new, target):
    new.replace(target)


def by_symlink_swap(new, target):
    link = target.with_name("next")
    link.symlink_to(new)
    link.replace(target)


@pytest.mark.parametrize("edit", [in_place, by_rename, by_symlink_swap])
def test_an_edit_of_the_yaml_or_its_white_image_is_published(probe, calibration_file, edit):
    white_file = calibration_files(calibration_file)[1]
    if edit is by_symlink_swap:
        for file in (calibration_file, white_file):
            file.symlink_to(file.rename(file.with_stem("old")))
    start(probe, calibration_file)

    new = shutil.copy(calibration_file, calibration_file.with_stem("new"))
    save_calibration(SECOND, new)
    edit(new, calibration_file)
    assert published(probe, 2) == [FIRST, SECOND]

    write_image(white_file.with_stem("new"), DIMMER)
    edit(white_file.with_stem("new"), white_file)
    np.testing.assert_array_equal(published(probe, 3)[2].white, DIMMER)


def test_a_new_mask_and_an_edit_of_it_are_published(probe, calibration_file):
    start(probe, calibration_file)
    mask = np.tri(small_camera.ROWS, small_camera.COLUMNS, -20, dtype=bool)
    save_calibration(FIRST.replace(mask_image=mask), calibration_file)
    np.testing.assert_array_equal(published(probe, 2)[1].mask, mask)

    write_image(calibration_files(calibration_file)[-1], mask[::-1].astype(np.uint8))
    np.testing.assert_array_equal(published(probe, 3)[2].mask, mask[::-1])


def test_a_swapped_folder_link_is_followed(probe, tmp_path):
    for name, calibration in (("a", FIRST), ("b", SECOND.replace(white_image=DIMMER))):
        save_calibration(calibration, tmp_path / name / "camera.yaml")
    (tmp_path / "current").symlink_to("a")
    start(probe, tmp_path / "current/camera.yaml")
    by_symlink_swap(tmp_path / "b", tmp_path / "current")
    assert published(probe, 2) == [FIRST, SECOND.replace(white_image=DIMMER)]


def test_a_bad_file_leaves_the_last_good_calibration_in_force(probe, calibration_file):
    start(probe, calibration_file)
    text, white_file = calibration_file.read_text(), calibration_files(calibration_file)[1]
    white, too_near = white_file.read_bytes(), FIRST.replace(depth=FIRST.depth.replace(min_m=0.01))
    damages = {
        "not valid YAML": lambda: calibration_file.write_text(text + "\n: ["),
        "half-written": lambda: calibration_file.write_text(text[: text.index("white_image")]),
        "alhpa": lambda: calibration_file.write_text(text.replace("alpha", "alhpa")),
        "is not a file name": lambda: calibration_file.write_text(text.replace(white_file.name, '"a\\0"')),
        "Raise depth.min_m": lambda: save_calibration(too_near, calibration_file),
        "\\ud800": lambda: calibration_file.write_text(text.replace(white_file.name, '"\\ud800"')),
        "no metric depth": lambda: save_calibration(FIRST.replace(depth=None), calibration_file),
        "camera.yaml: No such file": calibration_file.unlink,
        "not a complete": lambda: (white_file.write_bytes(white[: len(white) // 2]), calibration_file.write_text(text)),
        ".png: No such file": white_file.unlink,
    }
    for cause, damage in damages.items():
        damage()
        assert fault(probe, cause)["calibration_digest"] == calibration_digest(FIRST)
        assert cause in probe.processes[0].log
    assert published(probe, 1) == [FIRST]

    write_image(white_file, DIMMER)
    np.testing.assert_array_equal(published(probe, 2)[1].white, DIMMER)
    probe.status("calibration_node", lambda status: status["level"] == 0)


def test_setting_the_parameter_loads_and_then_watches_the_new_file(probe, calibration_file, tmp_path):
    start(probe, calibration_file)
    other = tmp_path / "autre caméra.yaml"
    refusal = probe.set("calibration_node", calibration_file=str(other))
    assert not refusal.successful
    assert f"{other}: No such file" in refusal.reason

    save_calibration(SECOND, other)
    assert probe.set("calibration_node", calibration_file=str(other)).successful
    save_calibration(small_camera.scaled(3), calibration_file)
    save_calibration(small_camera.scaled(2), other)
    assert published(probe, 3) == [FIRST, SECOND, small_camera.scaled(2)]
    assert probe.heard["calibration"][-1].source == str(other)


def test_the_service_reloads_or_gives_its_reason(probe, calibration_file):
    start(probe, calibration_file)
    calibration_file.write_text(calibration_file.read_text().replace("min_m: 0.42", "min_m: 42"))
    refusal = probe.call(Trigger, "calibration_node/reload")
    assert not refusal.success
    assert "min_m must be less than max_m" in refusal.message

    save_calibration(SECOND, calibration_file)
    answer = probe.call(Trigger, "calibration_node/reload")
    assert answer.success
    assert calibration_digest(SECOND) in answer.message
    assert published(probe, 2) == [FIRST, SECOND]


def test_with_no_file_yet_it_says_so_and_waits(probe, tmp_path):
    probe.start("calibration_node")
    fault(probe, "Set the parameter calibration_file")
    assert probe.processes[0].interrupt() == 0

    probe.start("calibration_node", calibration_file=tmp_path / "later.yaml")
    probe.listen("calibration", Calibration, LATCHED)
    fault(probe, "later.yaml: No such file")
    save_calibration(FIRST, tmp_path / "later.yaml")
    assert published(probe, 1) == [FIRST]


def test_the_mount_is_on_tf_static_and_is_reloaded(probe, calibration_file):
    child = f"{probe.get_namespace()[1:]}_optical"

    def mount_at(height_m):
        pose = {"translation_m": (0.1, -0.2, height_m), "rotation_xyzw": (0, 0.6, 0, 0.8)}
        save_calibration(FIRST.replace(mount=Mount(parent_frame="tool0", child_frame=child, **pose)), calibration_file)

    def links():
        return [link for message in heard for link in message.transforms if link.child_frame_id == child]

    mount_at(0.3)
    start(probe, calibration_file)
    heard = probe.listen("/tf_static", TFMessage, LATCHED)
    (link,) = probe.wait(links)
    shift, turn = link.transform.translation, link.transform.rotation
    assert link.header.frame_id == "tool0"
    assert (shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w) == (0.1, -0.2, 0.3, 0, 0.6, 0, 0.8)

    mount_at(0.4)
    assert probe.wait(lambda: links()[1:])[0].transform.translation.z == 0.4

    save_calibration(FIRST, calibration_file)
    probe.wait(lambda: not heard[-1].transforms)
