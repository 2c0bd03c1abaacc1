"""Prints what a capture gains from averaging in dim light: `python test/averaging_figures.py`."""

import numpy as np
from support import small_camera
from support.dim_light import dim_walls

from synlf_core.lenslet.averaging import RawAverage

if __name__ == "__main__":
    for light in (1 / 4, 1 / 16, 1 / 64):
        average = RawAverage()
        for frame in dim_walls(64, light):
            average.add(frame)
            if average.count in (1, 4, 16, 64):
                result = small_camera.pipeline()(average.for_decoding(small_camera.calibration().sensor))
                error_mm = 1000 * np.abs(result.depth[np.isfinite(result.depth)] - small_camera.WALL_M)
                mean = f"{error_mm.mean():.1f} mm" if error_mm.size else "no depth"
                share = error_mm.size / result.depth.size
                print(f"1/{1 / light:.0f} light, {average.count} frames: {mean}, {share:.0%}, {result.health.level}")
