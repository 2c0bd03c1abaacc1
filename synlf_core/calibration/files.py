"""The calibration on disk: a YAML file, and the images that it names."""

import hashlib
import os
import stat
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from ruamel.yaml.comments import CommentedMap

from synlf_core.calibration.document import IMAGE_KEYS, MAX_TEXT_BYTES, from_document, parse_document, refusing, to_text
from synlf_core.calibration.model import Calibration, EncodedImage
from synlf_core.errors import SynLFError, naming
from synlf_core.io.atomic import atomic_path
from synlf_core.io.images import read_image_bytes


def load_calibration(path: Path | str) -> Calibration:
    """Raises SynLFError, and nothing else, for a file that is missing or wrong."""
    with refusing(str(path)):
        target = _real_path(path)  # once, so that a symlink swapped meanwhile cannot mix two calibrations
        document = _read_document(target, str(path))
        with naming(path):
            images = {key: _read_image(file) for key, file in _image_paths(target, document).items()}
        return from_document(document, images, str(path))


def calibration_files(path: Path | str) -> list[Path]:
    """The files to watch: `path` and the images that it names, whether or not they exist. Never raises."""
    files = [Path(path)]
    with suppress(SynLFError), refusing(str(path)):
        files = [Path(path).expanduser()]
        files += _image_paths(_real_path(path), _read_document(files[0], str(path))).values()
    return files


def save_calibration(
    calibration: Calibration, path: Path | str, along_with: Mapping[Path, bytes] | None = None
) -> None:
    """Write it, its images and any other files together, keeping the comments of a calibration that is already there.

    A new image gets a name of its own, and the YAML moves in last, so a reader sees the old calibration or the new one.
    """
    path, document = _real_path(path), None
    with suppress(SynLFError):
        document = _read_document(path, str(path))
    names, contents = {}, dict(along_with or {})
    for key in IMAGE_KEYS:
        if image := getattr(calibration, key):
            if document and document.get(key) and _holds(path.parent / document[key], image.data):
                names[key] = str(document[key])
            else:
                file, data = _image_file(image, path, key.removesuffix("_image"))
                names[key], contents[file] = file.name, data
    with ExitStack() as staged:  # it unwinds in reverse, and only once all are written
        for file, data in {path: to_text(calibration, names, document).encode(), **contents}.items():
            staged.enter_context(atomic_path(file)).write_bytes(data)


def free_name(path: Path, is_replaceable: Callable[[Path], bool]) -> Path:
    """`path`, or the same with a number if another's file has that name."""
    names = (path if number == 1 else path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name) or is_replaceable(name))


def _real_path(path: Path | str) -> Path:
    # Path's own methods raise on an unknown ~user and on a loop of links. Opening the file says more.
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111


def _check_is_file(path: Path, source: str) -> None:
    """Reading a pipe or a device might never end."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise SynLFError(f"{source}: a folder, pipe or device, not a file. Check the path.")
    except OSError as error:
        raise SynLFError(f"{source}: {error.strerror}. Check the path and its permissions.") from None


def _read_document(path: Path, source: str) -> CommentedMap:
    _check_is_file(path, source)
    try:
        with path.open("rb") as file:
            return parse_document(file.read(MAX_TEXT_BYTES + 1), source)
    except OSError as error:
        raise SynLFError(f"{source}: {error.strerror}. Check the calibration's path and permissions.") from None


def _image_paths(path: Path, document: CommentedMap) -> dict[str, Path]:
    return {key: path.parent / document[key] for key in IMAGE_KEYS if document.get(key)}


def _read_image(path: Path) -> EncodedImage:
    _check_is_file(path, str(path))
    return EncodedImage(read_image_bytes(path), str(path))


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def _image_file(image: EncodedImage, beside: Path, role: str) -> tuple[Path, bytes]:
    data = image.data if image.data.startswith(b"\x89PNG") else EncodedImage.of(image.array).data
    name = f"{beside.stem}.{role}-{hashlib.sha256(data).hexdigest()[:8]}.png"
    return free_name(beside.with_name(name), lambda file: _holds(file, data)), data
