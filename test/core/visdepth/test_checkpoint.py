import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support.light_fields import plate_before_wall
from support.priors import save_tiny_prior

from synlf_core.errors import SynLFError
from synlf_core.training.growth import grow
from synlf_core.visdepth.checkpoint import SHIPPED, load_model, new_network, save_model
from synlf_core.visdepth.config import PRESETS

STORED = Path(__file__).parent / "format_1"
OFFSETS = ((0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (2, 0), (0, 2), (-2, 0), (0, -2))


@torch.no_grad()
def predict(model):
    views = plate_before_wall(OFFSETS, (32, 48))[0].views[None, :, 0]
    return torch.cat(model(views, views[:, :1], OFFSETS, (-3, 3))).numpy()


@pytest.mark.parametrize("name", ["plain", "matte"])
def test_a_stored_checkpoint_of_format_1_still_gives_its_answer(name):
    difference = np.abs(predict(load_model(STORED / f"{name}.safetensors")) - np.load(STORED / f"{name}.npy"))
    assert np.percentile(difference, 95) < 1e-3  # rounding may tip a choice between two surfaces


def test_the_first_releases_paper_preset_still_gives_its_answer_and_can_be_fine_tuned(monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.chdir(STORED)  # where its prior's folder is
    stored = load_model("with_prior.safetensors")
    for model in (stored, grow(stored, stored.config).eval()):
        assert np.percentile(np.abs(predict(model) - np.load("with_prior.npy")), 95) < 1e-4


@pytest.mark.parametrize(
    "content", [b"", (SHIPPED / "fast.safetensors").read_bytes()[:100_000], pickle.dumps({})], ids=len
)
def test_a_damaged_file_or_a_pickle_is_refused(tmp_path, content):
    (tmp_path / "model.pt").write_bytes(content)
    with pytest.raises(SynLFError, match=r"model\.pt.*damaged"):
        load_model(tmp_path / "model.pt")


def test_another_projects_weights_and_an_unknown_name_are_refused(tmp_path):
    save_file({"weight": torch.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(SynLFError, match="not a SynLF model"):
        load_model(tmp_path / "other.safetensors")
    with pytest.raises(SynLFError, match="accurate or fast"):
        load_model("fastest")


@pytest.mark.parametrize(("preset", "kind"), [("fast", "dinov2"), ("paper", "depth_anything")])
def test_a_prior_is_used_frozen_and_not_saved(tmp_path, preset, kind):
    original = save_tiny_prior(tmp_path / "prior", kind)
    model = new_network(PRESETS[preset].model_copy(update={"prior": str(tmp_path / "prior")})).eval()

    assert torch.equal(model.prior.backbone.embeddings.cls_token, original.embeddings.cls_token)
    assert not any(weight.requires_grad for weight in model.prior.backbone.parameters())
    without = predict(model)
    torch.nn.init.normal_(model.prior.project.weight)
    assert not np.allclose(predict(model), without)

    save_model(model, tmp_path / "model.safetensors")
    assert not any("backbone" in name for name in load_file(tmp_path / "model.safetensors"))
    np.testing.assert_array_equal(predict(load_model(tmp_path / "model.safetensors")), predict(model))


def test_a_missing_prior_is_named(tmp_path):
    pytest.importorskip("transformers")
    with pytest.raises(SynLFError, match="cannot load this prior"):
        new_network(PRESETS["paper"].model_copy(update={"prior": str(tmp_path)}))
