"""RGB-D frames on disk, for PG-LF to turn into light fields."""

from synlf_core.datasets.frames import StoredFrames, open_rgbd
from synlf_core.datasets.holes import fill_unknown

__all__ = ["StoredFrames", "fill_unknown", "open_rgbd"]
