"""Features of the centre view from a frozen monocular model."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.errors import SynLFError

PIXELS_PER_TOKEN = 16
LAYERS = 4
"""Evenly spaced, as Depth Anything reads them: 3, 6, 9 and 12 of a small model."""
IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LOG_PEDESTAL = 0.15
"""What `VisDepth` adds to an image before it takes the logarithm."""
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
            backbone = transformers.AutoModelForDepthEstimation.from_pretrained(name, **options).backbone
        else:
            backbone = transformers.Dinov2Backbone.from_pretrained(name, reshape_hidden_states=False, **options)
        backbone.out_indices = [backbone.config.num_hidden_layers * (part + 1) // LAYERS for part in range(LAYERS)]
    except (OSError, ValueError) as error:
        raise SynLFError(
            f"{name}: cannot load this prior ({str(error).splitlines()[0]}). Check the name and the network, "
            "or give a folder that holds the model as safetensors."
        ) from error
    return backbone


def display_referred(image: Tensor) -> Tensor:
    """(batch, channel, row, column) at any exposure, as a photograph's sRGB values from 0 to 1.

    Views do not say whether they are linear, so each image gets as much of the sRGB curve as makes it mid-grey.
    """
    image = (image / image.amax((1, 2, 3), keepdim=True).clamp(min=1e-6)).clamp(min=0)
    mean = image.mean((1, 2, 3), keepdim=True).clamp(1e-3, 0.99)
    return image ** (math.log(IMAGENET_MEAN[1]) / mean.log()).clamp(1 / 2.2, 1)


class Prior(nn.Module):
    """F_mono: LAYERS of the frozen model, through a trained projection that starts at zero."""

    mean: Tensor
    spread: Tensor

    def __init__(self, name: str, channels: int) -> None:
        super().__init__()
        self.backbone = load_backbone(name).requires_grad_(False).eval()
        settings = vars(self.backbone)["config"]
        self.patch_px: int = settings.patch_size
        self.project = nn.Linear(LAYERS * settings.hidden_size, channels, bias=False)
        nn.init.zeros_(self.project.weight)
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN)[:, None, None], persistent=False)
        self.register_buffer("spread", torch.tensor(IMAGENET_SPREAD)[:, None, None], persistent=False)
        self.as_first_released = False

    def train(self, mode: bool = True) -> "Prior":
        super().train(mode)
        self.backbone.eval()  # frozen, and so without dropout
        return self

    def suit(self, projection: Tensor) -> None:
        """Get ready for stored weights. Version 0.1.0's read only the last layer, and fed it logarithms."""
        if LAYERS * projection.shape[1] == self.project.in_features:
            self.as_first_released = True
            self.project = nn.Linear(projection.shape[1], self.project.out_features, bias=False)

    def forward(self, log_colour: Tensor) -> Tensor:
        """`features` of the centre view as `VisDepth` has it."""
        return self.features(log_colour if self.as_first_released else log_colour.exp() - LOG_PEDESTAL)

    def features(self, centre: Tensor) -> Tensor:
        """Grey or RGB (batch, channel, row, column), to features at a quarter of its size."""
        rows, columns = (size // PIXELS_PER_TOKEN for size in centre.shape[2:])
        with torch.no_grad():
            image = F.interpolate(centre, (rows * self.patch_px, columns * self.patch_px), mode="bilinear")
            layers = self.backbone(self._normalised(image)).feature_maps
            tokens = torch.cat([F.layer_norm(layer[:, -rows * columns :], layer.shape[-1:]) for layer in layers], 2)
        planes = self.project(tokens[..., -self.project.in_features :]).unflatten(1, (rows, columns)).movedim(-1, 1)
        # CUDA's autocast interpolates in float32.
        return F.interpolate(planes, scale_factor=PIXELS_PER_TOKEN // 4, mode="bilinear").to(planes.dtype)

    def _normalised(self, image: Tensor) -> Tensor:
        if self.as_first_released:
            spread, mean = torch.std_mean(image, (1, 2, 3), keepdim=True)
            return ((image - mean) / (spread + 0.05)).expand(-1, 3, -1, -1)
        return (display_referred(image) - self.mean) / self.spread
