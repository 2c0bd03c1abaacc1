"""The one error that users are meant to read."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# PyTorch, OpenCV and the loader raise general errors, which only their words tell apart.
NO_MEMORY_WORDS = (
    "out of memory",
    "allocate memory",
    "insufficient memory",
    "bad_alloc",
    "alloc_failed",
    "failed to map segment",
)


class SynLFError(ValueError):
    """Bad input. The message names the file, the cause and the remedy."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put a file's name before the errors of code that sees only its contents."""
    try:
        yield
    except SynLFError as error:
        raise SynLFError(f"{source}: {error}") from error


def is_out_of_memory(error: BaseException) -> bool:
    """On the host or the GPU."""
    if isinstance(error, SynLFError) or (isinstance(error, OSError) and error.errno):  # these quote users' names
        return getattr(error, "errno", None) == errno.ENOMEM
    return isinstance(error, MemoryError) or any(words in str(error).lower() for words in NO_MEMORY_WORDS)


def describe_os_error(error: OSError) -> str:
    """The file, the cause and the remedy."""
    where = f"{error.filename}: " if error.filename else ""
    remedy = "Make room, or write to another disk" if error.errno in NO_ROOM else "Check the path and its permissions"
    return f"{where}{error.strerror or error}. {remedy}."
