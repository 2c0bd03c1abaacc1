"""The lens fit, judged by the uncertainty that its captures leave."""

import json

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import public_data

from synlf_core.errors import SynLFError
from synlf_core.fitting.board import Board, Corners
from synlf_core.fitting.lens import fit_lens
from synlf_core.io.images import read_image

LYTRO = public_data.ROOT / "decoded" / "lytro_board"
PUPIL_FROM_ORIGIN_M = 0.028  # LFToolbox measures from the plane of its ray model


@public_data.needs(LYTRO)
def test_real_captures_give_the_published_distances():
    published = json.loads((LYTRO / "CalInfo.json").read_text())
    spacing_m = published["CalOptions"]["ExpectedCheckerSpacing_m"]
    board = Board(23, 20, np.mean(spacing_m))
    paths = [
        LYTRO / name.replace("CheckerCorners.mat", "Decoded_Thumb.png") for name in published["CalOptions"]["FileList"]
    ]
    found = {path: board.find(read_image(path).mean(axis=2, dtype=np.float32)) for path in paths}
    lens = fit_lens(found, (379, 379))

    poses, middle_m = np.array(published["EstCamPosesV"]), [10.5 * spacing_m[0], 9 * spacing_m[1], 0]
    theirs_m = (Rotation.from_rotvec(poses[:, 3:]).apply(middle_m) + poses[:, :3])[:, 2] - PUPIL_FROM_ORIGIN_M
    ours_m = np.array([lens.locate(corners)[:, 2].mean() for corners in found.values()])
    print("distance errors (mm):", (1000 * (ours_m - theirs_m)).round(2), lens)
    assert len(ours_m) == 9 and lens.focal_uncertainty < 0.001
    assert ours_m == pytest.approx(theirs_m, rel=0.005)


def projected(tilt_deg, seed, noise_px=0.005):
    """Eight boards, as a lens of 450 px sees them."""
    on_board_m = np.c_[np.mgrid[-3:4, -2:2].reshape(2, -1).T * 0.018, np.zeros(28)].astype(np.float32)
    matrix, rng, found = np.array([[450, 0, 160], [0, 450, 120], [0, 0, 1.0]]), np.random.default_rng(seed), {}
    for number in range(8):
        x, y, z = (-1) ** number, (-1) ** (number // 2), 0.6 + 0.1 * (number % 4)
        turn = np.radians([tilt_deg * x * (number < 4), tilt_deg * y * (number >= 4), 3 * x])
        place_m = z * np.array([0.22 * x, 0.16 * y, 1])
        points_px = cv2.projectPoints(on_board_m, turn, place_m, matrix, np.array([-0.3, 0.1, 0, 0]))[0][:, 0]
        found[number] = Corners(on_board_m, rng.normal(points_px, noise_px).astype(np.float32), 10)
    return found


@pytest.mark.parametrize("tilt_deg", [0, 2, 5, 10, 14, 30])
@pytest.mark.parametrize("seed", range(3))
def test_a_focal_length_is_as_sure_as_it_claims_or_is_refused(tilt_deg, seed):
    try:
        lens = fit_lens(projected(tilt_deg, seed), (240, 320))
    except SynLFError as refusal:
        assert tilt_deg < 14 and "tilted by 30 to 45 degrees" in str(refusal)
    else:
        assert tilt_deg > 2
        assert lens.matrix[0, 0] == pytest.approx(450, rel=4 * lens.focal_uncertainty)
