"""Drawn parts to inspect, which lie anywhere in the frame, and flaws to put on them."""

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 240, 160
LIGHT = {"inspect": True, "backbone": "mobilenetv3-l", "image_size": 160, "device": "cpu"}


def part(index, product="cloth"):
    """A woven, mottled or dotted sheet, each with its own offset, light and noise."""
    rng = np.random.default_rng([index, len(product)])
    down, across = np.mgrid[:HEIGHT, :WIDTH] + rng.uniform(0, 50, (2, 1, 1))
    if product == "cloth":
        pattern, colour = np.sin(across / 2) + np.sin(down / 2), (150, 130, 100)
    elif product == "felt":  # No two are alike.
        blots = Image.fromarray(rng.normal(size=(16, 24)).astype(np.float32))
        pattern, colour = np.asarray(blots.resize((WIDTH, HEIGHT))), (110, 140, 110)
    else:
        pattern, colour = 3 * (np.sin(across / 4) * np.sin(down / 4) > 0.5), (70, 110, 140)
    seen = (25 * pattern[..., None] + colour) * rng.uniform(0.85, 1.1)
    return Image.fromarray(rng.normal(seen, 3).clip(0, 255).astype(np.uint8))


def flawed(index, kind="hole", at=(170, 50), product="cloth"):
    image, (x, y) = part(index, product), at
    pen = ImageDraw.Draw(image)
    if kind == "hole":
        pen.ellipse((x - 14, y - 14, x + 14, y + 14), "black")
    else:
        pen.line((x - 22, y - 18, x + 22, y + 18), "red", 5)
    return image


def parts(indices, product="cloth"):
    return [part(index, product) for index in indices]


def write(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images):
        image.save(folder / f"{index}.png")
    return folder


def holds(box, point):
    left, top, width, height = box
    return left <= point[0] <= left + width and top <= point[1] <= top + height
