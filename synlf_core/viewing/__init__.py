"""Looking at clouds and fusing them into meshes, with the `open3d` extra."""

from synlf_core.errors import SynLFError

try:
    import open3d
except (ImportError, OSError) as error:
    raise SynLFError(
        f'this command needs Open3D ({error}). In the SynLF folder run `pip install ".[open3d]"`; '
        "on Debian or Ubuntu also `apt install libusb-1.0-0 libegl1 libgl1 libgomp1`."
    ) from error


def silence_open3d() -> None:
    """For our commands, which report failures themselves."""
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
