"""A plain folder of frames: NAME.png or NAME.jpg, with NAME.npz (metres) or NAME_depth.png (millimetres)."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np

from synlf_core.datasets.rgbd_frame import RgbdFrame
from synlf_core.errors import SynLFError
from synlf_core.io.images import read_image
from synlf_core.lightfield import MAX_VIEW_PIXELS, check_view_size

DEPTH_ENDING = re.compile(r"(\.npz|[._-]depth\.(png|npz))$", re.IGNORECASE)
COLOUR_SUFFIXES = (".png", ".jpg", ".jpeg")
COLOUR_BITS = (8, 10, 12, 14, 16)  # a 16-bit file may hold any of them, and does not say which


def find_frames(wanted: Iterable[Path], files: Iterable[Path]) -> dict[Path, Callable[[], RgbdFrame]]:
    """The colour images among `wanted` that have a depth among `files`."""
    depths = defaultdict(list)
    for path in files:
        if ending := DEPTH_ENDING.search(path.name):
            depths[path.parent, path.name[: ending.start()]].append(path)
    readers: dict[Path, Callable[[], RgbdFrame]] = {}
    for path in wanted:
        found = depths[path.parent, path.stem] if path.suffix.lower() in COLOUR_SUFFIXES else []
        if len(found) > 1:
            raise SynLFError(f"{path}: has two depths, {found[0].name} and {found[1].name}. Move one away.")
        if found:
            readers[path] = partial(read_frame, path, found[0])
    return readers


def read_frame(colour_path: Path, depth_path: Path) -> RgbdFrame:
    pixels = read_image(colour_path)
    check_view_size(pixels.shape[0], pixels.shape[1], source=str(colour_path))
    depth_m = _read_metres(depth_path) if depth_path.suffix.lower() == ".npz" else _read_millimetres(depth_path)
    if depth_m.shape != pixels.shape[:2]:
        raise SynLFError(
            f"{depth_path}: the depth's shape is {depth_m.shape}, but {colour_path.name} has {pixels.shape[:2]} rows "
            "and columns. Register the depth to the colour image."
        )
    bits = next(bits for bits in COLOUR_BITS if int(pixels.max()) < 2**bits)
    image = srgb_to_linear(np.linspace(0, 1, 2**bits, dtype=np.float32))[pixels]
    image = image if image.ndim == 3 else np.dstack([image] * 3)
    return RgbdFrame(image, np.where(np.isfinite(depth_m) & (depth_m > 0), depth_m, np.float32("nan")))


def srgb_to_linear(values: np.ndarray) -> np.ndarray:
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(light: np.ndarray) -> np.ndarray:
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def _read_metres(path: Path) -> np.ndarray:
    remedy = "Save metres as floats with numpy.savez(path, depth=depth_m)."
    try:
        with zipfile.ZipFile(path) as archive, archive.open("depth.npy") as file:
            too_large = archive.getinfo("depth.npy").file_size > 8 * MAX_VIEW_PIXELS + 4096
            depth = None if too_large else np.lib.format.read_array(file, allow_pickle=False)
    except KeyError:
        raise SynLFError(f"{path}: has no array named depth. {remedy}") from None
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError):
        raise SynLFError(f"{path}: not a complete .npz file of numbers. {remedy}") from None
    if depth is None:
        raise SynLFError(f"{path}: the depth is larger than {MAX_VIEW_PIXELS // 10**6} megapixels. Resize the frame.")
    if depth.dtype.kind != "f":
        raise SynLFError(f"{path}: the depth holds {depth.dtype} values, whose unit is unclear. {remedy}")
    return depth.astype(np.float32).squeeze()


def _read_millimetres(path: Path) -> np.ndarray:
    depth_mm = read_image(path)
    if depth_mm.dtype != np.uint16 or depth_mm.ndim != 2:
        raise SynLFError(f"{path}: is a picture of a depth, not its values. Save millimetres as a 16-bit grey PNG.")
    return np.where(depth_mm < np.iinfo(np.uint16).max, depth_mm, 0) / np.float32(1000)  # some cameras mark holes so
