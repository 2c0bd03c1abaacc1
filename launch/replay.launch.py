"""Plays a bag through the live nodes on simulated time. Takes depth.launch.py's arguments too."""

from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration

HERE = Path(__file__).parent


def replay(context: LaunchContext) -> list[Action]:
    def argument(name: str, default: str | None = None) -> str:
        return LaunchConfiguration(name, default=default).perform(context)

    def absolute(topic: str) -> str:
        return str(Path("/", argument("namespace", ""), topic))

    bag = Path(argument("bag")).expanduser()
    if not bag.exists():
        raise FileNotFoundError(f"{bag}: no such bag. Give its folder or its file.")
    from_file = bool(argument("calibration_file", ""))
    image = absolute(argument("image", "image_raw"))
    # Only the inputs: outputs that were recorded too would mingle with the new ones.
    topics = [image, f"{image}/compressed", "/tf", "/tf_static", *([] if from_file else [absolute("calibration")])]
    options = ["--rate", argument("rate"), "--delay", argument("delay")]
    options += ["--loop"] if IfCondition(argument("loop")).evaluate(context) else []
    return [
        IncludeLaunchDescription(
            str(HERE / "depth.launch.py"),
            launch_arguments=[("use_sim_time", "true"), ("calibration_node", str(from_file))],
        ),
        ExecuteProcess(
            cmd=["ros2", "bag", "play", str(bag), "--clock", *options, "--topics", *topics], output="screen"
        ),
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "bag", description="Its recorded calibration is used unless calibration_file is set."
            ),
            DeclareLaunchArgument("rate", default_value="1.0", description="Slow it down if frames are dropped."),
            DeclareLaunchArgument("delay", default_value="10", description="Seconds for the model to load first."),
            DeclareLaunchArgument("loop", default_value="false", description="Play it again and again."),
            OpaqueFunction(function=replay),
        ]
    )
