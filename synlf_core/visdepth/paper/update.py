"""One iteration's learnt parts: F_fuse, the three-scale ConvGRU, and convex upsampling."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.visdepth.paper.layers import STRIDE, conv, conv_relu
from synlf_core.visdepth.paper.volume import GROUPS, LOOKUP_CHANNELS

CUE_CHANNELS = 64


class Fusion(nn.Module):
    """G_k = F_fuse([C_vis, C_reg]), two 3D convolutions.

    The first is split between its two inputs, because the part from C_reg is the same at every step.
    """

    def __init__(self) -> None:
        super().__init__()
        self.visible, self.regularised, self.second = (conv(GROUPS, GROUPS, axes=3) for _ in range(3))

    def forward(self, visible: Tensor, from_regularised: Tensor) -> Tensor:
        """Takes C_vis and `self.regularised(C_reg)`."""
        return self.second(self.visible(visible).add_(from_regularised).relu_())


class ConvGRU(nn.Module):
    def __init__(self, channels: int, inputs: int) -> None:
        super().__init__()
        self.gates, self.candidate = conv(channels + inputs, 2 * channels), conv(channels + inputs, channels)

    def forward(self, hidden: Tensor, context: Tensor, *inputs: Tensor) -> Tensor:
        """`context` is added to the update gate, the reset gate and the candidate, in that order."""
        to_gates, to_candidate = context.split(2 * hidden.shape[1], 1)
        update, reset = self.gates(torch.cat([hidden, *inputs], 1)).add_(to_gates).sigmoid_().chunk(2, 1)
        candidate = self.candidate(torch.cat([reset * hidden, *inputs], 1)).add_(to_candidate).tanh_()
        return torch.lerp(hidden, candidate, update)


def neighbours(disparity: Tensor) -> Tensor:
    """(batch, 9, row, column): each pixel's 3x3 neighbourhood, with the image's edges repeated."""
    return F.unfold(F.pad(disparity[:, None], (1, 1, 1, 1), mode="replicate"), 3).unflatten(2, disparity.shape[1:])


class Update(nn.Module):
    """ConvGRUs at 1/4, 1/8 and 1/16 of the resolution, each of which reads those beside it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.read = nn.Sequential(
            conv_relu(LOOKUP_CHANNELS + 9, 2 * CUE_CHANNELS, 1), conv_relu(2 * CUE_CHANNELS, CUE_CHANNELS)
        )
        self.fine = ConvGRU(channels, CUE_CHANNELS + channels)
        self.middle, self.coarse = ConvGRU(channels, 2 * channels), ConvGRU(channels, channels)
        self.residual = nn.Sequential(conv_relu(channels, 2 * channels), conv(2 * channels, 1, gain=0.01))

    def forward(
        self, hidden: list[Tensor], contexts: list[Tensor], matches: Tensor, disparity: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        """The next hidden states, the finest first, and Δd_k."""
        # d_k enters as differences, which survive bfloat16 and mean the same for every camera.
        relief = (
            (neighbours(disparity) - disparity[:, None]).tanh_().to(matches.dtype, memory_format=torch.channels_last)
        )
        cues = self.read(torch.cat([matches, relief], 1))
        fine, middle, coarse = hidden
        coarse = self.coarse(coarse, contexts[2], F.avg_pool2d(middle, 2))
        middle = self.middle(middle, contexts[1], F.avg_pool2d(fine, 2), F.interpolate(coarse, scale_factor=2))
        fine = self.fine(fine, contexts[0], cues, F.interpolate(middle, scale_factor=2))
        return [fine, middle, coarse], self.residual(fine)[:, 0].float()


def convex_upsample(disparity: Tensor, logits: Tensor) -> Tensor:
    """Each pixel as a convex mix of 3x3 coarse ones. `logits` is (batch, 9 · STRIDE², row, column)."""
    weights = logits.float().contiguous().unflatten(1, (9, STRIDE**2)).softmax(1)
    return F.pixel_shuffle((weights * neighbours(disparity)[:, :, None]).sum(1), STRIDE)[:, 0]
