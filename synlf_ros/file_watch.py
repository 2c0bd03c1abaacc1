"""Notices when a calibration's files have changed and come to rest."""

from pathlib import Path

from synlf_core.calibration import calibration_files

Fingerprint = list[tuple[int, ...] | None]


class FileWatch:
    """Polls, because that alike sees edits in place, renames, swapped links at any level, and network drives."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._files = calibration_files(path)
        self._seen = self._handled = self._fingerprint()

    def settled_change(self) -> bool:
        """True once for each change, at the first call that finds the files as the call before did."""
        previous, self._seen = self._seen, self._fingerprint()
        if self._seen != previous:
            self._files = calibration_files(self.path)
            return False
        changed, self._handled = self._seen != self._handled, self._seen
        return changed

    def moved_on(self) -> bool:
        """Whether the files have changed again since the last look."""
        return self._fingerprint() != self._seen

    def _fingerprint(self) -> Fingerprint:
        return [_identify(file) for file in self._files]


def _identify(file: Path) -> tuple[int, ...] | None:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
