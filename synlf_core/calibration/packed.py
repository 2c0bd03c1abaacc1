"""A calibration with nothing left on disk, as a message or a bag carries it."""

import hashlib
from typing import NamedTuple

from synlf_core.calibration.document import IMAGE_KEYS, from_document, parse_document, refusing, to_text
from synlf_core.calibration.model import Calibration, EncodedImage


class PackedCalibration(NamedTuple):
    yaml: str
    white_image: bytes
    """An image file's bytes; empty if there is none."""
    dark_image: bytes
    mask_image: bytes


def pack_calibration(calibration: Calibration) -> PackedCalibration:
    images = (getattr(calibration, key) for key in IMAGE_KEYS)
    return PackedCalibration(to_text(calibration, {}), *(image.data if image else b"" for image in images))


def unpack_calibration(
    yaml: str,
    white_image: bytes = b"",
    dark_image: bytes = b"",
    mask_image: bytes = b"",
    source: str = "calibration message",
) -> Calibration:
    """The images may be any buffer of bytes. `source` stands for the message in errors."""
    buffers = dict(zip(IMAGE_KEYS, (white_image, dark_image, mask_image), strict=True))
    images = {key: EncodedImage(bytes(data), key) for key, data in buffers.items() if len(data)}
    with refusing(source):
        return from_document(parse_document(yaml, source), images, source)


def calibration_digest(calibration: Calibration) -> str:
    """Twelve hex digits that change with any value or image, but not with comments or file names."""
    text, white, dark, mask = pack_calibration(calibration)
    parts = [text.encode(), white, dark] + ([mask] if mask else [])  # reports on file hold digests with no mask
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:12]
