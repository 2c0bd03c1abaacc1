"""Metric depth from one light-field camera. Nothing in this package imports ROS."""

from typing import TYPE_CHECKING, Any

from synlf_core.errors import SynLFError

if TYPE_CHECKING:
    from synlf_core.inference.pipeline import DepthPipeline

__all__ = ["DepthPipeline", "SynLFError"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `synlf --help` and the calibration node should not pay.
    if name == "DepthPipeline":
        from synlf_core.inference.pipeline import DepthPipeline

        return DepthPipeline
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
