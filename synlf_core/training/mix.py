"""How often training sees each kind of camera, scene and accident."""

from pydantic import BaseModel, ConfigDict

from synlf_core.pglf.as_published import PUBLISHED_SHARES
from synlf_core.pglf.synthesis import SynthesisConfig
from synlf_core.tracing.cells import CellMix
from synlf_core.training.config import TrainingConfig


class Mix(BaseModel):
    """Shares from 0 to 1."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    nine_by_nine: float = 0.4
    apertures: dict[str, float] = {"paper": 0.04, "cross": 0.03, "round": 0.33, "square": 0.6}

    traced: float = TrainingConfig().traced_share
    """Of the batches. The others are PG-LF's."""
    wide: float = 0.4
    """Batches of a quarter as many crops, twice as wide, with room for long shifts and for whole objects."""
    shallow: float = 0.25
    """Traced batches whose disparities all shrink. Among many crops, some would otherwise always widen the search."""
    deep: float = 0.8
    """Of PG-LF's wide batches: those that span a deep working range."""
    deep_defocus: float = 0.8
    """Of their crops. A real lens cannot keep so deep a range sharp."""
    layered: float = 0.4
    """Of PG-LF's batches: those whose holes show the next surface. The others' are filled at random."""
    cells: CellMix = CellMix()
    synthesis: SynthesisConfig = SynthesisConfig()
    as_published: bool = False
    """Whether PG-LF splats, fills and blurs as the paper does."""

    capped: float = 0.02
    """Of the crops: a capped lens or an even wall, where confidence must learn to say so."""
    aberrated: float = 0.25
    mono: float = 0.45
    second_tone: float = 0.4
    """For a network with a mirrored pass."""

    too_near: float = 0.05
    """Of the batches: the search stops short of the nearest things, and confidence must likewise say so."""
    far_too_near: float = 0.25
    """The same, of batches whose disparities span widely."""
    too_far: float = 0.015
    empty_margin: float = 0.4
    """The search goes on far nearer than anything is, as it does in front of a working range."""

    @classmethod
    def of(cls, config: TrainingConfig) -> "Mix":
        off = ["defocus"] * (not config.defocus) + ["gloss", "recessed_patches"] * (not config.non_lambertian)
        usual = PAPER_MIX if config.chosen_recipe == "paper" else cls()
        return usual.model_copy(
            update={
                "traced": config.traced_share * (1 - config.rgbd_share if config.rgbd else 1),
                "deep_defocus": usual.deep_defocus * config.defocus,
                "cells": CellMix(defocus=usual.cells.defocus * config.defocus, shiny=config.non_lambertian),
                "synthesis": usual.synthesis.model_copy(update=dict.fromkeys(off, 0.0)),
            }
        )


PAPER_MIX = Mix(
    apertures={"paper": 1},
    deep_defocus=PUBLISHED_SHARES.defocus,
    layered=0,
    synthesis=PUBLISHED_SHARES,
    as_published=True,
    aberrated=0,
)
