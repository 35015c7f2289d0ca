"""Colour adjustments, and random choices among transforms."""

import collections

import numpy as np
import pytest
from PIL import ImageOps

import feedline as fl
from tests.support.images import applied, difference, drawn, noise, photo, saved, to_pillow
from tests.support.values import raises

PHOTO = photo(24, 32)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (fl.image.grayscale, ImageOps.grayscale),
        (lambda x: fl.image.grayscale(x, 3), lambda x: x.convert("L").convert("RGB")),
        (lambda x: fl.image.solarize(x, 128), ImageOps.solarize),
        (lambda x: fl.image.random_invert(x, 1), ImageOps.invert),
        (lambda x: fl.image.random_posterize(x, 3, 1), lambda x: ImageOps.posterize(x, 3)),
        (lambda x: fl.image.random_autocontrast(x, 1), ImageOps.autocontrast),
        (lambda x: fl.image.random_equalize(x, 1), ImageOps.equalize),
    ],
)
def test_adjustments_are_within_a_level_of_pillows(client, ours, theirs):
    result, expected = applied(client, PHOTO, ours), theirs(to_pillow(PHOTO))
    assert result.shape[2] == len(expected.getbands())
    assert difference(result, expected).max() <= 1


def test_a_probability_is_drawn_for_each_image_of_a_batch(client):
    batch = applied(client, np.stack([PHOTO] * 500), lambda x: fl.image.random_grayscale(x, 0.2))
    is_grey = (batch[..., 0] == batch[..., 1]).all(axis=(1, 2))
    assert 70 < is_grey.sum() < 130
    assert (batch[~is_grey] == PHOTO).all()


def test_color_jitter_takes_ranges(client):
    grey = np.full((1, 1, 3), 100, np.uint8)
    levels = drawn(client, grey, lambda x: fl.image.color_jitter(x, (1.5, 2)), 500)
    assert (levels.min(), levels.max()) == (150, 199)
    assert (applied(client, grey, lambda x: fl.image.color_jitter(x, (0.5, 0.5))) == 50).all()


def test_photometric_distort_shuffles_the_channels(client):
    def shuffle(x):
        return fl.image.random_photometric_distort(x, (1, 1), (1, 1), (1, 1), (0, 0), p=1)

    orders = drawn(client, np.array([[[10, 20, 30]]], np.uint8), shuffle, 600).reshape(-1, 3)
    counts = collections.Counter(map(tuple, orders))
    assert len(counts) == 6
    assert min(counts.values()) > 70


def test_random_choice_follows_its_weights_and_random_apply_its_probability(client):
    def choose(x):
        chosen = fl.image.random_choice(x, [lambda x, i=i: x + i for i in range(4)], [1, 0, 3, 0])
        return chosen, fl.image.random_apply(x, lambda x: x + 1, 0.1)

    chosen, changed = drawn(client, np.int64(0), choose, 2000)
    assert np.bincount(chosen, minlength=4) / 2000 == pytest.approx([0.25, 0, 0.75, 0], abs=0.03)
    assert changed.mean() == pytest.approx(0.1, abs=0.02)
    with raises("INVALID_ARGUMENT", "weight"):
        applied(client, PHOTO, lambda x: fl.image.random_choice(x, [fl.image.grayscale], [1, 2]))


def test_trivial_augment_has_one_operation_and_wide_magnitudes(client):
    results = drawn(client, noise(40, 40, 3) | 1, lambda x: fl.image.trivial_augment(x, 2), 900)
    # At the magnitude 0 only autocontrast, equalize and solarize change anything. At the greatest,
    # nine operations have a sign.
    assert len({x.tobytes() for x in results}) == 1 + 3 + 9 * 2 + 2
    assert sum((x[:, :32] == 0).all() and x[:, 32:].all() for x in results) > 5


def test_auto_augment_follows_its_policy(client):
    pixels = noise(16, 16, 3)
    shares = {
        policy: np.mean([(x == 255 - pixels).all() for x in results])
        for policy in ("imagenet", "svhn")
        for results in [
            drawn(client, pixels, lambda x, p=policy: fl.image.auto_augment(x, p), 2000)
        ]
    }
    # ImageNet's policy seldom only inverts, and that for house numbers often.
    assert 0.002 < shares["imagenet"] < 0.05 < 0.1 < shares["svhn"] < 0.3
    with raises("INVALID_ARGUMENT", "cifar10"):
        applied(client, pixels, lambda x: fl.image.auto_augment(x, "cifar"))


def test_aug_mix_keeps_a_share_of_the_image(client):
    flat = np.full((9, 9, 3), 96, np.uint8)
    mixed = drawn(client, flat, lambda x: fl.image.aug_mix(x, all_ops=False, fill=96), 50)
    assert set(np.unique(mixed)) <= {95, 96}
    assert len({x.tobytes() for x in drawn(client, PHOTO, fl.image.aug_mix, 50)}) == 50


def test_every_new_step_resumes_and_divides_among_ranks(client):
    def augment(data):
        image = fl.image.random_resize(fl.decode_image(data), 20, 40)
        image = fl.image.random_affine(fl.image.random_zoom_out(image), 30, (0.1, 0.1))
        image = fl.image.random_apply(
            fl.image.resize(image, (16, 16)), lambda x: fl.image.gaussian_blur(x, 5)
        )
        policies = [fl.image.trivial_augment, fl.image.auto_augment, fl.image.aug_mix]
        image = fl.image.random_choice(fl.image.random_photometric_distort(image), policies)
        return fl.image.random_solarize(image, 128)

    dataset = fl.from_tensors(saved(PHOTO, "JPEG")).repeat(48).map(augment).batch(8)
    whole = np.stack(list(client.stream(dataset, seed=5)))
    stream = client.stream(dataset, seed=5)
    next(stream), next(stream)
    ranks = [
        np.stack(list(client.stream(dataset, cursor=stream.cursor, rank=rank, world_size=2)))
        for rank in range(2)
    ]
    assert (np.concatenate(ranks, axis=1) == whole[2:]).all()
    alone = dataset.with_options(fl.Options(private_threadpool_size=1))
    assert (np.stack(list(client.stream(alone, seed=5))) == whole).all()


@pytest.mark.parametrize("side", [8, 5])
def test_outputs_that_are_written_piece_by_piece_equal_those_made_one_by_one(client, side):
    """Views of one size, a view twice, one of varying size, and values that are only passed on."""

    def views(number, data):
        image = fl.decode_image(data)
        first, second = (fl.image.random_resized_crop(image, side) for _ in range(2))
        last = fl.image.normalize(second)
        return first, last, last, last.reshape(-1), image, number, data, 7

    files = np.array([saved(photo(9 + i, 12, seed=i), "PNG") for i in range(23)], object)
    rows = fl.from_tensor_slices((np.arange(23), files)).map(views)
    [whole] = client.stream(rows.padded_batch(23), seed=1)
    for i in range(23):
        [alone] = client.stream(rows.skip(i).take(1), seed=1)
        for batch, value in zip(whole, alone, strict=True):
            assert np.array_equal(batch[i][: len(value)] if np.ndim(value) else batch[i], value)
