"""A command's outputs: they appear together, and replace only what an earlier run wrote."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter

from synlf_core.errors import SynLFError
from synlf_core.io.atomic import standing_for, write_bytes
from synlf_core.io.interruption import stop_requests

RECORD = TypeAdapter(dict[str, list[str]])
"""Each output's path in the folder, with the digests of what was written there."""


@dataclass
class OutputFolder:
    """Serves one run. A file is ours if a hidden record holds its digest, so one that was edited is the user's."""

    path: Path
    recognise: Callable[[Path], Collection[str]] = lambda _: ()
    """Names the files whose contents prove them ours, for a folder that lacks its record. It may raise SynLFError."""
    record_name: str = ".synlf-outputs.json"

    @contextmanager
    def writing(self, *stale: str, stray_cause: str | None = None) -> Iterator[Path]:
        """Yield an empty folder, whose files are moved in if the block succeeds.

        Our older files that match the `stale` patterns are removed. Other files that match stay, or are refused if
        there is a `stray_cause`.
        """
        # On the same disk, so that moving takes no time and no room.
        nearest = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        with ExitStack() as stack:
            with standing_for(self.path):
                scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=nearest, prefix=".synlf-")))
            with standing_for(self.path, new := scratch / "new"):
                new.mkdir()
                yield new
                digests = {_name(file, new): _digest(file) for file in sorted(new.rglob("*")) if file.is_file()}
                for name, digest in digests.items():
                    self.refuse_foreign(name, digest)
                left = {_name(file, self.path) for pattern in stale for file in self.path.glob(pattern)} - set(digests)
                ours = set(filter(self._is_ours, left))
                if stray_cause and left - ours:
                    raise SynLFError(f"{self.path / min(left - ours)}: {stray_cause}. Give another --out.")
                self._move_in(new, scratch / "old", digests, ours)

    def refuse_foreign(self, name: str, new_digest: str | None = None) -> None:
        """`writing` does this last. Call it first too, where the work is long."""
        file = self.path / name
        if (file.exists() or file.is_symlink()) and not self._is_ours(name, new_digest):
            raise foreign_file(file)

    def _is_ours(self, name: str, new_digest: str | None = None) -> bool:
        file = self.path / name
        if file.is_symlink() or not file.is_file():
            return False
        known = [*self._record.get(name, ()), new_digest]
        return _digest(file) in known or (name not in self._record and name in self._recognised)

    @cached_property
    def _recognised(self) -> Collection[str]:
        with suppress(SynLFError):
            return self.recognise(self.path)
        return ()

    @cached_property
    def _record(self) -> dict[str, list[str]]:
        with suppress(OSError, ValueError):
            return RECORD.validate_json((self.path / self.record_name).read_bytes())
        return {}

    def _move_in(self, new: Path, old: Path, digests: dict[str, str], stale: set[str]) -> None:
        """Even `kill -9` mixes no two runs, since all the old files leave first."""
        outgoing = {name: _digest(self.path / name) for name in {*digests, *stale} if (self.path / name).exists()}
        record = {name: known for name, known in self._record.items() if (self.path / name).exists()}
        record |= {name: [digest] for name, digest in outgoing.items()}
        record |= {name: sorted({digest, outgoing.get(name, digest)}) for name, digest in digests.items()}
        moves = [(self.path / name, old / name) for name in _interleaved(outgoing)]
        moves += [(new / name, self.path / name) for name in _interleaved(digests)]
        for name in outgoing.keys() & digests.keys():
            shutil.copymode(self.path / name, new / name)
        with stop_requests() as stop, ExitStack() as undo:
            write_bytes(self.path / self.record_name, RECORD.dump_json(record, indent=1))
            for source, target in moves:
                target.parent.mkdir(parents=True, exist_ok=True)
                source.rename(target)
                undo.callback(target.rename, source)
            undo.pop_all()
        if stop.is_set():
            raise KeyboardInterrupt


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a command's one output. An empty file, as `mktemp` makes, may be replaced."""
    path = path.resolve() if path.is_symlink() else path
    folder = OutputFolder(path.parent, lambda _: () if path.stat().st_size else [path.name], f".{path.name}.synlf")
    folder.refuse_foreign(path.name)
    with folder.writing() as scratch:
        yield scratch / path.name


def foreign_file(path: Path) -> SynLFError:
    return SynLFError(
        f"{path}: is not known as an earlier run's unchanged output, so nothing was written. "
        "Give another --out, or move or delete what is there."
    )


def _name(file: Path, folder: Path) -> str:
    return file.relative_to(folder).as_posix()


def _interleaved(names: Collection[str]) -> list[str]:
    """Part of a light field in this order has gaps, so it cannot pass for a smaller one."""
    return sorted(names)[::2] + sorted(names)[1::2]


def _digest(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            digest.update(block)
    return digest.hexdigest()
