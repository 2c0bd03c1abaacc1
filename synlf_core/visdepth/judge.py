"""How large the error may be. The judge tests the finished disparity, and so sees what the last choice did."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.geometry.resampling import box3, dilate, enlarge, erode, from_phases, to_phases
from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.cues import PER_PIXEL, Layout, pack, plane_count
from synlf_core.visdepth.evidence import residuals_at
from synlf_core.visdepth.layers import FromPlanes, Surround, ToPlanes, add_doubled, conv3, error_cue, squash
from synlf_core.visdepth.pieces import piece
from synlf_core.visdepth.repetition import repetition
from synlf_core.visdepth.search import Search
from synlf_core.visdepth.second_layer import LAYER_CUES, second_layer
from synlf_core.visdepth.star import Star
from synlf_core.visdepth.tolerance import LADDER_PX
from synlf_core.visdepth.vetoes import vetoed

VETOED_ODDS = -10.0
PIXEL_LAYOUT = {
    "inner_errors": 4 * PER_PIXEL,
    "best_pair_error": PER_PIXEL,
    "search_support": PER_PIXEL,
    "nearer_neighbour": PER_PIXEL,
    "farther_neighbour": PER_PIXEL,
    "last_certainty": PER_PIXEL,
}


def _region_layout(config: VisDepthConfig) -> Layout:
    always = {"best_match": 1, "other_match": 1, "doubts": 3, "repetition": 1, "defocus": 1}
    return always | {"second_layer": LAYER_CUES * config.second_layer}


def _inner_residuals(views: Tensor, centre: Tensor, disparity: Tensor, star: Star) -> Tensor:
    """The innermost views see what the centre sees, so a point that they contradict is false whatever the rest say."""
    inner = views[:, 1:].index_select(1, star.innermost)
    return residuals_at(inner, centre, to_phases(disparity), star.offsets.index_select(0, star.innermost))


def _pixel_cues(errors: Tensor, disparity: Tensor, search: Search) -> dict[str, Tensor]:
    pairs = errors[:, :2].minimum(errors[:, 2:]).mean(1)  # an edge hides at most one of two opposite views
    return {
        "inner_errors": error_cue(errors),
        "best_pair_error": error_cue(pairs),
        "search_support": to_phases(search.support(disparity)).add_(0.003).log_().mul_(0.5).add_(1),
        "nearer_neighbour": to_phases(squash(dilate(disparity, 1) - disparity, 0.2)),
        "farther_neighbour": to_phases(squash(disparity - erode(disparity, 1), 0.2)),
    }


def _region_cues(repeats: Tensor, star: Star, search: Search) -> dict[str, Tensor]:
    """At a quarter of the resolution."""
    return {
        "best_match": 2 * search.best_match[:, None],
        "other_match": 2 * box3(search.other_match)[:, None],
        "doubts": search.doubts(),
        "repetition": 3 * F.interpolate(repeats[:, None], scale_factor=2),
        "defocus": 2 * squash(search.best.disparity.detach() * star.scale, 6.0)[:, None],
    }


class Judge(nn.Module):
    def __init__(self, config: VisDepthConfig) -> None:
        super().__init__()
        width, self.region_layout = config.judge_channels, _region_layout(config)
        self.read = FromPlanes(plane_count(PIXEL_LAYOUT), width)
        self.recall = nn.Conv2d(config.fine_channels, width, 1)
        self.read_region = FromPlanes(plane_count(self.region_layout), width)
        self.recall_region = nn.Conv2d(config.coarse_channels, width, 1)
        self.down = nn.Conv2d(width, width, 2, stride=2)
        self.surround = Surround(width, levels=3, deep=True)
        self.region = conv3(width, width)
        self.mix = conv3(width, width)
        self.decide = ToPlanes(width, [3.0] * (PER_PIXEL + len(LADDER_PX)))
        with torch.no_grad():
            self.decide.weight.mul_(0.1)

    @piece
    def forward(
        self,
        views: Tensor,
        half_views: Tensor,
        star: Star,
        search: Search,
        disparity: Tensor,
        certainty: Tensor,
        coarse: Tensor,
        fine: Tensor,
    ) -> Tensor:
        """(batch, rung, row, column): the log odds of an error below each of LADDER_PX.

        `coarse` and `fine` are the refiners' hidden states, and `certainty` is the last one's own opinion.
        """
        with torch.autocast(views.device.type, enabled=False), torch.no_grad():
            own, centre = to_phases(certainty), to_phases(views[:, 0])
            residuals = _inner_residuals(views, centre, disparity, star)
            repeats = repetition(views[:, 0], len(search.levels) * star.scale)
            cues = _pixel_cues(residuals.abs(), disparity, search) | {"last_certainty": own / 3}
            pixel_cues = pack(PIXEL_LAYOUT, cues, fine.dtype)
            cues, layer = _region_cues(repeats, star, search), None
            if self.region_layout["second_layer"]:
                layer = second_layer(half_views, disparity, star)
                cues["second_layer"] = enlarge(layer.cues, 2)
            veto = None if self.training else vetoed(centre, residuals, repeats, layer)
            region_cues = pack(self.region_layout, cues, fine.dtype)
        pixels = (self.read(pixel_cues) + self.recall(fine)).relu_()
        region = (self.down(pixels) + self.read_region(region_cues) + self.recall_region(coarse)).relu_()
        region = self.region(add_doubled(region, self.surround(region)).relu_())
        features = self.mix(add_doubled(pixels, region).relu_()).add_(pixels).relu_()
        per_pixel, first, rises = self.decide(features).split([PER_PIXEL, 1, len(LADDER_PX) - 1], 1)
        rungs = torch.cat([first, F.softplus(rises + 1)], 1).cumsum(1)
        ladder = from_phases(rungs[:, :, None] + (per_pixel + 0.5 * own)[:, None])
        return ladder if veto is None else ladder.masked_fill(veto[:, None], VETOED_ODDS)
