import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from support import photo

from edge_cl.compute import DecodingMemory
from edge_cl.errors import UnreadableImageError
from edge_cl.sources.images import decode, from_array, to_square


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    file.seek(0)
    return file


def difference(one, other):
    return np.abs(one.astype(int) - other).mean()


def test_the_centre_is_cut_out_after_scaling_the_short_side():
    stripes = np.zeros((100, 300, 3), np.uint8)
    stripes[:, :100, 0] = stripes[:, 100:200, 1] = stripes[:, 200:, 2] = 255
    assert (to_square(Image.fromarray(stripes), 50)[:, 3:-3] == (0, 255, 0)).all()


@given(st.integers(1, 900), st.integers(1, 900))
def test_any_shape_gives_a_square(width, height):
    square = decode(saved(Image.new("RGB", (width, height), (200, 100, 50)), "JPEG"), 32)
    assert square.shape == (32, 32, 3)
    assert difference(square, np.array([200, 100, 50])) < 2


def test_decoding_at_reduced_size_matches_decoding_in_full():
    large = photo().resize((4003, 2669))
    assert difference(decode(saved(large, "JPEG", quality=95), 224), to_square(large, 224)) < 1.5


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(kind, orientation):
    turn = Image.Transpose
    undo = [None, turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM, turn.TRANSPOSE,
            turn.ROTATE_90, turn.TRANSVERSE, turn.ROTATE_270][orientation - 1]  # fmt: skip
    upright = photo().resize((192, 128))
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = upright if undo is None else upright.transpose(undo)
    file = saved(stored, kind, exif=exif.tobytes())
    assert difference(decode(file, 32), to_square(upright, 32)) < 4


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        ("RGB", "JPEG", {"progressive": True}),
        ("CMYK", "JPEG", {}),
        ("CMYK", "TIFF", {}),
        ("RGBA", "PNG", {}),
        ("P", "PNG", {}),
        ("P", "GIF", {}),
        ("RGB", "BMP", {}),
        ("RGB", "MPO", {"save_all": True, "append_images": [Image.new("RGB", (8, 8))]}),
    ],
)
def test_one_picture_however_it_was_saved(mode, kind, options):
    assert (
        difference(
            decode(saved(photo().convert(mode), kind, **options), 64), to_square(photo(), 64)
        )
        < 3
    )


@pytest.mark.parametrize("peak", [1023, 4095, 65535])
@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_deep_pixels_are_scaled_and_not_clipped(peak, kind):
    grey = photo().convert("L")
    deep = Image.fromarray((np.asarray(grey) * (peak / 255)).round().astype(np.uint16))
    assert difference(decode(saved(deep, kind), 64), to_square(grey, 64)) < 0.5


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_what_hides_under_transparency_does_not_show(mode):
    hidden = photo().convert(mode)
    hidden.putalpha(0)
    assert (decode(saved(hidden, "PNG"), 32) == 255).all()


def test_float_arrays_from_zero_to_one_equal_bytes():
    pixels = np.asarray(photo())
    assert np.array_equal(np.asarray(from_array(pixels / 255)), pixels)


@pytest.mark.parametrize(
    "array", [np.zeros((3, 20, 20)), np.full((9, 9), np.nan), -np.ones((9, 9))]
)
def test_arrays_that_are_no_picture_are_refused(array):
    with pytest.raises(UnreadableImageError):
        from_array(array)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5])
def test_a_truncated_file_is_refused(kind, share):
    whole = saved(photo().resize((160, 120)), kind).getvalue()
    with pytest.raises(UnreadableImageError):
        decode(io.BytesIO(whole[: int(len(whole) * share)]), 32)


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    with pytest.raises(UnreadableImageError, match="120 megapixels"):
        decode(io.BytesIO(f"P5 {side} {side} 255 ".encode()), 32)


def test_the_format_samples_all_decode_to_a_picture(data):
    samples = [
        path for path in data.glob("formats/[eop]*/*") if not path.name.startswith("LICENSE")
    ]
    assert len(samples) > 30
    for path in samples:
        with path.open("rb") as file:
            assert decode(file, 32).std() > 1, path


def test_an_embedded_colour_profile_is_applied_and_a_broken_one_ignored():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # Trading the names of two primaries describes a file whose red and blue are swapped.
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    stored = Image.merge("RGB", photo().split()[::-1])
    assert (
        difference(decode(saved(stored, "PNG", icc_profile=swapped), 32), to_square(photo(), 32))
        < 1
    )
    assert (
        difference(decode(saved(photo(), "PNG", icc_profile=b"junk"), 32), to_square(photo(), 32))
        == 0
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF"])
@given(st.integers(0, 10**6))
def test_a_damaged_file_is_a_picture_or_is_refused(kind, seed):
    exif, rng = Image.Exif(), np.random.default_rng(seed)
    exif[0x0112], exif[0x010F] = 6, "camera"
    content = bytearray(
        saved(Image.linear_gradient("L").resize((24, 16)), kind, exif=exif).getvalue()
    )
    for position in rng.integers(min(len(content), 120), size=3):
        content[position] = rng.integers(256)
    try:
        assert decode(io.BytesIO(content), 32, DecodingMemory(10**7)).shape == (32, 32, 3)
    except UnreadableImageError as error:
        assert str(error)
