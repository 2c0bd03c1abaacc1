"""sensor_msgs/Image and CompressedImage, to and from arrays."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from synlf_core.calibration import Calibration
from synlf_core.errors import SynLFError
from synlf_core.io.images import decode_image
from synlf_core.messages.fields import Fields, flat_bytes
from synlf_core.messages.padding import wider_pixel_bytes


class Frame(NamedTuple):
    pixels: NDArray[Any]
    """(row, column), or (row, column, RGB), in this machine's byte order. It may share the message's memory."""
    bayer: str | None


class _Encoding(NamedTuple):
    dtype: str
    channels: int = 1
    to_rgb: int | None = None
    bayer: str | None = None


_COLOURS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
}
_RAW_ENCODINGS = {
    name: encoding
    for bits, dtype in ((8, "u1"), (16, "u2"))
    for name, encoding in (
        (f"mono{bits}", _Encoding(dtype)),
        (f"{bits}UC1", _Encoding(dtype)),
        *((f"{order}{bits}", _Encoding(dtype, *form)) for order, form in _COLOURS.items()),
        *((f"bayer_{cell}{bits}", _Encoding(dtype, bayer=cell)) for cell in ("rggb", "bggr", "gbrg", "grbg")),
    )
}
_DEPTH_ENCODINGS = {"32FC1": _Encoding("f4"), "16UC1": _Encoding("u2")}
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def read_frame(message: Any, calibration: Calibration | None = None) -> Frame:
    """The raw frame in an Image or a CompressedImage. Its camera's calibration exposes a wrong encoding."""
    if hasattr(message, "format"):
        return _decompress(message)
    encoding = _look_up(message.encoding, _RAW_ENCODINGS)
    pixels = _view(message, encoding, calibration)
    return Frame(pixels if encoding.to_rgb is None else cv2.cvtColor(pixels, encoding.to_rgb), encoding.bayer)


def read_depth(message: Any) -> NDArray[np.float32]:
    """Metres from a 32FC1 or 16UC1 Image, NaN where unknown."""
    depth = _view(message, _look_up(message.encoding, _DEPTH_ENCODINGS))
    return depth if depth.dtype == np.float32 else np.where(depth > 0, depth / np.float32(1000), np.float32("nan"))


def image_fields(pixels: NDArray[Any], bayer: str | None = None) -> Fields:
    """An Image of grey, RGB or Bayer integers, or of float32 values."""
    bits = 8 * pixels.itemsize
    kind = f"bayer_{bayer}" if bayer else "rgb" if pixels.ndim == 3 else "mono"
    return {
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": "32FC1" if pixels.dtype == np.float32 else f"{kind}{bits}",
        "is_bigendian": 0,
        "step": pixels[0].nbytes,
        "data": flat_bytes(pixels),
    }


def depth_fields(depth_m: NDArray[np.float32], millimetres: bool = False) -> Fields:
    """A depth Image after REP 118: 32FC1 metres, or 16UC1 millimetres with 0 for all that they cannot hold."""
    if not millimetres:
        return image_fields(depth_m)
    depth_mm = np.rint(depth_m.clip(0, 100) * np.float32(1000))
    fits = (depth_mm > 0) & (depth_mm <= np.iinfo(np.uint16).max)
    return image_fields(np.where(fits, depth_mm, 0).astype(np.uint16)) | {"encoding": "16UC1"}


def _look_up(name: str, encodings: dict[str, _Encoding]) -> _Encoding:
    if name not in encodings:
        raise SynLFError(f"The image's encoding {name!r} is not supported. Publish one of: {', '.join(encodings)}.")
    return encodings[name]


def _view(message: Any, encoding: _Encoding, calibration: Calibration | None = None) -> NDArray[Any]:
    stored = np.dtype(encoding.dtype).newbyteorder(">" if message.is_bigendian else "<")
    height, width, step = message.height, message.width, message.step
    row_bytes = width * encoding.channels * stored.itemsize
    data = np.frombuffer(message.data, np.uint8)
    what = f"The {width}x{height} {message.encoding} image"
    if height * width == 0:
        raise SynLFError(f"{what} is empty. Check the camera driver.")
    if step < row_bytes:
        raise SynLFError(f"{what} has a step of {step} bytes, but a row takes {row_bytes}. Check the camera driver.")
    if data.size < height * step:
        raise SynLFError(f"{what} has {data.size} bytes of data, but needs {height * step}. Check the camera driver.")
    rows = data[: height * step].reshape(height, step)
    if calibration and (pixel_bytes := wider_pixel_bytes(rows, width, row_bytes // width, calibration)):
        raise SynLFError(
            f"{what} really has {8 * pixel_bytes:.0f} bits a pixel: its step of {step} bytes is not padding, since the "
            "lenslet grid shows only when it is read that way. Make the driver's encoding match the camera's pixel "
            "format, unpacked."
        )
    pixels = np.ascontiguousarray(rows[:, :row_bytes]).view(stored)
    pixels = np.require(pixels, encoding.dtype, "A")  # in a mapped bag, they may start at any address
    return pixels if encoding.channels == 1 else pixels.reshape(height, width, -1)


def _decompress(message: Any) -> Frame:
    data = bytes(message.data)
    if not data.startswith(_PNG_SIGNATURE):
        raise SynLFError(
            f"The compressed image ({message.format!r}) is not a PNG. Lossy compression destroys lenslet data:"
            " set the transport's format to png, or send raw images."
        )
    # image_transport writes the format as "<encoding>; png compressed <stored encoding>".
    source = _RAW_ENCODINGS.get(message.format.split(";")[0])
    return Frame(decode_image(data, "The compressed image"), source.bayer if source else None)
