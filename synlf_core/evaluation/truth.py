"""The true depth and the surface labels in a folder of the user's own."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from synlf_core.errors import SynLFError
from synlf_core.io.images import grey_if_colourless, read_image
from synlf_core.lightfield import MAX_VIEW_PIXELS

ARCHIVE, SURFACE_IMAGE = "truth.npz", "surface.png"
TRUTH_NAMES = (ARCHIVE, "true_depth.png", "true_depth.tiff", "true_depth.tif")
MAX_ARRAY_BYTES = 64 * MAX_VIEW_PIXELS
MAX_LABELS = 256
MAX_MEDIAN_M = 100
"""Floats that are typically larger than this are millimetres."""


def read_true_depth(folder: Path) -> np.ndarray:
    """float32 metres, and NaN where unknown. Floats are metres, and 16-bit integers millimetres."""
    path, *others = (folder / name for name in TRUTH_NAMES if (folder / name).exists())
    if others:
        raise SynLFError(f"{folder}: has two true depths, {path.name} and {others[0].name}. Move one away.")
    values = _array(path, "depth") if path.name == ARCHIVE else grey_if_colourless(read_image(path))
    remedy = "Save one value a pixel: metres as floats, or millimetres as 16-bit integers."
    if values is None:
        raise SynLFError(f"{path}: has no array named depth. Save it with numpy.savez(path, depth=depth_m).")
    if values.ndim != 2 or (values.dtype.kind != "f" and values.dtype != np.uint16):
        raise SynLFError(f"{path}: holds {values.dtype} values of shape {values.shape}. {remedy}")
    if values.dtype == np.uint16:
        values = np.where(values == np.iinfo(np.uint16).max, 0, values) / 1000
    known = np.isfinite(values) & (values > 0)
    if known.any() and (median := np.median(values[known])) > MAX_MEDIAN_M:
        raise SynLFError(f"{path}: the median depth is {median:.0f}, which cannot be metres. {remedy}")
    return np.where(known, values, np.nan).astype(np.float32)


def read_surfaces(folder: Path, shape: tuple[int, ...]) -> np.ndarray | None:
    """A name or a number for each pixel, or None if the folder has no labels."""
    if (path := folder / SURFACE_IMAGE).exists():
        labels: np.ndarray | None = grey_if_colourless(read_image(path))
    else:
        labels = _array(path, "surface") if (path := folder / ARCHIVE).exists() else None
    if labels is not None and (labels.shape != shape or labels.dtype.kind not in "Uiub"):
        raise SynLFError(
            f"{path}: the surface labels are {labels.dtype} of shape {labels.shape}. "
            f"Save one name or whole number for each pixel, in the depth's shape {shape}."
        )
    if labels is not None and len(np.unique(labels)) > MAX_LABELS:
        raise SynLFError(f"{path}: has more than the limit of {MAX_LABELS} surface labels. Merge some.")
    return labels


def _array(path: Path, name: str) -> np.ndarray | None:
    try:
        with zipfile.ZipFile(path) as archive:
            if (member := f"{name}.npy") not in archive.namelist():
                return None
            if archive.getinfo(member).file_size <= MAX_ARRAY_BYTES:
                return np.lib.format.read_array(archive.open(member), allow_pickle=False).squeeze()
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError):
        raise SynLFError(f"{path}: {name} is not a whole array of numbers or text. Save it with numpy.savez.") from None
    raise SynLFError(f"{path}: {name} is larger than the limit of {MAX_ARRAY_BYTES // 10**6} MB. Crop the capture.")
