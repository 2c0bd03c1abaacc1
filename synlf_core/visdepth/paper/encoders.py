"""What the network reads from the images, before any matching."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.visdepth.paper.layers import Residual, conv, conv_relu

CONTEXT_WIDTHS = (48, 64, 96, 128)
"""At 1/2, 1/4, 1/8 and 1/16 of the resolution."""


class FeatureEncoder(nn.Sequential):
    """f_c and f_v: one CNN for every view, at full resolution."""

    def __init__(self, channels: int) -> None:
        super().__init__(conv_relu(1, channels), *(Residual(channels) for _ in range(4)), conv(channels, channels, 1))

    def forward(self, views: Tensor) -> Tensor:
        """(batch, 1, row, column) to features whose mean square is 1."""
        features = super().forward(views)
        return F.rms_norm(features.movedim(1, -1), features.shape[1:2], eps=1e-6).movedim(-1, 1).to(features.dtype)


class ContextEncoder(nn.Module):
    """The centre view's embeddings for each ConvGRU: its first hidden state, and a bias for each of three gates."""

    def __init__(self, hidden_channels: int) -> None:
        super().__init__()
        self.stem = conv_relu(1, CONTEXT_WIDTHS[0], 7, stride=2)
        self.stages = nn.ModuleList(
            nn.Sequential(conv_relu(inputs, outputs, stride=2), Residual(outputs))
            for inputs, outputs in pairwise(CONTEXT_WIDTHS)
        )
        self.heads = nn.ModuleList(conv(width, 4 * hidden_channels, gain=0.3) for width in CONTEXT_WIDTHS[1:])

    def forward(self, centre: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Hidden states and contexts, the finest first."""
        features, hidden, contexts = self.stem(centre), [], []
        for stage, head in zip(self.stages, self.heads, strict=True):
            features = stage(features)
            embedding = head(features)
            width = embedding.shape[1] // 4
            hidden.append(embedding[:, :width].tanh())
            contexts.append(embedding[:, width:])
        return hidden, contexts
