"""decode_mask and image_shape, against Pillow."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

import feedline as fl
from feedline.v1.tensor_pb2 import TensorRole
from tests.support import images
from tests.support.images import applied, noise, opened, saved
from tests.support.values import raises

SIZE = (11, 13)
GREY = noise(*SIZE)
PHOTO = images.to_pillow(images.photo(*SIZE))


def with_palette(bits):
    picture = Image.fromarray(GREY >> (8 - bits))
    picture.putpalette(noise(3 << bits, seed=bits).tobytes())
    return picture


def shallow_grey_png(bits):
    lines = noise(SIZE[0], (SIZE[1] * bits + 7) // 8)
    header = struct.pack(">IIBB3x", SIZE[1], SIZE[0], bits, 0)
    pixels = zlib.compress(np.pad(lines, ((0, 0), (1, 0))).tobytes())
    chunks = [(b"IHDR", header), (b"IDAT", pixels), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(images.png_chunk(*chunk) for chunk in chunks)


MASKS = {
    **{f"png_palette_{n}": saved(with_palette(n), "PNG", bits=n) for n in (1, 2, 4, 8)},
    **{f"png_grey_{n}": shallow_grey_png(n) for n in (1, 2, 4, 8)},
    "png_clear_index": saved(with_palette(4), "PNG", transparency=3),
    "png_alphas": saved(with_palette(8), "PNG", transparency=bytes(range(256))),
    "png_clear_grey": saved(Image.fromarray(GREY), "PNG", transparency=int(GREY[0, 0])),
    "gif_clear_index": saved(with_palette(4), "GIF", transparency=3),
    **{f"{form}_palette": saved(with_palette(8), form) for form in ("BMP", "GIF", "TIFF")},
    **{
        f"{form}_grey": saved(Image.fromarray(GREY), form) for form in ("BMP", "GIF", "TIFF", "PPM")
    },
    **{f"{form}_bit": saved(Image.fromarray(GREY > 99), form) for form in ("BMP", "TIFF", "PPM")},
    **{f"bmp_{n}": images.bmp(*SIZE, n) for n in (1, 4)},
    "bmp_runs": images.bmp_in_runs(9, 20, 8),
    "tiff_fax": saved(Image.fromarray(GREY > 99), "TIFF", compression="group4"),
    "tiff_lzw": saved(with_palette(4), "TIFF", compression="tiff_lzw"),
}
WIDE_MASKS = {
    **{
        form: saved(Image.fromarray(GREY * np.uint16(250)), form) for form in ("PNG", "TIFF", "PPM")
    },
    "tiff_int32": saved(Image.fromarray(GREY * np.int32(9999) - 1000), "TIFF"),
    "tiff_float": saved(Image.fromarray(GREY * np.float32(9)), "TIFF"),
}


@pytest.mark.parametrize("kind", MASKS)
def test_masks_are_pillows(client, kind):
    theirs = np.asarray(opened(MASKS[kind])).astype(np.uint8)
    np.testing.assert_array_equal(applied(client, MASKS[kind], fl.decode_mask), theirs, strict=True)


@pytest.mark.parametrize("kind", WIDE_MASKS)
def test_wide_values_need_a_wide_dtype(client, kind):
    ours = applied(client, WIDE_MASKS[kind], lambda x: fl.decode_mask(x, "int32"))
    theirs = np.asarray(opened(WIDE_MASKS[kind])).astype(np.int32)
    np.testing.assert_array_equal(ours, theirs, strict=True)
    with raises("INVALID_ARGUMENT", f"the value {theirs.max()}", 'dtype="int32"'):
        applied(client, WIDE_MASKS[kind], fl.decode_mask)


def test_class_numbers_in_other_forms(client):
    grey = Image.fromarray(GREY)
    files = [saved(grey.convert(mode), "PNG") for mode in ("RGB", "RGBA", "LA")]
    files += [saved(grey, "WEBP", lossless=True), images.deep_png(GREY[..., None])]
    for file in files:
        np.testing.assert_array_equal(applied(client, file, fl.decode_mask), GREY, strict=True)
    assert applied(client, b"P2 3 1 20 0 7 20", fl.decode_mask).tolist() == [[0, 7, 20]]


@pytest.mark.parametrize(
    ("file", "phrase"),
    [
        (saved(PHOTO, "PNG"), "has colours"),
        (saved(np.stack([GREY * 0, GREY], axis=-1), "PNG"), "alpha varies"),
        *((saved(PHOTO.convert("L"), form), "with loss") for form in ("JPEG", "WEBP", "AVIF")),
        (saved(PHOTO.convert("L"), "TIFF", compression="jpeg"), "with loss"),
        (saved(Image.fromarray(GREY / np.float32(7)), "TIFF"), "not whole"),
        (saved(Image.fromarray(-np.ones(SIZE, np.int32)), "TIFF"), "the value -1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_mask_is_refused_and_never_skipped(client, file, phrase):
    masks = fl.from_tensor_slices([file, MASKS["png_palette_8"]]).map(fl.decode_mask)
    with raises("INVALID_ARGUMENT", phrase):
        list(client.stream(masks.on_damage("skip")))


def test_a_damaged_or_huge_mask_is_skipped(client):
    sound = MASKS["png_palette_8"]
    files = [sound[:-60], b"", saved(Image.new("P", (99, 99)), "PNG"), sound]
    masks = fl.from_tensor_slices(files).map(lambda x: fl.decode_mask(x, max_pixels=999))
    stream = client.stream(masks.on_damage("skip"))
    assert [mask.shape for mask in stream] == [SIZE]
    assert stream.description.proto.element_spec.leaves[0].role == TensorRole.MASK


IMAGES = {
    **MASKS,
    **WIDE_MASKS,
    **{f"{form}_rgb": saved(PHOTO, form) for form in ("JPEG", "PNG", "WEBP", "BMP", "PPM", "AVIF")},
    **{f"{form}_rgba": saved(noise(*SIZE, 4), form) for form in ("PNG", "WEBP", "TIFF", "AVIF")},
    "png_grey_alpha": saved(noise(*SIZE, 2), "PNG"),
    "jpeg_grey": saved(PHOTO.convert("L"), "JPEG"),
}


@pytest.mark.parametrize("kind", IMAGES)
def test_the_shape_is_that_of_the_decoded_image(client, kind):
    shape = applied(client, IMAGES[kind], fl.image_shape)
    assert shape.dtype == np.int32
    assert tuple(shape[1::-1]) == opened(IMAGES[kind]).size
    if kind not in ("tiff_int32", "tiff_float"):
        assert tuple(shape) == applied(client, IMAGES[kind], lambda x: fl.decode_image(x, 0)).shape


def test_the_shape_needs_only_the_header(client):
    header = images.png_chunk(b"IHDR", struct.pack(">IIBB3x", 70_000, 60_000, 8, 6))
    shape = applied(client, b"\x89PNG\r\n\x1a\n" + header, fl.image_shape)
    assert shape.tolist() == [60_000, 70_000, 4]
    with raises("INVALID_ARGUMENT", "are not a JPEG, PNG"):
        applied(client, b"text", fl.image_shape)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP"])
def test_the_orientation_counts_if_asked_for(client, form):
    exif = Image.Exif()
    exif[0x112] = 6
    file = saved(Image.fromarray(GREY), form, exif=exif, lossless=True)
    assert applied(client, file, fl.image_shape)[:2].tolist() == [11, 13]
    turned = applied(client, file, lambda x: fl.image_shape(x, exif_orientation=True))
    assert turned[:2].tolist() == [13, 11]
    if form == "PNG":
        mask = applied(client, file, lambda x: fl.decode_mask(x, exif_orientation=True))
        np.testing.assert_array_equal(mask, ImageOps.exif_transpose(opened(file)))


def test_an_imported_graph_takes_the_shape_of_only_a_jpeg(client):
    files = fl.from_tensor_slices([IMAGES["JPEG_rgb"], IMAGES["PNG_rgb"]])
    spec = files.map(fl.image_shape).to_proto()
    spec.nodes[-1].imported = True
    stream = client.stream(fl.load(spec))
    assert next(stream).tolist() == [*SIZE, 3]
    with raises("INVALID_ARGUMENT", "Not a JPEG"):
        next(stream)
