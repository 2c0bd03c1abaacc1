"""The lens and the depth model together, from hand-held captures of a board."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from tqdm import tqdm

from synlf_core.calibration import Calibration, Camera
from synlf_core.errors import SynLFError
from synlf_core.fitting.board import Board, Corners
from synlf_core.fitting.board_detection import MIN_CAPTURES, find_boards
from synlf_core.fitting.depth_model import CURVATURE_TERMS, DepthFit, Samples, fit_depth
from synlf_core.fitting.flat_target import measure_target
from synlf_core.fitting.lens import Lens, fit_lens, refit_lens
from synlf_core.fitting.mask_transfer import with_camera
from synlf_core.io.images import read_image
from synlf_core.lenslet import LensletDecoder
from synlf_core.lenslet.rectification import camera_matrix

MAX_ROUNDS = 8
REMEDY = "Check that the board is flat and that focus and zoom never moved, and add captures at those distances."


@dataclass(frozen=True)
class BoardFit:
    depth: DepthFit
    lens: Lens
    skipped: dict[Path, str]


def fit_boards(
    calibration: Calibration, board: Board, paths: Sequence[Path], device: torch.device | str = "cpu"
) -> BoardFit:
    decoder = LensletDecoder(calibration.replace(camera=None), device)
    sightings, size = find_boards(decoder, board, paths), decoder.size
    found, skipped = sightings.corners, dict(sightings.skipped)
    lens = fit_lens(found, size)

    # Disparity is measured in the rectified views, as it will be in use.
    camera = lens.rectified_camera(size)
    calibration = with_camera(calibration, camera)
    decoder = LensletDecoder(calibration, device)
    measured = []
    for path, corners in tqdm(found.items(), "measuring disparity", disable=None, leave=False):
        if samples := measure_board(decoder, camera, path, corners, lens):
            measured.append(samples)
        else:
            skipped[path] = "the views disagree about the board's depth"
    if len(measured) < MIN_CAPTURES:
        raise SynLFError(
            f"The views agree about the board's depth in only {len(measured)} captures, and {MIN_CAPTURES} are needed. "
            "Add captures without glare, and run `synlf calibrate grid` again if focus or zoom has moved."
        )

    def samples_without(paths: Collection[Path]) -> list[Samples]:
        other = refit_lens(lens, [corners for path, corners in found.items() if path not in paths], size)
        return [replace(each, depth_m=other.locate(found[each.path])[:, 2]) for each in measured]

    near_to_far = [each.path for each in sorted(measured, key=lambda each: each.distance_m)]
    rounds = [near_to_far[first::MAX_ROUNDS] for first in range(min(MAX_ROUNDS, len(measured)))]
    fit = fit_depth(calibration, samples_without, rounds, range(1, CURVATURE_TERMS), REMEDY)
    return BoardFit(replace(fit, scale_uncertainty=lens.focal_uncertainty), lens, skipped)


def measure_board(decoder: LensletDecoder, camera: Camera, path: Path, corners: Corners, lens: Lens) -> Samples | None:
    """None if the views disagree. The corners were seen through `lens`, and `camera` is the decoder's."""
    points_m = lens.locate(corners)
    places_px = (points_m / points_m[:, 2:] @ camera_matrix(camera).T)[:, :2]
    target = measure_target(decoder, read_image(path), places_px, patch_px=0.6 * corners.spacing_px)
    return Samples(path, places_px, target.disparity_px, points_m[:, 2], target.weights) if target.is_flat else None
