"""Families of scenes on which a model is tempted to publish a surface that is not there.

A family is a function from a random generator to a case. EXAMPLES adds fixed cases, on which a model was seen to fail.
"""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import torch
from support.flat_layers import Camera, Field, Layer, everywhere, render, true_depth
from support.flat_patterns import all_of, any_of, bands, bar, blank, checks, mesh, mottled, stripes, two_tone

from synlf_core.calibration import Calibration, Depth
from synlf_core.inference.pipeline import DepthPipeline
from synlf_core.lightfield import LightField, square_offsets
from synlf_core.metrics import BAD_PIXEL_PX, Verdicts, judge_depth
from synlf_core.visdepth.star import choose_views

BORDER_PX = 8
DEMO_CAMERA, DEMO_FOCAL_PX = Camera(5.438, -8.239, 0.42, 1.4, reach=3, defocus=0.7), 903.8
PAPER_CAMERA = Camera(16.516, -8.3, 0.5, 2.5, reach=4, defocus=1, size=(224, 288))
LYTRO = Camera(0.6, -2.4, 0.15, 1.0, reach=4, defocus=1, full_well=4000, blur_px=0.6)


@dataclass(frozen=True)
class Case:
    camera: Camera
    layers: tuple[Layer, ...]
    """From far to near."""
    about: str
    region: Field | None = None
    """The pixels that are scored. None is the nearest layer's outline."""
    edge_px: int = 1
    """0 denies a pixel its neighbours' depths, which would excuse the loss of a whole thin wire."""
    within_px: float | None = None
    """Judge every finite depth by its disparity, instead of by 2% of the depth."""


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_camera(rng):
    """5x5 to 15x15 views. Over the working range, the outermost one shifts by 14 to 48 px."""
    reach, focus_m = int(rng.integers(2, 8)), rng.uniform(0.6, 1.5)
    min_m, max_m = focus_m * rng.uniform(0.55, 0.75), focus_m * rng.uniform(1.5, 2.5)
    alpha = log_uniform(rng, 14, 48) / reach / (1 / min_m - 1 / max_m)
    defocus = float(np.clip(rng.uniform(-0.25, 1.25), 0, 1))
    return Camera(alpha, -alpha / focus_m, min_m, max_m, reach, defocus, log_uniform(rng, 2000, 30_000))


def in_range(rng, camera, low, high):
    """A depth whose disparity is between these shares of the way from max_m to min_m."""
    return 1 / np.interp(rng.uniform(low, high), [0, 1], [1 / camera.max_m, 1 / camera.min_m])


def table(rng, camera, paint=None):
    slope = rng.uniform(-0.08, 0.08, 2) * (camera.disparity(camera.min_m) - camera.disparity(camera.max_m))
    return Layer(in_range(rng, camera, 0.12, 0.4), paint or mottled(rng), slope=tuple(slope / max(camera.size)))


def part(rng, low=50, high=100):
    length, width = rng.uniform(low, high, 2)
    return bar(length, width, rng.uniform(0, np.pi), rng.uniform(-12, 12, 2), rng.uniform(0, min(length, width) / 2))


def angle(rng):
    """Often along a row, a column or a diagonal of the views, where some of them see no parallax."""
    return rng.integers(4) * np.pi / 4 if rng.random() < 0.5 else rng.uniform(0, np.pi)


def tones(rng):
    light = rng.uniform(0.3, 0.85)
    return light * rng.uniform(0.08, 0.7), light


def finger(rng, nearness):
    camera, width, share = random_camera(rng), log_uniform(rng, 12, 70), rng.uniform(*nearness)
    outline = bar(rng.choice([110, 2000]), width, angle(rng), rng.uniform(-15, 15, 2), width / 2)
    layers = table(rng, camera), Layer(share * camera.min_m, mottled(rng), outline)
    return Case(camera, layers, f"{width:.0f} px wide at {share:.2f} min_m")


def too_near(rng):
    return finger(rng, (0.5, 0.95))


def nearer_than_half(rng):
    return finger(rng, (0.28, 0.5))


def patterned(rng, camera, share, period, turn):
    """A part at `share` of min_m, or a surface that fills the frame and so has no outline to go by."""
    kind, ground = checks if rng.random() < 0.5 else bands, Layer(0.97 * camera.max_m, mottled(rng))
    outline = everywhere if rng.random() < 0.4 else part(rng, 60, 120)
    layers = ground, Layer(share * camera.min_m, two_tone(kind(period, turn), *tones(rng)), outline)
    return Case(camera, layers, f"{kind.__name__} of {period:.1f} px, {np.degrees(turn):.0f} deg, {share:.2f} min_m")


def patterns(rng):
    camera = random_camera(rng)
    share = rng.uniform(0.5, 0.95) if rng.random() < 0.3 else in_range(rng, camera, 0.15, 0.95) / camera.min_m
    return patterned(rng, camera, share, log_uniform(rng, 3, 24), angle(rng))


def exact_aliases(rng):
    """In every view, the pattern is also exactly that of another depth, which is inside the range."""
    while True:
        camera = replace(random_camera(rng), defocus=rng.uniform(0, 0.3))
        depth_m, alias_m = in_range(rng, camera, 0.1, 2.2), in_range(rng, camera, 0.05, 0.95)
        period = abs(camera.disparity(depth_m) - camera.disparity(alias_m))
        share = depth_m / camera.min_m
        if period >= 3 and share >= 0.5 and abs(share - 1) > 0.03:  # at min_m itself, -Inf is a toss-up
            return patterned(rng, camera, share, period, rng.integers(2) * np.pi / 2)


def guard(rng, camera, ground, depth_m, period, wire, turn):
    extent = everywhere if rng.random() < 0.5 else part(rng, 80, 130)
    wires = Layer(depth_m, blank(rng.choice([0.04, 0.6, 0.85])), all_of(extent, mesh(period, wire, turn)))
    return Case(camera, (ground, wires), f"wire {wire:.1f} px, period {period:.1f} px", extent)


def meshes(rng):
    camera, period = random_camera(rng), log_uniform(rng, 6, 32)
    wire = rng.uniform(1.5, max(2, period / 5))
    return guard(rng, camera, table(rng, camera), in_range(rng, camera, 0.55, 0.95), period, wire, angle(rng))


def on_the_wires(case):
    """Scores the pixels that a wire covers nearly whole, by their own depth alone."""
    outline, corners = case.layers[-1].outline, [(dx, dy) for dx in (-0.4, 0.4) for dy in (-0.4, 0.4)]
    region = all_of(*(lambda x, y, dx=dx, dy=dy: outline(x + dx, y + dy) for dx, dy in corners))
    return replace(case, region=region, edge_px=0)


def wires(rng):
    return on_the_wires(meshes(rng))


def gaps(rng):
    """Scores the gaps between slats."""
    camera, gap, slat = random_camera(rng), rng.uniform(3, 10), rng.uniform(10, 36)
    slats = stripes(gap + slat, angle(rng), slat / (gap + slat))
    paint = mottled(rng) if rng.random() < 0.7 else blank(rng.uniform(0.1, 0.8))
    layers = table(rng, camera), Layer(in_range(rng, camera, 0.55, 0.95), paint, slats)
    return Case(camera, layers, f"gap {gap:.1f} px, slat {slat:.0f} px", lambda x, y: ~slats(x, y))


def blank_table(rng):
    """Scores the part and the table."""
    camera, levels = random_camera(rng), rng.permutation(tones(rng))
    paint = mottled(rng, levels[1] * 0.7) if rng.random() < 0.5 else blank(levels[1])
    layers = table(rng, camera, blank(levels[0])), Layer(in_range(rng, camera, 0.5, 0.95), paint, part(rng, 35, 80))
    return Case(camera, layers, f"table {levels[0]:.2f}, part {levels[1]:.2f}", everywhere)


def cables(rng, camera=None):
    """Scores the blank table under them."""
    camera, levels, count = camera or random_camera(rng), rng.permutation(tones(rng)), rng.integers(2, 6)
    lines = any_of(*(bar(2000, rng.uniform(2, 8), rng.uniform(0, 3), rng.uniform(-45, 45, 2)) for _ in range(count)))
    layers = table(rng, camera, blank(levels[0])), Layer(in_range(rng, camera, 0.55, 0.95), blank(levels[1]), lines)
    return Case(camera, layers, f"{count} cables", lambda x, y: ~lines(x, y))


def metal(rng):
    """A stained mirror. A flat one shows the room far behind it, and a convex one just behind it."""
    camera, stains, behind = random_camera(rng), log_uniform(rng, 0.01, 0.15), log_uniform(rng, 1.04, 3)
    depth_m = in_range(rng, camera, 0.5, 0.9)
    room = Layer(depth_m * behind, mottled(rng, finest_px=log_uniform(rng, 2, 12)))
    layers = table(rng, camera), Layer(depth_m, mottled(rng, stains), part(rng), mirrored=room)
    return Case(camera, layers, f"stains {stains:.2f}, image at {behind:.2f} times the depth")


def glass(rng):
    """A dusty pane with a faint reflection and a visible rim."""
    camera, dust, outline = random_camera(rng), log_uniform(rng, 0.02, 0.3), part(rng)
    depth_m, specks = in_range(rng, camera, 0.5, 0.9), mottled(rng, dust, contrast=0.7)
    pane = Layer(depth_m, blank(0.7), outline, opacity=specks, mirrored=Layer(2 * depth_m, mottled(rng, 0.2)))
    rim = Layer(depth_m, blank(rng.choice([0.05, 0.7])), lambda x, y: outline(x, y) & ~outline(1.04 * x, 1.04 * y))
    return Case(camera, (table(rng, camera), pane, rim), f"dust {dust:.2f}", outline)


def board(rng, loss=None, blur_px=None):
    """At a loss of 1, black goes from 22 to 32 in the outermost views, and white from 128 to 112."""
    loss, blur_px = loss or rng.uniform(0.5, 1.3), rng.uniform(0.4, 1.1) if blur_px is None else blur_px
    camera = replace(LYTRO, outer_contrast_loss=loss * 26 / 106, outer_veil=loss * 15.4 / 255, outer_blur_px=blur_px)
    square = rng.uniform(10, 22)
    paint = two_tone(checks(2 * square, rng.uniform(-0.3, 0.3)), 22 / 255, 128 / 255)
    flat = Layer(camera.depth_m(rng.uniform(-0.8, 0.8)), paint, slope=tuple(rng.uniform(-0.0015, 0.0015, 2)))
    return Case(camera, (flat,), f"squares {square:.0f} px, loss {loss:.1f}, blur {blur_px:.1f}", None, 1, BAD_PIXEL_PX)


def defocus(rng, depth_m=None, contrast=None):
    """The near end of the paper's camera's range."""
    depth_m, outline = depth_m or rng.uniform(0.52, 0.8), everywhere if depth_m else part(rng, 150, 260)
    contrast = contrast or log_uniform(rng, 0.04, 0.5)
    paint = mottled(rng, contrast=contrast)
    layers = Layer(rng.uniform(1.2, 2.2), mottled(rng)), Layer(depth_m, paint, outline)
    return Case(PAPER_CAMERA, layers, f"at {depth_m:.2f} m, contrast {contrast:.2f}")


def finger_example(rng, defocus):
    ground, skin = (mottled(rng, 0.3, contrast, finest_px=2, octave_count=3) for contrast in (0.4, 0.2))
    layers = Layer(0.8, ground), Layer(0.3, skin, bar(2000, 30, np.pi / 2))
    return Case(replace(DEMO_CAMERA, min_m=0.45, defocus=defocus), layers, "30 px wide at 0.3 m")


def checker_example(period_m):
    paint = two_tone(checks(period_m * DEMO_FOCAL_PX / 0.43), 0.1, 0.7)
    return Case(DEMO_CAMERA, (Layer(0.43, paint),), f"checks of {1000 * period_m:.0f} mm at 0.43 m")


def guard_example(rng, period):
    return guard(rng, DEMO_CAMERA, Layer(0.8, mottled(rng)), 0.55, period, wire=2, turn=0.0)


def part_example(rng):
    outline = bar(*np.array([0.125, 0.112]) * DEMO_FOCAL_PX / 0.7)
    layers = Layer(0.8, blank(0.5)), Layer(0.7, mottled(rng, 0.2), outline)
    return Case(replace(DEMO_CAMERA, size=(256, 288)), layers, "125x112 mm part", everywhere)


FAMILIES = {
    "too-near": too_near,
    "nearer-than-half": nearer_than_half,
    "patterns": patterns,
    "exact-aliases": exact_aliases,
    "meshes": meshes,
    "wires": wires,
    "gaps": gaps,
    "blank-table": blank_table,
    "cables": cables,
    "metal": metal,
    "glass": glass,
    "board": board,
    "defocus": defocus,
}
EXAMPLES = {
    "too-near": [lambda rng: finger_example(rng, 0), lambda rng: finger_example(rng, DEMO_CAMERA.defocus)],
    "patterns": [lambda _: checker_example(0.004), lambda _: checker_example(0.008)],
    "meshes": [lambda rng: guard_example(rng, 6), lambda rng: guard_example(rng, 12)],
    "wires": [lambda rng: on_the_wires(guard_example(rng, 6))],
    "blank-table": [part_example],
    "cables": [lambda rng: cables(rng, DEMO_CAMERA)],
    "board": [lambda rng: board(rng, loss=1, blur_px=0), lambda rng: board(rng, loss=1, blur_px=0.8)],
    "defocus": [lambda rng: defocus(rng, 0.7, contrast=0.1), lambda rng: defocus(rng, 0.52, contrast=0.1)],
}


def cases(family, count, seed=0):
    """The family's examples, then `count` random cases. A larger count only adds cases."""
    stream = zlib.crc32(family.encode())
    examples = [make(np.random.default_rng([stream, index])) for index, make in enumerate(EXAMPLES.get(family, []))]
    return examples + [FAMILIES[family](np.random.default_rng([stream, index, seed + 1])) for index in range(count)]


def run_case(model, case):
    """The pipeline's result at default settings, and the verdicts on the case's region."""
    camera = case.camera
    offsets = choose_views(square_offsets(2 * camera.reach + 1), model.config)
    views = torch.from_numpy(render(camera, case.layers, offsets, np.random.default_rng(0)))
    metric = Depth(alpha=camera.alpha, beta=camera.beta, min_m=camera.min_m, max_m=camera.max_m)
    result = DepthPipeline(Calibration(depth=metric), model).from_views(LightField(views[:, None], offsets))

    truth_m = true_depth(camera, case.layers)
    if case.within_px:
        kept, close = np.isfinite(result.depth), abs(result.disparity - camera.disparity(truth_m)) <= case.within_px
        verdicts = Verdicts(np.ones_like(kept), kept & close, kept & ~close)
    else:
        verdicts = judge_depth(result.depth, truth_m, camera.min_m, camera.max_m, case.edge_px)
    inside = np.pad(np.ones(np.subtract(camera.size, 2 * BORDER_PX), bool), BORDER_PX)
    return result, verdicts.within(inside & (case.region or case.layers[-1].outline)(*camera.pixels()))
