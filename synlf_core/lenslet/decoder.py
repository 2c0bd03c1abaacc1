"""The decoder: tables made once from a calibration, then the same few tensor operations for every frame."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from synlf_core.calibration import Calibration
from synlf_core.errors import SynLFError
from synlf_core.io.images import grey_if_colourless
from synlf_core.lenslet import radiometry
from synlf_core.lenslet.aperture import smoothing_passes, usable_offsets
from synlf_core.lenslet.lattice import Lattice
from synlf_core.lenslet.levels import check_levels, counts_ratio
from synlf_core.lenslet.rectification import lens_of, resampling_table
from synlf_core.lenslet.region import Region, Window, cut_table
from synlf_core.lenslet.sampling import sample, sample_mosaic
from synlf_core.lenslet.self_check import SelfCheck
from synlf_core.lenslet.usable import decoding_part
from synlf_core.lightfield import CENTRE, LightField, Offset

# On the CPU a frame is worked in pieces that stay in the cache. A GPU takes it whole.
CPU_STRIP_PIXELS = 500_000
CPU_VIEW_PIXELS = 8192


@dataclass(frozen=True)
class _Strip:
    """Rows of the sensor, and the lenslets that are sampled from them."""

    rows: slice
    lenslets: slice


class LensletDecoder:
    """Turns raw frames into upright, rectified views. It keeps nothing between frames, so threads may share it."""

    offsets: tuple[Offset, ...]
    """The usable views: a symmetric patch about the centre, often a disc."""
    size: tuple[int, int]
    """The views' rows and columns."""
    window: Window
    """Where they lie in the views of the whole sensor."""

    def __init__(
        self,
        calibration: Calibration,
        device: torch.device | str = "cpu",
        roi: Region | None = None,
        in_strips: bool = True,
    ) -> None:
        lattice = Lattice.of(calibration)
        self.device, self._region = torch.device(device), roi or Region.whole(lattice.sensor)
        self._in_strips = in_strips and self.device.type == "cpu"
        sensor, pixels = self._region.of(lattice.sensor), self._region.window
        self._grid, self._sensor, self._basis = lattice.grid, sensor, decoding_part(calibration)

        white, dark = calibration.white, calibration.dark
        black = sensor.black_level if dark is None else dark
        table = resampling_table(lattice, lens_of(calibration.camera))
        self.offsets = usable_offsets(lattice, table[0], white, black)
        self.window, centres_px, taps, weights = cut_table(lattice, self._region, *table)
        self.size = self.window[0].stop - self.window[0].start, self.window[1].stop - self.window[1].start
        self._gain = None if white is None else radiometry.gain_map(white, black, pixels).to(self.device)
        self._dark = None if dark is None else radiometry.channels_first(torch.tensor(dark[pixels])).to(self.device)
        self._black_level = sensor.black_level if dark is None else float(np.median(dark[::7, ::7]))

        self._centres_px = centres_px
        self._strips, order = self._cut_into_strips(centres_px)
        self._centres = torch.from_numpy(centres_px[order].T.astype(np.float32, order="C")).to(self.device)
        self._taps = torch.from_numpy(np.argsort(order).astype(np.int32)[taps]).to(self.device)
        self._weights = torch.from_numpy(weights).to(self.device)
        nearest = np.take_along_axis(taps, weights.argmax(axis=1)[:, None], axis=1)[:, 0]
        x, y = centres_px[nearest].astype(np.int32).T
        self._middles = torch.from_numpy(y * sensor.width_px + x).to(self.device)
        self._places: dict[tuple[Offset, ...], Tensor] = {}

    def suits(self, calibration: Calibration, roi: Region | None = None) -> bool:
        """Whether a decoder made for these would be the same as this one."""
        if calibration.sensor is None or decoding_part(calibration) != self._basis:
            return False
        return self._region == (roi or Region.whole(calibration.sensor))

    @cached_property
    def self_check(self) -> SelfCheck:
        white = None if self._basis.white is None else self._basis.white[self._region.window]
        return SelfCheck(Lattice(self._grid, self._sensor), self._centres_px, white, self._black_level)

    def decode(
        self, raw: np.ndarray | Tensor, offsets: Sequence[Offset], colour: bool = False, bayer: str | None = None
    ) -> LightField:
        """Grey views, or RGB if `colour` and the frame has any. `bayer` is the pattern that its encoding names.

        `raw` is uint8 or uint16: (row, column), or (row, column, 3) for RGB.
        """
        return self._decode(raw, bayer, (tuple(offsets), colour))[0]

    def decode_with_centre(
        self,
        raw: np.ndarray | Tensor,
        offsets: Sequence[Offset],
        bayer: str | None = None,
        row_light: Tensor | None = None,
    ) -> tuple[LightField, Tensor]:
        """Grey views, and the centre view (channel, row, column) in colour if there is any, for one frame's work.

        Each row of the sensor is divided by its `row_light`.
        """
        grey, centre = self._decode(raw, bayer, (tuple(offsets), False), ((CENTRE,), True), row_light=row_light)
        return grey, centre.views[0]

    def exposure(self, raw: np.ndarray | Tensor) -> Tensor:
        """(rows, columns): the centre view's level before devignetting, 0 at black and 1 where the sensor clips."""
        frame = self.checked(raw).to(self.device, non_blocking=True)
        scale = counts_ratio(frame.dtype.itemsize, self._sensor)
        pixels = frame.reshape(frame.shape[0] * frame.shape[1], -1)
        pixels = pixels.view(torch.int16) if frame.dtype == torch.uint16 else pixels  # torch cannot index uint16
        # The 2x2 pixels about each centre hold every colour of a mosaic.
        steps = (0, 1, frame.shape[1], frame.shape[1] + 1)
        block = torch.stack([pixels[step:].squeeze(1).index_select(0, self._middles) for step in steps])
        block = block.view(torch.uint16) if frame.dtype == torch.uint16 else block
        level = block.float().mean(0).view(*self.size, -1).mean(-1)
        return (level * scale - self._black_level) / (self._sensor.white_level - self._black_level)

    def checked(self, raw: np.ndarray | Tensor, bayer: str | None = None) -> Tensor:
        """The frame as a tensor, on the device where it was. Refuses one that does not fit the calibration."""
        sensor = self._sensor
        if sensor.bayer and isinstance(raw, np.ndarray):
            raw = grey_if_colourless(raw)
        if tuple(raw.shape[2:]) not in ((), (1,), (3,)) or raw.ndim < 2:
            raise SynLFError(
                f"The frame's shape is {tuple(raw.shape)}. Give (rows, columns) or RGB (rows, columns, 3)."
            )
        if tuple(raw.shape[:2]) != (sensor.height_px, sensor.width_px):
            raise SynLFError(
                f"The frame is {raw.shape[1]}x{raw.shape[0]} pixels, but the calibration is for "
                f"{sensor.width_px}x{sensor.height_px}. Use this camera's calibration, with no binning. If the driver "
                "crops, give its region of interest: `roi` in its CameraInfo, or --roi."
                if self._sensor == self._basis.sensor
                else f"The frame is {raw.shape[1]}x{raw.shape[0]} pixels, which is not the size of {self._region}. "
                "Give the region that the driver uses, with no binning."
            )
        if sensor.bayer and (tuple(raw.shape[2:]) == (3,) or bayer not in (None, sensor.bayer)):
            raise SynLFError(
                f"The frame is {bayer or 'RGB'}, but the calibration is for a {sensor.bayer} mosaic. "
                "Give the raw mosaic, or run `synlf calibrate grid` on images like this one."
            )
        if isinstance(raw, Tensor) and raw.dtype == torch.float32:  # an exported graph's, in the calibration's counts
            return raw
        depth = raw.dtype.name if isinstance(raw, np.ndarray) else str(raw.dtype).removeprefix("torch.")
        if depth not in ("uint8", "uint16"):
            raise SynLFError(f"The frame's pixels are {depth}. Give the camera's own 8- or 16-bit unsigned values.")
        if isinstance(raw, Tensor):
            return raw
        check_levels(raw, sensor, self._black_level)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a message's buffer is read-only, and we only read it
            return torch.from_numpy(np.ascontiguousarray(raw, dtype=depth))

    def _decode(
        self,
        raw: np.ndarray | Tensor,
        bayer: str | None,
        *wanted: tuple[tuple[Offset, ...], bool],
        row_light: Tensor | None = None,
    ) -> list[LightField]:
        """A light field for each (offsets, colour), from one pass over the frame."""
        frame = radiometry.channels_first(self.checked(raw, bayer).to(self.device, non_blocking=True))
        bayer = (bayer or self._sensor.bayer) if len(frame) == 1 else None
        colours = 3 if bayer else len(frame)
        passes = smoothing_passes(self._grid.view_step_px, bayer is not None)
        places = [self._places_of(offsets) for offsets, _ in wanted]
        tables = [
            torch.empty(self._centres.shape[1], len(offsets), colours if colour else 1, device=self.device)
            for offsets, colour in wanted
        ]
        for strip in self._strips:
            light = self._light(frame, strip.rows)
            if row_light is not None:
                light.mul_(row_light[strip.rows, None].reciprocal())
            x, y = self._centres[:, strip.lenslets]
            centres = torch.stack([x, y - strip.rows.start])
            for table, where in zip(tables, places, strict=True):
                if bayer and table.shape[2] == 3:
                    samples = sample_mosaic(light, centres, where, bayer)
                else:
                    samples = sample(light if table.shape[2] == 3 else radiometry.grey(light), centres, where, passes)
                table[strip.lenslets] = samples.permute(2, 0, 1)
        scale = counts_ratio(frame.dtype.itemsize, self._sensor) / (self._sensor.white_level - self._black_level)
        return [
            LightField(self._views(table, scale), offsets) for table, (offsets, _) in zip(tables, wanted, strict=True)
        ]

    def _views(self, table: Tensor, scale: float) -> Tensor:
        """From (lenslet, view, channel) to (view, channel, row, column)."""
        samples = table.flatten(1)
        views = samples.new_empty(samples.shape[1], len(self._taps))
        step = CPU_VIEW_PIXELS if self._in_strips else len(self._taps)
        for taps, weights, part in zip(
            self._taps.split(step), self._weights.split(step), views.split(step, dim=1), strict=True
        ):
            mixed = F.embedding_bag(taps, samples, per_sample_weights=weights, mode="sum")
            part.copy_(mixed.mul_(scale).clamp_(max=1).T)
        return views.view(*table.shape[1:], *self.size)

    def _light(self, frame: Tensor, rows: slice) -> Tensor:
        """Some rows as float32, with black subtracted and vignetting taken out."""

        def matched(table: Tensor) -> Tensor:
            part = table[:, rows].float()
            return radiometry.grey(part) if len(frame) == 1 else part

        light = frame[:, rows].to(torch.float32, copy=True, memory_format=torch.contiguous_format)
        if self._dark is not None or self._black_level:
            black = self._black_level if self._dark is None else matched(self._dark)
            light.sub_(black, alpha=1 / counts_ratio(frame.dtype.itemsize, self._sensor))
        return light if self._gain is None else light.mul_(matched(self._gain))

    def _places_of(self, offsets: tuple[Offset, ...]) -> Tensor:
        """The views' places in a micro-image, kept so that a frame copies nothing else to the device."""
        if offsets not in self._places:
            if unusable := [offset for offset in offsets if offset not in self.offsets]:
                raise SynLFError(
                    f"View {unusable[0]} is too dark or too near the next lenslet. Open the aperture, or lower "
                    "grid.view_step_px and calibrate depth again."
                )
            step_px = -self._grid.view_step_px if self._grid.inverted else self._grid.view_step_px
            self._places[offsets] = torch.tensor(offsets, device=self.device).T * step_px
        return self._places[offsets]

    def _cut_into_strips(self, centres_px: np.ndarray) -> tuple[list[_Strip], np.ndarray]:
        """The strips, and the order of the lenslets that makes each strip's consecutive."""
        height, margin = self._sensor.height_px, math.ceil(0.75 * self._grid.pitch_px)
        rows = max(CPU_STRIP_PIXELS // self._sensor.width_px, 8 * margin) if self._in_strips else height
        band = (centres_px[:, 1] // rows).astype(np.int16)
        strips, first = [], 0
        for number, count in zip(*(part.tolist() for part in np.unique(band, return_counts=True)), strict=True):
            top = max(number * rows - margin, 0) // 2 * 2  # even, to keep a mosaic's phase
            strips.append(_Strip(slice(top, (number + 1) * rows + margin), slice(first, first + count)))
            first += count
        return strips, np.argsort(band, kind="stable")
