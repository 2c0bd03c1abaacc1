"""The nodes on a simulated camera that moves over a tabletop. Takes depth.launch.py's arguments too."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessIO
from launch.events.process import ProcessIO
from launch.logging import launch_config
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

HERE = Path(__file__).parent


def generate_launch_description() -> LaunchDescription:
    calibration_file = str(Path(launch_config.log_dir, "calibration.yaml"))  # new for each run, and free to edit
    camera = Node(
        package="synlf_ros",
        executable="simulated_camera_node",
        namespace=LaunchConfiguration("namespace", default=""),
        parameters=[{"write_calibration_to": calibration_file, "columns": LaunchConfiguration("columns")}],
        output="screen",
        on_exit=Shutdown(),
    )
    depth = IncludeLaunchDescription(
        str(HERE / "depth.launch.py"), launch_arguments=[("calibration_file", calibration_file)]
    )

    def once_written(output: ProcessIO) -> IncludeLaunchDescription | None:
        return depth if b"Wrote the true calibration" in output.text else None

    return LaunchDescription(
        [
            DeclareLaunchArgument("columns", default_value="192", description="The depth image's width."),
            DeclareLaunchArgument("fixed_frame", default_value="base_link", description="RViz's fixed frame."),
            IncludeLaunchDescription(str(HERE / "shared_memory.launch.py")),
            RegisterEventHandler(OnProcessIO(target_action=camera, on_stdout=once_written, on_stderr=once_written)),
            camera,
        ]
    )
