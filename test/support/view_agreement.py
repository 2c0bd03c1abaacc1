"""Depth from real captures, which have no truth: two disjoint sets of side views should give the same."""

import tempfile
from pathlib import Path

import numpy as np
from support import optics

from synlf_core.calibration import Calibration, Depth, load_calibration
from synlf_core.io.images import read_image
from synlf_core.io.views import open_views
from synlf_core.lenslet import LensletDecoder
from synlf_core.lightfield import LightField
from synlf_core.metrics import BAD_PIXEL_PX
from synlf_core.pipeline import DepthPipeline
from synlf_core.visdepth.star import ARMS, choose_views, radius

STAR = ((0, 0), *((u * step, v * step) for step in range(1, 5) for u, v in ARMS))
CROP = np.s_[..., 8:-8, 8:-8]


def real_light_fields(data):
    """(name, star of views) for the Lytro captures in `data`."""
    stored = open_views(data / "decoded/lytro_f01").turned((0, 1), (1, 0))  # its names end in COLUMN_ROW
    yield "decoded", stored.read(STAR)
    for path in sorted((data / "lenslet/lytro_f01").glob("*.jpg")):
        with tempfile.TemporaryDirectory() as scratch:
            optics.synlf("calibrate", "grid", "--scene", path, "--bayer", "bggr", "--out", Path(scratch, "grid.yaml"))
            decoder = LensletDecoder(load_calibration(Path(scratch, "grid.yaml")))
        yield path.stem, decoder.decode(read_image(path), [view for view in STAR if view in decoder.offsets], True)


def measure(model, light_field, radii, step=1):
    """The disparity from the views at `radii`, and NaN where it is not kept. `step` views count as one step."""
    named = {(u // step, v // step): (u, v) for u, v in light_field.offsets if radius((u, v)) in (0, *radii)}
    offsets = choose_views(named, model.config)
    views = light_field.select([named[offset] for offset in offsets]).views[CROP]
    metric = Depth(alpha=step, beta=-3 * step, min_m=0.2, max_m=1)  # stands for ±2 px a view
    result = DepthPipeline(Calibration(depth=metric), model).from_views(LightField(views, offsets))
    return np.where(np.isfinite(result.depth), result.disparity / step, np.nan)


def agreement(model, light_field):
    """Views 1 and 3 of each arm against views 2 and 4, which are a 5x5 camera of twice the baseline."""
    odd, even = measure(model, light_field, (1, 3)), measure(model, light_field, (2, 4), step=2)
    apart_px = np.abs(odd - even)[np.isfinite(odd + even)]
    return {
        "kept %": 100 * np.isfinite(measure(model, light_field, (1, 2, 3, 4))).mean(),
        "by both %": 100 * apart_px.size / odd.size,
        "median px": np.median(apart_px),
        f">{BAD_PIXEL_PX} px %": 100 * (apart_px > BAD_PIXEL_PX).mean(),
        ">0.3 px %": 100 * (apart_px > 0.3).mean(),
    }
