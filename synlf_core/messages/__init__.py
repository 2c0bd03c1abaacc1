"""The layouts of ROS messages, with no ROS import, so that the nodes and the bag tool share one copy.

Readers take any object with the message's attributes. Writers return `Fields`.
"""

from synlf_core.messages.fields import Fields
from synlf_core.messages.geometry import camera_info_fields, cloud_fields
from synlf_core.messages.images import Frame, depth_fields, image_fields, read_depth, read_frame
from synlf_core.messages.outputs import OUTPUTS, OutputSettings

__all__ = [
    "OUTPUTS",
    "Fields",
    "Frame",
    "OutputSettings",
    "camera_info_fields",
    "cloud_fields",
    "depth_fields",
    "image_fields",
    "read_depth",
    "read_frame",
]
