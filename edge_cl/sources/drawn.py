"""Synthetic images, for measuring a model when there are no real ones."""

import numpy as np
from PIL import Image, ImageDraw

from edge_cl.sources.item import Item

SHAPES = 400


def drawn_images(count: int, size: int) -> list[Item]:
    """Dead leaves: overlapping shapes, whose statistics are like those of photos."""
    rng = np.random.default_rng(0)
    items = []
    for index in range(count):
        palette = (rng.uniform(20, 235, (6, 1)) + rng.normal(0, 35, (6, 3))).clip(0, 255)
        canvas = Image.new("RGB", (2 * size, 2 * size), "grey")
        pen = ImageDraw.Draw(canvas)
        for order in range(1, SHAPES + 1):
            centre = rng.uniform(0, 2 * size, 2)
            radii = size * rng.uniform(0.3, 1.2, 2) / order**0.6
            colour = (rng.choice(palette) + rng.normal(0, 15)).clip(0, 255).astype(int).tolist()
            shape = pen.ellipse if order % 3 else pen.rectangle
            shape([*(centre - radii), *(centre + radii)], tuple(colour))
        items.append(Item(f"<drawn image {index}>", picture=canvas.reduce(2)))
    return items
