"""Single images: PNG, TIFF, PGM and JPEG, as (row, column) or RGB (row, column, 3) arrays in their own dtype."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from synlf_core.errors import SynLFError
from synlf_core.io.atomic import write_bytes

MAX_PIXELS = 160_000_000
MAX_FILE_BYTES = 2**30
FORMATS = ("PNG", "TIFF", "PPM", "JPEG", "BMP")
SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".jpg", ".jpeg", ".bmp")

# OpenCV would print a warning for each private TIFF tag, such as ImageJ's.
getattr(cv2.utils, "logging", cv2).setLogLevel(2)  # errors only; the function moved between releases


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
    too_large = SynLFError(f"{name}: the image is larger than the limit of {MAX_PIXELS // 10**6} megapixels. Crop it.")
    unreadable = SynLFError(f"{name}: not a complete PNG, TIFF, PGM or JPEG image. Save or copy it again.")
    try:
        # Pillow gives the size before memory is taken. OpenCV decodes, as Pillow cuts 16-bit colour to 8 bits.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = Image.open(io.BytesIO(data), formats=FORMATS)
        if header.width * header.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        header.verify()
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError, cv2.error):
        raise unreadable from None
    if image is None:
        raise unreadable
    if image.ndim == 2:
        return image
    return np.ascontiguousarray(image[..., 0] if header.mode == "LA" else image[..., 2::-1])


def encode_image(image: np.ndarray, suffix: str = ".png") -> bytes:
    if suffix.lower() not in SUFFIXES:
        raise SynLFError(f"Images cannot be saved as '{suffix}'. End the name with .png or .tiff.")
    if image.dtype != np.uint8 and suffix.lower() not in (".tif", ".tiff"):
        # OpenCV would cut the values to 8 bits without a word.
        lossless = image.dtype == np.uint16 and suffix.lower() in (".png", ".pgm", ".ppm", ".pnm")
        if not lossless:
            raise SynLFError(f"A '{suffix}' file cannot hold {image.dtype} pixels. End the name with .tiff.")
    return cv2.imencode(suffix.lower(), image if image.ndim == 2 else image[..., ::-1])[1].tobytes()


def write_image(path: Path | str, image: np.ndarray) -> None:
    """Write atomically, in the format that the suffix names."""
    write_bytes(Path(path), encode_image(image, Path(path).suffix))
