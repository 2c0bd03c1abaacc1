"""Light fields that are already views: a folder of images, or a TIFF stack."""

import math
import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
import torch

from synlf_core.errors import SynLFError
from synlf_core.io.images import SUFFIXES, read_image
from synlf_core.io.tiff import Picture, pictures, read_picture
from synlf_core.lightfield import LightField, Offset, check_view_size

Place = tuple[int, int]
"""(row, column) among the views, from 0."""

NUMBER = re.compile(r"([-+− ]*(?:(?<![a-z])(?:minus|plus|neg|pos|[mnp]))?)(\d+)")
"""In a lower-case name: what may be a sign, and the digits."""
MINUS = re.compile(r"[-−]|minus|neg|[mn]")
STRAY_VIEW = "belongs to a larger light field, and would be mixed in"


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
        raise SynLFError(f"{path}: {count} views do not make a square such as 9x9. Give them all, in one size.")
    return [divmod(index, side) for index in range(count)]


def _folder(folder: Path) -> dict[Place, Callable[[], np.ndarray]]:
    """The largest family of images whose names differ only in numbers: one running number, or row and column."""
    families: dict[str, dict[Path, list[tuple[str, str]]]] = defaultdict(dict)
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
            families[NUMBER.sub("0", path.name.lower())][path] = NUMBER.findall(path.stem.lower())
    family, *others = sorted(families.values(), key=len, reverse=True) or [{}]
    if len(family) < 2:
        raise SynLFError(f"{folder}: no numbered views here. Name them like view_00.png, or lf_ROW_COLUMN.png.")
    if others and len(others[0]) == len(family):
        first, second = (next(iter(paths)).name for paths in (family, others[0]))
        raise SynLFError(f"{folder}: two sets of views, like {first} and {second}. Move one set out.")

    numbers = np.array([[int(digits) for _, digits in found] for found in family.values()])
    minuses = np.array([[len(MINUS.findall(sign)) for sign, _ in found] for found in family.values()])
    numbers = np.where(minuses > minuses.min(0), -numbers, numbers)  # a dash that every name has is no sign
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
    @contextmanager
    def reporting_damage() -> Iterator[None]:
        try:
            yield
        except SynLFError:
            raise
        except (ValueError, LookupError, RuntimeError, struct.error, zlib.error) as error:
            raise SynLFError(
                f"{path}: cannot read this TIFF ({error}). Save it again, with one page a view."
            ) from error

    def read(picture: Picture) -> np.ndarray:
        check_view_size(picture[0].imagelength, picture[0].imagewidth, source=str(path))
        tiff.filehandle.open()
        with reporting_damage(), closing(tiff.filehandle):  # an older handle's own `with` forgets the path
            return read_picture(picture)

    with reporting_damage(), tifffile.TiffFile(path) as tiff:
        found = pictures(tiff)
    if len(found) < 2:
        return {}
    return {place: partial(read, picture) for place, picture in zip(_square(len(found), path), found, strict=True)}
