"""`synlf view`"""

import argparse
import math
from pathlib import Path

from synlf_core.errors import SynLFError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ply", type=Path, help="points.ply from infer or demo, or a mesh from fuse")
    parser.add_argument("--out", type=Path, help="a picture to write, in place of opening a window")
    parser.add_argument("--azimuth", type=float, default=20.0, help="degrees to move to the right (default: 20)")
    parser.add_argument("--elevation", type=float, help="degrees to move up (default: 5 for a cloud, 35 for a mesh)")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from synlf_core.io.images import write_image
    from synlf_core.io.outputs import output_file
    from synlf_core.viewing import silence_open3d
    from synlf_core.viewing.pictures import Model, render, show

    silence_open3d()
    if not math.isfinite(args.azimuth + (args.elevation or 0)):
        raise SynLFError("--azimuth or --elevation is not a number. Give degrees.")
    model = Model.read(args.ply)
    if args.out:
        with output_file(args.out) as scratch:
            write_image(scratch, render(model, args.azimuth, args.elevation))
        print(f"Wrote {args.out}.")
    else:
        show(model, args.azimuth, args.elevation)
