"""Where the green pixels of a Bayer mosaic are. Red and blue cannot be told apart."""

import numpy as np

from synlf_core.calibration import BayerPattern
from synlf_core.errors import SynLFError

MIN_CHEQUER_CONTRAST = 0.025
MIN_COLOUR_GAP = 0.15  # micro-images at a whole pitch beat with the 2x2 pixels, but by less than this


def mosaic_pattern(
    image: np.ndarray, black_level: float, centres_px: np.ndarray, given: BayerPattern | None, is_white: bool
) -> BayerPattern | None:
    """The `given` pattern, unless the image contradicts it. Without one, a pattern with green in the right places."""
    alike, brighter = _alike_diagonal(image, black_level), _brighter_diagonal(image, centres_px)
    if given is None:
        return alike or brighter
    seen = alike or (brighter if is_white else None)  # in a magenta scene green is the darker
    if seen and (seen[0] == "g") != (given[0] == "g"):
        choices = "grbg or gbrg" if seen[0] == "g" else "rggb or bggr"
        raise SynLFError(
            f"its green pixels are those of {choices}, not of {given}. Give that as --bayer: flipping a frame, or "
            "cropping an odd number of pixels, changes the pattern."
        )
    return given


def _alike_diagonal(image: np.ndarray, black_level: float) -> BayerPattern | None:
    """The two greens are equally bright in any light, and red and blue seldom are."""
    a, b, c, d = (max(image[y::2, x::2].mean() - black_level, 1e-6) for y in (0, 1) for x in (0, 1))
    falling, rising = abs(np.log(a / d)), abs(np.log(b / c))
    if abs(falling - rising) < MIN_COLOUR_GAP:
        return None
    return "grbg" if falling < rising else "rggb"


def _brighter_diagonal(image: np.ndarray, centres_px: np.ndarray) -> BayerPattern | None:
    """Green is the brighter half of a chequer in the middle of the micro-images, where a mono camera's are smooth."""
    x, y = centres_px[: len(centres_px) // 64 * 64].round().astype(int).T
    near = np.arange(-1, 2)
    patches = image[y[:, None, None] + near[:, None], x[:, None, None] + near].astype(np.float32)
    chequer = patches @ (1, -2, 1) @ (1, -2, 1) * (1 - 2 * ((x + y) % 2))
    level = patches @ (1, 2, 1) @ (1, 2, 1)
    contrast = chequer.reshape(-1, 64).sum(axis=1) / level.reshape(-1, 64).sum(axis=1).clip(min=1)
    if np.percentile(np.abs(contrast), 75) < MIN_CHEQUER_CONTRAST:
        return None
    return "grbg" if np.median(contrast) > 0 else "rggb"
