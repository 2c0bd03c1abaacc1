"""A camera on a swaying arm over the tabletop: the one source of the demo, the demo bag and the simulated node."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from synlf_core.calibration import Mount
from synlf_core.simulation.camera import SimulatedCamera
from synlf_core.simulation.optics import Optics
from synlf_core.simulation.scene import pose
from synlf_core.simulation.sensor import Sensor
from synlf_core.simulation.tabletop import tabletop, tabletop_viewpoint

BASE_FRAME, FLANGE_FRAME, OPTICAL_FRAME = "base_link", "tool0", "synlf_optical_frame"
CAMERA_ON_FLANGE = pose((0.0, -0.06, 0.09), (-10, 0, 0))


@dataclass(frozen=True)
class SimulatedFrame:
    raw: np.ndarray
    true_depth_m: np.ndarray
    flange: Mount
    """The flange's pose in the arm's base frame, which is the middle of the tabletop with z up."""


class MovingTabletop:
    """`columns` is the depth image's width; a frame's cost grows as its square."""

    def __init__(self, columns: int = 192) -> None:
        self.camera = SimulatedCamera(Optics(lenslets=(columns * 3 // 4, columns)), Sensor("rggb"))
        self.scene = tabletop()
        mount = _link(FLANGE_FRAME, OPTICAL_FRAME, CAMERA_ON_FLANGE)
        self.calibration = self.camera.true_calibration().replace(mount=mount)

    def frame(self, time_s: float) -> SimulatedFrame:
        """The same time always gives the same frame."""
        camera_pose = tabletop_viewpoint(time_s)
        return SimulatedFrame(
            self.camera.capture(self.scene, camera_pose, seed=round(abs(time_s) * 1000)),
            self.camera.true_depth(self.scene, camera_pose),
            _link(BASE_FRAME, FLANGE_FRAME, camera_pose @ np.linalg.inv(CAMERA_ON_FLANGE)),
        )


def _link(parent: str, child: str, child_pose: np.ndarray) -> Mount:
    rotation = Rotation.from_matrix(child_pose[:3, :3]).as_quat()
    return Mount(
        parent_frame=parent, child_frame=child, translation_m=tuple(child_pose[:3, 3]), rotation_xyzw=tuple(rotation)
    )
