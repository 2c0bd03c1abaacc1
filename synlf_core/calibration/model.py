"""The calibration's sections and the rules that they obey. docs/calibration-file.md describes each key.

Positions are (x, y) in pixels, with (0, 0) at the centre of the top left pixel.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationInfo, field_validator, model_validator

from synlf_core.io.images import MAX_PIXELS, decode_image, encode_image

BayerPattern = Literal["rggb", "bggr", "gbrg", "grbg"]
"""The colours of the top left 2x2 pixels, row by row, as in ROS."""

Number = Annotated[float, Field(ge=-1e9, le=1e9)]
"""Far beyond any camera's, yet too small to overflow float32 arithmetic."""

Polynomial = Annotated[tuple[Number, ...], Field(max_length=45)]
"""Coefficients of 1, x, y, x², xy, y², x³, ..., where x and y run from -1 to 1 between the image's edges."""

MAX_MOUNT_M = 20
MAX_SENSOR_SIDE_PX = 65535
MAX_DISTORTION_SHARE = 0.25  # of the sensor's longer side
MAX_CURVATURE_PX = 1000

Positive = Annotated[float, Field(gt=0)]
FocalLength = Annotated[float, Field(ge=1e-9, le=1e9)]
FrameName = Annotated[str, Field(pattern=r"^[^/\s\x00][^\s\x00]*$")]
AnySection = TypeVar("AnySection", bound="Section")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, field: ValidationInfo) -> Any:
        if isinstance(value, bool) and field.field_name != "inverted":  # it would count as 1 or 0
            raise ValueError("give a number or a name")
        return value.lower() if isinstance(value, str) and field.field_name in ("layout", "bayer") else value

    def replace(self: AnySection, **changes: Any) -> AnySection:
        """A copy with some fields changed, validated again."""
        return type(self)(**{**dict(self), **changes})


class Sensor(Section):
    width_px: int = Field(ge=32, le=MAX_SENSOR_SIDE_PX)
    height_px: int = Field(ge=32, le=MAX_SENSOR_SIDE_PX)
    bayer: BayerPattern | None = None
    black_level: float = Field(default=0.0, ge=0)
    """What a pixel reads in the dark. A dark image takes its place."""
    white_level: int = Field(default=255, gt=0, le=65535)
    """What a saturated pixel reads: 255 for 8 bits, 4095 for 12."""

    @model_validator(mode="after")
    def _check(self) -> "Sensor":
        if self.width_px * self.height_px > MAX_PIXELS:
            raise ValueError(f"the sensor is larger than the limit of {MAX_PIXELS // 10**6} megapixels")
        if self.black_level >= self.white_level:
            raise ValueError("black_level must be less than white_level")
        return self


class Grid(Section):
    """Where the micro-images' centres are. The views are upright on the sensor, with pixels one pitch wide."""

    layout: Literal["rect", "hex"]
    pitch_px: float = Field(ge=4, le=128)
    rotation_deg: float = Field(ge=-180, le=180)
    """Of a row of lenslets, from the x axis towards y."""
    origin_px: tuple[Number, Number] | None = None
    """Any one centre, before distortion. Decoding needs it."""
    distortion_x_px: Polynomial = ()
    distortion_y_px: Polynomial = ()
    """Added to the regular grid's centres, as a function of their place on the sensor."""
    view_step_px: float = Field(default=1.0, ge=0.25, le=8)
    """Sensor pixels between neighbouring views. α and β are proportional to it."""
    inverted: bool = False
    """View (u, v) lies at centre + (u, v)·view_step_px, or at centre - (u, v)·view_step_px if inverted."""


def view_size(sensor: Sensor, grid: Grid) -> tuple[int, int]:
    """(rows, columns) of a view, and so of the depth image: pixels one pitch wide, about the sensor's centre."""
    return round(sensor.height_px / grid.pitch_px), round(sensor.width_px / grid.pitch_px)


class Depth(Section):
    """disparity - field curvature = alpha / Z + beta, searched between min_m and max_m."""

    alpha: float = Field(gt=0, le=1e9)
    beta: Number
    min_m: Positive
    max_m: Positive
    field_curvature_px: Polynomial = ()

    @model_validator(mode="after")
    def _check(self) -> "Depth":
        if self.min_m >= self.max_m:
            raise ValueError("min_m must be less than max_m")
        if sum(map(abs, self.field_curvature_px)) > MAX_CURVATURE_PX:
            raise ValueError(f"the terms of field_curvature_px add up to more than the limit of {MAX_CURVATURE_PX} px")
        return self


class Camera(Section):
    """The pinhole of the rectified views, and the lens distortion that decoding takes out of them."""

    fx: FocalLength
    fy: FocalLength
    cx: Number
    cy: Number
    distortion: tuple[Number, Number, Number, Number, Number] | None = None
    """OpenCV's k1, k2, p1, p2, k3."""
    rectified_zoom: float = Field(default=1.0, ge=0.5, le=2)
    """fx and fy over the lens's own focal lengths. Above 1 it crops the blank edges that rectifying would leave."""


class Mount(Section):
    """The pose of the optical frame (x right, y down, z forward) in a frame of the robot."""

    parent_frame: FrameName
    child_frame: FrameName
    translation_m: tuple[float, float, float]
    rotation_xyzw: tuple[float, float, float, float]

    @field_validator("translation_m")
    @classmethod
    def _in_metres(cls, translation_m: tuple[float, ...]) -> tuple[float, ...]:
        if math.hypot(*translation_m) > MAX_MOUNT_M:
            raise ValueError(f"longer than the limit of {MAX_MOUNT_M} m, so perhaps not in metres")
        return translation_m

    @field_validator("rotation_xyzw")
    @classmethod
    def _normalise(cls, quaternion: tuple[float, ...]) -> tuple[float, ...]:
        length = math.hypot(*quaternion)
        if abs(length - 1) > 0.01:
            raise ValueError(f"a quaternion has length 1, not {length:.3g}")
        return quaternion if abs(length - 1) < 1e-8 else tuple(part / length for part in quaternion)

    @model_validator(mode="after")
    def _check(self) -> "Mount":
        if self.parent_frame == self.child_frame:
            raise ValueError("parent_frame and child_frame must differ")
        return self


@dataclass(frozen=True)
class EncodedImage:
    """An image file's bytes. Kept encoded, so that reloading, comparing and publishing a large one stay quick."""

    data: bytes = field(repr=False)
    name: str = field(default="image", compare=False)

    @classmethod
    def of(cls, array: np.ndarray) -> "EncodedImage":
        """As a PNG."""
        return cls(encode_image(array * np.uint8(255) if array.dtype == bool else array))

    @property
    def array(self) -> np.ndarray:
        return _decode_once(self)


@lru_cache(maxsize=3)  # one calibration's images
def _decode_once(image: EncodedImage) -> np.ndarray:
    array = decode_image(image.data, image.name)
    array.flags.writeable = False
    return array


class Calibration(Section):
    sensor: Sensor | None = None
    grid: Grid | None = None
    depth: Depth | None = None
    camera: Camera | None = None
    mount: Mount | None = None
    white_image: InstanceOf[EncodedImage] | None = None
    dark_image: InstanceOf[EncodedImage] | None = None
    mask_image: InstanceOf[EncodedImage] | None = None
    """Each image may be given as a uint8 or uint16 array, and the mask also as a boolean one."""

    @property
    def white(self) -> np.ndarray | None:
        return self.white_image.array if self.white_image else None

    @property
    def dark(self) -> np.ndarray | None:
        return self.dark_image.array if self.dark_image else None

    @property
    def mask(self) -> np.ndarray | None:
        """Boolean, of the depth image's size: True where the view shows something that is fixed to the camera."""
        return np.atleast_3d(self.mask_image.array).max(axis=2) > 0 if self.mask_image else None

    @field_validator("white_image", "dark_image", "mask_image", mode="before")
    @classmethod
    def _encode(cls, image: Any) -> Any:
        return EncodedImage.of(image) if isinstance(image, np.ndarray) else image

    @model_validator(mode="after")
    def _check_mask(self) -> "Calibration":
        if self.mask_image is None:
            return self
        if not (self.sensor and self.grid):
            raise ValueError("mask_image needs a sensor and a grid section")
        image, (rows, columns) = self.mask_image.array, view_size(self.sensor, self.grid)
        if image.shape[:2] != (rows, columns):
            raise ValueError(
                f"mask_image is {image.shape[1]}x{image.shape[0]} pixels, but the depth image is {columns}x{rows}. "
                "Remove that line and run `synlf calibrate mask`, or draw a mask of that size"
            )
        if image.dtype not in (bool, np.uint8, np.uint16):
            raise ValueError(f"mask_image holds {image.dtype} pixels. Save it as an 8-bit PNG")
        if np.atleast_3d(image).any(axis=2).all():
            raise ValueError("mask_image hides the whole view. Make it black wherever depth is wanted")
        return self

    @model_validator(mode="after")
    def _check_distortion(self) -> "Calibration":
        if self.sensor and self.grid:
            limit_px = MAX_DISTORTION_SHARE * max(self.sensor.width_px, self.sensor.height_px)
            for key in ("distortion_x_px", "distortion_y_px"):
                if sum(map(abs, getattr(self.grid, key))) > limit_px:
                    raise ValueError(
                        f"the terms of grid.{key} add up to more than this sensor's limit of {limit_px:g} px"
                    )
        return self

    @model_validator(mode="after")
    def _check_images(self) -> "Calibration":
        for key, image in (("white_image", self.white), ("dark_image", self.dark)):
            if image is None:
                continue
            if self.sensor is None:
                raise ValueError(f"{key} needs a sensor section")
            if image.shape[:2] != (self.sensor.height_px, self.sensor.width_px):
                raise ValueError(
                    f"{key} is {image.shape[1]}x{image.shape[0]} pixels, "
                    f"but the sensor is {self.sensor.width_px}x{self.sensor.height_px}"
                )
            expected = np.dtype(np.uint8 if self.sensor.white_level < 256 else np.uint16)
            if image.dtype != expected:
                raise ValueError(f"{key} holds {image.dtype} pixels, but sensor.white_level calls for {expected}")
            if image.ndim == 3 and self.sensor.bayer:
                raise ValueError(f"{key} is in colour, but sensor.bayer calls for a mosaic")
        if self.white is not None and self.sensor and self.white[::7, ::7].max() <= self.sensor.black_level:
            raise ValueError("white_image is black")
        return self
