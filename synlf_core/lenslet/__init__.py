"""From a raw lenslet frame to a light field."""

from synlf_core.lenslet.decoder import LensletDecoder

__all__ = ["LensletDecoder"]
