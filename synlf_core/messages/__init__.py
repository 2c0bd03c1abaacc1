"""The layouts of ROS messages, with no ROS import, so that the nodes and the bag tool share one copy.

Readers take any object with the message's attributes. Writers return `Fields`.
"""

from synlf_core.messages.calibration import DEFINITIONS, calibration_fields, read_calibration, require_metric
from synlf_core.messages.fields import Fields
from synlf_core.messages.geometry import camera_info_fields, cloud_fields, transform_fields
from synlf_core.messages.images import Frame, depth_fields, image_fields, read_depth, read_frame
from synlf_core.messages.outputs import OUTPUTS, OutputSettings, planning_cloud

__all__ = [
    "DEFINITIONS",
    "OUTPUTS",
    "Fields",
    "Frame",
    "OutputSettings",
    "calibration_fields",
    "camera_info_fields",
    "cloud_fields",
    "depth_fields",
    "image_fields",
    "planning_cloud",
    "read_calibration",
    "read_depth",
    "read_frame",
    "require_metric",
    "transform_fields",
]
