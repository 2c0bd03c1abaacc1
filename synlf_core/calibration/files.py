"""The calibration on disk: a YAML file, and the images that it names."""

import hashlib
from contextlib import suppress
from pathlib import Path

from ruamel.yaml.comments import CommentedMap

from synlf_core.calibration.document import IMAGE_KEYS, MAX_TEXT_BYTES, from_document, parse_document, to_text
from synlf_core.calibration.model import Calibration, EncodedImage
from synlf_core.errors import SynLFError
from synlf_core.io.atomic import write_bytes
from synlf_core.io.images import encode_image, read_image_bytes


def load_calibration(path: Path | str) -> Calibration:
    """Raises SynLFError, and nothing else, for a file that is missing or wrong."""
    path = Path(path).expanduser()
    target = path.resolve()  # once, so that a symlink swapped meanwhile cannot mix two calibrations
    document = _read_document(target, str(path))
    try:
        images = {key: _read_image(file) for key, file in _image_paths(target, document).items()}
    except SynLFError as error:
        raise SynLFError(f"{path}: {error}") from None
    return from_document(document, images, str(path))


def calibration_files(path: Path | str) -> list[Path]:
    """The files to watch: `path` and the images that it names, whether or not they exist. Never raises."""
    path = Path(path).expanduser()
    with suppress(SynLFError):
        return [path, *_image_paths(path.resolve(), _read_document(path, str(path))).values()]
    return [path]


def save_calibration(calibration: Calibration, path: Path | str) -> None:
    """Write atomically, keeping the comments of a calibration that is already there.

    A new image gets a name of its own and is written first, so a reader sees the old calibration or the new one.
    """
    path = Path(path).expanduser().resolve()
    document = None
    with suppress(SynLFError):
        document = _read_document(path, str(path))
    names = {}
    for key in IMAGE_KEYS:
        if image := getattr(calibration, key):
            old_name = document.get(key) if document else None
            unchanged = old_name and (path.parent / old_name).is_file() and _read_image(path.parent / old_name) == image
            names[key] = str(old_name) if unchanged else _write_image(image, path, key.removesuffix("_image"))
    write_bytes(path, to_text(calibration, names, document).encode())


def _read_document(path: Path, source: str) -> CommentedMap:
    try:
        with path.open("rb") as file:
            return parse_document(file.read(MAX_TEXT_BYTES + 1), source)
    except OSError as error:
        raise SynLFError(f"{source}: {error.strerror}. Check the calibration's path and permissions.") from None


def _image_paths(path: Path, document: CommentedMap) -> dict[str, Path]:
    return {key: path.parent / document[key] for key in IMAGE_KEYS if document.get(key)}


def _read_image(path: Path) -> EncodedImage:
    return EncodedImage(read_image_bytes(path), str(path))


def _write_image(image: EncodedImage, beside: Path, role: str) -> str:
    data = image.data if image.data.startswith(b"\x89PNG") else encode_image(image.array)
    name = f"{beside.stem}.{role}-{hashlib.sha256(data).hexdigest()[:8]}.png"
    write_bytes(beside.with_name(name), data)
    return name
