"""Starts calibration_node and depth_node."""

from pathlib import Path

from ament_index_python import get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, LogInfo, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

SHARE = Path(get_package_share_directory("synlf_ros"))
ARGUMENTS = {
    "calibration_file": ("", "The camera's calibration. It is reloaded when it changes."),
    "namespace": ("", "Of the nodes and their topics."),
    "image": ("image_raw", "The driver's topic."),
    "model": ("", "fast (the default), accurate, or the path of a checkpoint."),
    "device": ("", "auto (the default), cpu or cuda[:N]."),
    "on_demand": ("", "true to compute depth for the capture service only."),
    "params_file": ("", "A YAML file of further parameters for depth_node."),
    "use_sim_time": ("false", "Follow /clock."),
    "calibration_node": ("true", "false if the calibration is published from elsewhere."),
    "rviz": ("false", "Show the cloud and the images."),
    "fixed_frame": ("synlf_optical_frame", "RViz's fixed frame: the images' frame, or one that TF joins to it."),
}
NO_CALIBRATION = (
    "calibration_file is missing, so there is no depth yet. Add calibration_file:=camera.yaml, or with no camera try "
    "`ros2 launch synlf_ros demo.launch.py`."
)


def nodes(context: LaunchContext) -> list[Action]:
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    if given["params_file"] and not Path(given["params_file"]).expanduser().is_file():
        raise FileNotFoundError(f"{given['params_file']}: no such file. Check params_file.")
    files = [Path(given["params_file"]).expanduser()] if given["params_file"] else []
    clock = {"use_sim_time": IfCondition(given["use_sim_time"]).evaluate(context)}
    chosen = {name: given[name] for name in ("model", "device") if given[name]}
    mode = {"on_demand": IfCondition(given["on_demand"]).evaluate(context)} if given["on_demand"] else {}
    common = {"namespace": given["namespace"], "output": "screen"}
    unnamed = not given["calibration_file"] and IfCondition(given["calibration_node"]).evaluate(context)
    return [
        *([LogInfo(msg=NO_CALIBRATION)] if unnamed else []),
        # First: where it is not installed, launch gives up, and would leave behind nodes that it had begun to start.
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(SHARE / "config" / "synlf.rviz"), "-f", given["fixed_frame"]],
            parameters=[clock],
            condition=IfCondition(given["rviz"]),
            **common,
        ),
        Node(
            package="synlf_ros",
            executable="calibration_node",
            parameters=[clock | {"calibration_file": given["calibration_file"]}],
            condition=IfCondition(given["calibration_node"]),
            **common,
        ),
        Node(
            package="synlf_ros",
            executable="depth_node",
            parameters=[*files, clock | chosen | mode],
            remappings=[("image_raw", given["image"])],
            **common,
        ),
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=description)
                for name, (default, description) in ARGUMENTS.items()
            ),
            IncludeLaunchDescription(str(SHARE / "launch" / "shared_memory.launch.py")),
            OpaqueFunction(function=nodes),
        ]
    )
