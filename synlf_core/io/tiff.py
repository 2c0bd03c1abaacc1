"""Which of a TIFF's pages are pictures, and what their values mean."""

import math
from collections.abc import Sequence

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

Picture = Sequence[TiffPage]
"""One page, or a page for each of red, green and blue."""

PLAIN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)  # whose decoder turns YCbCr into RGB


def pictures(tiff: TiffFile) -> list[Picture]:
    """In the file's order, without thumbnails, whether or not they are marked as such."""
    pages = [page.aspage() for page in tiff.pages]
    if all(page.is_reduced for page in pages):  # some cameras hang the frame below its thumbnail
        pages += [below.aspage() for below in tiff.pages.first.pages or ()]
    pages = [page for page in pages if not page.is_reduced] or pages
    largest = max(page.imagelength * page.imagewidth for page in pages)
    pages = [page for page in pages if page.imagelength * page.imagewidth == largest]
    if len(pages) > 1 and (tiff.is_imagej or tiff.is_ome):
        series = tiff.series[0]
        sizes = {axis: size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS"}
        channels = sizes.get("C")
        if channels in (3, 4) and math.prod(sizes.values()) == len(pages):  # more channels than these are views
            numbers = np.arange(len(pages)).reshape(*sizes.values())
            by_picture = np.moveaxis(numbers, list(sizes).index("C"), -1).reshape(-1, channels)
            return [[pages[number] for number in row[:3]] for row in by_picture]
    return [[page] for page in pages]


def read_picture(picture: Picture) -> np.ndarray:
    """Grey or RGB, with black at 0. Raises ValueError for any other colour space."""
    if len(picture) > 1:  # a channel's palette only tints it
        return np.dstack([_samples(page) for page in picture])
    page, samples = picture[0], _samples(picture[0])
    if page.photometric in PLAIN or (page.photometric == PHOTOMETRIC.YCBCR and page.compression in JPEG):
        return samples
    if page.photometric == PHOTOMETRIC.MINISWHITE and samples.dtype.kind != "f":
        return 2**page.bitspersample - 1 - samples if samples.dtype.kind == "u" else ~samples
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and samples.ndim == 2:
        colours = page.colormap.T
        if page.bitspersample <= 8:  # the table should have 16 bits, but some writers leave it at 8
            colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        return np.take(colours[:, 0] if (colours == colours[:, :1]).all() else colours, samples, axis=0)
    raise ValueError("a page is neither grey nor RGB")


def _samples(page: TiffPage) -> np.ndarray:
    if page.axes not in ("YX", "YXS", "SYX"):
        raise ValueError("a page is neither grey nor RGB")
    image = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
    if image.ndim == 3:
        image = image[..., :3] if image.shape[2] >= 3 else image[..., 0]
    return np.ascontiguousarray(image)
