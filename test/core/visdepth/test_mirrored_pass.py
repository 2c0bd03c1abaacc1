import numpy as np
import pytest
import torch
from support.light_fields import plate_before_wall

from synlf_core.lightfield import square_offsets
from synlf_core.visdepth.checkpoint import load_model
from synlf_core.visdepth.star import choose_views


@torch.no_grad()
def disparity(views, offsets, **settings):
    model = load_model("fast")
    model.config = model.config.model_copy(update=settings)
    views = torch.from_numpy(views)[None]
    return model(views, views[:, :1], offsets, (-3, 3)).disparity[0].numpy()


@pytest.mark.parametrize("gamma", [1, 2])
def test_the_answer_is_the_mean_of_a_plain_pass_and_a_mirrored_toned_one(gamma):
    offsets = choose_views(square_offsets(5), load_model("fast").config)
    views = plate_before_wall(offsets, (32, 48))[0].views[:, 0].numpy()
    views[:, 3, 3] = -0.01  # noise can fall below the black level
    untouched = views.copy()
    mirrored = views[:, ::-1, ::-1].swapaxes(1, 2).clip(min=0) ** gamma
    second = disparity(np.ascontiguousarray(mirrored), tuple((-v, -u) for u, v in offsets))[::-1, ::-1].T

    both = disparity(views, offsets, mirrored_pass=True, mirrored_gamma=gamma)
    np.testing.assert_allclose(both, (disparity(views, offsets) + second) / 2, atol=1e-4)
    np.testing.assert_array_equal(views, untouched)
