"""One way in to every layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import overload

from synlf_core.datasets import hypersim, rgbd
from synlf_core.datasets.rgbd_frame import RgbdFrame
from synlf_core.errors import SynLFError


@dataclass(frozen=True)
class StoredFrames(Sequence[RgbdFrame]):
    """Reads a frame each time that it is asked for. Unknown depths are NaN."""

    paths: tuple[Path, ...]
    """Of the colour images."""
    readers: tuple[Callable[[], RgbdFrame], ...]

    def __len__(self) -> int:
        return len(self.paths)

    @overload
    def __getitem__(self, index: int) -> RgbdFrame: ...
    @overload
    def __getitem__(self, index: slice) -> "StoredFrames": ...
    def __getitem__(self, index: int | slice) -> "RgbdFrame | StoredFrames":
        if isinstance(index, slice):
            return StoredFrames(self.paths[index], self.readers[index])
        return self.readers[index]()


def open_rgbd(path: Path | str) -> StoredFrames:
    """The frames in a folder and its subfolders, in order of name; or the one frame whose colour image is `path`."""
    path = Path(path).expanduser().absolute()
    if not path.exists():
        raise SynLFError(f"{path}: no such file or folder. Give a folder of RGB-D frames, or one frame's colour image.")
    files = _files_below(path) if path.is_dir() else sorted(path.parent.iterdir())
    wanted = files if path.is_dir() else [path]
    readers = hypersim.find_frames(wanted) or rgbd.find_frames(wanted, files)
    if not readers:
        raise SynLFError(
            f"{path}: no RGB-D frame here. A frame is NAME.png or NAME.jpg with NAME.npz or NAME_depth.png beside "
            "it, or a Hypersim frame.IIII.color.hdf5 with its depth_meters file."
        )
    return StoredFrames(tuple(readers), tuple(readers.values()))


def _files_below(folder: Path, ancestors: tuple[Path, ...] = ()) -> list[Path]:
    """Follows links, with which a subset of a large dataset is usually put together, but not in a circle."""
    if folder.resolve() in ancestors:
        return []
    files = []
    for path in sorted(folder.iterdir()):
        if not path.name.startswith("."):
            files += _files_below(path, (*ancestors, folder.resolve())) if path.is_dir() else [path]
    return files
