"""Procedural RGB albedo for the things on the table."""

import cv2
import numpy as np

from synlf_core.simulation.paints import noise

Colour = tuple[float, float, float]
PAPER: Colour = (0.95, 0.93, 0.86)
INK: Colour = (0.12, 0.12, 0.16)


def mottled(rng: np.random.Generator, size: tuple[int, int], colour: Colour, contrast: float) -> np.ndarray:
    """Paper, peel, felt or paint."""
    return (1 + contrast * noise(rng, size, 0.8))[..., None] * np.array(colour, np.float32)


def wood(rng: np.random.Generator, size: tuple[int, int], light: Colour, dark: Colour, planks: int = 1) -> np.ndarray:
    """Boards whose grain runs along x."""
    rows = np.arange(size[0], dtype=np.float32)[:, None]
    plank = (rows[:, 0] * planks / size[0]).astype(int)
    rings = (rows / 19 + 1.5 * noise(rng, size, 2.6, stretch=5)) % 1
    grain = 0.3 * rings**3 + 0.12 * noise(rng, size, 0.7, stretch=9) + 0.08 * noise(rng, size, 0.7)
    grain = np.take_along_axis(grain, (np.arange(size[1]) + plank[:, None] * 389) % size[1], 1)
    blend = 0.3 + grain + rng.uniform(-0.12, 0.12, planks).astype(np.float32)[plank, None]
    blend[np.flatnonzero(np.diff(plank))[:, None] + (0, 1)] += 0.8  # the joints
    return (np.array(light, np.float32) + blend[..., None] * np.subtract(dark, light, dtype=np.float32)).clip(0.03, 1)


def label(
    rng: np.random.Generator, size: tuple[int, int], colour: Colour, title: str, width: float = 0.8
) -> np.ndarray:
    """Printed card: a title and small print, `width` of the way across, on a field of dots."""
    rows, columns = size
    card = np.full((*size, 3), _ink(colour), np.uint8)
    for x, y, radius, tint in rng.random((rows * columns // 260, 4)):
        dot = _ink(tuple(np.multiply(colour, 0.55 + 0.6 * tint) + 0.22 * tint**2))
        cv2.circle(card, (int(x * columns), int(y * rows)), int(2 + 7 * radius**2), dot, -1, cv2.LINE_AA)
    cv2.rectangle(card, (0, int(0.19 * rows)), (columns, int(0.71 * rows)), _ink(PAPER), -1)
    for height in (0.21, 0.695):
        cv2.line(card, (0, int(height * rows)), (columns, int(height * rows)), _ink((0.75, 0.58, 0.2)), 3)
    _write(card, title, 0.33, width, colour)
    for line, text in enumerate(("one lens, one exposure", "many views of each point", "net depth in metres")):
        _write(card, text, 0.49 + 0.07 * line, width, INK)
    return card * mottled(rng, size, (1 / 255,) * 3, 0.04)


def toy_block(rng: np.random.Generator, colour: Colour, letter: str) -> np.ndarray:
    """A face of pale wood with a painted frame and letter."""
    face = np.full((160, 160, 3), 255, np.uint8)
    cv2.rectangle(face, (14, 14), (145, 145), _ink(colour), 9)
    _write(face, letter, 0.5, 0.42, colour)
    return face / np.float32(255) * wood(rng, (160, 160), (0.98, 0.89, 0.72), (0.72, 0.55, 0.36))


def _ink(colour: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(255.0 * part for part in colour)


def _write(card: np.ndarray, text: str, height: float, width: float, colour: Colour) -> None:
    """Centre text across the card, at these shares of its height and width."""
    font = cv2.FONT_HERSHEY_DUPLEX
    scale = width * card.shape[1] / cv2.getTextSize(text, font, 1, 1)[0][0]
    thickness = max(1, round(2.4 * scale))
    columns, rows = cv2.getTextSize(text, font, scale, thickness)[0]
    corner = (card.shape[1] - columns) // 2, int(height * card.shape[0] + 0.42 * rows)
    cv2.putText(card, text, corner, font, scale, _ink(colour), thickness, cv2.LINE_AA)
