"""The real lenslet captures, and how far a grid is from references that owe nothing to it."""

import numpy as np
import tifffile
from scipy import io, ndimage
from scipy.spatial import KDTree
from support import public_data

from synlf_core.lenslet.lattice import Lattice

DATA = public_data.ROOT / "lenslet"
GUV, URCHIN = DATA / "microscope" / "GUVExperim1", DATA / "microscope" / "seaurchin"
WHITES = {
    "guv": (GUV / "Radiometry_GUVExperim1.tif", GUV / "DarkFrame_GUVExperim1.tif"),
    "seaurchin": (URCHIN / "radiometry_frame.tif", URCHIN / "dark_frame.tif"),
}
LYTRO_SCENES = [DATA / "lytro_f01" / f"IMG_{number}.jpg" for number in (1, 2)]
needs_real_captures = public_data.needs(DATA)


def centroid_misses_px(calibration, white, dark):
    """From each spot's centroid to the nearest centre. A spot is all the light nearest to one bright core."""
    light = tifffile.imread(white).astype(float) - tifffile.imread(dark)
    smooth = ndimage.gaussian_filter(light, 1)
    cores, count = ndimage.label(smooth > 0.75 * ndimage.maximum_filter(smooth, 25))  # parts spots that touch
    areas, numbers = np.bincount(cores.ravel())[1:], np.arange(1, count + 1)
    cells = cores[tuple(ndimage.distance_transform_edt(cores == 0, return_distances=False, return_indices=True))]
    spots = np.array(ndimage.center_of_mass(light, cells, numbers[areas > 30]))
    spots = spots[((spots > 20) & (spots < np.array(light.shape) - 20)).all(axis=1)]
    assert len(spots) > 0.7 * light.size / calibration.grid.pitch_px**2
    return KDTree(Lattice.of(calibration).centres()).query(spots[:, ::-1])[0]


def lytro_misses_px(calibration):
    """From each of the authors' whole-pixel centres to the nearest of ours."""
    theirs = io.loadmat(DATA / "lytro_f01" / "image_cords.mat")["image_cords"].reshape(-1, 2)[:, ::-1] - 1.0
    lattice = Lattice.of(calibration)
    return KDTree(lattice.to_sensor(lattice.covering_indices()).reshape(-1, 2)).query(theirs)[0]
