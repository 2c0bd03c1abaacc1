"""Writes that either happen whole or leave the old file alone."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from synlf_core.errors import SynLFError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same name, and move it over `path` if the block succeeds."""
    target = path.resolve()  # write through a symlink, not over it
    with ExitStack() as stack:
        with standing_for(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir=target.parent, prefix=".synlf-"))
        with standing_for(path, scratch := Path(folder, path.name)):
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)


@contextmanager
def standing_for(path: Path, scratch: Path | None = None) -> Iterator[None]:
    """Make errors name `path`: in place of `scratch`, or where they name no file, as a full disk's do not."""
    try:
        yield
    except OSError as error:
        if error.errno:
            named = scratch and error.filename
            error.filename = str(error.filename).replace(str(scratch), str(path)) if named else str(path)
        raise
    except SynLFError as error:
        if scratch:
            error.args = (str(error).replace(str(scratch), str(path)),)
        raise


def write_bytes(path: Path, data: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(data)
