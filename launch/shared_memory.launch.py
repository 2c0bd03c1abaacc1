"""Gives every process launched after it the shared-memory profile, unless the user has a profile of their own."""

from pathlib import Path

from ament_index_python import get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction, SetEnvironmentVariable

VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")  # Fast DDS 3, and 2


def set_profile(context: LaunchContext) -> list[Action]:
    if any(context.environment.get(name) for name in VARIABLES):
        return []
    profile = Path(get_package_share_directory("synlf_ros"), "config", "shared_memory.xml")
    return [SetEnvironmentVariable(name, str(profile)) for name in VARIABLES]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([OpaqueFunction(function=set_profile)])
