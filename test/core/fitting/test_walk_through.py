"""Follows docs/calibration.md word for word, with the simulated camera in the user's place."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from support.optics import capture_from_arm, capture_wall, imperfect_camera, model_error, synlf

from synlf_core.calibration import load_calibration
from synlf_core.fitting.board import Board
from synlf_core.io.images import read_image, write_image
from synlf_core.simulation import Sensor, image_plane, pose, textured_plane

PAGE = Path(__file__).resolve().parents[3] / "docs" / "calibration.md"


def follow(text):
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for line in block.replace("\\\n", "").splitlines():
            program, *words = shlex.split(line)
            assert program == "synlf"
            print(synlf(*(name for word in words for name in (sorted(Path().glob(word)) if "*" in word else [word]))))


def test_the_walk_through(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    camera = imperfect_camera("hex", inverted=True, columns=192, sensor=Sensor(bits=12, black_level=64))
    board, mount = Board(8, 5, 0.018), pose((0.04, 0.0, 0.09), (0, 8, 90))
    write_image("white.png", white := camera.white(seed=1))
    write_image("dark.png", np.full_like(white, 64))
    for name, distance_m in {"scene": 0.8, "near": 0.45, "middle": 0.7, "far": 1.1}.items():
        write_image(f"{name}.png", capture_wall(camera, distance_m))
    capture_from_arm(camera, board, Path("arm"), mount)
    finger = image_plane(np.full((3, 1), 0.05), 0.02, pose((0.03, 0.05, 0.3)))
    for seed in range(4):
        write_image(f"gripper/{seed}.png", camera.capture(textured_plane(pose((0, 0, 0.7)), seed, 0.5) + finger))
    Path("boards").symlink_to("arm")
    with_board, without_board = PAGE.read_text(encoding="utf-8").split("## Without a board")

    follow(with_board)
    assert model_error(load_calibration("camera.yaml"), camera) < 0.005
    assert load_calibration("camera.yaml").mount.translation_m == pytest.approx(mount[:3, 3], abs=0.002)
    assert load_calibration("camera.yaml").mask[np.isfinite(camera.true_depth(finger))].mean() > 0.99
    assert np.nanmedian(read_image("result/depth.tiff")) == pytest.approx(0.8, rel=0.02)
    assert all(Path(name).is_file() for name in re.findall(r"`([\w./]+\.(?:png|ply))`", with_board))

    Path("camera.yaml").unlink()
    follow(with_board.partition("## 2.")[0] + without_board)
    assert model_error(load_calibration("camera.yaml"), camera) < 0.005
