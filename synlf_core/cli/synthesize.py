"""`synlf synthesize`"""

import argparse
import math
import shlex
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, model_validator

from synlf_core.cli.options import add_device, add_fields, from_fields
from synlf_core.errors import SynLFError, naming

COLUMNS = 512
FIELD_OF_VIEW_DEG = 60


class Options(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    views: int = Field(9, ge=5, le=15, description="Views a side, an odd number.")
    columns: int | None = Field(None, gt=0, description=f"The views' width (default: the frame's, up to {COLUMNS}).")
    focal_px: float | None = Field(
        None, gt=0, description=f"The frame's focal length (default: that of a {FIELD_OF_VIEW_DEG}° lens)."
    )
    alpha: float | None = Field(None, gt=0, description="Of disparity = alpha / Z + beta (default: to suit the frame).")
    beta: float | None = Field(None, description="Goes with --alpha.")
    defocus: bool = Field(False, description="Blur what is out of focus.")
    non_lambertian: bool = Field(False, description="Add gloss, and patches that look like glass.")
    seed: int = Field(0, ge=0, description="Chooses the gloss, the patches and what fills disocclusions.")

    @model_validator(mode="after")
    def _check(self) -> "Options":
        if self.views % 2 == 0:
            raise ValueError("--views must be odd, to have a centre view")
        if (self.alpha is None) != (self.beta is None):
            raise ValueError("give both --alpha and --beta, or neither")
        return self


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("frame", type=Path, help="a colour image with its depth beside it, or a Hypersim color.hdf5")
    parser.add_argument("--out", type=Path, required=True, help="folder to write")
    add_fields(parser, Options)
    add_device(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    options = from_fields(args, Options)

    from synlf_core.datasets import open_rgbd
    from synlf_core.datasets.ideal_capture import Effects, capture_rgbd
    from synlf_core.device import choose_device
    from synlf_core.io.outputs import OutputFolder
    from synlf_core.io.views import STRAY_VIEW
    from synlf_core.simulation import files

    frames, device = open_rgbd(args.frame), choose_device(args.device)
    if len(frames) > 1:
        raise SynLFError(f"{args.frame}: holds {len(frames)} frames. Give one, such as {frames.paths[0]}.")
    files.refuse_real_captures(args.out)
    frame = frames[0]
    width = frame.depth_m.shape[1]
    with naming(args.frame):
        capture = capture_rgbd(
            frame,
            options.columns or min(width, COLUMNS),
            options.views,
            options.focal_px or width / 2 / math.tan(math.radians(FIELD_OF_VIEW_DEG / 2)),
            None if options.alpha is None or options.beta is None else (options.alpha, options.beta),
            Effects(options.defocus, options.non_lambertian, options.seed),
            device,
        )
    with OutputFolder(args.out).writing(f"{files.VIEWS}/view_*_*.png", stray_cause=STRAY_VIEW) as scratch:
        files.write_capture(scratch, capture.raw, capture.calibration, capture.true_depth_m)
        files.write_views(scratch, capture.side, capture.view)
    rows, columns = capture.true_depth_m.shape
    raw, calibration, out = (shlex.quote(str(args.out / name)) for name in (files.RAW, files.CALIBRATION, "depth"))
    print(
        f"Wrote {options.views}x{options.views} views of {columns}x{rows}, {files.ANIMATION} and {files.RAW} to "
        f"{args.out}. To get the depth back:\nsynlf infer {raw} --calibration {calibration} --out {out}"
    )
