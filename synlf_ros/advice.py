"""Why an input does not arrive, as far as the ROS graph tells, and what to do about it."""

import os
from pathlib import Path

from ament_index_python import get_package_share_directory
from rclpy.qos import ReliabilityPolicy
from rclpy.utilities import get_rmw_implementation_identifier

PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")  # Fast DDS 3, and 2


def on_fast_dds() -> bool:
    return "fastrtps" in get_rmw_implementation_identifier()


def shared_memory_profile() -> Path:
    return Path(get_package_share_directory("synlf_ros"), "config", "shared_memory.xml")


def on_no_calibration(publishers: int) -> str:
    if publishers:
        remedy = "Its publisher is running, but has sent none: give calibration_node a valid calibration_file."
    else:
        remedy = "Nothing publishes one: start calibration_node in this namespace."
    return f"{remedy} With no camera, try `ros2 launch synlf_ros demo.launch.py`."


def on_missing_frames(offered: set[ReliabilityPolicy], requested: ReliabilityPolicy) -> str:
    if not offered:
        return "Nothing publishes it: start the camera driver, or remap image_raw (image:= in the launch files)."
    if requested == ReliabilityPolicy.RELIABLE:
        if ReliabilityPolicy.BEST_EFFORT in offered:
            return "Its publisher is best effort, which a reliable subscriber never hears: remove the QoS override."
        return "Its publisher is there: check that the camera is streaming."
    if not on_fast_dds():
        return (
            "If the camera is streaming, best effort is losing its large frames: make the driver reliable, or raise "
            "net.core.rmem_max and the middleware's receive buffer."
        )
    has_profile = any(map(os.environ.get, PROFILE_VARIABLES))
    return (
        "If the camera is streaming, best effort is losing its large frames, as Fast DDS does without the "
        f"shared-memory profile: set {' and '.join(PROFILE_VARIABLES)} to {shared_memory_profile()} for the driver"
        f"{'' if has_profile else ' and for this node'}, or make the driver reliable."
    )
