"""A simulated capture as files that `synlf infer` reads."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from synlf_core.calibration import Calibration, save_calibration
from synlf_core.errors import SynLFError
from synlf_core.io.atomic import atomic_path
from synlf_core.io.images import write_image
from synlf_core.lightfield import CENTRE, Offset, square_offsets

RAW, CALIBRATION, TRUE_DEPTH, VIEWS, ANIMATION = "raw.png", "calibration.yaml", "true_depth.tiff", "views", "views.gif"
ORBIT_MS = 1200


def refuse_real_captures(folder: Path) -> None:
    """Only a simulated capture has a true depth beside it."""
    for name in () if (folder / TRUE_DEPTH).exists() else (RAW, CALIBRATION, VIEWS, ANIMATION):
        if (folder / name).exists():
            raise SynLFError(f"{folder / name}: was not simulated, and could be overwritten. Give another --out.")


def write_capture(folder: Path, raw: np.ndarray, calibration: Calibration, true_depth_m: np.ndarray) -> None:
    write_image(folder / TRUE_DEPTH, true_depth_m)
    write_image(folder / RAW, raw)
    save_calibration(calibration, folder / CALIBRATION)


def write_views(folder: Path, side: int, view: Callable[[Offset], np.ndarray]) -> None:
    """The uint8 RGB views, and an animation that goes round the aperture."""
    reach = side // 2
    for u, v in square_offsets(side):
        write_image(folder / VIEWS / f"view_{v + reach:02}_{u + reach:02}.png", view((u, v)))

    orbit = np.rint(reach * np.exp(1j * np.linspace(0, 2 * np.pi, 360)))
    places = dict.fromkeys((int(place.real), int(place.imag)) for place in orbit)
    palette = Image.fromarray(view(CENTRE)).quantize()  # one for all, or colours flicker
    first, *rest = (
        Image.fromarray(view(place)).quantize(palette=palette, dither=Image.Dither.NONE) for place in places
    )
    with atomic_path(folder / ANIMATION) as scratch:
        first.save(scratch, save_all=True, append_images=rest, duration=ORBIT_MS // len(places), loop=0, optimize=False)
