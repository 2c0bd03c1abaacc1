import numpy as np
import pytest
import torch
from support.light_fields import plate_before_wall

from synlf_core.errors import SynLFError
from synlf_core.lightfield import PAPER_VIEWS, square_offsets
from synlf_core.training.batches import Batch
from synlf_core.training.growth import grow
from synlf_core.training.loss import confidence_loss, judged_error
from synlf_core.training.optimiser import Optimiser
from synlf_core.training.paper_loss import gradient_loss, paper_loss
from synlf_core.training.passes import BatchLoss, predict
from synlf_core.training.recipes import RECIPES
from synlf_core.visdepth.checkpoint import load_model, new_network
from synlf_core.visdepth.config import PRESETS, PaperConfig
from synlf_core.visdepth.cues import unpack
from synlf_core.visdepth.model import Trace, VisDepth
from synlf_core.visdepth.paper.model import PaperVisDepth
from synlf_core.visdepth.rivals import Schedule
from synlf_core.visdepth.star import choose_views, star_of
from synlf_core.visdepth.update import Estimate

OFFSETS = choose_views(square_offsets(9), PRESETS["fast"])


def traced(model):
    light_field, truth = plate_before_wall(OFFSETS, (32, 48))
    views, star = light_field.views[None, :, 0], star_of(OFFSETS, torch.device("cpu"))
    return model.trace(views, views[:, :1], star, range(-3, 4), Schedule.of(2, 1)), torch.from_numpy(truth)[None]


def test_the_gradient_loss_equals_the_papers_formula():
    estimate, truth = np.random.default_rng(0).normal(0, 1, (2, 17, 19))

    def normalised(values):
        return (values - np.median(values)) / np.abs(values - np.median(values)).mean()

    difference = normalised(estimate) - normalised(truth)
    scales = [difference[::step, ::step] for step in (1, 2, 4, 8)]
    expected = sum(np.abs(np.diff(scale, axis=axis)).mean() for scale in scales for axis in (0, 1))
    estimate, truth = torch.tensor(estimate)[None], torch.tensor(truth)[None]
    assert float(gradient_loss(estimate, truth)) == pytest.approx(expected)
    assert float(gradient_loss(3 * truth + 5, truth)) == pytest.approx(0, abs=1e-9)


def test_the_papers_loss_weighs_later_iterations_more():
    def off_by(error, side):
        return Estimate(torch.full((1, side, side), 1 + error), torch.zeros(1, side, side))

    truth, last = torch.ones(1, 16, 16), off_by(0.1, 16)
    trace = Trace(range(3), None, off_by(0.7, 4).disparity, [off_by(0.5, 8), off_by(-0.3, 8)], [last])
    expected = 0.7 + 0.81 * 0.5 + 0.9 * 0.3 + 0.1 + float(confidence_loss(last.disparity, last.certainty, truth))
    assert float(paper_loss(trace, truth)) == pytest.approx(expected)


def test_the_papers_schedule_warms_up_and_decays_by_a_power():
    shares = [RECIPES["paper"].schedule(progress) for progress in (0, 0.05, 0.1, 0.55, 1)]
    assert shares == pytest.approx([0, 0.5, 1, 0.5**0.9, 0])


def test_the_papers_optimiser_equals_plain_adamw_across_a_resumption():
    ours, reference = VisDepth(PRESETS["fast"]), VisDepth(PRESETS["fast"])
    reference.load_state_dict(ours.state_dict())
    plain, state = torch.optim.AdamW(reference.parameters(), 5e-4, weight_decay=1e-4), {}
    for _ in range(2):
        for weight, twin in zip(ours.parameters(), reference.parameters(), strict=True):
            weight.grad = torch.randn_like(weight)
            twin.grad = weight.grad.clone()
        optimiser = Optimiser(ours, RECIPES["paper"])
        optimiser.restore(state)
        optimiser.learning_rate.fill_(RECIPES["paper"].learning_rate)
        optimiser.step()
        state = {name: value.contiguous() for name, value in optimiser.state().items()}
        torch.nn.utils.clip_grad_norm_(reference.parameters(), 10)
        plain.step()
    torch.testing.assert_close(ours.state_dict(), reference.state_dict())


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_training_on_one_scene_with_unknown_pixels_lowers_the_loss(recipe):
    torch.manual_seed(0)
    model, losses = VisDepth(PRESETS["accurate"]), []
    optimiser = Optimiser(model, recipe)
    for _ in range(20):
        trace, truth = traced(model)
        truth[:, :7] = torch.nan
        loss = recipe.loss(trace, truth)
        loss.backward()
        assert all(weight.grad.isfinite().all() for weight in model.parameters())
        optimiser.learning_rate.fill_(recipe.learning_rate)
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < 0.8 * losses[0]


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_the_papers_network_learns_a_scene_in_the_cameras_units(recipe):
    torch.manual_seed(0)
    light_field, truth = plate_before_wall(PAPER_VIEWS, (32, 32))
    views, truth = light_field.views[None, :, 0], torch.from_numpy(truth)[None]
    batch = Batch(views, views[:, :1], truth / 2, PAPER_VIEWS, range(-2, 3), Schedule((), ()))
    model = PaperVisDepth(PaperConfig(prior=None, iterations=2))
    optimiser = Optimiser(model, recipe)
    for step in range(12):
        BatchLoss(model, recipe)(batch).backward()
        assert all(weight.grad.isfinite().all() for weight in model.parameters())
        optimiser.learning_rate.fill_(recipe.learning_rate * (1 - step / 12))
        optimiser.step()
    assert (predict(model, batch).disparity - batch.disparity).abs().median() < 0.06
    assert (model(views, views[:, :1], PAPER_VIEWS, (-4, 4)).disparity - truth).abs().median() < 0.12


@torch.no_grad()
def test_a_grown_network_starts_with_the_small_ones_answer():
    small = load_model("fast")
    large = grow(small, PRESETS["accurate"].model_copy(update={"use_matte": False}))
    torch.testing.assert_close(traced(large)[0].fine[-1][:2], traced(small)[0].fine[-1][:2], atol=5e-3, rtol=0)
    with pytest.raises(SynLFError, match="larger"):
        grow(large, PRESETS["fast"])
    with pytest.raises(SynLFError, match="share no weights"):
        grow(small, PRESETS["paper"])


def test_the_judge_lets_an_edge_pixel_take_the_nearer_side_only():
    truth = torch.zeros(1, 1, 21)
    truth[..., 10] = 2
    assert judged_error(torch.full_like(truth, 2), truth)[0, 0, 8:13].tolist() == [2, 0, 0, 0, 2]
    assert judged_error(torch.zeros_like(truth), truth)[0, 0, 8:13].tolist() == [0, 0, 2, 0, 0]


def test_the_judge_lets_no_pixel_fill_a_narrow_gap():
    truth = torch.tensor([[[2.0, 2, 0, 0, 0, 0, 2, 2]]])
    assert torch.equal(judged_error(torch.full_like(truth, 2), truth), 2 - truth)


def test_a_network_that_gains_cues_before_its_own_still_reads_those():
    config = PRESETS["fast"].model_copy(update={"judge_channels": 0})
    small = new_network(config).eval()
    large = grow(small, config.model_copy(update={"diagonal_views": 2})).eval()
    old, new = (unpack(each.fine.layout, each.fine.read.weight) for each in (small, large))
    assert torch.equal(new["unexplained"], old["unexplained"]) and not new["rival_diagonal_errors"].any()
