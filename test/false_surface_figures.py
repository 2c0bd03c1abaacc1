"""Prints how often a model publishes false surfaces: `python test/false_surface_figures.py MODEL [FAMILY...]`.

Beside the families of scenes, `iterations` gives the demo's error against that setting, and `real DATA` how well
disjoint views agree on the Lytro captures in DATA.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from support.false_surfaces import FAMILIES, cases, run_case
from support.view_agreement import agreement, real_light_fields

from synlf_core.cli.demo import COLUMNS
from synlf_core.evaluation.scoring import verdict_picture
from synlf_core.inference.pipeline import DepthPipeline
from synlf_core.inference.settings import DepthSettings
from synlf_core.io.images import write_image
from synlf_core.io.preview import colourise
from synlf_core.metrics import DepthErrors, VerdictCounts
from synlf_core.simulation import MovingTabletop
from synlf_core.visdepth.checkpoint import load_model

WORST_SHOWN = 3


def describe(case):
    side = 2 * case.camera.reach + 1
    return f"{side}x{side}, defocus {case.camera.defocus:.1f}, {case.about}"


def tile(case, result, verdicts, caption):
    """The centre view, the verdicts and the dense disparity over the working range."""
    ends = (case.camera.disparity(limit_m) for limit_m in (case.camera.max_m, case.camera.min_m))
    panels = np.hstack([verdict_picture(result.image, verdicts), colourise(result.disparity, *ends)])
    picture = np.pad(cv2.resize(panels, (480, 128), interpolation=cv2.INTER_AREA), ((16, 2), (0, 6), (0, 0)))
    return cv2.putText(picture, caption, (2, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.36, (255, 255, 255), 1, cv2.LINE_AA)


def family_figures(model, family, count, seed):
    """Prints the family's row, and returns a strip of its worst cases."""
    chosen = cases(family, count, seed)
    outcomes = [run_case(model, case) for case in chosen]
    counts = [VerdictCounts.of(verdicts, result.confidence) for result, verdicts in outcomes]
    right, false = (np.array([each.summary()[key] for each in counts]) for key in ("right_percent", "false_percent"))
    worst = np.argsort(-false, kind="stable")[:WORST_SHOWN]
    print(
        f"{family:17}{len(chosen):6}{right.mean():9.1f}{false.mean():9.2f}{false.max():9.2f}{(false > 0.5).sum():8}"
        f"  #{worst[0]}: {describe(chosen[worst[0]])}"
    )
    if family == "board":
        kept, off = right + false, 100 * false / np.maximum(right + false, 1e-9)
        print(f"  kept {kept.mean():.1f}% (worst {kept.min():.1f}), of them off {off.mean():.1f}% ({off.max():.1f})")
    captions = (f"{family} #{index}: {false[index]:.1f}%, {describe(chosen[index])}" for index in worst)
    tiles = [tile(chosen[index], *outcomes[index], text) for index, text in zip(worst, captions, strict=True)]
    return np.hstack(tiles + [0 * tiles[0]] * (WORST_SHOWN - len(tiles)))


def iterations(model):
    source = MovingTabletop(COLUMNS)
    frame, pipeline = source.frame(0.0), DepthPipeline(source.calibration, model)
    for count in (0, 1, 2, 4, 8, 16, 32):
        depth_m = pipeline(frame.raw, DepthSettings(iterations=count)).depth
        figures = DepthErrors.of(depth_m, frame.true_depth_m).summary()
        print(
            f"demo, iterations {count or 'default':>7}: "
            f"{figures['absrel_percent']:.3f}% error on {figures['coverage_percent']:.1f}% of the pixels"
        )


def real(model, data):
    for name, light_field in real_light_fields(data):
        print(name, *agreement(model, light_field), sep="\n  ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("names", nargs="*", metavar="FAMILY", help=f"{', '.join(FAMILIES)}, iterations or real DATA")
    parser.add_argument("--cases", type=int, default=12, help="random cases in each family, after its fixed examples")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pictures", type=Path, help="folder for worst.png, a sheet of each family's worst cases")
    args = parser.parse_args()
    model, names = load_model(args.model), args.names or [*FAMILIES, "iterations"]
    if names[0] == "real" and len(names) == 2:
        return real(model, Path(names[1]))
    if unknown := set(names) - {*FAMILIES, "iterations"}:
        parser.error(f"no family is named {min(unknown)}")
    if families := [name for name in names if name in FAMILIES]:
        print(f"{'family':17}{'cases':>6}{'right %':>9}{'false %':>9}{'worst %':>9}{'> 0.5%':>8}  worst case")
        strips = [family_figures(model, family, args.cases, args.seed) for family in families]
        if args.pictures:
            write_image(args.pictures / "worst.png", np.vstack(strips))
    if "iterations" in names:
        iterations(model)


if __name__ == "__main__":
    main()
