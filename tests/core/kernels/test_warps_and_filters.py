"""Rotation, padding, blurring and deep pixels, against Pillow and NumPy."""

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from tests.support.images import applied, difference, drawn, noise, photo, saved, to_pillow
from tests.support.values import raises


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "lanczos", "nearest"])
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_deep_pixels_are_resized_as_in_pillow(client, name, dtype):
    pixels = np.random.default_rng(0).uniform(9000, 50000, (41, 67, 2)).astype(dtype)
    for size in [(20, 30), (90, 67), (5, 140)]:
        ours = applied(client, pixels, lambda x, size=size: fl.image.resize(x, size, name))
        assert ours.dtype == dtype
        for channel in range(2):
            theirs = Image.fromarray(pixels[..., channel].astype(np.float32)).resize(
                size[::-1], Image.Resampling[name.upper()]
            )
            errors = np.abs(ours[..., channel] - np.asarray(theirs))
            assert errors.max() <= (1.3 if dtype == np.uint16 else 0.02)


def test_uint16_does_not_wrap_and_nan_does_not_spread(client):
    edge = np.repeat(np.array([0, 65535], np.uint16), 8).reshape(1, 16, 1)
    larger = applied(client, edge, lambda x: fl.image.resize(x, (1, 64), "bicubic")).ravel()
    assert (np.diff(larger.astype(int)) >= 0).all()
    depth = np.ones((20, 20, 1), np.float32)
    depth[0, 0] = np.nan
    smaller = applied(client, depth, lambda x: fl.image.resize(x, 10))
    assert np.isnan(smaller).sum() == 1


def test_normalize_scales_uint16_and_takes_floats_as_they_are(client):
    pixels = np.array([[[0, 13107, 65535]]], np.uint16)
    assert applied(client, pixels, fl.image.normalize).ravel() == pytest.approx([0, 0.2, 1])
    floats = np.array([[[1, 2], [3, 6]]], np.float32)
    ours = applied(
        client, floats, lambda x: fl.image.normalize(x, [1, 2], 2, channels_first=True, scale=False)
    )
    assert ours.tolist() == [[[0, 1]], [[0, 2]]]
    with raises("INVALID_ARGUMENT", "scale=False"):
        applied(client, floats, fl.image.normalize)


@pytest.mark.parametrize("shape", [(6, 6, 3), (5, 8, 1), (7, 4, 5)])
def test_quarter_turns_are_exact(client, shape):
    for pixels in (noise(*shape), noise(*shape).astype(np.float32)):
        turned = applied(
            client,
            pixels,
            lambda x: [fl.image.rotate(x, 90 * k, expand=True) for k in range(-1, 4)],
        )
        for k, ours in enumerate(turned, -1):
            assert np.array_equal(ours, np.rot90(pixels, k))


@pytest.mark.parametrize("expand", [False, True])
@pytest.mark.parametrize("angle", [-140, 17, 33.3])
def test_rotation_is_pillows(client, angle, expand):
    pixels = photo(41, 66)
    ours = applied(
        client, pixels, lambda x: fl.image.rotate(x, angle, expand=expand, fill=(1, 2, 3))
    )
    theirs = to_pillow(pixels).rotate(angle, expand=expand, fillcolor=(1, 2, 3))
    assert (difference(ours, theirs) > 0).mean() < 0.005


def test_every_type_is_warped_alike(client):
    def warp(x):
        return fl.image.affine(x, 20, (3, -2), 1.2, (5, 9), "bilinear", fill=50)

    pixels = photo(30, 40)
    results = applied(client, pixels, lambda x: [warp(x), warp(x.astype("float32"))])
    assert difference(*results).max() < 1.5
    shifted = applied(client, pixels, lambda x: fl.image.affine(x, translate=(3, -2)))
    assert (shifted[:-2, 3:] == pixels[2:, :-3]).all()


@pytest.mark.parametrize("mode", ["constant", "reflect", "symmetric", "edge"])
def test_padding_is_numpys(client, mode):
    for pixels in (noise(4, 5, 3), noise(1, 3, 1).astype(np.float64)):
        ours = applied(client, pixels, lambda x: fl.image.pad(x, (11, 2, 0, 9), 0, mode))
        assert np.array_equal(ours, np.pad(pixels, [(2, 9), (11, 0), (0, 0)], mode))


def blurred(pixels, size, sigma):
    result = pixels.astype(float)
    for axis, length in enumerate(size[::-1]):
        bell = np.exp(-0.5 * ((np.arange(length) - length // 2) / sigma) ** 2)
        result = np.apply_along_axis(
            lambda line, b=bell: np.convolve(
                np.pad(line, len(b) // 2, "reflect"), b / b.sum(), "valid"
            ),
            axis,
            result,
        )
    return result


@pytest.mark.parametrize(
    ("size", "sigma"), [((23, 23), 2), ((3, 9), 1.5), ((5, 5), 0.1), ((61, 1), 30)]
)
def test_blur_is_a_reflected_convolution(client, size, sigma):
    for pixels in (noise(40, 37, 3), noise(2, 1, 1), noise(9, 40, 2).astype(np.float32)):
        ours = applied(client, pixels, lambda x: fl.image.gaussian_blur(x, size, sigma))
        errors = difference(ours, blurred(pixels, size, sigma))
        assert errors.max() < (1.05 if pixels.dtype == np.uint8 else 1e-3)


def test_blur_draws_its_sigma(client):
    dot = np.zeros((1, 31, 1), np.float32)
    dot[0, 15] = 1
    spread = drawn(client, dot, lambda x: fl.image.gaussian_blur(x, 31, (1, 2)), 400).squeeze()
    sigmas = np.sqrt(spread @ (np.arange(31) - 15) ** 2)
    assert np.quantile(sigmas, [0, 0.5, 1]) == pytest.approx([1, 1.5, 2], abs=0.07)


def test_images_are_batched_by_aspect_ratio_without_being_decoded_for_it(client):
    sizes = [(16, 32), (24, 24), (32, 16)]
    shapes = [(30, 70), (50, 52), (90, 40), (20, 33), (41, 30), (64, 31), (9, 9)]
    files = [saved(photo(*shape), ["JPEG", "PNG"][i % 2]) for i, shape in enumerate(shapes)]

    def batches(files):
        rows = fl.from_tensor_slices((np.array(files, object), np.arange(len(files))))
        rows = rows.map(
            lambda data, number: {
                "image": fl.image.resize_to_bucket(fl.decode_image(data), sizes),
                "shape": fl.image_shape(data),
                "number": number,
            }
        )
        return rows.batch_by_aspect_ratio(lambda row: row["shape"], sizes, 2)

    found = list(client.stream(batches(files)))
    assert [(batch["number"].tolist(), batch["image"].shape[1:3]) for batch in found] == [
        ([0, 3], (16, 32)),
        ([1, 4], (24, 24)),
        ([2, 5], (32, 16)),
        ([6], (24, 24)),
    ]
    covering = Image.fromarray(photo(20, 33)).resize((32, 19), Image.BILINEAR)
    assert difference(found[0]["image"][1], covering.crop((0, 2, 32, 18))).max() <= 1
    # Only the header of an image in the skipped batch is left.
    files[3] = files[3][:60]
    assert next(client.stream(batches(files).skip(1)))["number"].tolist() == [1, 4]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: fl.image.gaussian_blur(x, 4), ["odd"]),
        (lambda x: fl.image.gaussian_blur(x, 3, 0), ["sigma"]),
        (lambda x: fl.image.rotate(x, float("nan")), ["degrees"]),
        (lambda x: fl.image.affine(x, shear=(90, 90)), ["less shear"]),
        (lambda x: fl.image.pad(x, 10**6), ["pixels"]),
        (lambda x: fl.image.pad(x, -1), ["padding is -1"]),
        (lambda x: fl.image.random_resize(x, 9, 9), ["the smaller first"]),
        (lambda x: fl.image.random_resize(fl.stack([x] * 30), 9, 99), ["before batch"]),
        (lambda x: fl.image.resize_to_bucket(x, []), ["sizes"]),
        (lambda x: fl.image.resize_to_bucket(x, [(1, 10**6)]), ["1000000 x 1000000"]),
        (lambda x: fl.image.resize(x.astype("int32"), 4), ["int32", "fl.image.Mask"]),
    ],
)
def test_bad_settings_are_refused(client, function, words):
    with raises("INVALID_ARGUMENT", *words):
        applied(client, noise(8, 8, 3), function)
