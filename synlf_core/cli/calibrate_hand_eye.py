"""`synlf calibrate hand-eye`"""

import argparse
from pathlib import Path
from statistics import fmean

from synlf_core.cli.calibrate_options import add_board, add_calibration, board_of, calibration_of
from synlf_core.cli.calibrate_results import print_skipped
from synlf_core.cli.options import add_device
from synlf_core.errors import SynLFError, naming


def add_parser(steps: argparse._SubParsersAction) -> None:
    parser = steps.add_parser("hand-eye", help="the camera's pose on the arm, from captures of a fixed board")
    parser.add_argument(
        "poses", type=Path, metavar="CSV", help="image,x,y,z,qx,qy,qz,qw: the flange in the base frame, in metres"
    )
    add_calibration(parser)
    add_board(parser)
    parser.add_argument("--flange-frame", required=True, metavar="NAME", help="the TF frame whose poses these are")
    parser.add_argument("--camera-frame", required=True, metavar="NAME", help="the frame_id of the camera's images")
    add_device(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from pydantic import ValidationError
    from scipy.spatial.transform import Rotation

    from synlf_core.calibration import Mount, save_calibration
    from synlf_core.calibration.document import explain
    from synlf_core.device import choose_device
    from synlf_core.fitting.board_detection import find_boards
    from synlf_core.fitting.flange_poses import read_flange_poses
    from synlf_core.fitting.hand_eye import fit_hand_eye
    from synlf_core.lenslet import LensletDecoder

    calibration, board, flanges = calibration_of(args), board_of(args), read_flange_poses(args.poses)
    if calibration.camera is None:
        raise SynLFError(f"{args.calibration}: it has no camera section. Run `synlf calibrate board` first.")
    if board.looks_the_same_upside_down:
        raise SynLFError("This board looks the same upside down. Use one with odd by even squares, or a ChArUco board.")
    try:
        frames = {"parent_frame": args.flange_frame.lstrip("/"), "child_frame": args.camera_frame.lstrip("/")}
        mount = Mount(**frames, translation_m=(0, 0, 0), rotation_xyzw=(0, 0, 0, 1))
    except ValidationError as error:
        raise SynLFError(f"{explain(error)}. Correct --flange-frame or --camera-frame.") from None

    sightings = find_boards(LensletDecoder(calibration, choose_device(args.device)), board, list(flanges))
    with naming(args.poses):
        fit = fit_hand_eye(calibration.camera, sightings.corners, flanges)
    turn, translation_m = Rotation.from_matrix(fit.camera_in_flange[:3, :3]), fit.camera_in_flange[:3, 3]
    mount = mount.replace(translation_m=tuple(translation_m.round(6)), rotation_xyzw=tuple(turn.as_quat().round(9)))
    save_calibration(calibration.replace(mount=mount), args.calibration)

    print_skipped(sightings.skipped)
    print("Mount: at ({:.1f}, {:.1f}, {:.1f}) mm".format(*1000 * translation_m), f"in {mount.parent_frame}.")
    print("Error in the board's place on each capture when it is left out of the fit:")
    for path, error_m in fit.held_out_m.items():
        print(f"  {1000 * error_m:6.1f} mm  {path}")
    print(f"Mean held-out error: {1000 * fmean(fit.held_out_m.values()):.1f} mm.")
    print(f"Wrote {args.calibration}.")
