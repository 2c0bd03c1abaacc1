"""`synlf bench`"""

import argparse
import json
import tempfile
from pathlib import Path

from synlf_core.cli.options import add_device
from synlf_core.errors import SynLFError

SECTIONS = ("models", "sgbm", "scaling", "parts")
MODELS = ("fast", "accurate", "paper")
REPORT_START = b'{\n  "machine": [\n'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="the sections to run")
    parser.add_argument(
        "--model",
        nargs="+",
        default=MODELS,
        help=f"names or files; speeds are compared with paper's, if it is one (default: {' '.join(MODELS)})",
    )
    parser.add_argument(
        "--size", type=int, nargs=2, default=(768, 1024), metavar=("ROWS", "COLUMNS"), help="(default: 768 1024)"
    )
    parser.add_argument("--captures", type=Path, help="light fields with a true depth, on which to score SGBM")
    parser.add_argument("--out", type=Path, default=Path("synlf-bench.json"), help="(default: synlf-bench.json)")
    add_device(parser)
    parser.set_defaults(run=run)


def _line(row: dict[str, object]) -> str:
    def cell(value: object) -> str:
        return f"{value:.{0 if value >= 100 else 2}f}" if isinstance(value, float) else str(value)

    return "  " + ", ".join(f"{name} {cell(value)}" for name, value in row.items())


def _is_report_or_empty(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(REPORT_START)) in (b"", REPORT_START)


def run(args: argparse.Namespace) -> None:
    from synlf_core.benchmark.suite import Suite
    from synlf_core.io.atomic import write_bytes
    from synlf_core.io.outputs import foreign_file

    if not 32 <= min(args.size) <= max(args.size) <= 1400:
        raise SynLFError(f"--size is {args.size}. Give rows and columns from 32 to 1400.")
    if args.out.exists() and not (args.out.is_file() and _is_report_or_empty(args.out)):
        raise foreign_file(args.out)
    with tempfile.TemporaryDirectory(prefix="synlf-") as scratch:
        suite = Suite(Path(scratch), tuple(args.size), args.model, args.device, args.captures)
        report = {"machine": [suite.machine()]}
        print(f"machine\n{_line(report['machine'][0])}")
        for section in args.only:
            print(section, flush=True)
            for row in getattr(suite, section)():
                print(_line(row), flush=True)
                report.setdefault(section, []).append(row)
                write_bytes(args.out, json.dumps(report, indent=2).encode())
    print(f"Wrote {args.out}.")
