import math

import numpy as np
import pytest
import torch
from scipy import ndimage
from support.light_fields import waves

from synlf_core.lightfield import PAPER_VIEWS
from synlf_core.pglf import as_published
from synlf_core.pglf.as_published import PUBLISHED_SHARES, synthesise_as_published
from synlf_core.pglf.non_lambertian import recessed_patches
from synlf_core.pglf.splatting import splat_colours
from synlf_core.pglf.synthesis import Layer, SynthesisConfig


def rendered(disparity, copies=1, **effects):
    """`disparity` is a function of the column."""
    y, x = (np.mgrid[:144, :144] - 1) / 3
    image, disparity = (torch.tensor(plane, dtype=torch.float32) for plane in (waves(x, y, 1), disparity(x)))
    layer = Layer(image.expand(copies, 1, -1, -1), disparity.expand(copies, -1, -1))
    config = SynthesisConfig(**{"defocus": 0, "recessed_patches": 0} | effects)
    return synthesise_as_published([layer], PAPER_VIEWS, config, np.random.default_rng(0))


@pytest.mark.parametrize("u", [-2, 1])
def test_the_nearest_sample_at_each_pixel_is_splatted_bilinearly(u):
    shades, disparities = np.random.default_rng(0).random(30), [2.3] * 15 + [-1.4] * 15
    lands = [x - u * d for x, d in enumerate(disparities)]
    sums = np.zeros((2, 32))
    for x, land in enumerate(lands):
        nearest = max(d for d, other in zip(disparities, lands, strict=True) if round(other) == round(land))
        if disparities[x] == nearest and 0 <= round(land) < 30:
            for pixel in (math.floor(land), math.ceil(land)):
                sums[:, pixel] += (1 - abs(land - pixel)) * np.array([shades[x], 1])

    image, disparity = torch.tensor(shades).float().expand(1, 1, 3, 30), torch.tensor(disparities).expand(1, 3, 30)
    views, known = splat_colours(image, disparity, torch.tensor([[u, 0.0]]))
    np.testing.assert_array_equal(known[0, 0, 1], sums[1, :30] > 0)
    np.testing.assert_allclose(views[0, 0, 0, 1], sums[0, :30] / sums[1, :30].clip(min=1e-9), atol=1e-4)


def test_holes_are_black_constant_or_mirrored_about_equally_often():
    views, _ = rendered(lambda x: np.where(x < 23.5, 1.0, -1.0), copies=90)
    holes = views[:, PAPER_VIEWS.index((2, 0)), 0, :, 22:26].flatten(1)
    black, even = holes.amax(1) == 0, holes.std(1) < 1e-6
    assert [int(kind.sum()) for kind in (black, even & ~black, ~even)] == pytest.approx([30] * 3, abs=10)


def test_defocus_has_the_measured_width():
    (sharp, _), (blurred, _) = (rendered(lambda x: 0 * x - 4, defocus=share) for share in (0, 1))
    expected = ndimage.gaussian_filter(sharp[0, 0, 0], 0.37 * 4, mode="nearest")
    np.testing.assert_allclose(blurred[0, 0, 0], expected, atol=2e-3)


def test_patches_go_in_half_of_the_samples_and_defocus_in_three_tenths(monkeypatch):
    patched, slices = [], []
    monkeypatch.setattr(as_published, "recessed_patches", lambda *_: patched.append(1) or 0)
    monkeypatch.setattr(as_published, "defocus", lambda views, *settings: slices.append(settings[-1]) or views)
    layer = Layer(torch.rand(400, 1, 12, 12), torch.zeros(400, 12, 12))
    synthesise_as_published([layer], PAPER_VIEWS, PUBLISHED_SHARES, np.random.default_rng(0))
    assert (len(patched), len(slices)) == pytest.approx((200, 120), abs=25)
    assert set(slices) == set(range(3, 12))


def test_patches_leave_the_centre_view_and_the_labels():
    (plain, truth), (patched, labels) = (rendered(lambda x: 0 * x + 1, recessed_patches=share) for share in (0, 1))
    change = (patched - plain).abs()[0, :, 0, 3:-3, 3:-3]
    assert change[0].max() == 0 and torch.equal(labels, truth)
    assert 0.01 < (change[1:] > 1e-3).float().mean() < 0.3


def test_five_to_ten_patches_lie_behind_planar_textured_surfaces_only():
    y, x = np.mgrid[:200, :300]
    image = torch.tensor(np.where(x < 60, 0.3, waves(x, y, 1)), dtype=torch.float32)[None]
    disparity = torch.tensor(np.where(x < 240, 0.03 * x - 0.02 * y, np.sin(x / 2) + np.sin(y / 2)), dtype=torch.float32)
    counts = set()
    for seed in range(40):
        recess = recessed_patches(np.random.default_rng(seed), image, disparity)
        patches, count = ndimage.label(recess > 0)
        counts.add(count)
        assert recess.min() == 0
        assert all(60 <= columns.stop <= 241 for _, columns in ndimage.find_objects(patches))
    assert counts == set(range(5, 11))
    assert not recessed_patches(np.random.default_rng(0), torch.ones_like(image), disparity).any()
