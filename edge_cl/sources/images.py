"""The one preprocessing definition: any picture becomes an upright uint8 RGB square."""

import math
import os
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO, NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from edge_cl.errors import UnreadableImageError
from edge_cl.settings import Preprocessing
from edge_cl.sources.colour import PROFILE_KEYS, to_srgb
from edge_cl.sources.crop import TURNS, WHOLE, Box, stored_box
from edge_cl.sources.deep_images import DeepImage, is_deep, is_deep_colour, read_deep
from edge_cl.sources.white_level import to_8_bits
from edge_cl.system.compute import DecodingMemory

PIXEL_LIMIT = 120_000_000
# Leaves out formats whose decoding starts another program, such as EPS.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "HEIF", "AVIF", "JPEG2000")
ORIENTATION = ExifTags.Base.Orientation
PADDING = (128, 128, 128)
# Bytes a pixel that each decoder needs beside Pillow's own image.
DECODER_BYTES = {"WEBP": 12.5, "HEIF": 4, "AVIF": 6, "JPEG2000": 16, "TIFF": 2}
# Bytes a pixel for Pillow's image and the copies that make it 8-bit RGB.
MODE_BYTES = {"L": 1, "RGB": 4, "CMYK": 4, "RGBA": 8, "P": 6, "1": 9, "LA": 12, "I;16": 9}
OTHER_MODE_BYTES = 13
DEEP_COLOUR_BYTES = 18

pillow_heif.register_heif_opener()
# PIXEL_LIMIT takes the place of Pillow's warning, which 100-megapixel phones set off.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Square(NamedTuple):
    """Pixels that have been through the preprocessing."""

    pixels: np.ndarray
    source_size: tuple[int, int] = 0, 0  # The width and height of the whole picture, upright.


def decode(
    file: BinaryIO, preprocessing: Preprocessing, memory: DecodingMemory | None = None
) -> Square:
    with opened(file) as image:
        stored_size, box, reduced = image.size, WHOLE, None
        stored_pixels = math.prod(stored_size)
        # A HEIC has a draft too, but that is its thumbnail, not the picture.
        if isinstance(image, JpegImageFile):
            size, box = preprocessing.size, _box(image, preprocessing.crop)
            wanted = (math.ceil(size / (box[2] - box[0])), math.ceil(size / (box[3] - box[1])))
            reduced = image.draft(None, wanted)
        with (
            (memory or DecodingMemory()).reserve(decoding_bytes(image, stored_pixels, file)),
            closing(image),
        ):
            if reduced:
                pixels = _cut(image, preprocessing, box, reduced[1][2:])
                return Square(pixels, _upright(stored_size, image))
            return fitted(image, preprocessing)


@contextmanager
def opened(file: BinaryIO, formats: tuple[str, ...] = FORMATS) -> Iterator[Image.Image]:
    """Read an image's header. A failure here or in the block raises UnreadableImageError."""
    too_large = f"it has more than {PIXEL_LIMIT // 10**6} megapixels"
    with unreadable("it cannot be decoded"):
        try:
            with Image.open(file, formats=formats) as image:
                if image.width * image.height > PIXEL_LIMIT:
                    raise UnreadableImageError(too_large)
                yield image
        except Image.DecompressionBombError as error:
            raise UnreadableImageError(too_large) from error
        except UnidentifiedImageError as error:
            if not file.seek(0, os.SEEK_END):
                raise UnreadableImageError("the file is empty") from error
            raise UnreadableImageError("it is not an image in a known format") from error


@contextmanager
def unreadable(problem: str, kind: type[Exception] = Exception) -> Iterator[None]:
    """Raise errors of this kind as UnreadableImageError, naming the problem and its cause.

    Any kind by default, since decoders meet damage with errors of every kind.
    """
    try:
        yield
    except (UnreadableImageError, MemoryError):
        raise
    except kind as error:
        cause = getattr(error, "strerror", None) or error
        raise UnreadableImageError(f"{problem}: {cause}") from error


def decoding_bytes(image: Image.Image, stored_pixels: int, file: BinaryIO) -> int:
    """Estimate from the header the memory that decoding will take.

    `stored_pixels` counts the pixels in the file; `image` may be set to decode to fewer.
    """
    mode = "LA" if "transparency" in image.info else image.mode
    each = DEEP_COLOUR_BYTES if is_deep_colour(image) else MODE_BYTES.get(mode, OTHER_MODE_BYTES)
    size = image.width * image.height * each
    if image.info.get("progressive"):
        # Every coefficient waits, in 16 bits, for the last scan.
        samplings = [across * down for _, across, down, _ in getattr(image, "layer", ())]
        size += 2 * stored_pixels * sum(samplings) // max(samplings)
    if image.format in DECODER_BYTES:
        size += int(stored_pixels * DECODER_BYTES[image.format]) + file.seek(0, os.SEEK_END)
    return size


def from_array(array: np.ndarray, white_level: int | None = None) -> Image.Image:
    values = picture_values(array)
    is_8_bit = values.dtype == np.uint8
    return Image.fromarray(values if is_8_bit else to_8_bits(DeepImage(values), white_level))


def picture_values(array: np.ndarray) -> np.ndarray:
    """Check that an array is a picture; return it as (height, width) or (height, width, 3 or 4)."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise UnreadableImageError(
            f"an array of shape {array.shape} is no image; give (height, width, 3) in RGB order"
        )
    return array


def to_square(image: Image.Image, preprocessing: Preprocessing) -> np.ndarray:
    return fitted(image, preprocessing).pixels


def fitted(image: Image.Image, preprocessing: Preprocessing) -> Square:
    if is_deep(image):
        image = _in_8_bits(image, preprocessing.white_level)
    image.load()
    pixels = _cut(image, preprocessing, _box(image, preprocessing.crop), image.size)
    return Square(pixels, _upright(image.size, image))


def _upright(stored_size: tuple[int, int], image: Image.Image) -> tuple[int, int]:
    *_, swaps = TURNS.get(image.getexif().get(ORIENTATION, 1), (False,))
    return stored_size[::-1] if swaps else stored_size


def _in_8_bits(image: Image.Image, white_level: int | None) -> Image.Image:
    deep = read_deep(image)
    scaled = Image.fromarray(to_8_bits(deep, white_level))
    scaled.info = {key: image.info[key] for key in PROFILE_KEYS if key in image.info}
    scaled.getexif()[ORIENTATION] = deep.orientation
    return scaled


def _box(image: Image.Image, crop: str | None) -> Box:
    return stored_box(crop, image.size, image.getexif().get(ORIENTATION, 1)) if crop else WHOLE


def _cut(
    image: Image.Image, preprocessing: Preprocessing, box: Box, extent: tuple[float, float]
) -> np.ndarray:
    """Crop and scale to the square.

    `extent` is the image's exact size: a JPEG decoded at reduced scale has a partial last row.
    """
    left, top, right, bottom = (
        share * length for share, length in zip(box, extent * 2, strict=True)
    )
    size, width, height = preprocessing.size, right - left, bottom - top
    scaled = size, size
    if preprocessing.fit == "centre":
        across, down = max(width - height, 0) / 2, max(height - width, 0) / 2
        left, top, right, bottom = left + across, top + down, right - across, bottom - down
    elif preprocessing.fit == "pad":
        scale = size / max(width, height)
        scaled = max(1, round(width * scale)), max(1, round(height * scale))
    square = _resizable(image).resize(
        scaled, Image.Resampling.BICUBIC, (left, top, right, bottom), reducing_gap=3
    )
    # Each fit commutes with rotation, so only the small square needs turning.
    # It gets the orientation alone: writing a camera's other tags back can fail.
    square.info = {}
    square.getexif()[ORIENTATION] = image.getexif().get(ORIENTATION, 1)
    ImageOps.exif_transpose(square, in_place=True)
    if square.mode == "RGBA":
        square = Image.alpha_composite(Image.new("RGBA", square.size, "white"), square)
    square = to_srgb(square, image.info)
    return np.asarray(ImageOps.pad(square, (size, size), color=PADDING))


def _resizable(image: Image.Image) -> Image.Image:
    if image.mode in ("RGB", "L", "CMYK", "RGBA") and "transparency" not in image.info:
        return image
    return image.convert("RGBA" if image.has_transparency_data else "RGB")
