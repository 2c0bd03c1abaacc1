"""The one error that users are meant to read."""


class SynLFError(ValueError):
    """Bad input. The message names the file, the cause and the remedy."""
