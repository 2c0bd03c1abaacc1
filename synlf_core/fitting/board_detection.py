"""Finding the board in a set of captures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from tqdm import tqdm

from synlf_core.errors import SynLFError, naming
from synlf_core.fitting.board import Board, Corners
from synlf_core.io.images import read_image
from synlf_core.lenslet import LensletDecoder
from synlf_core.lightfield import CENTRE

MIN_CAPTURES = 6
MIN_MOVE_SQUARES = 0.1


@dataclass(frozen=True)
class Sightings:
    corners: dict[Path, Corners]
    """In the centre view."""
    skipped: dict[Path, str]
    """Why each other capture is of no use."""


def centre_view(decoder: LensletDecoder, path: Path) -> np.ndarray:
    """Grey, from a raw frame's file."""
    raw = read_image(path)
    with naming(path):
        return decoder.decode(raw, [CENTRE]).views[0, 0].cpu().numpy()


def find_boards(decoder: LensletDecoder, board: Board, paths: Sequence[Path]) -> Sightings:
    """Refuses too few. A repeat is skipped: it adds nothing, and would make the fit look surer than it is."""
    found: dict[Path, Corners] = {}
    skipped = {}
    for path in tqdm(dict.fromkeys(paths), "finding the board", disable=None, leave=False):
        corners = board.find(centre_view(decoder, path))
        if corners is None:
            skipped[path] = "the board was not found"
        elif twin := next((other for other, seen in found.items() if _has_not_moved(corners, seen)), None):
            skipped[path] = f"the board is where it was in {twin}"
        else:
            found[path] = corners
    if not found:
        raise SynLFError(
            f"The board was not found in {paths[0]}, nor in any other capture. Check the board's options (--squares "
            "counts squares, not corners), and hold it so that a square spans 8 lenslets, or 16 for ChArUco."
        )
    if len(found) < MIN_CAPTURES:
        reasons = "".join(f" In {path} {reason}." for path, reason in list(skipped.items())[:3])
        raise SynLFError(
            f"{MIN_CAPTURES} different captures of the board are needed, and there are {len(found)}.{reasons} "
            "Add captures with the whole board in view, in other places and at other tilts."
        )
    return Sightings(found, skipped)


def _has_not_moved(corners: Corners, earlier: Corners) -> bool:
    moves_px, nearest = KDTree(earlier.in_view_px).query(corners.in_view_px)
    same_corner = (earlier.on_board_m[nearest] == corners.on_board_m).all(axis=1)
    return bool(np.mean(same_corner & (moves_px < MIN_MOVE_SQUARES * corners.spacing_px)) > 0.9)
