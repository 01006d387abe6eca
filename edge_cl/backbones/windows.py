"""Random square crops ("windows") of latents: an augmentation that also saves training work."""

import logging
import math
from pathlib import Path

import numpy as np
import onnx

from edge_cl.backbones.runtime import Session
from edge_cl.system import subprocesses

# A small image is mostly a tight crop already, so its window has more of it.
IMAGE_SIZES, SIDE_SHARES = (128, 160), (0.75, 0.55)
SMALLEST_SIDE = 4


def side_of(shape: tuple[int, ...]) -> int:
    """`shape` is a latent's: (channels, H, W) or (tokens, channels)."""
    return shape[1] if len(shape) == 3 else math.isqrt(shape[0])


def draw_positions(
    shape: tuple[int, ...], share: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """A row of flat indices for each of `count` windows. Class tokens are always included."""
    side = side_of(shape)
    window = max(1, round(side * share**0.5))
    leading = 0 if len(shape) == 3 else shape[0] - side**2
    steps = np.arange(window)
    corners = rng.integers(0, side - window + 1, (count, 2)) @ [side, 1]
    inside = leading + corners[:, None] + (side * steps[:, None] + steps).ravel()
    return np.hstack([np.tile(np.arange(leading), (count, 1)), inside])


def window_share(top: bytes, image_size: int) -> float:
    """The fraction of a latent that a window covers, or 1 if this top takes only whole latents."""
    model = onnx.load_from_string(top)
    _, *dimensions = model.graph.input[0].type.tensor_type.shape.dim
    whole = tuple(dimension.dim_value for dimension in dimensions)
    side, share = side_of(whole), float(np.interp(image_size, IMAGE_SIZES, SIDE_SHARES))
    window = min(side, max(SMALLEST_SIDE, 2 * round(share * side / 2)))
    is_map = len(whole) == 3
    part = (whole[0], window, window) if is_map else (whole[0] - side**2 + window**2, whole[1])
    for dimension, size in zip(dimensions, part, strict=True):
        dimension.dim_value = size
    try:
        Session(model.SerializeToString(), may_fail=True).run(np.zeros((1, *part), np.float32))
    except Exception:  # ONNX Runtime's errors share no narrower base.
        return 1.0
    return math.prod(part) / math.prod(whole)


if __name__ == "__main__":
    subprocesses.serve(lambda top, size: window_share(Path(top).read_bytes(), size), logging.INFO)
