"""Paints and outlines for `flat_layers`. Lengths are pixels of the centre view, and angles radians."""

import cv2
import numpy as np

TILE = 512


def turned(x, y, angle):
    cos, sin = np.float32(np.cos(angle)), np.float32(np.sin(angle))
    return x * cos + y * sin, y * cos - x * sin


def blank(level):
    return lambda x, y: np.float32(level)


def mottled(rng, level=None, contrast=None, finest_px=None, octave_count=None):
    """Noise in octaves, with no period within any search. `contrast` is the deviation of its logarithm."""
    level, contrast = level or rng.uniform(0.15, 0.45), contrast or rng.uniform(0.15, 0.5)
    finest_px, octave_count = finest_px or rng.uniform(1.5, 4), octave_count or rng.integers(2, 7)
    cells = (int(TILE / finest_px / 2**octave) + 2 for octave in range(octave_count))
    octaves = (rng.standard_normal((count, count), np.float32) for count in cells)
    noise = sum(cv2.resize(octave, (TILE, TILE), interpolation=cv2.INTER_CUBIC) for octave in octaves)
    tile = np.float32(level * np.exp(contrast * noise / noise.std())).clip(0, 0.95)

    def paint(x, y):
        places = (np.ascontiguousarray(axis + TILE / 2) for axis in np.broadcast_arrays(x, y))
        return cv2.remap(tile, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    return paint


def stripes(period, angle=0.0, duty=0.5):
    return lambda x, y: turned(x, y, angle)[0] % period < duty * period


def bands(period, angle=0.0):
    """From -1 to 1. Edges are half a pixel wide: hard ones would snap to the canvas, and so not quite repeat."""
    return lambda x, y: (4 * (abs(turned(x, y, angle)[0] % period - period / 2) - period / 4)).clip(-1, 1)


def checks(period, angle=0.0):
    """From -1 to 1. A period is two squares."""
    return lambda x, y: bands(period, angle)(x, y) * bands(period, angle + np.pi / 2)(x, y)


def mesh(period, wire, angle=0.0):
    return any_of(*(stripes(period, angle + turn, wire / period) for turn in (0, np.pi / 2)))


def two_tone(pattern, dark, light):
    return lambda x, y: (light + dark) / 2 + (light - dark) / 2 * pattern(x, y)


def bar(length, width, angle=0.0, middle=(0, 0), rounding=0.0):
    def outline(x, y):
        along, across = turned(x - np.float32(middle[0]), y - np.float32(middle[1]), angle)
        beyond = ((abs(at) - side / 2 + rounding).clip(0) for at, side in ((along, length), (across, width)))
        return sum(distance**2 for distance in beyond) <= rounding**2

    return outline


def any_of(*outlines):
    return lambda x, y: np.logical_or.reduce([outline(x, y) for outline in outlines])


def all_of(*outlines):
    return lambda x, y: np.logical_and.reduce([outline(x, y) for outline in outlines])
