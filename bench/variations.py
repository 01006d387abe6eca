"""The same photo as a camera might take it again, and as it might look after a change."""

import numpy as np
from PIL import Image, ImageEnhance


def jittered(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Up to 3% cut from each edge, and the exposure changed by up to 10%."""
    left, top, right, bottom = rng.uniform(0, 0.03, 4) * (image.size * 2)
    box = (left, top, image.width - right, image.height - bottom)
    moved = image.resize(image.size, Image.Resampling.BILINEAR, box)
    return ImageEnhance.Brightness(moved).enhance(rng.uniform(0.9, 1.1))


def recoloured(image: Image.Image) -> Image.Image:
    """As with new packaging: red becomes green, green blue, and blue red."""
    red, green, blue = image.split()
    return Image.merge("RGB", (blue, red, green))


def reframed(image: Image.Image, rng: np.random.Generator, size: int) -> Image.Image:
    """Another view: a square of 60% to 100% of the short side, anywhere, maybe mirrored."""
    side = min(image.size) * rng.uniform(0.6, 1)
    left, top = rng.uniform(0, np.subtract(image.size, side))
    view = image.resize(
        (size, size), Image.Resampling.BILINEAR, (left, top, left + side, top + side)
    )
    return view.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if rng.random() < 0.5 else view
