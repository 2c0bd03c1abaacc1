import torch
from support.light_fields import plate_before_wall

from synlf_core.lightfield import square_offsets
from synlf_core.training.growth import grow
from synlf_core.visdepth.checkpoint import load_model
from synlf_core.visdepth.rivals import nearer_side
from synlf_core.visdepth.star import choose_views


@torch.no_grad()
def disparity(near_bias, training):
    stored = load_model("accurate")
    model = grow(stored, stored.config.model_copy(update={"near_bias": near_bias})).train(training)
    light_field, _ = plate_before_wall(choose_views(square_offsets(5), model.config), (32, 48), wall=-1, plate=1)
    views = light_field.views[None, :, 0]
    views = views + 0.1 * torch.randn(views.shape, generator=torch.Generator().manual_seed(0))  # leaves some doubt
    return model(views, views[:, :1], light_field.offsets, (-3, 3)).disparity


def test_only_an_edge_has_a_nearer_side():
    neighbours_rival_and_own = torch.tensor([[0.9, 0.1, 1.0, 0.0], [0.9, 0.1, 0.0, 1.0], [0.09, 0.01, 0.1, 0.0]])
    assert nearer_side(neighbours_rival_and_own).int().tolist() == [[1, 0, 1, 0], [1, 0, 0, 1], [0, 0, 0, 0]]


def test_the_bias_gives_doubtful_pixels_to_the_nearer_surface():
    assert (disparity(4, training=False) > 0).sum() > (disparity(0, training=False) > 0).sum()


def test_training_does_not_see_the_bias():
    assert torch.equal(disparity(4, training=True), disparity(0, training=True))
