import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from picture_files import decoded, difference, saved
from PIL import Image
from support import photo, square

from edge_cl.errors import UnreadableImageError
from edge_cl.settings import Preprocessing
from edge_cl.sources.images import decode, from_array
from edge_cl.system.compute import DecodingMemory


@given(st.integers(1, 900), st.integers(1, 900))
def test_any_shape_gives_a_square(width, height):
    pixels = decoded(saved(Image.new("RGB", (width, height), (200, 100, 50)), "JPEG"), 32)
    assert pixels.shape == (32, 32, 3)
    assert difference(pixels, np.array([200, 100, 50])) < 2


def test_decoding_at_reduced_size_matches_decoding_in_full():
    large = photo().resize((4003, 2669))
    assert difference(decoded(saved(large, "JPEG", quality=95), 224), square(large, 224)) < 1.5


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
        difference(decoded(saved(photo().convert(mode), kind, **options), 64), square(photo(), 64))
        < 3
    )


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_what_hides_under_transparency_does_not_show(mode):
    hidden = photo().convert(mode)
    hidden.putalpha(0)
    assert (decoded(saved(hidden, "PNG"), 32) == 255).all()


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
    whole = saved(photo().resize((160, 120)), kind)
    with pytest.raises(UnreadableImageError):
        decoded(whole[: int(len(whole) * share)], 32)


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    with pytest.raises(UnreadableImageError, match="120 megapixels"):
        decoded(f"P5 {side} {side} 255 ".encode(), 32)


def test_the_format_samples_all_decode_to_a_picture(data):
    samples = [
        path for path in data.glob("formats/[eop]*/*") if not path.name.startswith("LICENSE")
    ]
    assert len(samples) > 30
    for path in samples:
        assert decoded(path.read_bytes(), 32).std() > 1, path


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF"])
@given(st.integers(0, 10**6))
def test_a_damaged_file_is_a_picture_or_is_refused(kind, seed):
    exif, rng = Image.Exif(), np.random.default_rng(seed)
    exif[0x0112], exif[0x010F] = 6, "camera"
    content = bytearray(saved(Image.linear_gradient("L").resize((24, 16)), kind, exif=exif))
    for position in rng.integers(min(len(content), 120), size=3):
        content[position] = rng.integers(256)
    try:
        pixels, _ = decode(io.BytesIO(content), Preprocessing(32), DecodingMemory(10**7))
        assert pixels.shape == (32, 32, 3)
    except UnreadableImageError as error:
        assert str(error)
