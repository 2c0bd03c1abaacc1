from functools import cache

import numpy as np
import pytest
import torch
from support.light_fields import plate_before_wall

from synlf_core import DepthPipeline
from synlf_core.calibration import Calibration, Depth
from synlf_core.cli.demo import COLUMNS
from synlf_core.inference.settings import DepthSettings
from synlf_core.lightfield import PAPER_VIEWS, square_offsets
from synlf_core.metrics import DepthErrors
from synlf_core.simulation import MovingTabletop
from synlf_core.visdepth.checkpoint import SHIPPED, load_model
from synlf_core.visdepth.star import choose_views

pytestmark = pytest.mark.parametrize("name", ["fast", "accurate"])
loaded = cache(load_model)


@torch.no_grad()
def errors(name, available, search=(-4, 4), gains=(1.0,), **scene):
    light_field, truth = plate_before_wall(choose_views(available, loaded(name).config), **scene)
    views = light_field.views[None, :, 0]
    centre = views[:, :1] * torch.tensor(gains)[:, None, None]
    disparity, confidence = loaded(name)(views * np.mean(gains), centre, light_field.offsets, search)
    return np.abs(disparity[0].numpy() - truth), confidence[0].numpy()


@pytest.mark.parametrize("available", [PAPER_VIEWS, *map(square_offsets, (5, 7, 9, 11, 15))], ids=len)
def test_one_checkpoint_serves_every_camera(name, available):
    error, confidence = errors(name, available)
    assert np.median(error) < 0.02
    assert (error < 0.15).mean() > 0.95
    assert np.median(confidence) > 0.9


@pytest.mark.parametrize("size", [(16, 48), (37, 53), (100, 130)])
def test_any_size(name, size):
    error, _ = errors(name, square_offsets(5), size=size, wall=-0.5, plate=0.5)
    assert error.shape == size
    assert np.median(error) < 0.04


def test_a_range_far_from_zero(name):
    error, _ = errors(name, square_offsets(9), (-9, 20), size=(192, 256), wall=11.3, plate=14.6)
    assert np.median(error) < 0.03


@pytest.mark.parametrize("gains", [(0.02,), (1.2, 1.0, 0.5)], ids=["dim", "colour"])
def test_exposure_and_colour_do_not_matter(name, gains):
    assert np.median(errors(name, square_offsets(9), gains=gains)[0]) < 0.02


@pytest.mark.parametrize("disparity", [3.5, 5, 7, 14])
def test_a_surface_nearer_than_the_range_gets_no_depth(name, disparity):
    pipeline = DepthPipeline(Calibration(depth=Depth(alpha=6, beta=-6, min_m=0.75, max_m=1.5)), loaded(name))
    offsets = choose_views(square_offsets(9), loaded(name).config)
    depth_m = pipeline.from_views(plate_before_wall(offsets, (96, 128), disparity, disparity + 1)[0]).depth
    assert (np.isnan(depth_m) | (depth_m == -np.inf)).all()


def test_it_needs_no_download_and_fits_the_size_limit(name):
    assert loaded(name).config.prior is None
    assert (SHIPPED / f"{name}.safetensors").stat().st_size < 10**7


def test_the_demos_error_and_coverage_hold_for_any_number_of_iterations(name):
    source = MovingTabletop(COLUMNS)
    frame, pipeline = source.frame(0.0), DepthPipeline(source.calibration, loaded(name))
    for iterations in (0, 32):
        depth_m = pipeline(frame.raw, DepthSettings(iterations=iterations)).depth
        figures = DepthErrors.of(depth_m, frame.true_depth_m).summary()
        assert figures["absrel_percent"] < 0.18
        assert figures["coverage_percent"] > {"fast": 93, "accurate": 97}[name]
