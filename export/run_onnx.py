"""Classify images with an exported model. Needs only onnxruntime, NumPy and Pillow.

Usage: run_onnx.py MODEL.onnx IMAGE...
"""

import io
import json
import os
import sys
from contextlib import suppress

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from PIL import Image, ImageCms, ImageOps


def prepare(path, size, crop=None):
    """Upright sRGB on white, with the short side scaled to `size` and the centre cut out."""
    with Image.open(path) as image:
        image.draft(None, image.size if crop else (size, size))
        upright = ImageOps.exif_transpose(image)
    if crop:
        left, top, width, height = region = [float(number) for number in crop.split(",")]
        scale = upright.size * 2 if max(region) <= 1 else 1
        upright = upright.crop(np.multiply([left, top, left + width, top + height], scale))
    if upright.mode.startswith(("I", "F")):  # Deeper than 8 bits: converting would clip it.
        values = np.asarray(upright, np.float32)
        peak = next((p for p in (1, 255, 1023, 4095, 65535) if values.max() <= p), values.max())
        upright = Image.fromarray(np.rint(values * (255 / peak)).astype(np.uint8))
    if (profile := upright.info.get("icc_profile")) and upright.mode in ("RGB", "CMYK"):
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            upright = ImageCms.profileToProfile(upright, io.BytesIO(profile), srgb, 0, "RGB")
    square = ImageOps.fit(upright.convert("RGBA"), (size, size), Image.BICUBIC)
    white = Image.new("RGBA", square.size, "white")
    return np.asarray(Image.alpha_composite(white, square).convert("RGB"))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    labels, size = json.loads(metadata["labels"]), int(metadata["image_size"])
    for path in sys.argv[2:]:
        image = prepare(path, size, metadata.get("crop"))[None]
        (probabilities,), (unknown,) = session.run(["probabilities", "unknown"], {"image": image})
        answer = f"{path}\t{labels[probabilities.argmax()]}\t{probabilities.max():.1%}"
        print(answer + "\tunknown" * bool(unknown))
