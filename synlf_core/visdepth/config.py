"""What a checkpoint needs, beside its weights, to be rebuilt."""

from typing import ClassVar, TypeAlias

from pydantic import BaseModel, ConfigDict, Field


class VisDepthConfig(BaseModel):
    """Views, widths and iteration counts. Nothing here depends on the camera or on the image's size."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    axis_views: int = Field(default=2, ge=2, le=8, description="Views read on each horizontal and vertical arm")
    diagonal_views: int = Field(default=1, ge=0, le=8, description="Views read on each diagonal arm")
    inner_views: bool = Field(default=False, description="Always read and search the four views beside the centre")
    max_radius: int | None = Field(default=None, ge=2, description="Views farther from the centre are not read")
    use_colour: bool = Field(default=True, description="Let the centre view's colour guide the edges")
    feature_channels: int = Field(default=8, ge=1, le=256, description="Per view, for correlation")
    volume_channels: int = Field(default=32, ge=1, le=256, description="Of the 3D regulariser")
    coarse_channels: int = Field(default=48, ge=1, le=512, description="Of the ConvGRU for half resolution")
    fine_channels: int = Field(default=32, ge=1, le=512, description="Of the ConvGRU for full resolution")
    residual_blocks: int = Field(default=0, ge=0, le=8, description="Before each ConvGRU")
    context_blocks: int = Field(default=0, ge=0, le=8, description="Residual blocks on the centre view, at each size")
    wide_context: bool = Field(default=False, description="Let the half-resolution stage see about 300 px around")
    judge_channels: int = Field(
        default=0, ge=0, le=256, description="Of the judge. With 0 the ConvGRU gives confidence"
    )
    second_layer: bool = Field(default=False, description="Look for what one matte surface does not explain")
    coarse_iterations: int = Field(default=2, ge=1, le=64)
    fine_iterations: int = Field(default=1, ge=1, le=64)
    use_matte: bool = Field(default=False, description="Place edges by how much of each pixel is covered")
    near_bias: float = Field(default=0, ge=0, le=4, description="Log odds for an edge's nearer side, with a matte")
    mirrored_pass: bool = Field(default=False, description="Average with a second pass over the mirrored views")
    mirrored_gamma: float = Field(default=1, ge=1, le=3, description="That pass sees the views raised to this power")
    use_visibility: bool = Field(default=True, description="Leave out the views that the z-buffer says are hidden")
    prior: str | None = Field(default=None, description="Hugging Face name or folder of a frozen monocular model")


class PaperConfig(BaseModel):
    """The paper's network, with the authors' settings. It always reads their nine views."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    axis_views: ClassVar[int] = 2
    diagonal_views: ClassVar[int] = 0
    inner_views: ClassVar[bool] = False
    max_radius: ClassVar[int] = 2

    feature_channels: int = Field(default=16, ge=8, le=256, multiple_of=8, description="Per view, for correlation")
    hidden_channels: int = Field(default=32, ge=1, le=512, description="Of each ConvGRU")
    iterations: int = Field(default=24, ge=1, le=64)
    use_visibility: bool = Field(default=True, description="Leave out the views that the z-buffer says are hidden")
    prior: str | None = Field(
        default="depth-anything/Depth-Anything-V2-Small-hf", description="Hugging Face name or folder of a frozen model"
    )


NetworkConfig: TypeAlias = VisDepthConfig | PaperConfig

PRESETS: dict[str, NetworkConfig] = {
    "fast": VisDepthConfig(
        inner_views=True, coarse_channels=64, residual_blocks=1, wide_context=True, judge_channels=32, second_layer=True
    ),
    "accurate": VisDepthConfig(
        axis_views=4,
        diagonal_views=3,
        inner_views=True,
        feature_channels=16,
        coarse_channels=96,
        fine_channels=64,
        residual_blocks=2,
        context_blocks=2,
        wide_context=True,
        judge_channels=48,
        second_layer=True,
        use_matte=True,
        coarse_iterations=3,
        fine_iterations=3,
        near_bias=0.7,
        mirrored_pass=True,
        mirrored_gamma=2,
    ),
    "paper": PaperConfig(),
}
