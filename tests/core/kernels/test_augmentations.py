"""The augmentations, against Pillow and NumPy. scripts/check-torchvision has the real peer."""

import colorsys
import math

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

import feedline as fl
from feedline._trace.tracer import add_step
from feedline.v1 import function_pb2
from tests.support.images import applied, difference, drawn, noise, photo, to_pillow
from tests.support.values import raises

PHOTO = photo(45, 61)


def nearest(results, candidates):
    """For each result, the number of the closest candidate and the mean error."""
    errors = np.array([[difference(ours, one).mean() for one in candidates] for ours in results])
    return errors.argmin(axis=1), errors.min(axis=1)


@pytest.mark.parametrize(("mode", "padding"), [("constant", 2), ("edge", 2), ("reflect", 4)])
def test_pad_and_crop_gives_every_window_of_the_padded_image(client, mode, padding):
    pixels = noise(4, 9, 3)
    options = {"constant_values": 7} if mode == "constant" else {}
    padded = np.pad(pixels, [(padding, padding)] * 2 + [(0, 0)], mode, **options)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (5, 11, 3)).reshape(-1, 5, 11, 3)
    crops = drawn(
        client,
        pixels,
        lambda x: fl.image.random_crop(x, (5, 11), padding, fill=7, padding_mode=mode),
        600,
    )
    assert {crop.tobytes() for crop in crops} == {window.tobytes() for window in windows}


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("name", "enhancer"),
    [
        ("brightness", ImageEnhance.Brightness),
        ("contrast", ImageEnhance.Contrast),
        ("saturation", ImageEnhance.Color),
    ],
)
def test_color_jitter_draws_a_factor(client, name, enhancer, channels):
    pixels, factors = photo(15, 21, channels), np.linspace(0.2, 1.8, 161)
    results = drawn(client, pixels, lambda x: fl.image.color_jitter(x, **{name: 0.5}), 60)
    if (name, channels) == ("saturation", 1):
        assert (results == pixels).all()
        return
    found, errors = nearest(
        results, [np.asarray(enhancer(to_pillow(pixels)).enhance(f)) for f in factors]
    )
    assert errors.max() < 0.7
    assert 0.48 < factors[found].min() < 0.6
    assert 1.4 < factors[found].max() < 1.52


def test_color_jitter_turns_the_hue(client):
    pixels = np.concatenate([[[[255, 0, 0], [9, 9, 9]]], noise(1, 50, 3)], axis=1).astype(np.uint8)
    turns = []
    for ours in drawn(client, pixels, lambda x: fl.image.color_jitter(x, hue=0.4), 60):
        turns.append((colorsys.rgb_to_hsv(*ours[0, 0].tolist())[0] + 0.5) % 1 - 0.5)
        hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in pixels[0].tolist()]
        theirs = [[colorsys.hsv_to_rgb((h + turns[-1]) % 1, s, v) for h, s, v in hsv]]
        assert difference(ours, theirs).max() < 2
    assert -0.401 < min(turns) < -0.3
    assert 0.3 < max(turns) < 0.401


def test_color_jitter_draws_an_order(client):
    pixels = np.array([[[255], [0]]], np.uint8)
    results = drawn(client, pixels, lambda x: fl.image.color_jitter(x, 0.9, 0.9), 400)[..., 0]
    white, black = results[:, 0].astype(int).T
    # Less contrast and then more light lifts the sum. The other way round, white is clipped first.
    assert (white + black > 260).sum() > 20
    assert ((abs(white + black - 255) <= 1) & (black > 5)).sum() > 20


def rand_augment_candidates(pixels, level, resampling, fill):
    image = to_pillow(pixels)
    options = {"resample": resampling, "fillcolor": (fill,) * pixels.shape[2]}
    warp = lambda *matrix: image.transform(image.size, Image.AFFINE, matrix, **options)  # noqa: E731
    found = [
        image,
        ImageOps.posterize(image, round(8 - 4 * level)),
        ImageOps.solarize(image, 255 * (1 - level)),
        ImageOps.autocontrast(image),
        ImageOps.equalize(image),
    ]
    for amount in (level, -level):
        found += [
            warp(1, 0.3 * amount, 0, 0, 1, 0),
            warp(1, 0, 0, 0.3 * amount, 1, 0),
            warp(1, 0, int(amount * 150 / 331 * image.width), 0, 1, 0),
            warp(1, 0, 0, 0, 1, int(amount * 150 / 331 * image.height)),
            image.rotate(30 * amount, **options),
        ]
        kinds = ["Brightness", "Contrast", "Sharpness"] + ["Color"] * (image.mode == "RGB")
        found += [getattr(ImageEnhance, kind)(image).enhance(1 + 0.9 * amount) for kind in kinds]
    return [np.asarray(one) for one in found]


@pytest.mark.parametrize(
    ("channels", "magnitude", "name", "allowed"),
    [
        (3, 9, "nearest", 0.6),
        (1, 23, "nearest", 0.6),
        (3, 29, "bilinear", 1.2),
        (3, 17, "bicubic", 1.5),
    ],
)
def test_rand_augment_has_fourteen_operations(client, channels, magnitude, name, allowed):
    pixels = photo(45, 61, channels)
    candidates = rand_augment_candidates(
        pixels, magnitude / 30, Image.Resampling[name.upper()], 128
    )
    results = drawn(
        client, pixels, lambda x: fl.image.rand_augment(x, 1, magnitude, 31, name, 128), 250
    )
    found, errors = nearest(results, candidates)
    assert errors.max() < allowed
    assert set(found) == set(range(len(candidates)))


def test_rand_augment_chains_its_operations(client):
    def kinds(count):
        results = drawn(client, PHOTO, lambda x: fl.image.rand_augment(x, count), 300)
        return {result.tobytes() for result in results}

    assert kinds(0) == {PHOTO.tobytes()}
    assert len(kinds(1)) == 23
    assert len(kinds(2)) > 150


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
def test_random_erasing_fills_one_box(client, dtype, channels_first):
    ones = np.ones((3, 40, 60) if channels_first else (40, 60, 3), dtype)

    def erase(x):
        return fl.image.random_erasing(
            x, 0.75, (0.1, 0.2), (1, 2), 5, channels_first=channels_first
        )

    results = drawn(client, ones, erase, 200)
    assert set(np.unique(results)) == {1, 5}
    masks = [
        mask
        for mask in (results if channels_first else results.transpose(0, 3, 1, 2)) == 5
        if mask.any()
    ]
    assert 130 < len(masks) < 170
    for mask in masks:
        height, width = (np.ptp(places) + 1 for places in np.nonzero(mask)[1:])
        assert mask.sum() == 3 * height * width
        assert 0.09 < height * width / 2400 < 0.21
        assert 0.95 < height / width < 2.15


def test_random_erasing_with_noise(client):
    erase = lambda x: fl.image.random_erasing(x, 1, value="random")  # noqa: E731
    floats = drawn(client, np.full((40, 60, 3), 100.0), erase, 20)
    assert abs(floats[floats != 100].mean()) < 0.03
    assert abs(floats[floats != 100].std() - 1) < 0.03
    assert len(np.unique(drawn(client, np.zeros((40, 60, 3), np.uint8), erase, 20))) == 256


LABELS = np.array([3, 0, 1, 4])
ONE_HOT = np.eye(5, dtype=np.float32)[LABELS]


@pytest.mark.parametrize(("dtype", "alpha"), [("uint8", 0.2), ("float32", 1), ("float64", 4)])
def test_mixup_blends_with_the_image_before_by_a_beta_draw(client, dtype, alpha):
    batch = noise(4, 2, 2, 3).astype(dtype)
    images, labels = drawn(
        client, (batch, LABELS), lambda x, y: fl.image.mixup(x, y, 5, alpha), 3000
    )
    own = labels[:, 0, 3]
    blend = lambda x: np.multiply.outer(own, x) + np.multiply.outer(1 - own, np.roll(x, 1, 0))  # noqa: E731
    assert (images.dtype, labels.dtype) == (dtype, np.float32)
    assert np.abs(images - blend(batch)).max() < (0.501 if dtype == "uint8" else 0.001)
    assert np.abs(labels - blend(ONE_HOT)).max() < 1e-6
    theirs = np.random.default_rng(0).beta(alpha, alpha, 10**5)
    for mark in (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99):
        assert abs((own < mark).mean() - (theirs < mark).mean()) < 0.03


@pytest.mark.parametrize("channels_first", [False, True])
def test_cutmix_labels_follow_the_area(client, channels_first):
    numbers = np.arange(4, dtype=np.uint8)[:, None, None, None]
    batch = np.tile(numbers, (3, 20, 30) if channels_first else (20, 30, 3))
    cut = lambda x, y: fl.image.cutmix(x, y, 5, label_smoothing=0.1, channels_first=channels_first)  # noqa: E731
    for images, labels in zip(*drawn(client, (batch, ONE_HOT), cut, 50), strict=True):
        patch = images[0] == 3
        assert (images == np.where(patch, np.roll(batch, 1, 0), batch)).all()
        if patch.any():
            assert patch.sum() == math.prod(np.ptp(places) + 1 for places in np.nonzero(patch))
        mixed = (1 - patch.mean()) * ONE_HOT + patch.mean() * np.roll(ONE_HOT, 1, 0)
        assert np.allclose(labels, 0.9 * mixed + 0.02, atol=1e-6)


def test_mix_chooses_a_kind_for_each_batch(client):
    batch = np.tile(np.arange(4, dtype=np.float32)[:, None, None, None], (40, 40, 1))
    mix = lambda x, y: fl.image.mix(x, y, 5, mixup_alpha=2, cutmix_alpha=2, p=0.8, cutmix_p=0.25)  # noqa: E731
    firsts = drawn(client, (batch, LABELS), mix, 500)[0][:, 0].reshape(500, -1)
    assert 70 < (firsts == 0).all(axis=1).sum() < 130
    assert 70 < (np.ptp(firsts, axis=1) == 3).sum() < 130
    with raises("INVALID_ARGUMENT", "a label is 5, but num_classes is 5"):
        applied(client, (batch, LABELS + 1), mix)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_normalize_and_the_channel_axis(client, dtype):
    pixels, mean, std = noise(2, 5, 7, 3), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]

    def forms(x):
        first = fl.image.normalize(x, mean, std, dtype, channels_first=True)
        last = fl.image.normalize(x, mean, std, dtype)
        return last, fl.image.to_channels_last(first), first, fl.image.to_channels_first(last)

    theirs = ((pixels / 255 - mean) / std).astype(dtype)
    for ours, axes in zip(
        applied(client, pixels, forms), [(0, 1, 2, 3)] * 2 + [(0, 3, 1, 2)] * 2, strict=True
    ):
        assert ours.dtype == dtype
        assert np.array_equal(ours, theirs.transpose(axes))
    assert (applied(client, pixels, fl.image.normalize) == (pixels / 255).astype("f4")).all()


def augmented(image):
    image = fl.image.random_resized_crop(image, 24)
    image = fl.image.random_crop(fl.image.random_horizontal_flip(image), 24, 2)
    image = fl.image.rand_augment(fl.image.color_jitter(image, 0.4, 0.4, 0.4, 0.1))
    return fl.image.random_erasing(fl.image.normalize(image), value="random")


def test_batches_depend_on_the_seed_alone(client, one_thread):
    batches = (
        fl.range(48)
        .map(lambda number: (augmented(fl.constant(PHOTO)), number))
        .batch(8)
        .map(lambda x, y: fl.image.mix(x, y, 48, mixup_alpha=1, cutmix_alpha=1))
    )
    assert client.describe(batches).output_shapes[0][1:] == (24, 24, 3)

    def pixels(peer=client, seed=1, **options):
        return np.stack([images for images, _ in peer.stream(batches, seed=seed, **options)])

    whole = pixels()
    assert len({image.tobytes() for batch in whole for image in batch}) == 48
    assert np.array_equal(pixels(one_thread), whole)
    assert not np.array_equal(pixels(seed=2), whole)
    assert not np.array_equal(pixels(epochs=2)[6:], whole)
    shares = [pixels(rank=rank, world_size=3) for rank in range(3)]
    assert np.array_equal(np.concatenate(shares, axis=1), whole)
    stream = client.stream(batches, seed=1)
    next(stream)
    assert np.array_equal(pixels(cursor=stream.cursor), whole[1:])


def test_a_seed_of_its_own_outweighs_the_streams(client):
    crop = lambda x: fl.image.random_resized_crop(x, 8, seed=5)  # noqa: E731
    assert np.array_equal(*(drawn(client, PHOTO, crop, 4, seed=seed) for seed in (1, 2)))


@pytest.mark.parametrize(
    ("value", "function", "phrase"),
    [
        (b"file", lambda x: fl.image.resize(x, 8), "Use decode_image first"),
        (PHOTO / 255, lambda x: fl.image.color_jitter(x, 1), "must be uint8, not float64"),
        (PHOTO[0], lambda x: fl.image.resize(x, 8), "[61, 3] is not that of images"),
        (PHOTO[:0], fl.image.random_horizontal_flip, "[0, 61, 3] is not that of images"),
        (PHOTO, lambda x: fl.image.resize(x, 8, "cubic"), "use one of bilinear"),
        (PHOTO, lambda x: fl.image.random_crop(x, 50, 2), "too small for a crop of 50 x 50"),
        (PHOTO, lambda x: fl.image.random_resized_crop(x, 8, (1, 0.5)), "the smaller first"),
        (PHOTO[..., :2], fl.image.rand_augment, "must be 1 or 3 channels"),
        (PHOTO.T, fl.image.random_erasing, "has its channels first"),
        (PHOTO, lambda x: fl.image.normalize(x, [0, 0]), "for 2 channels"),
        (PHOTO, lambda x: fl.image.normalize(x, 0, 0), "std not 0"),
        (PHOTO, lambda x: fl.image.mixup(x, 1, 5), "it takes a batch"),
        (PHOTO[None], lambda x: fl.image.mixup(x, LABELS, 5), "the shape [1], not [4]"),
    ],
)
def test_mistakes_are_named(client, value, function, phrase):
    with raises("INVALID_ARGUMENT", phrase):
        applied(client, value, function)


SIZE = {"height": 5, "width": 6}
SOUND_FIELDS = {
    "resize_image": {"shorter_side": 5},
    "center_crop": SIZE,
    "random_resized_crop": SIZE,
    "pad_and_crop": SIZE,
    "random_flip": {},
    "color_jitter": {},
    "rand_augment": {},
    "random_erasing": {"probability": 1},
    "mix_images": {"num_classes": 5, "mixup_alpha": 1, "cutmix_alpha": 1},
    "normalize": {},
}


@pytest.mark.parametrize("kernel", SOUND_FIELDS)
def test_extreme_fields_work_or_are_refused(client, kernel):
    fields = function_pb2.Step.DESCRIPTOR.fields_by_name[kernel].message_type.fields
    operands = (noise(4, 7, 9, 3), LABELS)[: 2 if kernel == "mix_images" else 1]
    outcomes = set()
    for field in [field for field in fields if field.type != field.TYPE_BOOL]:
        reals = [2.0**63, 1e-300, math.inf, math.nan] if field.type == field.TYPE_DOUBLE else []
        for number in [0, -2, 2**31 - 1, *reals]:
            is_list = field.name in ("scale", "ratio", "mean", "std")
            spec = {
                **SOUND_FIELDS[kernel],
                field.name: [number] * (2 if field.name in ("scale", "ratio") else 1)
                if is_list
                else number,
            }

            def step(*values, spec=spec):
                result = add_step(*values, **{kernel: spec})
                return result.result("images") if kernel == "mix_images" else result

            try:
                outcomes.add(len(applied(client, operands, step)))
            except fl.Error as error:
                outcomes.add(error.code)
    assert outcomes - {4} == {"INVALID_ARGUMENT"}
