"""Light fields that are already views: a folder of images, or a TIFF stack."""

import math
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
import torch

from synlf_core.errors import SynLFError
from synlf_core.io.images import SUFFIXES, read_image
from synlf_core.lightfield import LightField, Offset, check_view_size

Place = tuple[int, int]
"""(row, column) among the views, from 0."""


@dataclass(frozen=True)
class StoredViews:
    """Reads only the views that are asked for."""

    path: Path
    readers: dict[Offset, Callable[[], np.ndarray]]

    def read(self, offsets: Sequence[Offset]) -> LightField:
        images: list[np.ndarray] = []
        for offset in offsets:
            images.append(self.readers[offset]())
            check_view_size(images[-1].shape[0], images[-1].shape[1], source=str(self.path))
            if (images[-1].shape, images[-1].dtype) != (images[0].shape, images[0].dtype):
                raise SynLFError(f"{self.path}: view {offset} differs from the rest in size or type. Save all alike.")
        stack = np.stack([np.atleast_3d(image).transpose(2, 0, 1) for image in images])
        if not np.isfinite(peak := stack.max()):
            raise SynLFError(f"{self.path}: the views hold NaN or infinity. Replace those values.")
        # 16-bit files often hold 10 or 12 bits, and float files any scale.
        white = max(2 ** int(peak).bit_length() - 1, 255) if stack.dtype.kind in "iu" else max(float(peak), 1)
        return LightField(torch.from_numpy(stack.astype(np.float32)).div_(white), tuple(offsets))

    def turned(self, along_row: Offset, along_column: Offset) -> "StoredViews":
        """For files in which the next view in a row is not to the right, or the next row not below."""
        (a, b), (c, d) = along_row, along_column
        return StoredViews(self.path, {(a * u + c * v, b * u + d * v): read for (u, v), read in self.readers.items()})


def open_views(path: Path) -> StoredViews | None:
    """None if `path` is a single image."""
    if path.is_dir():
        readers = _folder(path)
    elif path.suffix.lower() in (".tif", ".tiff"):
        readers = _stack(path)
    else:
        readers = {}
    if not readers:
        return None
    rows, columns = (1 + max(places) for places in zip(*readers, strict=True))
    if rows % 2 == 0 or columns % 2 == 0:
        raise SynLFError(f"{path}: {rows}x{columns} views have no centre view. Leave out a row and a column.")
    return StoredViews(
        path, {(column - columns // 2, row - rows // 2): read for (row, column), read in readers.items()}
    )


def _square(count: int, path: Path) -> list[Place]:
    side = math.isqrt(count)
    if side * side != count:
        raise SynLFError(f"{path}: {count} views do not make a square such as 9x9. Add the missing ones.")
    return [divmod(index, side) for index in range(count)]


def _folder(folder: Path) -> dict[Place, Callable[[], np.ndarray]]:
    """The largest family of images whose names differ only in numbers: one running number, or row and column."""
    families: dict[str, dict[Path, list[int]]] = defaultdict(dict)
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
            families[re.sub(r"\d+", "0", path.name.lower())][path] = [int(n) for n in re.findall(r"\d+", path.stem)]
    family, *others = sorted(families.values(), key=len, reverse=True) or [{}]
    if len(family) < 2:
        raise SynLFError(f"{folder}: no numbered views here. Name them like view_00.png, or lf_ROW_COLUMN.png.")
    if others and len(others[0]) == len(family):
        first, second = (next(iter(paths)).name for paths in (family, others[0]))
        raise SynLFError(f"{folder}: two sets of views, like {first} and {second}. Move one set out.")

    numbers = np.array(list(family.values()))
    numbers = numbers[:, np.ptp(numbers, axis=0) > 0][:, -2:]
    first_numbers, shape = numbers.min(0), np.ptp(numbers, axis=0) + 1
    paths = dict(zip(map(tuple, (numbers - first_numbers).tolist()), family, strict=True))
    if len(paths) < len(family):
        raise SynLFError(f"{folder}: several views have the same number. Keep one light field in a folder.")
    if len(paths) < math.prod(shape.tolist()):
        # The first gap is among the first len(paths) + 1 places, however large a stray number is.
        places = (np.unravel_index(index, shape) for index in range(len(paths) + 1))
        gap = next(place for place in places if place not in paths)
        raise SynLFError(f"{folder}: view {'_'.join(map(str, first_numbers + gap))} is missing. Add it.")
    square = _square(len(paths), folder) if len(shape) == 1 else None
    return {square[key[0]] if square else key: partial(read_image, path) for key, path in paths.items()}


def _stack(path: Path) -> dict[Place, Callable[[], np.ndarray]]:
    def unreadable(error: Exception) -> SynLFError:
        return SynLFError(f"{path}: cannot read this TIFF ({error}). Save it again, with one page a view.")

    def read_page(index: int) -> np.ndarray:
        try:
            with tifffile.TiffFile(path) as tiff:
                page = tiff.pages[index].aspage()
                check_view_size(page.imagelength, page.imagewidth, source="page")
                image = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
        except (ValueError, RuntimeError, zlib.error) as error:
            raise unreadable(error) from error
        return image if image.ndim == 2 else image[..., : 3 if image.shape[2] >= 3 else 1]

    try:
        with tifffile.TiffFile(path) as tiff:
            pages = [index for index, page in enumerate(tiff.pages) if not page.aspage().is_reduced]
    except ValueError as error:
        raise unreadable(error) from error
    if len(pages) < 2:
        return {}
    return {place: partial(read_page, index) for place, index in zip(_square(len(pages), path), pages, strict=True)}
