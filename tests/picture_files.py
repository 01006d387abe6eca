"""Image files that Pillow alone does not write, and ways to compare what they decode to."""

import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageCms

from edge_cl.settings import Preprocessing
from edge_cl.sources.images import decode

# From linear sRGB, as CSS Color 4 and ITU-R BT.2087 give them.
TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
TO_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
P3_COLORANTS = {
    b"rXYZ": (0.5151, 0.2412, -0.0011),
    b"gXYZ": (0.292, 0.6922, 0.0419),
    b"bXYZ": (0.1571, 0.0666, 0.7841),
}


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def decoded(content, size, **options):
    return decode(io.BytesIO(content), Preprocessing(size, **options)).pixels


def difference(one, other):
    return np.abs(one.astype(int) - other).mean()


def turned(upright, kind, orientation, **options):
    """A file that shows `upright` to a reader who follows its EXIF orientation."""
    turn = Image.Transpose
    undo = [None, turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM, turn.TRANSPOSE,
            turn.ROTATE_90, turn.TRANSVERSE, turn.ROTATE_270][orientation - 1]  # fmt: skip
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = upright if undo is None else upright.transpose(undo)
    return saved(stored, kind, exif=exif.tobytes(), **options)


def srgb_profile():
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def p3_profile():
    """Its name still has "sRGB" in it, as on Android."""
    profile = bytearray(srgb_profile())
    for tag, colorant in P3_COLORANTS.items():
        (start,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(65536 * part) for part in colorant))
    return bytes(profile)


def recoloured(image, matrix, transfer="srgb"):
    """The same colours as the sRGB image has, under other primaries and another curve."""
    signal = np.asarray(image) / 255
    light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    light = light @ matrix.T
    if transfer == "pq":
        power = (light * 203 / 10_000) ** (2610 / 16384)
        signal = ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)
    elif transfer == "hlg":
        shown = light * 203 / 1000 + 1e-9
        scene = shown * (shown @ (0.2627, 0.678, 0.0593))[..., None] ** (-1 / 6)
        bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    else:
        signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray(np.rint(255 * signal).astype(np.uint8))


def heic(image, primaries, transfer):
    nclx = {"color_primaries": primaries, "transfer_characteristics": transfer}
    return saved(image, "HEIF", quality=90, matrix_coefficients=6, full_range_flag=1, **nclx)


def exposed(image, peak):
    """As a camera whose white is `peak` would count it, with a little noise."""
    counts = np.asarray(image) * (peak / 255)
    noise = np.random.default_rng(0).uniform(-1, 1, counts.shape)
    return np.rint(counts + noise).clip(0, peak).astype(np.uint16)


def png_16(values):
    def chunk(kind, content):
        checksum = zlib.crc32(kind + content)
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)

    height, width, channels = np.atleast_3d(values).shape
    header = struct.pack(">2I5B", width, height, 16, {1: 0, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values), 1)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


def tiff_16(values, order="<", deflate=False, tags=()):
    height, width, channels = np.atleast_3d(values).shape
    pixels = values.astype(f"{order}u2").tobytes()
    pixels = zlib.compress(pixels, 1) if deflate else pixels
    pixels += b"\0" * (len(pixels) % 2)
    fields = {256: width, 257: height, 258: 16, 259: 8 if deflate else 1, 273: 8}
    fields |= {262: 1 if channels == 1 else 2, 277: channels, 278: height, 279: len(pixels)}
    fields |= dict(tags)
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(pixels))
    entries = [struct.pack(f"{order}2H2I", tag, 4, 1, fields[tag]) for tag in sorted(fields)]
    return b"".join([start, pixels, struct.pack(f"{order}H", len(fields)), *entries, bytes(4)])


def pnm_16(values, maxval=65535):
    header = f"P{5 if values.ndim == 2 else 6} {values.shape[1]} {values.shape[0]} {maxval} "
    return header.encode() + values.astype(">u2").tobytes()


def tiff_12(values):
    bits = np.unpackbits(values.astype(">u2")[..., None].view(np.uint8), -1)[..., 4:]
    return tiff_16(np.packbits(bits.reshape(len(values), -1), -1).view("<u2"),
                   tags={256: values.shape[1], 258: 12})  # fmt: skip


# Each writes a grey image as a deep file whose white level is not in doubt.
STATED = {
    "maxval": lambda image: pnm_16(exposed(image, 4095), maxval=4095),
    "MaxSampleValue": lambda image: tiff_16(exposed(image, 16383), tags={281: 16383}),
    "BitsPerSample": lambda image: tiff_12(exposed(image, 4095)),
    "profile": lambda image: saved(
        Image.fromarray(exposed(image, 65535)), "PNG", icc_profile=srgb_profile()
    ),
    "heic": lambda image: saved(Image.fromarray(exposed(image, 65535)), "HEIF", quality=-1),
    "widened": lambda image: png_16(np.asarray(image, np.uint16) * 257),
}
