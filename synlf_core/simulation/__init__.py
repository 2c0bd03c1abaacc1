"""A ray-traced plenoptic camera and scenes for it. It shares no code with the decoder, so each can test the other."""

from synlf_core.simulation.camera import SimulatedCamera
from synlf_core.simulation.moving import MovingTabletop, SimulatedFrame
from synlf_core.simulation.optics import Optics
from synlf_core.simulation.scene import Scene, Solid, look_at, pose
from synlf_core.simulation.sensor import Sensor
from synlf_core.simulation.tabletop import tabletop, tabletop_viewpoint
from synlf_core.simulation.targets import image_plane, textured_plane

__all__ = [
    "MovingTabletop",
    "Optics",
    "Scene",
    "Sensor",
    "SimulatedCamera",
    "SimulatedFrame",
    "Solid",
    "image_plane",
    "look_at",
    "pose",
    "tabletop",
    "tabletop_viewpoint",
    "textured_plane",
]
