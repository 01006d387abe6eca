"""Classify images with an exported model, as `edge-cl predict` does.

Usage: run_onnx.py MODEL.onnx IMAGE...

Needs only onnxruntime, NumPy and Pillow, and pillow-heif for HEIC files.
"""

import io
import json
import math
import os
import sys
from contextlib import suppress
from itertools import product
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from PIL import Image, ImageCms, ImageOps

FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000"]
with suppress(ImportError):
    import pillow_heif

    pillow_heif.register_heif_opener()
    FORMATS.append("HEIF")

Image.MAX_IMAGE_PIXELS, PIXEL_LIMIT = None, 120_000_000
ORIENTATION, BITS_PER_SAMPLE, MAX_SAMPLE_VALUE = 274, 258, 281  # EXIF and TIFF tags.
WHITE_LEVELS, OVERSHOOT = (1, 255, 1023, 4095, 65535), 1.05
# The x and y of red, green, blue and white, by the numbers that HEIC files use.
SRGB = ((0.64, 0.33), (0.3, 0.6), (0.15, 0.06), (0.3127, 0.329))
P3 = ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06), SRGB[3])
PRIMARIES = {9: ((0.708, 0.292), (0.17, 0.797), (0.131, 0.046), SRGB[3]), 11: P3, 12: P3}
GAMMAS, PQ, HLG = {4: 2.2, 5: 2.8, 8: 1}, 16, 18


def prepare(path, metadata):
    """The model's input for one file: upright uint8 sRGB of shape (S, S, 3)."""
    return read(path, metadata)[0]


def read(path, metadata):
    """The model's input, and the width and height of the upright picture."""
    size, crop = int(metadata["image_size"]), metadata.get("crop")
    with Path(path).open("rb") as file, Image.open(file, formats=FORMATS) as stored:
        if stored.width * stored.height > PIXEL_LIMIT:
            raise ValueError("it has more than 120 megapixels")
        if stored.format in ("JPEG", "MPO"):  # Decode at a reduced size.
            image, box, whole = stored, region(stored, crop), stored.size
            wanted = [math.ceil(size / (box[axis + 2] - box[axis])) for axis in (0, 1)]
            extent = image.draft(None, wanted)[1][2:]
        else:
            image = in_8_bits(stored, int(metadata.get("white_level", 0)))
            box, extent, whole = region(image, crop), image.size, image.size
        box = [share * length for share, length in zip(box, extent * 2, strict=True)]
        fitted = resized(image, box, size, metadata.get("fit", "centre"))
        fitted.info = {}
        fitted.getexif()[ORIENTATION] = image.getexif().get(ORIENTATION, 1)
    whole = whole[::-1] if fitted.getexif()[ORIENTATION] in (5, 6, 7, 8) else whole
    fitted = ImageOps.exif_transpose(fitted)
    if fitted.mode == "RGBA":
        fitted = Image.alpha_composite(Image.new("RGBA", fitted.size, "white"), fitted)
    square = ImageOps.pad(in_srgb(fitted, stored.info), (size, size), color=(128,) * 3)
    return np.asarray(square), whole


def in_source(box, whole, metadata):
    """Move the output `box` from the input's pixels to those of the upright picture."""
    numbers = np.array(metadata.get("crop", "0,0,1,1").split(","), float)
    origin, extent = numbers.reshape(2, 2) * (1 if numbers.max() > 1 else np.array(whole))
    seen = {"stretch": extent, "pad": extent.max(), "centre": extent.min()}[metadata["fit"]]
    shares = np.array([box[:2], box[:2] + box[2:]], float) / int(metadata["image_size"])
    start, end = np.rint(origin + (extent - seen) / 2 + shares * seen)
    first, last = np.rint([origin, origin + extent])
    start = start.clip(first, last - 1)
    return [int(length) for length in (*start, *(end.clip(start + 1, last) - start))]


def region(image, crop):
    """The crop is of the upright picture. Return its edges as shares of the stored one."""
    if not crop:
        return 0, 0, 1, 1
    orientation = image.getexif().get(ORIENTATION, 1)
    swaps = orientation in (5, 6, 7, 8)
    across, down = image.size[::-1] if swaps else image.size
    left, top, width, height = numbers = [float(number) for number in crop.split(",")]
    if max(numbers) > 1:
        if left + width > across or top + height > down:
            raise ValueError(f"it has {across} x {down} pixels, too few for the crop {crop}")
        left, width, top, height = left / across, width / across, top / down, height / down
    left = 1 - left - width if orientation in (2, 3, 6, 7) else left
    top = 1 - top - height if orientation in (3, 4, 7, 8) else top
    if swaps:
        left, top, width, height = top, left, height, width
    return max(left, 0), max(top, 0), min(left + width, 1), min(top + height, 1)


def resized(image, box, size, fit):
    left, top, right, bottom = box
    width, height, shape = right - left, bottom - top, (size, size)
    if fit == "centre":
        across, down = max(width - height, 0) / 2, max(height - width, 0) / 2
        box = left + across, top + down, right - across, bottom - down
    elif fit == "pad":
        shape = tuple(max(1, round(side * (size / max(width, height)))) for side in (width, height))
    if image.mode not in ("RGB", "L", "CMYK", "RGBA") or "transparency" in image.info:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return image.resize(shape, Image.Resampling.BICUBIC, tuple(box), reducing_gap=3)


def in_8_bits(image, model_level):
    """Load the image. One with more than 8 bits is scaled so that its white level is 255."""
    stated, steps = stated_level(image), decoding_steps(image)
    if steps and str(steps[0].args[0]).startswith(("RGB;16", "RGBA;16", "RGBX;16")):
        # Pillow keeps the high byte of 16-bit colour. Told the wrong order, it keeps the low one.
        low = Image.open(image.fp)
        low.tile = [step._replace(args=(swapped(step.args[0]), *step.args[1:])) for step in steps]
        low_bytes, image.tile = np.asarray(low), steps
        values = np.asarray(image, np.uint16) << 8 | low_bytes
    elif image.mode.startswith(("I", "F")):
        values = np.asarray(image)
    else:
        image.load()
        return image
    levels = level = white_level(values, stated, model_level)
    if values.shape[2:] == (4,):
        levels = [level, level, level, usual_level(values[..., 3].max())]
    scaled = np.rint(values * np.divide(255, levels).astype(np.float32)).clip(0, 255)
    result = Image.fromarray(scaled.astype(np.uint8))
    result.getexif()[ORIENTATION] = image.getexif().get(ORIENTATION, 1)
    return result


def decoding_steps(image):
    """Pillow's tiles, with `args` that start with the layout of the file's bytes."""
    return [
        tile._replace(codec_name="raw", args=("RGB;16B",))
        if (tile.codec_name, tile.args) == ("ppm", ("RGB", 65535))
        else tile._replace(args=tile.args if isinstance(tile.args, tuple) else (tile.args,))
        for tile in image.tile
    ]


def swapped(layout):
    is_little = layout[-1] == "L" or (layout[-1] == "N" and sys.byteorder == "little")
    return layout[:-1] + ("B" if is_little else "L")


def stated_level(image):
    tags = getattr(image, "tag_v2", {})
    if tags.get(BITS_PER_SAMPLE) == (12,):
        return 4095
    if (largest := int(np.max(tags.get(MAX_SAMPLE_VALUE, 0)))) in (1023, 4095, 16383):
        return largest
    has_maxval = any(step.codec_name.startswith("ppm") for step in decoding_steps(image))
    is_full = has_maxval or image.format == "HEIF" or image.info.get("icc_profile")
    return 65535 if is_full and image.mode != "F" else None


def white_level(values, stated, model_level):
    if not np.isfinite(values).all():
        raise ValueError("its pixel values are not finite")
    step = math.ceil(max(values.shape[:2]) / 512) | 1
    sample = np.atleast_3d(values)[::step, ::step, :3].astype(np.float32)
    ranked = np.sort(sample.max(2), None)
    brightness = ranked[max(len(ranked) - 3 - len(ranked) // 1000, len(ranked) // 2)]
    if stated:
        level = stated
    elif brightness < 4 and (sample % 1).any():
        level = 1
    elif not (sample % 257).any() and len(np.unique(sample)) > 2:  # Widened from 8 bits.
        level = 65535
    elif model_level and (sample > OVERSHOOT * model_level).mean() <= 0.1:
        level = model_level
    else:
        level = usual_level(float(brightness), OVERSHOOT)
    if (sample < (1 - OVERSHOOT) * level).mean() > 0.01:
        raise ValueError("its pixel values are negative")
    return level


def usual_level(highest, overshoot=1):
    return next((top for top in WHITE_LEVELS if highest <= overshoot * top), math.ceil(highest))


def in_srgb(image, info):
    if profile := info.get("icc_profile"):
        with suppress(OSError, ImageCms.PyCMSError):  # A broken profile is ignored.
            srgb = ImageCms.createProfile("sRGB")
            transform = ImageCms.buildTransform(io.BytesIO(profile), srgb, image.mode, "RGB")
            colours = np.array([list(product(range(0, 256, 51), repeat=3))], np.uint8)
            probe = Image.fromarray(colours).convert(image.mode)
            change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
            if np.abs(change).max() > 2:  # Otherwise it is sRGB already.
                return transform.apply(image)
    image, nclx = image.convert("RGB"), info.get("nclx_profile", {})
    primaries = PRIMARIES.get(nclx.get("color_primaries"), SRGB)
    transfer = nclx.get("transfer_characteristics")
    if primaries == SRGB and transfer not in (*GAMMAS, PQ, HLG):
        return image
    light = linear_light(np.asarray(image) / 255, transfer)
    light = (light @ np.linalg.solve(to_xyz(SRGB), to_xyz(primaries)).T).clip(0, 1)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray(np.rint(255 * signal).astype(np.uint8))


def linear_light(signal, transfer):
    """White is 1, which in HDR is 203 nits. The constants are of ITU-R BT.2100 and of sRGB."""
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        share = (root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)
        return share ** (1 / 0.1593017578125) * (10_000 / 203)
    if transfer == HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, bright)
        return scene * (scene @ (0.2627, 0.678, 0.0593))[..., None] ** 0.2 * (1000 / 203)
    if transfer in GAMMAS:
        return signal ** GAMMAS[transfer]
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def to_xyz(primaries):
    *colours, white = ((x / y, 1, (1 - x - y) / y) for x, y in primaries)
    return np.transpose(colours) * np.linalg.solve(np.transpose(colours), white)


def printable(text):
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else ascii(c)[1:-1] for c in text)


def main(model, paths):
    try:
        session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        metadata = session.get_modelmeta().custom_metadata_map
        labels = json.loads(metadata["labels"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        sys.exit(f"Cannot load {model} as a file written by `edge-cl export`: {error}")
    answered = False
    for path in paths:
        try:
            image, whole = read(path, metadata)
        except Exception as error:  # Decoders meet damage with errors of every kind.
            reason = str(error)
            if isinstance(error, Image.UnidentifiedImageError):
                reason = "it is not an image in a known format"
                reason += "" if "HEIF" in FORMATS else " (HEIC needs `pip install pillow-heif`)"
            print(printable(f"Skipped {path}: {reason}"), file=sys.stderr)
            continue
        (probabilities,), (unknown,), _, *located = session.run(None, {"image": image[None]})
        label, mark = labels[probabilities.argmax()], "\tunknown" if unknown else ""
        if unknown and located:  # From a model that inspects.
            mark += "\t" + ",".join(map(str, in_source(located[0][0], whole, metadata)))
        print(f"{printable(path)}\t{printable(label)}\t{probabilities.max():.1%}{mark}")
        answered = True
    if not answered:
        sys.exit("No image could be read. Check the files named above.")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
