"""Each of the paper's equations against a slow, obvious reference."""

import math

import numpy as np
import pytest
import torch
from scipy import ndimage
from support import small_camera
from support.light_fields import plate_before_wall
from support.priors import save_tiny_prior
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from synlf_core import DepthPipeline
from synlf_core.lightfield import PAPER_VIEWS
from synlf_core.visdepth.checkpoint import save_model
from synlf_core.visdepth.config import PaperConfig
from synlf_core.visdepth.paper.initialisation import Hourglass, soft_argmin
from synlf_core.visdepth.paper.model import PaperVisDepth
from synlf_core.visdepth.paper.update import ConvGRU, Fusion, Update, convex_upsample
from synlf_core.visdepth.paper.volume import aggregate, correlate, disparity_levels, look_up, visibility_masks

CPU = torch.device("cpu")
SHORT = PaperConfig(prior=None, iterations=3)


@pytest.fixture(autouse=True)
def _seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def plate_views(size=(32, 48), **scene):
    return plate_before_wall(PAPER_VIEWS, size, **scene)[0].views[None, :, 0]


def test_the_authors_search_has_59_levels_and_any_other_is_covered():
    assert disparity_levels(-9, 20, CPU).tolist() == np.linspace(-9, 20, 59).tolist()
    assert disparity_levels(-0.6, 0.2, CPU).tolist() == [-1, -0.5, 0, 0.5]


def test_features_are_normalised_and_at_full_resolution():
    features = PaperVisDepth(SHORT).encoder(torch.randn(1, 1, 16, 32))
    torch.testing.assert_close(features.square().mean(1), torch.ones(1, 16, 32), atol=1e-3, rtol=0)
    assert features.shape[1] == 16


@pytest.mark.parametrize(("u", "v"), [(1, 0), (-2, 0), (0, -1), (0, 2)])
def test_c_raw_is_a_group_correlation_where_each_disparity_puts_the_pixel(u, v):
    (centre, side), levels = torch.randn(2, 2, 16, 8, 12), disparity_levels(-2, 1.5, CPU)
    raw = correlate(centre, side, torch.tensor([u, v]), levels)
    for sample, row, column, level in np.ndindex(2, 2, 3, len(levels)):
        y, x, d = 4 * row + 2, 4 * column + 2, float(levels[level])
        place = [[y - v * d], [x - u * d]]
        seen = np.ravel([ndimage.map_coordinates(plane, place, order=1, mode="nearest") for plane in side[sample]])
        products = centre[sample, :, y, x].numpy() * seen
        np.testing.assert_allclose(raw[sample, :, row, column, level], (products[:8] + products[8:]) / 2, atol=1e-5)


def test_phi_is_modulated_by_the_prior_and_a_blank_prior_leaves_it_alone():
    phi, volume, mono = Hourglass(4), torch.randn(1, 8, 8, 12, 7), torch.randn(1, 4, 8, 12)
    torch.testing.assert_close(phi(volume, 0 * mono), phi(volume, None))
    assert (phi(volume, mono) - phi(volume, None)).abs().mean() > 0.01
    assert phi(volume, mono).shape == volume.shape


def test_d0_is_the_expectation_under_a_softmax():
    costs, levels = [2.0, 0.5, 1.0], [-0.5, 0.0, 0.5]
    expected = sum(d * math.exp(-cost) for d, cost in zip(levels, costs, strict=True)) / np.exp(-np.array(costs)).sum()
    assert float(soft_argmin(torch.tensor(costs), torch.tensor(levels))) == pytest.approx(expected)


def test_a_view_loses_the_wall_behind_the_plate_and_what_leaves_the_image():
    disparity = torch.where(torch.arange(24) < 12, 4.0, -2.0).expand(1, 6, 24)
    masks = visibility_masks(disparity, torch.tensor([[-2.0, 0], [2, 0]]))[0, :, 3]
    for mask, u in zip(masks, (-2, 2), strict=True):
        lands = [x - u * d / 4 for x, d in enumerate(disparity[0, 0].tolist())]
        seen = np.array([0 <= lands[x] < 24 and not (x >= 12 and lands[x] in lands[:12]) for x in range(24)])
        np.testing.assert_array_equal(mask > 0.5, seen)
        assert (mask[~seen] == 0).all() and (mask[ndimage.binary_erosion(seen)] == 1).all()


def test_c_vis_is_the_visibility_weighted_mean():
    raw, masks = torch.randn(3, 2, 8, 2, 2, 5), torch.rand(2, 3, 2, 2)
    masks[1, :, 1, 1] = 0
    visible = aggregate(list(raw), masks)
    for sample, row, column in np.ndindex(2, 2, 2):
        weights = masks[sample, :, row, column]
        total = sum(raw[view, sample, :, row, column] * weights[view] for view in range(3))
        torch.testing.assert_close(visible[sample, :, row, column], total / (weights.sum() or 1))


def test_f_fuse_is_two_convolutions_of_the_concatenated_volumes():
    fusion, (visible, regularised) = Fusion(), torch.randn(2, 1, 8, 3, 4, 5)
    kernel = torch.cat([fusion.visible.weight, fusion.regularised.weight], 1)
    expected = fusion.second(F.conv3d(torch.cat([visible, regularised], 1), kernel, padding=1).relu())
    torch.testing.assert_close(fusion(visible, fusion.regularised(regularised)), expected)


@pytest.mark.parametrize("count", [1, 13, 59])
def test_the_lookup_interpolates_a_pyramid_around_the_disparity(count):
    volume, place = torch.randn(1, 8, 2, 3, count), torch.rand(1, 2, 3) * (count + 6) - 3
    found = look_up(volume, place).unflatten(1, (4, 5, 8))
    for scale, group, row, column in np.ndindex(4, 8, 2, 3):
        width = 2**scale
        padded = np.pad(volume[0, group, row, column], (8, 16 - count % 8))
        means, middles = (each.reshape(-1, width).mean(1) for each in (padded, np.arange(len(padded)) - 8))
        expected = np.interp(float(place[0, row, column]) + width * np.arange(-2, 3), middles, means)
        np.testing.assert_allclose(found[0, scale, :, group, row, column], expected, atol=1e-4)


def test_the_conv_gru_is_a_gru():
    gru, hidden, inputs, context = ConvGRU(2, 3), *(torch.randn(1, width, 4, 4) for width in (2, 3, 6))
    gates = gru.gates(torch.cat([hidden, inputs], 1))
    update, reset = (gates[:, :2] + context[:, :2]).sigmoid(), (gates[:, 2:] + context[:, 2:4]).sigmoid()
    candidate = (gru.candidate(torch.cat([reset * hidden, inputs], 1)) + context[:, 4:]).tanh()
    torch.testing.assert_close(gru(hidden, context, inputs), (1 - update) * hidden + update * candidate)


@pytest.mark.parametrize("scale", range(3))
def test_each_of_three_scales_reaches_the_residual(scale):
    hidden, contexts = ([torch.randn(1, width, side, side) for side in (8, 4, 2)] for width in (4, 12))
    update, cues = Update(4), (torch.randn(1, 160, 8, 8), torch.zeros(1, 8, 8))
    before = update(hidden, contexts, *cues)[1]
    hidden[scale] = -hidden[scale]
    assert not torch.allclose(update(hidden, contexts, *cues)[1], before)


def test_upsampling_is_a_convex_mix_of_nine_neighbours():
    disparity, logits = torch.randn(1, 2, 3), torch.randn(1, 144, 2, 3)
    fine, padded = convex_upsample(disparity, logits), np.pad(disparity[0], 1, "edge")
    for y, x in np.ndindex(8, 12):
        weights = logits[0, 4 * (y % 4) + x % 4 :: 16, y // 4, x // 4].softmax(0).numpy()
        expected = weights @ padded[y // 4 : y // 4 + 3, x // 4 : x // 4 + 3].ravel()
        assert float(fine[0, y, x]) == pytest.approx(expected, abs=1e-5)


def test_each_step_masks_anew_and_only_training_upsamples_them_all(monkeypatch):
    projected = []

    def spy(disparity, offsets):
        projected.append(disparity)
        return visibility_masks(disparity, offsets)

    monkeypatch.setattr("synlf_core.visdepth.paper.model.visibility_masks", spy)
    model, views = PaperVisDepth(PaperConfig(prior=None)), plate_views()
    trained = model.trace(views, PAPER_VIEWS, (-2, 2))
    assert len(projected) == len(trained.steps) == 24
    assert torch.equal(projected[0], trained.initial) and not torch.equal(projected[1], trained.initial)
    (last,) = model.eval().trace(views, PAPER_VIEWS, (-2, 2)).steps
    assert torch.equal(last, trained.steps[-1])


def test_without_visibility_every_view_counts_everywhere(monkeypatch):
    masked, unmasked = PaperVisDepth(SHORT), PaperVisDepth(SHORT.model_copy(update={"use_visibility": False}))
    unmasked.load_state_dict(masked.state_dict())
    arguments = plate_views(), None, PAPER_VIEWS, (-2, 2)
    assert not torch.allclose(masked(*arguments).disparity, unmasked(*arguments).disparity)
    monkeypatch.setattr("synlf_core.visdepth.paper.model.visibility_masks", lambda *_: torch.ones(1, 8, 8, 12))
    torch.testing.assert_close(masked(*arguments), unmasked(*arguments))


def test_views_may_have_any_size_order_and_exposure():
    model, views = PaperVisDepth(SHORT).eval(), plate_views((21, 35))
    expected = model(views, None, PAPER_VIEWS, (-2, 2))
    assert expected.disparity.shape == expected.confidence.shape == (1, 21, 35)
    torch.testing.assert_close(model(views.flip(1) / 4, None, PAPER_VIEWS[::-1], (-2, 2)), expected, atol=1e-3, rtol=0)
    assert all(each.isfinite().all() for each in model(0 * views, None, PAPER_VIEWS, (-2, 2)))


def test_every_tensor_is_made_on_the_views_device():
    model, views = PaperVisDepth(SHORT).eval(), plate_views()
    expected = model(views, None, PAPER_VIEWS, (-2, 2))
    with torch.device("meta"):  # one made with no device named would land here, as it would on the CPU beside a GPU
        found = model(views, None, PAPER_VIEWS, (-2, 2))
    torch.testing.assert_close(found, expected)


def test_size_and_flops_are_within_a_quarter_of_the_authors(monkeypatch):
    """Of their 3.4 TFLOP, 0.9 upsample steps that are thrown away, and 0.23 convolve the same C_reg again."""
    transformers = pytest.importorskip("transformers")
    shape = transformers.Dinov2Config(
        hidden_size=384, num_attention_heads=6, image_size=518, out_indices=[3, 6, 9, 12], reshape_hidden_states=False
    )
    monkeypatch.setattr("synlf_core.visdepth.prior.load_backbone", lambda _: transformers.Dinov2Backbone(shape))
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        model = PaperVisDepth(PaperConfig()).eval()
        model(torch.empty(1, 9, 768, 1024), None, PAPER_VIEWS, (-9, 20))
    sizes = [sum(each.numel() for each in model.parameters() if each.requires_grad == kind) for kind in (True, False)]
    assert [*sizes, counter.get_total_flops()] == pytest.approx([1.9e6, 24.8e6, 2.27e12], rel=0.25)


def test_a_saved_model_turns_a_raw_frame_into_depth(tmp_path):
    save_tiny_prior(tmp_path / "prior")
    save_model(PaperVisDepth(PaperConfig(prior=str(tmp_path / "prior"), iterations=1)), tmp_path / "model.safetensors")
    pipeline = DepthPipeline.load(small_camera.calibration(), tmp_path / "model.safetensors", "cpu")
    result = pipeline(small_camera.raw())
    assert set(pipeline.offsets) == set(PAPER_VIEWS)
    assert np.isfinite(result.disparity).all() and result.depth.shape == pipeline.decoder.size
    assert np.isnan(result.depth[result.confidence < 0.5]).all()
