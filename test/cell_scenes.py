"""Path-traces robot-cell scenes for choosing settings: `python test/cell_scenes.py PHOTOGRAPHS OUT [NAME...]`.

Needs `pip install mitsuba` and LLVM 19 (DRJIT_LIBLLVM_PATH). `synlf eval OUT` scores the scenes. Of the 7x7 views, only
those on the axes and diagonals are rendered, and the rest are black.
"""

import argparse
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import cv2
import drjit as dr
import mitsuba as mi
import numpy as np
import tifffile
import yaml

mi.set_variant("llvm_ad_mono")
load = partial(mi.load_dict, parallel=False)  # a parallel load hangs in Mitsuba 3.10
Pose = mi.ScalarTransform4f

ROWS, COLUMNS, RADIUS = 192, 256, 3
MIN_M, MAX_M = 0.8, 2.0
TABLE_UP = Pose().rotate([1, 0, 0], -90)  # shapes are built with z up, and the world has y up


@dataclass(frozen=True)
class Recipe:
    solids: tuple[str, ...]
    table: str = "matte"
    extra: str = ""
    camera: tuple[float, float, float] = (1200.0, 7.2, -6.0)
    """Focal length in pixels, alpha and beta."""


RECIPES = {
    "metal": Recipe(("metal",) * 6),
    "glass": Recipe(("glass", "dusty", "matte", "glass", "dusty")),
    "blank": Recipe(("plain",) * 5, table="plain"),
    "steel-table": Recipe(("matte", "plastic", "matte"), table="metal"),
    "near": Recipe(("matte",) * 3, extra="near"),
    "cables": Recipe(("matte", "plain"), extra="cables"),
    "plastic": Recipe(("plastic",) * 6, camera=(1000.0, 6.0, -5.5)),
    "guard": Recipe(("matte", "metal", "matte", "plastic"), extra="guard", camera=(1100.0, 8.0, -7.0)),
    "mixed": Recipe(("matte", "metal", "dusty", "plain", "glass", "plastic"), camera=(1400.0, 9.5, -7.0)),
    "mixed-near": Recipe(("metal", "dusty", "plain", "matte"), extra="near", camera=(900.0, 5.5, -4.4)),
}


class Cell:
    """A random scene, and the camera that looks down on it."""

    def __init__(self, recipe, photographs, rng):
        self.recipe, self.photographs, self.rng = recipe, photographs, rng
        self.parts, self.focal_px = {}, recipe.camera[0]
        distance_m, tilt, turn = rng.uniform(1.15, 1.55), np.radians(rng.uniform(8, 50)), rng.uniform(0, 2 * np.pi)
        self.eye = distance_m * np.array([np.sin(tilt) * np.cos(turn), np.cos(tilt), np.sin(tilt) * np.sin(turn)])
        self.camera = Pose().look_at(self.eye, [0, 0, 0], [0, -1, 0])
        self.aperture = rng.uniform(0.7, 1.0)  # a view's width, in view steps
        self.add("table", self.material(recipe.table, repeats=4), type="rectangle", to_world=TABLE_UP.scale(0.7))
        for kind, place in zip(recipe.solids, rng.permutation(6), strict=False):
            self.solid(kind, (np.array([place % 3 - 1, place // 3 - 0.5]) + rng.uniform(-0.15, 0.15, 2)) * [80, 90])
        if recipe.extra:
            getattr(self, recipe.extra)()

    def photograph(self, side):
        image = cv2.imread(str(self.rng.choice(self.photographs)), cv2.IMREAD_GRAYSCALE)
        return cv2.resize((image / np.float32(255)) ** 2.2, (side, side), interpolation=cv2.INTER_AREA)

    def texture(self, low, high, repeats=1.0, side=256):
        image = max((self.photograph(side) for _ in range(3)), key=lambda each: np.median(abs(np.diff(each))))  # no sky
        values = low + (high - low) * (image / np.percentile(image, 98)).clip(0, 1)
        bitmap, scale = mi.Bitmap(values.astype(np.float32)), mi.ScalarTransform3f().scale(repeats)
        return {"type": "bitmap", "bitmap": bitmap, "raw": True, "wrap_mode": "mirror", "to_uv": scale}

    def material(self, kind, repeats=0.6):
        uniform = self.rng.uniform
        if kind == "matte":
            return {"type": "diffuse", "reflectance": self.texture(0.06, 0.8, repeats, side=384)}
        if kind == "plain":
            return {"type": "diffuse", "reflectance": uniform(0.2, 0.8)}
        if kind == "plastic":
            base = self.texture(uniform(0.03, 0.2), uniform(0.25, 0.6), repeats)
            return {"type": "roughplastic", "diffuse_reflectance": base, "alpha": uniform(0.03, 0.2)}
        if kind == "metal":
            stains = self.texture(uniform(0.45, 0.8), 0.85, repeats)
            return {"type": "roughconductor", "specular_reflectance": stains, "alpha": np.exp(uniform(-3.9, -1.4))}
        glass = {"type": "dielectric" if self.rng.random() < 0.5 else "thindielectric"}
        if kind == "glass":
            return glass
        dust = {"type": "twosided", "side": {"type": "diffuse", "reflectance": 0.7}}
        return {"type": "blendbsdf", "weight": self.texture(0.01, uniform(0.1, 0.3)), "glass": glass, "dust": dust}

    def add(self, surface, material, **shape):
        bsdf = load(material) if isinstance(material, dict) else material
        self.parts[f"{surface}_{len(self.parts)}"] = shape | {"bsdf": bsdf}

    def point(self, pixel, depth_m):
        """In the world, at this depth behind a pixel that is counted from the image's middle."""
        return np.array(self.camera @ mi.ScalarPoint3f(*(np.array(pixel) * depth_m / self.focal_px), depth_m))

    def solid(self, kind, pixel):
        uniform, material = self.rng.uniform, load(self.material(kind))
        surface, form = kind.replace("dusty", "glass"), self.rng.choice(["box", "can", "ball", "roll"])
        size, height = uniform(22, 40) * 1.3 / self.focal_px, uniform(0.04, 0.14)
        height = 2 * size if form in ("ball", "roll") else height
        ray = self.point(pixel, 1) - self.eye
        middle = self.eye + ray * (height / 2 + 2e-4 - self.eye[1]) / ray[1]
        pose = (Pose().translate(middle) @ TABLE_UP).rotate([0, 0, 1], uniform(0, 180))
        if form == "ball":
            self.add(surface, material, type="sphere", to_world=pose.scale(size))
        elif form == "box":
            self.add(surface, material, type="cube", to_world=pose.scale([size, size * uniform(0.5, 1), height / 2]))
        else:
            pose, half = (pose, height / 2) if form == "can" else (pose.rotate([1, 0, 0], 90), 1.4 * size)
            self.add(surface, material, type="cylinder", p0=[0, 0, -half], p1=[0, 0, half], radius=size, to_world=pose)
            for end in (pose, pose.rotate([1, 0, 0], 180)):
                self.add(surface, material, type="disk", to_world=end.translate([0, 0, half]).scale(size))

    def rod(self, surface, material, start, end, radius_m):
        self.add(surface, material, type="cylinder", p0=start, p1=end, radius=radius_m)

    def near(self):
        """Fingers that reach in from the sides, between half of MIN_M and MIN_M."""
        for side, depth_m in ((-1, self.rng.uniform(0.42, 0.55)), (1, self.rng.uniform(0.58, 0.76))):
            material = load(self.material("matte"))
            radius_m, rows = self.rng.uniform(13, 24) * depth_m / self.focal_px, self.rng.uniform(-70, 70, 2)
            tip = self.point((side * self.rng.uniform(20, 50), rows[0]), depth_m)
            self.rod("near", material, self.point((side * 220, rows[1]), depth_m), tip, radius_m)
            self.add("near", material, type="sphere", center=tip, radius=radius_m)

    def cables(self):
        for _ in range(6):
            material, radius_m = load(self.material("plain")), self.rng.uniform(0.001, 0.004)
            angle, depth_m = self.rng.uniform(0, np.pi), self.rng.uniform(0.85, 1.05)
            along, middle = np.array([np.cos(angle), np.sin(angle)]), self.rng.uniform(-70, 70, 2)
            bend = self.rng.uniform(-90, 90) * along[::-1] * [1, -1]
            knots = [self.point(middle + 240 * t * along + t * t * bend, depth_m) for t in np.linspace(-1, 1, 7)]
            for start, end in pairwise(knots):
                self.rod("thin", material, start, end, radius_m)

    def guard(self):
        material = load(self.material("plain"))
        depth_m, period_px = self.rng.uniform(0.85, 0.95), self.rng.uniform(20, 30)
        turn = cv2.getRotationMatrix2D((0, 0), self.rng.uniform(0, 90), 1)[:, :2]
        for axes in (turn, turn[:, ::-1]):
            for across in np.arange(-190, 190, period_px):
                ends = (self.point(axes @ [across, along], depth_m) for along in (-190, 190))
                self.rod("thin", material, *ends, 0.0011)

    def scene(self):
        room = np.hstack([self.photograph(128), self.photograph(128)])
        room = mi.Bitmap(np.dstack([0.15 + room / room.mean()] * 3).astype(np.float32))
        place = [self.rng.uniform(-1, 1), 1.9, self.rng.uniform(-1, 1)]
        lamp = {"type": "rectangle", "to_world": Pose().look_at(place, [0, 0, 0], [1, 0, 0]).scale(0.55)}
        lamp["emitter"] = {"type": "area", "radiance": self.rng.uniform(7, 12)}
        lights = {"room": {"type": "envmap", "bitmap": room}, "lamp_0": lamp}
        return load({"type": "scene", **lights, **self.parts}, optimize=False)

    def rays(self, pixel, in_pixel, on_lens):
        """Rays from a place on the lens, in view steps, that meet those of other places at the focus distance."""
        focal_px, alpha, beta = self.recipe.camera
        x, y = mi.Float(pixel % COLUMNS) - COLUMNS / 2, mi.Float(pixel // COLUMNS) - ROWS / 2
        target = mi.Point3f((x + in_pixel.x) / focal_px, (y + in_pixel.y) / focal_px, 1) * (-alpha / beta)
        origin = mi.Point3f(on_lens.x, on_lens.y, 0) * (alpha / focal_px)
        return mi.Transform4f(self.camera) @ mi.Ray3f(origin, dr.normalize(target - origin))


def truth(cell, scene):
    hit = scene.ray_intersect(cell.rays(dr.arange(mi.UInt32, ROWS * COLUMNS), mi.Point2f(0.5), mi.Point2f(0)))
    surface = np.full(ROWS * COLUMNS, "", "U8")
    for shape in scene.shapes():
        surface[np.array(hit.shape == mi.ShapePtr(shape))] = shape.id().partition("_")[0]
    depth_m = np.where(surface != "", np.array((mi.Transform4f(cell.camera.inverse()) @ hit.p).z), np.float32("nan"))
    return {"depth": depth_m.reshape(ROWS, COLUMNS), "surface": surface.reshape(ROWS, COLUMNS)}


def photograph(cell, scene, offset, samples):
    sampler = load({"type": "ldsampler", "sample_count": samples})
    sampler.set_samples_per_wavefront(samples)
    sampler.seed(dr.opaque(mi.UInt32, int(cell.rng.integers(2**31))), ROWS * COLUMNS * samples)
    pixel, in_pixel = dr.arange(mi.UInt32, ROWS * COLUMNS * samples) // samples, sampler.next_2d()
    place = mi.Point2f(*(dr.opaque(mi.Float, step) for step in offset))
    rays = cell.rays(pixel, in_pixel, place + (sampler.next_2d() - 0.5) * cell.aperture)
    tracer = load({"type": "path", "max_depth": 7 if "dusty" in cell.recipe.solids else 4})
    light = np.array(tracer.sample(scene, sampler, rays)[0]).reshape(ROWS, COLUMNS, samples)
    return cv2.GaussianBlur(np.nan_to_num(light).clip(0, 8).mean(2), (3, 3), 0.45)  # the clip tames caustics


def write_scene(cell, folder, samples):
    scene, steps = cell.scene(), range(-RADIUS, RADIUS + 1)
    views = np.zeros((len(steps), len(steps), ROWS, COLUMNS), np.float32)
    for u, v in ((u, v) for v in steps for u in steps if u * v == 0 or abs(u) == abs(v)):
        views[v + RADIUS, u + RADIUS] = photograph(cell, scene, (u, v), samples)
    views *= 0.85 / np.percentile(views[RADIUS, RADIUS], 98)
    folder.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(folder / "views.tiff", np.uint8(np.round(255 * views.clip(0, 1))).reshape(-1, ROWS, COLUMNS))
    focal_px, alpha, beta = cell.recipe.camera
    calibration = {
        "format_version": 1,
        "depth": {"alpha": alpha, "beta": beta, "min_m": MIN_M, "max_m": MAX_M},
        "camera": {"fx": focal_px, "fy": focal_px, "cx": (COLUMNS - 1) / 2, "cy": (ROWS - 1) / 2},
    }
    (folder / "calibration.yaml").write_text(yaml.safe_dump(calibration))
    np.savez_compressed(folder / "truth.npz", **truth(cell, scene))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", type=Path, help="a folder of JPEG photographs, for textures and the room")
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", default=list(RECIPES), help=", ".join(RECIPES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--samples", type=int, default=64, choices=(4, 16, 64, 256), help="paths for each pixel")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    dr.set_thread_count(args.threads)
    for name in args.names:
        rng = np.random.default_rng([args.seed, list(RECIPES).index(name)])
        write_scene(Cell(RECIPES[name], sorted(args.photographs.glob("*.jpg")), rng), args.out / name, args.samples)
