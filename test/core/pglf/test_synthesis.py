import numpy as np
import pytest
import torch
from scipy import ndimage
from support.light_fields import plate_before_wall, waves

from synlf_core.lightfield import PAPER_VIEWS
from synlf_core.pglf.defocus import defocus
from synlf_core.pglf.splatting import mirror_background, random_filling
from synlf_core.pglf.synthesis import Layer, SynthesisConfig, synthesise
from synlf_core.procedural.collage import random_scene
from synlf_core.training.degradation import degrade

OFF = {"defocus": 0, "gloss": 0, "recessed_patches": 0}


def rendered(seed=0, copies=1, layer_count=1, **effects):
    y, x = (np.mgrid[:192, :240] - 1) / 3
    on_plate = x < 39.5
    image = torch.tensor(np.where(on_plate, waves(x, y, 1), waves(x, y, 2)), dtype=torch.float32)
    disparity = torch.tensor(np.where(on_plate, 1.0, -1.0), dtype=torch.float32)
    config, rng = SynthesisConfig(**OFF | effects), np.random.default_rng(seed)
    layers = [(image, disparity), (torch.tensor(waves(x, y, 2)).float(), -torch.ones_like(disparity))][:layer_count]
    layers = [Layer(image.expand(copies, 1, -1, -1), disparity.expand(copies, -1, -1)) for image, disparity in layers]
    return synthesise(layers, PAPER_VIEWS, config, rng)


def test_views_equal_the_formula_except_in_holes():
    views, truth = rendered(copies=2)
    expected, expected_truth = plate_before_wall(PAPER_VIEWS, wall=-1, plate=1)
    error = (views - expected.views).abs()[:, :, 0, 3:-3]
    np.testing.assert_array_equal(truth[1], expected_truth)
    for index, (u, _) in enumerate(PAPER_VIEWS):
        columns = [x for x in range(3, 77) if not 40 - u <= x < 40 + u]  # a view to the right looks behind the plate
        assert error[:, index][..., columns].max() < 0.02


def test_with_a_hidden_layer_the_holes_equal_the_formula_too():
    views, _ = rendered(layer_count=2)
    expected, _ = plate_before_wall(PAPER_VIEWS, wall=-1, plate=1)
    assert (views - expected.views)[..., 3:-3, 3:-3].abs().max() < 0.02


def test_a_scene_hides_its_second_layer_behind_its_first():
    scenes = [random_scene(np.random.default_rng(seed), 160) for seed in range(10)]
    assert all((hidden.depth_m >= front.depth_m).all() for front, hidden in scenes)
    assert 0.1 < np.mean([hidden.depth_m > front.depth_m for front, hidden in scenes]) < 0.9


def test_a_hole_mirrors_the_background_and_not_the_object():
    known = torch.tensor([[[[True, True, False, False, True, True, True]]]])
    assert mirror_background(known, ((1, 0),)).flatten().tolist() == [0, 1, 6, 5, 4, 5, 6]
    assert mirror_background(known.flip(3), ((-1, 0),)).flatten().tolist() == [0, 1, 2, 1, 0, 5, 6]
    assert mirror_background(known.mT, ((0, 1),)).flatten().tolist() == [0, 1, 6, 5, 4, 5, 6]


def test_holes_are_filled_in_all_three_ways():
    views, known = 1 + torch.rand(100, 1, 1, 4, 4), torch.ones(100, 1, 4, 4, dtype=torch.bool)
    fillings = random_filling(np.random.default_rng(0), views, known, ((1, 1),))
    kinds = {"black" if each.max() == 0 else "constant" if each.std() < 1e-6 else "mirror" for each in fillings}
    assert kinds == {"black", "constant", "mirror"}


@pytest.mark.parametrize("disparity", [-4.0, 0.0, 2.0])
def test_a_wall_is_blurred_in_proportion_to_its_disparity(disparity):
    image = torch.rand(1, 1, 40, 40)
    blurred = defocus(image, torch.full((1, 40, 40), disparity), 0.37, slices=5)
    expected = ndimage.gaussian_filter(image[0, 0], 0.37 * abs(disparity), mode="nearest")
    np.testing.assert_allclose(blurred[0, 0], expected, atol=5e-3)


def test_a_blurred_wall_does_not_bleed_onto_a_sharp_plate():
    on_plate = (torch.arange(40) < 20).expand(1, 20, 40)
    blurred = defocus(on_plate[None].float(), torch.where(on_plate, 0.0, -8.0), 0.37, slices=40)
    np.testing.assert_allclose(blurred[0], on_plate, atol=1e-3)


def test_see_through_patches_change_the_side_views_only():
    (plain, truth), (patched, labels) = rendered(), rendered(recessed_patches=1)
    change = (patched - plain).abs()[0, :, 0, 3:-3, np.r_[3:36, 44:77]]
    assert change[0].max() < 1e-5
    assert 0 < (change[1:] > 0.01).float().mean() < 0.2
    assert torch.equal(labels, truth)


def test_gloss_slides_over_the_surface_and_leaves_the_labels():
    (plain, truth), (glossy, labels) = rendered(), rendered(seed=1, gloss=1)
    gain = (glossy / plain)[0, :, 0, 3:-3]
    wall_in_centre, wall_in_side = gain[0, :, 50:70], gain[PAPER_VIEWS.index((2, 0)), :, 52:72]
    plate_in_centre, plate_in_side = gain[0, :, 10:30], gain[PAPER_VIEWS.index((2, 0)), :, 8:28]
    assert max((wall_in_centre - wall_in_side).abs().max(), (plate_in_centre - plate_in_side).abs().max()) > 0.01
    assert torch.equal(labels, truth)


def test_a_seed_fixes_a_scene_and_its_recording():
    def sample(seed):
        rng = np.random.default_rng(seed)
        scene = random_scene(rng, 96).front
        assert np.isfinite(scene.image).all() and (scene.depth_m > 0).all()
        return degrade(rng, torch.from_numpy(scene.image).movedim(2, 0))

    samples = [sample(seed) for seed in range(20)]
    assert torch.equal(samples[3], sample(3)) and not torch.equal(samples[3], samples[4])
    assert all(each.min() >= 0 and each.max() <= 1 for each in samples)
