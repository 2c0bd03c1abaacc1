import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.light_fields import plate_before_wall

from synlf_core import DepthPipeline
from synlf_core.inference import tiles
from synlf_core.visdepth.model import Prediction
from synlf_core.visdepth.star import choose_views


@settings(max_examples=25)
@given(st.integers(16, 1500), st.integers(16, 1500), st.integers(0, 200))
def test_tiles_of_one_size_cover_the_views_and_keep_off_their_own_edges(rows, columns, shift_px):
    sizes, views = set(), torch.rand(2, rows, columns)

    def predict(part, centre):
        sizes.add(part.shape[1:])
        unsure = torch.nn.functional.pad(torch.ones_like(part[:1, 4:-4, 4:-4]), (4,) * 4)
        return Prediction(centre.clone(), unsure)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "MOST_SAMPLES", 2 * 400**2)
        disparity, confidence = tiles.in_tiles(predict, views, views[:1], shift_px)
    assert len(sizes) == 1 and sizes.pop().numel() <= 400**2
    assert torch.equal(disparity, views[:1]) and (confidence[0, 4:-4, 4:-4] == 1).all()


def test_tiles_that_disagree_leave_nothing_sure_between_them(monkeypatch):
    monkeypatch.setattr(tiles, "MOST_SAMPLES", 400**2)
    answers, views = iter(range(0, 100, 5)), torch.ones(1, 400, 900)
    disparity, confidence = tiles.in_tiles(
        lambda part, _: Prediction(part * next(answers), part.clone()), views, views, 8
    )
    between = disparity % 5 != 0
    assert between.any() and (confidence[between] == 0).all()


def test_a_tiled_frame_has_no_seams(monkeypatch):
    light_field, _ = plate_before_wall(size=(96, 800))
    pipeline = DepthPipeline.load(device="cpu")
    whole = pipeline.from_views(light_field)
    monkeypatch.setattr(tiles, "MOST_SAMPLES", 17 * 96 * 400)
    tiled = pipeline.from_views(light_field)
    assert not np.array_equal(tiled.disparity, whole.disparity)
    off_the_edge = np.abs(np.arange(800) - 400) > 2
    assert np.abs(tiled.disparity - whole.disparity).mean(0)[off_the_edge].max() < 0.01
    assert np.abs(tiled.confidence - whole.confidence).mean(0)[off_the_edge].max() < 0.05


def test_grey_views_in_the_models_order_are_neither_copied_nor_changed():
    pipeline = DepthPipeline.load(model="accurate", device="cpu")
    whole, _ = plate_before_wall(size=(32, 48))
    chosen = whole.select(choose_views(whole.offsets, pipeline.model.config))
    before = chosen.views.clone()
    assert chosen.grey(chosen.offsets, pipeline.device).data_ptr() == chosen.views.data_ptr()
    np.testing.assert_array_equal(pipeline.from_views(chosen).disparity, pipeline.from_views(whole).disparity)
    assert torch.equal(chosen.views, before)
