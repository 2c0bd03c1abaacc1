"""Depth from real captures, which have no truth: two disjoint sets of side views should give the same."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch
from support import optics

from synlf_core.calibration import Calibration, Depth, load_calibration
from synlf_core.inference.pipeline import DepthPipeline
from synlf_core.io.images import read_image
from synlf_core.io.views import open_views
from synlf_core.lenslet import LensletDecoder
from synlf_core.lightfield import LightField
from synlf_core.metrics import BAD_PIXEL_PX
from synlf_core.visdepth.star import ARMS, choose_views, radius

STAR = ((0, 0), *((u * step, v * step) for step in range(1, 5) for u, v in ARMS))
BORDER_PX = 8


def real_light_fields(data):
    """(name, star of views) for the Lytro captures in `data`."""
    stored = open_views(data / "decoded/lytro_f01").turned((0, 1), (1, 0))  # its names end in COLUMN_ROW
    yield "decoded", stored.read(STAR)
    for path in sorted((data / "lenslet/lytro_f01").glob("*.jpg")):
        with tempfile.TemporaryDirectory() as scratch:
            optics.synlf("calibrate", "grid", "--scene", path, "--bayer", "bggr", "--out", Path(scratch, "grid.yaml"))
            decoder = LensletDecoder(load_calibration(Path(scratch, "grid.yaml")))
        yield path.stem, decoder.decode(read_image(path), [view for view in STAR if view in decoder.offsets], True)


def measure(model, light_field, renamed, step=1.0):
    """The disparity, and NaN where it is not kept, from the views that `renamed` gives new offsets, `step` apart."""
    offsets = choose_views(renamed, model.config)
    views = light_field.select([renamed[offset] for offset in offsets]).views
    metric = Depth(alpha=step, beta=-3 * step, min_m=0.2, max_m=1)  # stands for ±2 px a view
    result = DepthPipeline(Calibration(depth=metric), model).from_views(LightField(views, offsets))
    return np.where(np.isfinite(result.depth), result.disparity / step, np.nan)


def odd_and_even(model, light_field):
    """Views 1 and 3 of each arm, and views 2 and 4, which are a 5x5 camera of twice the baseline."""
    odd = {view: view for view in light_field.offsets if radius(view) in (0, 1, 3)}
    even = {(u // 2, v // 2): (u, v) for u, v in light_field.offsets if radius((u, v)) % 2 == 0}
    return measure(model, light_field, odd), measure(model, light_field, even, step=2)


def axes_and_diagonals(model, light_field):
    """Turning the images by 45° makes axes of the diagonals. That loses the corners, so this keeps a disc."""
    rows, columns = light_field.views.shape[2:]

    def turn(image, degrees, interpolation):
        matrix = cv2.getRotationMatrix2D(((columns - 1) / 2, (rows - 1) / 2), degrees, 1)
        return cv2.warpAffine(image, matrix, (columns, rows), flags=interpolation, borderMode=cv2.BORDER_REFLECT)

    views = np.array([[turn(plane, 45, cv2.INTER_CUBIC) for plane in view] for view in light_field.views.numpy()])
    diagonals = {((u + v) // 2, (v - u) // 2): (u, v) for u, v in light_field.offsets if abs(u) == abs(v)}
    turned = measure(model, LightField(torch.from_numpy(views).clamp(min=0), light_field.offsets), diagonals, 2**0.5)
    upright = measure(model, light_field, {(u, v): (u, v) for u, v in light_field.offsets if u * v == 0})
    y, x = np.ogrid[:rows, :columns]
    disc = np.hypot(x - columns / 2, y - rows / 2) < min(rows, columns) / 2 - BORDER_PX
    return upright[disc], turn(turned, -45, cv2.INTER_NEAREST)[disc]


def agreement(model, light_field):
    """Lines of text: the share kept with all views, and how far apart each pair of sets is where both keep a depth."""
    whole = measure(model, light_field, {view: view for view in light_field.offsets})
    yield f"all views: {np.isfinite(whole).mean():.1%} kept"
    for split in (axes_and_diagonals, odd_and_even) if (4, 0) in light_field.offsets else (axes_and_diagonals,):
        first, second = split(model, light_field)
        apart_px = np.abs(first - second)[np.isfinite(first + second)]
        yield (
            f"{split.__name__.replace('_', ' ')}: {apart_px.size / first.size:.1%} kept by both, "
            f"median {np.median(apart_px):.3f} px apart, "
            f"{(apart_px > BAD_PIXEL_PX).mean():.1%} over {BAD_PIXEL_PX} px, {(apart_px > 0.3).mean():.2%} over 0.3 px"
        )
