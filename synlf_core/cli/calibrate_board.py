"""`synlf calibrate board`"""

import argparse
from pathlib import Path

from synlf_core.cli.calibrate_options import add_board, add_calibration, add_range, board_of, calibration_of
from synlf_core.cli.calibrate_results import print_skipped, save_depth_fit
from synlf_core.cli.options import add_device


def add_parser(steps: argparse._SubParsersAction) -> None:
    parser = steps.add_parser("board", help="the lens and metric depth, from hand-held captures of a board")
    parser.add_argument("images", type=Path, nargs="+", metavar="IMG", help="raw frames: near, far, tilted, all over")
    add_calibration(parser)
    add_board(parser)
    add_range(parser)
    add_device(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from synlf_core.device import choose_device
    from synlf_core.fitting.hand_held import fit_boards

    calibration = calibration_of(args)
    fit = fit_boards(calibration, board_of(args), args.images, choose_device(args.device))
    print_skipped(fit.skipped)
    print(
        f"Lens: corners fit to {fit.lens.residual_px:.3f} px (RMS), focal length to {fit.lens.focal_uncertainty:.2%}."
    )
    save_depth_fit(fit.depth, args)
    if calibration.mount:
        print("The mount was measured with the earlier lens. Run `synlf calibrate hand-eye` again.")
