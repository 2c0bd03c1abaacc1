import pytest
import torch
from support.priors import save_tiny_prior
from torch.nn import functional as F

from synlf_core.visdepth.prior import Prior, display_referred


def seen_by_backbone(prior, call):
    inputs = []
    hook = prior.backbone.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
    call()
    hook.remove()
    return inputs[0]


@pytest.fixture
def prior(tmp_path):
    save_tiny_prior(tmp_path)
    return Prior(str(tmp_path), 8)


def test_a_photograph_is_normalised_as_imagenet_is(prior):
    photograph = torch.tensor([1.0, 0.6, 0.3])[None, :, None, None].expand(1, 3, 32, 48)
    expected = torch.tensor([(1 - 0.485) / 0.229, (0.6 - 0.456) / 0.224, (0.3 - 0.406) / 0.225])
    seen = seen_by_backbone(prior, lambda: prior.features(photograph))
    torch.testing.assert_close(seen, expected[None, :, None, None].expand(1, 3, 28, 42))


def test_a_dark_linear_view_gets_the_srgb_curve_at_any_exposure():
    photograph = torch.linspace(0, 1, 400).view(1, 1, 20, 20) ** 2.5
    torch.testing.assert_close(display_referred(0.1 * photograph**2.2), photograph)


def test_our_networks_logarithms_are_undone(prior):
    image = torch.rand(1, 1, 32, 32)
    logarithms = (image / image.mean() + 0.15).log()
    direct = seen_by_backbone(prior, lambda: prior.features(image))
    torch.testing.assert_close(seen_by_backbone(prior, lambda: prior(logarithms)), direct, atol=1e-3, rtol=0)


@torch.no_grad()
@pytest.mark.parametrize("kind", ["dinov2", "depth_anything"])
def test_layers_3_6_9_and_12_are_read(tmp_path, kind):
    transformer, image = save_tiny_prior(tmp_path, kind), torch.rand(1, 1, 32, 32)
    prior, projected = Prior(str(tmp_path), 8), []
    prior.project.register_forward_pre_hook(lambda _, arguments: projected.append(arguments[0]))
    seen = seen_by_backbone(prior, lambda: prior.features(image))
    layers = transformer(seen, output_hidden_states=True).hidden_states
    expected = [F.layer_norm(transformer.layernorm(layers[index])[:, 1:], (24,)) for index in (3, 6, 9, 12)]
    torch.testing.assert_close(projected[0], torch.cat(expected, 2))


def test_features_keep_the_autocast_type_where_interpolation_widens_it_as_on_cuda(prior, monkeypatch):
    interpolate = F.interpolate
    monkeypatch.setattr(F, "interpolate", lambda image, *sizes, **how: interpolate(image.float(), *sizes, **how))
    with torch.autocast("cpu", torch.bfloat16):
        assert prior(torch.rand(1, 3, 32, 32)).dtype == torch.bfloat16
