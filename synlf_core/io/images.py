"""Single images: PNG, TIFF, PGM and JPEG, as (row, column) or RGB (row, column, 3) arrays in their own dtype."""

import io
import struct
import warnings
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image

from synlf_core.errors import SynLFError
from synlf_core.io.atomic import write_bytes
from synlf_core.io.tiff import pictures, read_picture

MAX_PIXELS = 160_000_000
MAX_FILE_BYTES = 2**30
TIFF_MARKS = (b"II", b"MM")
SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".jpg", ".jpeg", ".bmp")


def read_image(path: Path | str) -> np.ndarray:
    """Alpha is dropped and EXIF rotation ignored: a raw frame's pixels must stay where the sensor had them."""
    return decode_image(read_image_bytes(path), str(path))


def read_image_bytes(path: Path | str) -> bytes:
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise SynLFError(f"{path}: the file is larger than the limit of 1 GiB. Give one image.")
        return Path(path).read_bytes()
    except OSError as error:
        raise SynLFError(f"{path}: {error.strerror}. Check the image's path and permissions.") from None


def decode_image(data: bytes, name: str) -> np.ndarray:
    """Decode an image file's bytes. `name` stands for it in errors."""
    try:
        if not data.startswith(TIFF_MARKS):
            return _decode_other_than_tiff(data)
        # OpenCV would scramble 16-bit planes, multiply by alpha and obey the rotation tag.
        with tifffile.TiffFile(io.BytesIO(data)) as tiff:
            first = pictures(tiff)[0]
            if first[0].imagelength * first[0].imagewidth > MAX_PIXELS or first[0].size > 4 * MAX_PIXELS:
                raise Image.DecompressionBombError
            return read_picture(first)
    except Image.DecompressionBombError:
        raise SynLFError(
            f"{name}: the image is larger than the limit of {MAX_PIXELS // 10**6} megapixels. Crop it."
        ) from None
    except (OSError, SyntaxError, ValueError, LookupError, TypeError, RuntimeError, struct.error, cv2.error) as error:
        if isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem:
            raise MemoryError from None
        raise SynLFError(
            f"{name}: not a complete PNG, TIFF, PGM or JPEG image in grey or RGB. Save or copy it again."
        ) from None


def _decode_other_than_tiff(data: bytes) -> np.ndarray:
    """Pillow gives the size before memory is taken, but it would cut 16-bit colour to 8 bits."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        header = Image.open(io.BytesIO(data), formats=("PNG", "PPM", "JPEG", "BMP"))
    if header.width * header.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if header.format in ("JPEG", "MPO"):  # OpenCV 4 fills the rest of a cut file with grey
        return np.array(header if header.mode == "L" else header.convert("RGB"))
    header.verify()
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise ValueError("OpenCV cannot decode it")
    if image.ndim == 2:
        return image
    return np.ascontiguousarray(image[..., 0] if header.mode == "LA" else image[..., 2::-1])


def grey_if_colourless(image: np.ndarray) -> np.ndarray:
    """One channel of a grey image or a Bayer mosaic that was saved as RGB; any other image as it is."""
    is_grey = image.ndim == 3 and all((image[..., 0] == image[..., other]).all() for other in range(1, image.shape[2]))
    return np.ascontiguousarray(image[..., 0]) if is_grey else image


def encode_image(image: np.ndarray, suffix: str = ".png") -> bytes:
    if suffix.lower() not in SUFFIXES:
        raise SynLFError(f"Images cannot be saved as '{suffix}'. End the name with .png or .tiff.")
    if suffix.lower() in (".tif", ".tiff"):
        tifffile.imwrite(file := io.BytesIO(), image, photometric="rgb" if image.shape[2:] == (3,) else "minisblack")
        return file.getvalue()
    # OpenCV would cut the values to 8 bits without a word.
    if image.dtype != np.uint8 and (image.dtype != np.uint16 or suffix.lower() in (".jpg", ".jpeg", ".bmp")):
        raise SynLFError(f"A '{suffix}' file cannot hold {image.dtype} pixels. End the name with .tiff.")
    return cv2.imencode(suffix.lower(), image if image.ndim == 2 else image[..., ::-1])[1].tobytes()


def write_image(path: Path | str, image: np.ndarray) -> None:
    """Write atomically, in the format that the suffix names."""
    write_bytes(Path(path), encode_image(image, Path(path).suffix))
