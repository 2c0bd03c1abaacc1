"""Light fields with a truth, in our own layout and those of the HCI benchmark, Inria and the paper's authors."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from synlf_core.calibration import Calibration, Depth, load_calibration
from synlf_core.errors import SynLFError
from synlf_core.evaluation.hci import BENCHMARK_DISPARITY, FARTHEST_M, read_hci_calibration
from synlf_core.evaluation.truth import TRUTH_NAMES, read_surfaces, read_true_depth
from synlf_core.geometry.depth import disparity_from_depth
from synlf_core.io.images import SUFFIXES, read_image
from synlf_core.io.views import open_views
from synlf_core.lightfield import LightField, Offset

PAPER_ALPHA, PAPER_BETA = 16.516, -8.3
PAPER_SEARCH = (-9.0, 20.0)
HCI_BORDER_PX = 15


class Views(NamedTuple):
    offsets: Collection[Offset]
    read: Callable[[Sequence[Offset]], LightField]


@dataclass(frozen=True)
class Capture:
    frame: Views | np.ndarray
    """Views, or a raw lenslet image."""
    truth: np.ndarray
    """The centre view's disparity, and NaN where the protocol does not score it."""
    search: tuple[float, float] | None
    """None leaves it to the calibration."""
    calibration: Calibration
    surfaces: np.ndarray | None = None
    """A label for each pixel."""


def paper_calibration(min_m: float, max_m: float) -> Calibration:
    return Calibration(depth=Depth(alpha=PAPER_ALPHA, beta=PAPER_BETA, min_m=min_m, max_m=max_m))


def find_captures(root: Path) -> dict[str, Callable[[], Capture]]:
    """Every capture in or below the folder `root`, by name. Each is read when it is called."""
    found = {path.relative_to(root.parent).as_posix(): read for path, read in _captures_below(root)}
    if not found:
        raise SynLFError(
            f"{root}: no captures with a truth here. Give a folder that holds {', '.join(TRUTH_NAMES)}, "
            "gt_disp_lowres.pfm (HCI), disparity_5_5.npy (Inria) or ID_z_proj.tif files, "
            "or add --simulate for RGB-D frames."
        )
    return dict(sorted(found.items()))


def paper_protocol(disparity: np.ndarray) -> np.ndarray:
    """The authors score where the true disparity is within ±4, less a margin of three pixels."""
    scored = cv2.erode((np.abs(disparity) <= 4).astype(np.uint8), np.ones((7, 7), np.uint8))
    return np.where(scored, disparity, np.float32("nan"))


def _captures_below(root: Path) -> Iterator[tuple[Path, Callable[[], Capture]]]:
    for folder in {path.parent for name in TRUTH_NAMES for path in root.rglob(name)}:
        yield folder, partial(_own, folder)
    for path in root.rglob("gt_disp_lowres.pfm"):
        yield path.parent, partial(_hci, path)
    for path in root.rglob("disparity_5_5.npy"):
        yield path.parent, partial(_inria, path)
    for path in root.rglob("[!.]*_z_proj.tif"):
        yield path.with_name(path.name.removesuffix("_z_proj.tif")), partial(_authors, path)


def _views(path: Path) -> Views:
    views = open_views(path)
    if views is None:
        raise SynLFError(f"{path}: holds one image. Give a stack with a page for each view.")
    return Views(views.readers, views.read)


def _own(folder: Path) -> Capture:
    calibration = load_calibration(folder / "calibration.yaml")
    if calibration.depth is None:
        raise SynLFError(f"{folder / 'calibration.yaml'}: has no depth section. Add one with `synlf calibrate depth`.")
    depth_m = read_true_depth(folder)
    truth = disparity_from_depth(depth_m, calibration.depth.alpha, calibration.depth.beta)
    return Capture(_frame_in(folder), truth, None, calibration, read_surfaces(folder, depth_m.shape))


def _frame_in(folder: Path) -> Views | np.ndarray:
    """The raw frame comes first, because that is what the node sees."""
    images = {path.stem: path for path in sorted(folder.iterdir()) if path.suffix.lower() in SUFFIXES}
    if "raw" in images:
        return read_image(images["raw"])
    if "views" in images or (folder / "views").is_dir():
        return _views(images.get("views", folder / "views"))
    raise SynLFError(f"{folder}: has a true depth, but no capture. Add raw.png, views.tiff or a folder named views.")


def _hci(truth_path: Path) -> Capture:
    whole = cv2.imdecode(np.fromfile(truth_path, np.uint8), cv2.IMREAD_UNCHANGED) if truth_path.stat().st_size else None
    if whole is None:
        raise SynLFError(f"{truth_path}: not a complete PFM image. Download it again.")
    truth, inside = np.full_like(whole, np.nan), (slice(HCI_BORDER_PX, -HCI_BORDER_PX),) * 2
    truth[inside] = whole[inside]
    views, calibration = _views(truth_path.parent), read_hci_calibration(truth_path.with_name("parameters.cfg"))
    metric = calibration.depth
    assert metric is not None
    far, near = (disparity_from_depth(z, metric.alpha, metric.beta) for z in (metric.max_m, metric.min_m))
    return Capture(views, truth, (far, near), calibration)


def _inria(truth_path: Path) -> Capture:
    try:
        truth = np.load(truth_path, allow_pickle=False).astype(np.float32)
    except (ValueError, EOFError) as error:
        raise SynLFError(f"{truth_path}: not an array of numbers. Download it again.") from error
    return Capture(_views(truth_path.parent), truth, (-BENCHMARK_DISPARITY, BENCHMARK_DISPARITY), Calibration())


def _authors(truth_path: Path) -> Capture:
    depth_m = read_image(truth_path).astype(np.float32) / 1000
    truth = disparity_from_depth(np.where(depth_m > 0, depth_m, np.float32("nan")), PAPER_ALPHA, PAPER_BETA)
    views = _views(truth_path.with_name(truth_path.name.removesuffix("z_proj.tif") + "interp.tif"))
    calibration = paper_calibration(PAPER_ALPHA / (PAPER_SEARCH[1] - PAPER_BETA), FARTHEST_M)
    return Capture(views, paper_protocol(truth), PAPER_SEARCH, calibration)
