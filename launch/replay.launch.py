"""Plays a bag through the live nodes on simulated time. Takes depth.launch.py's arguments too."""

from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription, OpaqueFunction, TimerAction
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
    topics = [image, f"{image}/compressed", str(Path(image).with_name("camera_info")), "/tf", "/tf_static"]
    topics += [] if from_file else [absolute("calibration")]
    options = ["--rate", argument("rate"), "--read-ahead-queue-size", argument("read_ahead")]
    delay_s, loop = float(argument("delay")), IfCondition(argument("loop")).evaluate(context)
    # The player's own delay lets the nodes find it before its first frame, but it would come again with each loop.
    options += ["--loop"] if loop else ["--delay", str(delay_s)] if delay_s > 0 else []
    player = ExecuteProcess(
        cmd=["ros2", "bag", "play", str(bag), "--clock", *options, "--topics", *topics], output="screen"
    )
    return [
        IncludeLaunchDescription(
            str(HERE / "depth.launch.py"),
            launch_arguments=[("use_sim_time", "true"), ("calibration_node", str(from_file))],
        ),
        TimerAction(period=delay_s, actions=[player]) if loop else player,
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
            DeclareLaunchArgument(
                "read_ahead", default_value="16", description="Messages that the player holds in memory."
            ),
            OpaqueFunction(function=replay),
        ]
    )
