"""From a raw lenslet frame to a light field."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from synlf_core.lenslet.decoder import LensletDecoder

__all__ = ["LensletDecoder"]


def __getattr__(name: str) -> Any:
    # The decoder imports torch, which checking a calibration must do without.
    if name != "LensletDecoder":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from synlf_core.lenslet import decoder

    return decoder.LensletDecoder
