"""A fixed camera's view of a door and a lamp, under sensor noise."""

import av
import numpy as np
from PIL import Image, ImageDraw
from support import photo

WIDTH, HEIGHT = 320, 240


def scene(door, index, lamp="off"):
    view = photo().resize((WIDTH, HEIGHT))
    pen = ImageDraw.Draw(view)
    pen.rectangle((32, 48, 128, 216), (30, 25, 20) if door == "open" else (220, 190, 140))
    if door == "closed":
        pen.rectangle((48, 64, 112, 128), outline=(120, 80, 40), width=5)
    pen.ellipse((250, 30, 262, 42), (255, 40, 30) if lamp == "on" else (70, 25, 25))
    noise = np.random.default_rng(index).normal(0, 3, (HEIGHT, WIDTH, 3))
    return Image.fromarray((np.asarray(view) + noise).clip(0, 255).astype(np.uint8))


def write_stills(folder, door, indices, lamp="off"):
    folder.mkdir(parents=True, exist_ok=True)
    for index in indices:
        scene(door, index, lamp).save(folder / f"{door}-{lamp}-{index}.jpg", quality=92)
    return folder


def write_scene(path, door, frames=40):
    """Five frames a second. Chromium can play a .y4m file as its camera."""
    codec, options = ("rawvideo", {}) if path.suffix == ".y4m" else ("libx264", {"crf": "14"})
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(
            codec, 5, options, width=WIDTH, height=HEIGHT, pix_fmt="yuv420p"
        )
        for index in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_image(scene(door, 1000 + index))))
        container.mux(stream.encode())
    return path
