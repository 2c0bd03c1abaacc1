"""`synlf calibrate print`"""

import argparse
from pathlib import Path

from synlf_core.cli.calibrate_options import add_board, board_of
from synlf_core.errors import SynLFError

SQUARE_PX = 240
INCH_M = 0.0254


def add_parser(steps: argparse._SubParsersAction) -> None:
    parser = steps.add_parser("print", help="a board to print, as a PDF at its true size")
    add_board(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="PDF")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from PIL import Image

    from synlf_core.io.outputs import output_file

    board = board_of(args)
    if args.out.suffix.lower() != ".pdf":
        raise SynLFError(f"{args.out}: the board is written as a PDF. End the name with .pdf.")
    with output_file(args.out) as scratch:
        Image.fromarray(board.draw(SQUARE_PX) > 127).save(scratch, resolution=SQUARE_PX * INCH_M / board.square_m)
    width_mm, height_mm = (args.square_mm * (count + 2) for count in args.squares)
    print(f"Wrote {args.out}, {width_mm:g} by {height_mm:g} mm with its margin. Print it at 100%, and measure it.")
