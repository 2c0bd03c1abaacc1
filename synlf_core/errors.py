"""The one error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class SynLFError(ValueError):
    """Bad input. The message names the file, the cause and the remedy."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put a file's name before the errors of code that sees only its contents."""
    try:
        yield
    except SynLFError as error:
        raise SynLFError(f"{source}: {error}") from error
