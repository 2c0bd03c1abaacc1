"""The mask as a part of the calibration: in its file, in its message, and as users draw it."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from synlf_core.calibration import calibration_digest, calibration_files, load_calibration, save_calibration
from synlf_core.errors import SynLFError
from synlf_core.lenslet.lattice import Lattice
from synlf_core.messages.calibration import calibration_fields, read_calibration

STORED = Path(__file__).parent / "format_1" / "camera.yaml"
PLAIN = load_calibration(STORED)
MASK = np.tri(*Lattice.of(PLAIN).view_size, -1, dtype=bool)


def with_drawn(folder, picture, name="gripper.png"):
    file = shutil.copytree(STORED.parent, folder / "camera") / "camera.yaml"
    picture.save(file.with_name(name))
    file.write_text(f"mask_image: {name}\n{file.read_text()}")
    return file


def test_it_survives_the_file_and_the_message_and_is_watched(tmp_path):
    masked, file = PLAIN.replace(mask_image=MASK), tmp_path / "camera.yaml"
    save_calibration(masked, file)
    fields = calibration_fields(load_calibration(file), "camera.yaml")
    message = SimpleNamespace(**{**fields, "files": [SimpleNamespace(**each) for each in fields["files"]]})
    assert np.array_equal(read_calibration(message).mask, MASK)
    assert next(tmp_path.glob("camera.mask-*.png")) in calibration_files(file)
    assert calibration_digest(masked) != calibration_digest(PLAIN)


def test_a_calibration_without_one_keeps_its_digest():
    assert PLAIN.mask is None
    assert calibration_digest(PLAIN) == "4d80a0f29487"


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_any_kind_of_drawing_gives_the_same_mask(tmp_path, mode, suffix):
    red = Image.fromarray(MASK[..., None] * np.array([255, 0, 0], np.uint8))
    file = with_drawn(tmp_path, Image.fromarray(MASK) if mode == "1" else red.convert(mode), f"gripper.{suffix}")
    save_calibration(load_calibration(file), tmp_path / "copy.yaml")
    assert np.array_equal(load_calibration(tmp_path / "copy.yaml").mask, MASK)


@pytest.mark.parametrize(
    ("mask", "cause"), [(np.zeros((40, 50), bool), "50x40 pixels, but the depth"), (MASK | True, "the whole view")]
)
def test_one_that_cannot_be_meant_is_refused(tmp_path, mask, cause):
    with pytest.raises(SynLFError, match=f"camera.yaml: mask_image .*{cause}"):
        load_calibration(with_drawn(tmp_path, Image.fromarray(mask)))
