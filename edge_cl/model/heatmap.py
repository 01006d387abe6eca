"""Where in its source an inspected image is unlike the good parts."""

import math
from dataclasses import dataclass

import numpy as np

from edge_cl.classifier.patch_readout import BOX_SHARE
from edge_cl.settings import Preprocessing
from edge_cl.sources.crop import stored_box

Box = tuple[int, int, int, int]  # Left, top, width and height, in the upright source's pixels.


@dataclass(frozen=True, eq=False)
class Heatmap:
    cells: np.ndarray  # A square grid. Above 1, a cell is a defect's.
    region: tuple[float, float, float, float]  # What it covers, as a box. Padding lies outside...
    limits: np.ndarray  # ...these corners of what the model saw.
    source_size: tuple[int, int]

    @classmethod
    def of(cls, heat: np.ndarray, size: tuple[int, int], how: Preprocessing) -> "Heatmap":
        limits = np.reshape(stored_box(how.crop, size, orientation=1), (2, 2)) * size
        extent = limits[1] - limits[0]
        if how.fit != "stretch":
            extent[:] = extent.min() if how.fit == "centre" else extent.max()
        region = *(limits.mean(0) - extent / 2).tolist(), *extent.tolist()
        return cls(heat.reshape(math.isqrt(heat.size), -1), region, limits, size)

    def box(self) -> Box:
        """Around the hottest spot, and the hot cells that adjoin it."""
        is_hot = self.cells >= BOX_SHARE * self.cells.max()
        warmth = _neighbours(self.cells * is_hot).sum((2, 3))
        spot = warmth == warmth.max()
        for _ in self.cells:
            spot = _neighbours(spot).any((2, 3)) & is_hot
        hot = np.argwhere(spot)[:, ::-1]
        shares = np.array([hot.min(0), hot.max(0) + 1]) / len(self.cells)
        first, last = np.rint(self.limits)
        start, end = np.rint(self.region[:2] + shares * self.region[2:])
        start = start.clip(first, last - 1)
        left, top, width, height = map(int, (*start, *(end.clip(start + 1, last) - start)))
        return left, top, width, height

    def document(self) -> dict[str, object]:
        region = [round(length) for length in self.region]
        return {"region": region, "cells": self.cells.astype(float).round(2).tolist()}


def _neighbours(grid: np.ndarray) -> np.ndarray:
    """The 3 x 3 cells around each."""
    return np.lib.stride_tricks.sliding_window_view(np.pad(grid, 1), (3, 3))
