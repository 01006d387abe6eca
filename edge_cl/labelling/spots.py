"""Find the frames of a fixed camera in which one small spot changes, such as a lamp.

A backbone's features hardly move for it, so it is looked for in the pixels.
"""

from itertools import product

import numpy as np
from PIL import Image

from edge_cl.labelling.choosing import ROWS_AT_ONCE

SIDE, REACH = 32, 2  # A thumbnail's cells, and how far a spot's surroundings are from it.
FEWEST_FRAMES = 8  # From fewer, the usual look of the scene cannot be told.
# A spot differs from its usual colour by this many levels more than twice what its surroundings
# do, and than eight times what it usually does. Photos of different scenes have none.
LEAST_CHANGE, SURROUNDINGS, USUAL_CHANGES = 8, 2, 8
FRAMES_THAT_COUNT = 3  # A spot that comes back beats a glint in one frame.


def thumbnails_of(pixels: np.ndarray) -> np.ndarray:
    small = (Image.fromarray(each).resize((SIDE, SIDE), Image.Resampling.BOX) for each in pixels)
    return np.stack([np.asarray(each) for each in small])


def frames_with_spots(thumbnails: np.ndarray, scenes: np.ndarray) -> list[int]:
    """One row for each place that changes, the clearest first. Each scene is judged apart."""
    found = []
    for scene in np.unique(scenes):
        if len(rows := np.flatnonzero(scenes == scene)) >= FEWEST_FRAMES:
            spots = _spots(_changes(thumbnails[rows]))
            found += [(-strength, int(rows[frame])) for strength, frame in spots]
    return list(dict.fromkeys(row for _, row in sorted(found)))


def _changes(thumbnails: np.ndarray) -> np.ndarray:
    """Each cell's distance from its usual colour, whatever the exposure and the white balance."""
    usual, changes = _median(thumbnails) + np.float32(1), np.empty(thumbnails.shape[:3], np.int16)
    for start in range(0, len(thumbnails), ROWS_AT_ONCE):
        frames = thumbnails[start : start + ROWS_AT_ONCE] + np.float32(1)
        gains = np.median(usual[::3, ::3] / frames[:, ::3, ::3], (1, 2), keepdims=True)
        differences = np.moveaxis(np.abs(frames * gains - usual), -1, 0)
        changes[start : start + ROWS_AT_ONCE] = np.minimum(np.maximum.reduce([*differences]), 255)
    return changes


def _spots(changes: np.ndarray) -> list[tuple[int, int]]:
    """The strength of each place, and the frame that shows it best."""
    padded, around = np.pad(changes, ((0, 0), (REACH,) * 2, (REACH,) * 2)), np.zeros_like(changes)
    for down, across in product(range(2 * REACH + 1), repeat=2):
        if {down, across} & {0, 2 * REACH}:
            np.maximum(around, padded[:, down : down + SIDE, across : across + SIDE], out=around)
    usual = _median(changes)
    usual = usual.clip(_median(usual.ravel()))
    alone = changes - SURROUNDINGS * around - USUAL_CHANGES * usual
    best = np.partition(alone, -FRAMES_THAT_COUNT, axis=0)[-FRAMES_THAT_COUNT:]
    strengths, spots = (best - LEAST_CHANGE).clip(0).sum(0), []
    while strengths.any():
        y, x = np.unravel_index(strengths.argmax(), strengths.shape)
        spots.append((int(strengths[y, x]), int(alone[:, y, x].argmax())))
        strengths[max(y - REACH, 0) : y + REACH + 1, max(x - REACH, 0) : x + REACH + 1] = 0
    return spots


def _median(frames: np.ndarray) -> np.ndarray:
    """Always a value that some frame has, so that a lamp which is on in half of them stands out."""
    spaced = frames[:: max(1, len(frames) // ROWS_AT_ONCE)]
    return np.sort(spaced, axis=0)[(len(spaced) - 1) // 2]
