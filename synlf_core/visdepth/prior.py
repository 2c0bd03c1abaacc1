"""Features of the centre view from a frozen monocular model."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.errors import SynLFError
from synlf_core.visdepth.layers import FromPlanes

PIXELS_PER_TOKEN = 16
FROZEN = "prior.backbone."
"""Weights under this name come from the prior's own files, and are never saved with ours."""


def load_backbone(name: str) -> nn.Module:
    """A DINOv2-style vision transformer, alone or from inside a depth model such as Depth Anything."""
    try:
        import transformers
    except ImportError as error:
        raise SynLFError(f"the prior {name} needs transformers. Install the extra: pip install '.[prior]'.") from error
    options: dict[str, Any] = {"use_safetensors": True, "trust_remote_code": False}
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if hasattr(config, "backbone_config"):
            return transformers.AutoModelForDepthEstimation.from_pretrained(name, **options).backbone
        return transformers.Dinov2Backbone.from_pretrained(name, reshape_hidden_states=False, **options)
    except (OSError, ValueError) as error:
        raise SynLFError(
            f"{name}: cannot load this prior ({str(error).splitlines()[0]}). Check the name and the network, "
            "or give a folder that holds the model as safetensors."
        ) from error


class Prior(nn.Module):
    def __init__(self, name: str, channels: int) -> None:
        super().__init__()
        self.backbone = load_backbone(name).requires_grad_(False).eval()
        settings = vars(self.backbone)["config"]
        self.patch_px: int = settings.patch_size
        self.project = FromPlanes(settings.hidden_size, channels)
        nn.init.zeros_(self.project.weight)

    def train(self, mode: bool = True) -> "Prior":
        super().train(mode)
        self.backbone.eval()  # frozen, and so without dropout
        return self

    def forward(self, centre: Tensor) -> Tensor:
        """(batch, channel, row, column) in any units, to features at a quarter of its size."""
        rows, columns = (size // PIXELS_PER_TOKEN for size in centre.shape[2:])
        with torch.no_grad():
            image = F.interpolate(centre, (rows * self.patch_px, columns * self.patch_px), mode="bilinear")
            spread, mean = torch.std_mean(image, (1, 2, 3), keepdim=True)
            image = ((image - mean) / (spread + 0.05)).expand(-1, 3, -1, -1)
            tokens = self.backbone(image).feature_maps[-1][:, -rows * columns :]
            planes = F.layer_norm(tokens, tokens.shape[-1:]).mT.unflatten(2, (rows, columns))
        return F.interpolate(self.project(planes), scale_factor=PIXELS_PER_TOKEN // 4, mode="bilinear")
