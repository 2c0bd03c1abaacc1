"""`synlf decode`"""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from synlf_core.cli.options import add_device
from synlf_core.errors import naming

if TYPE_CHECKING:
    import numpy as np

VIEWS, SHEET = "view_*_*.png", "contact_sheet.png"
THUMBNAIL_PX = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="a raw lenslet image")
    parser.add_argument("--calibration", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="folder for the views, which `synlf infer` reads")
    add_device(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from synlf_core.calibration import load_calibration
    from synlf_core.device import choose_device
    from synlf_core.io.images import read_image, write_image
    from synlf_core.io.outputs import OutputFolder
    from synlf_core.io.views import STRAY_VIEW
    from synlf_core.lenslet import LensletDecoder
    from synlf_core.lenslet.aperture import largest_square
    from synlf_core.lightfield import square_offsets

    calibration, raw, device = load_calibration(args.calibration), read_image(args.input), choose_device(args.device)
    with naming(args.calibration):
        decoder = LensletDecoder(calibration, device)
    side = largest_square(decoder.offsets)
    thumbnails, offsets = [], square_offsets(side)
    with OutputFolder(args.out, _recognise_views).writing(VIEWS, stray_cause=STRAY_VIEW) as scratch:
        for first in range(0, len(offsets), side):  # a row at a time, to bound the memory
            with naming(args.input):
                row = decoder.decode(raw, offsets[first : first + side], colour=True)
            for (u, v), view in zip(row.offsets, row.views.clamp(0, 1).permute(0, 2, 3, 1).cpu().numpy(), strict=True):
                pixels = np.rint(view * 65535).astype(np.uint16)
                write_image(scratch / f"view_{v + side // 2:02}_{u + side // 2:02}.png", pixels)
                thumbnails.append(_thumbnail(pixels))
        write_image(scratch / SHEET, _sheet(thumbnails))
    print(f"Wrote {side}x{side} views of {decoder.size[1]}x{decoder.size[0]} and {SHEET} to {args.out}.")
    if len(decoder.offsets) > len(offsets):
        print(
            f"A folder holds a full square, and that is the largest square among the {len(decoder.offsets)} usable "
            "views: the next one's corners are too dark or too near another lenslet. `synlf infer` on the raw frame "
            "also draws on the outer views."
        )


def _thumbnail(view: "np.ndarray") -> "np.ndarray":
    import cv2
    import numpy as np

    zoom = min(THUMBNAIL_PX / max(view.shape[:2]), 1)
    return np.atleast_3d(cv2.resize(view / np.float32(65535), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))


def _sheet(thumbnails: list["np.ndarray"]) -> "np.ndarray":
    import numpy as np

    from synlf_core.fitting.pictures import contact_sheet

    exposed = np.array(thumbnails) / max(float(np.percentile(thumbnails, 99.5)), 1e-3)
    return contact_sheet((255 * exposed.clip(max=1)).astype(np.uint8), math.isqrt(len(thumbnails)))


def _recognise_views(folder: Path) -> list[str]:
    """The views and their contact sheet, if it shows just them."""
    import numpy as np

    from synlf_core.io.images import read_image

    shown, paths = np.atleast_3d(read_image(folder / SHEET)), sorted(folder.glob(VIEWS))
    thumbnails = [_thumbnail(read_image(path)) for path in paths]
    if len({thumbnail.shape for thumbnail in thumbnails}) != 1 or math.isqrt(len(paths)) ** 2 != len(paths):
        return []
    expected = _sheet(thumbnails)
    agree = shown.shape == expected.shape and np.allclose(shown, expected, atol=2)
    return [SHEET, *(path.name for path in paths)] if agree else []
