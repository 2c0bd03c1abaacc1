"""A tiny monocular model with random weights, so that no test downloads one."""

import pytest


def save_tiny_prior(folder, kind="dinov2"):
    """Returns its transformer."""
    transformers = pytest.importorskip("transformers")
    shape = transformers.Dinov2Config(
        hidden_size=24,
        num_hidden_layers=12,
        num_attention_heads=2,
        image_size=28,
        initializer_range=0.2,
        out_indices=[3, 6, 9, 12] if kind == "depth_anything" else [12],
        reshape_hidden_states=False,
    )
    if kind == "dinov2":
        monocular = transformers.Dinov2Model(shape)
    else:
        whole = transformers.DepthAnythingConfig(backbone_config=shape, reassemble_hidden_size=24)
        monocular = transformers.DepthAnythingForDepthEstimation(whole)
    monocular.save_pretrained(folder)
    return getattr(monocular, "backbone", monocular).eval()
