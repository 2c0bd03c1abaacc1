"""`synlf decode`"""

import argparse
from pathlib import Path

from synlf_core.cli.options import add_device
from synlf_core.errors import SynLFError, naming

THUMBNAIL_PX = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="a raw lenslet image")
    parser.add_argument("--calibration", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="folder for the views, which `synlf infer` reads")
    add_device(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import cv2
    import numpy as np

    from synlf_core.calibration import load_calibration
    from synlf_core.device import choose_device
    from synlf_core.fitting.pictures import contact_sheet
    from synlf_core.io.images import read_image, write_image
    from synlf_core.lenslet import LensletDecoder
    from synlf_core.lenslet.aperture import largest_square
    from synlf_core.lightfield import square_offsets

    calibration, raw, device = load_calibration(args.calibration), read_image(args.input), choose_device(args.device)
    with naming(args.calibration):
        decoder = LensletDecoder(calibration, device)
    side = largest_square(decoder.offsets)
    paths = {(u, v): args.out / f"view_{v + side // 2:02}_{u + side // 2:02}.png" for u, v in square_offsets(side)}
    if strays := set(args.out.glob("view_*_*.png")) - set(paths.values()):
        raise SynLFError(f"{min(strays)} belongs to a larger light field, and would be mixed in. Give another --out.")

    thumbnails, offsets = [], list(paths)
    for first in range(0, len(offsets), side):  # a row at a time, to bound the memory
        with naming(args.input):
            row = decoder.decode(raw, offsets[first : first + side], colour=True)
        for offset, view in zip(row.offsets, row.views.clamp(min=0).permute(0, 2, 3, 1).cpu().numpy(), strict=True):
            write_image(paths[offset], np.rint(view * 65535).astype(np.uint16))
            zoom = min(THUMBNAIL_PX / max(decoder.size), 1)
            thumbnails.append(np.atleast_3d(cv2.resize(view, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)))
    exposed = np.array(thumbnails) / max(float(np.percentile(thumbnails, 99.5)), 1e-3)
    write_image(args.out / "contact_sheet.png", contact_sheet((255 * exposed.clip(max=1)).astype(np.uint8), side))
    print(f"Wrote {side}x{side} views of {decoder.size[1]}x{decoder.size[0]} and contact_sheet.png to {args.out}.")
