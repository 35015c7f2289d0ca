"""from_torchvision against the transform that it was given, run by torchvision itself."""

import collections
import random

import numpy as np
import pytest
import torch
import torchvision
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

import feedline as fl
from feedline.image import Boxes, Keypoints, Mask
from tests.conformance.against_torchvision import distance, tensor
from tests.support.images import applied, drawn, photo, saved, to_pillow
from tests.support.values import raises

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PHOTO, SMALL = photo(75, 100), photo(24, 32)
DRAWS = 1500
# Kolmogorov and Smirnov's bound for two such samples, which chance passes once in a million times.
SAME_DISTRIBUTION = 2.7 * (2 / DRAWS) ** 0.5
BICUBIC, BILINEAR = v1.InterpolationMode.BICUBIC, v1.InterpolationMode.BILINEAR
FLOATS = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    random.seed(0)


def fixed(t):
    # Given a fill, torchvision blends it into the outline twice.
    warping = {"interpolation": BILINEAR, "fill": None} if t is v2 else {"fill": 9}
    return {
        "evaluation": [t.Resize(64), t.CenterCrop(56), v1.ToTensor(), t.Normalize(MEAN, STD)],
        "pillow": [t.Resize((40, 50), BICUBIC), t.Pad((1, 2, 3, 4), (9, 8, 7))],
        "limited": [t.Resize(70, max_size=80), t.PILToTensor(), t.ConvertImageDtype(torch.half)],
        "floats first": [v1.ToTensor(), t.Resize(33), t.Normalize([0.5], [0.5]), t.Pad(2, 1)],
        "normalized twice": [v1.ToTensor(), t.Normalize(MEAN, STD), t.Normalize([1], [2])],
        "and back": [v1.ToTensor(), t.RandomVerticalFlip(1), t.ToPILImage()],
        "blur": [t.PILToTensor(), t.GaussianBlur((3, 11), 1.7)],
        "grey": [t.PILToTensor(), t.Grayscale()],
        "solarize": [v1.ToTensor(), t.RandomSolarize(0.5, 1), t.RandomInvert(1)],
        "sharpness": [t.PILToTensor(), t.RandomAdjustSharpness(2, 1), t.RandomPosterize(7, 1)],
        "jitter": [t.PILToTensor(), t.ColorJitter(contrast=(1.3, 1.3))],
        "turn": [t.PILToTensor(), t.RandomRotation((25, 25), expand=True, **warping)],
        "off centre": [t.PILToTensor(), t.RandomRotation((-8, -8), center=(10, 20), **warping)],
        "shear": [
            t.PILToTensor(),
            t.RandomAffine((10, 10), None, (1.2, 1.2), (7, 7, -12, -12), **warping),
        ],
        "crop": [t.RandomCrop((81, 104), (1, 2, 3, 4), padding_mode="symmetric")],
    }


FIXED = {
    f"{version} {name}": t.Compose(steps)
    for version, t in [("v1", v1), ("v2", v2)]
    for name, steps in fixed(t).items()
} | {
    "weights": torchvision.models.ResNet50_Weights.IMAGENET1K_V2.transforms(),
    "sequential": torch.nn.Sequential(
        torch.nn.Identity(), v2.ToImage(), v2.ToDtype(torch.float64), v2.CenterCrop(9)
    ),
    "longer side": v2.Resize(None, max_size=45),
}


@pytest.mark.parametrize("name", FIXED)
def test_a_fixed_transform_gives_torchvisions_pixels(client, name):
    ours = applied(client, PHOTO, fl.from_torchvision(FIXED[name]))
    theirs = np.asarray(FIXED[name](to_pillow(PHOTO)))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    levels = np.abs(ours.astype(float) - theirs) * 255 / np.ptp(theirs.astype(float))
    assert levels.mean() < 0.8
    assert np.quantile(levels, 0.999) < 5


def classification(t, policy):
    steps = [t.PILToTensor(), t.RandomResizedCrop(16), t.RandomHorizontalFlip(), policy]
    steps += [t.ConvertImageDtype(torch.float), t.Normalize(MEAN, STD), t.RandomErasing(0.3)]
    return t.Compose(steps)


def on_tensors(*steps):
    return v2.Compose([v2.PILToTensor(), *steps])


RANDOM = {
    "v1 ra": classification(v1, v1.RandAugment(interpolation=BILINEAR)),
    "v2 ta_wide": classification(v2, v2.TrivialAugmentWide(interpolation=BILINEAR)),
    "trivial": on_tensors(v2.TrivialAugmentWide(fill=(9, 99, 199))),
    "augmix": on_tensors(v2.AugMix(6)),
    "augmix, fewer": on_tensors(v1.AugMix(10, 2, 1, 0.5, all_ops=False)),
    **{str(policy): on_tensors(v2.AutoAugment(policy)) for policy in v2.AutoAugmentPolicy},
    "distort": on_tensors(v2.RandomPhotometricDistort()),
    "ranges": on_tensors(v2.ColorJitter((0.2, 0.9), (1, 2), 0.3, (0, 0.3))),
    "affine": on_tensors(v2.RandomAffine(30, (0.1, 0.3), (0.7, 1.2), (-5, 20, 0, 9), fill=7)),
    "rotation": on_tensors(v1.RandomRotation((0, 50))),
    "padded": on_tensors(v2.RandomCrop(30, (1, 0), pad_if_needed=True)),
    "choice": on_tensors(v2.RandomChoice([v2.RandomInvert(1), v2.Grayscale(3)], [3, 1])),
    "erasing": v2.Compose([FLOATS, v2.RandomErasing(value=(0.1, 0.5, 0.9))]),
    "late": v2.Compose(
        [FLOATS, v2.Normalize(MEAN, STD), v2.RandomApply([v2.GaussianBlur(5), v2.RandomErasing(1)])]
    ),
}


def summary(images):
    """A few pixels of each, and its mean and spread."""
    flat = np.reshape(images, (len(images), -1)).astype(float)
    return np.c_[flat[:, 5 :: flat.shape[1] // 9], flat.mean(axis=1), flat.std(axis=1)]


def assert_same_distribution(ours, theirs, slack):
    """Values that are within `slack` of each other count as equal."""
    noise = np.random.default_rng(0).uniform(-slack, slack, (2, *np.shape(ours)))
    assert distance(ours + noise[0], theirs + noise[1]) < SAME_DISTRIBUTION


def assert_same_images(ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert_same_distribution(summary(ours), summary(theirs), np.ptp(theirs.astype(float)) / 60)


@pytest.mark.parametrize("name", RANDOM)
def test_a_random_transform_has_torchvisions_distribution(client, name):
    ours = drawn(client, SMALL, fl.from_torchvision(RANDOM[name]), DRAWS)
    assert_same_images(ours, np.stack([RANDOM[name](to_pillow(SMALL)) for _ in range(DRAWS)]))


def test_the_comparison_tells_two_policies_apart(client):
    ours = drawn(client, SMALL, fl.from_torchvision(on_tensors(v2.AutoAugment())), DRAWS)
    other = on_tensors(v2.AutoAugment(v2.AutoAugmentPolicy.SVHN))
    with pytest.raises(AssertionError):
        assert_same_images(ours, np.stack([other(to_pillow(SMALL)) for _ in range(DRAWS)]))


class SometimesBlur(v1.RandomApply):
    def __init__(self, p):
        super().__init__([v1.GaussianBlur(5)], p)


class MultiCrop:
    def __init__(self):
        def view(size, scale, *steps):
            jitter = v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8)
            crop = v2.RandomResizedCrop(size, scale, interpolation=BICUBIC)
            steps = [crop, v2.RandomHorizontalFlip(), jitter, v2.RandomGrayscale(0.2), *steps]
            return on_tensors(*steps, FLOATS, v2.Normalize(MEAN, STD))

        self.wide = [
            view(16, (0.4, 1), SometimesBlur(1)),
            view(16, (0.4, 1), SometimesBlur(0.1), v2.RandomSolarize(128, 0.2)),
        ]
        self.narrow = view(8, (0.05, 0.4), SometimesBlur(0.5))

    def __call__(self, image):
        return [view(image) for view in self.wide] + [self.narrow(image) for _ in range(2)]


def test_multi_crop_gives_views_that_differ_from_one_decode(client):
    crops = MultiCrop()
    row = {"bytes": saved(SMALL, "PNG"), "label": 3}
    batch = drawn(client, row, fl.from_torchvision(crops), DRAWS)
    theirs = zip(*(crops(to_pillow(SMALL)) for _ in range(DRAWS)), strict=True)
    for ours, views in zip(batch["image"], theirs, strict=True):
        assert_same_images(ours, np.stack(views))
    assert (batch["image"][2] != batch["image"][3]).any(axis=(1, 2, 3)).all()
    assert (batch["label"] == 3).all()

    dataset = fl.from_tensors(row).map(fl.from_torchvision([crops.narrow] * 8))
    assert len(next(client.stream(dataset, seed=1))["image"]) == 8
    assert str(dataset.to_proto()).count("decode_image {") == 1


class PadIfSmaller(v2.Transform):
    size = 30

    def transform(self, inpt, params):
        height, width = inpt.shape[-2:]
        sides = [0, 0, max(self.size - width, 0), max(self.size - height, 0)]
        return v2.functional.pad(inpt, sides, 255 * isinstance(inpt, tv_tensors.Mask))


def test_the_segmentation_recipe(client):
    types = {tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64, "others": None}
    steps = [v2.ToImage(), v2.RandomResize(16, 64), v2.RandomHorizontalFlip(), PadIfSmaller()]
    steps += [v2.RandomCrop(30), v2.ToDtype(types, scale=True), v2.Normalize(MEAN, STD)]
    recipe = v2.Compose([*steps, v2.ToPureTensor()])
    pixels = photo(96, 128)
    mask = (np.indices((96, 128)).sum(axis=0) // 60).astype(np.uint8)
    native = fl.from_torchvision(recipe)
    images, masks = drawn(client, (pixels, mask), lambda x, y: native(x, Mask(y)), DRAWS)
    theirs = [recipe(to_pillow(pixels), tv_tensors.Mask(mask)) for _ in range(DRAWS)]
    their_images, their_masks = map(np.stack, zip(*theirs, strict=True))
    assert_same_images(images, their_images)
    assert_same_images(masks, their_masks)
    assert set(np.unique(masks)) == {0, 1, 2, 3, 255}


BOXES = np.array([[4, 6, 44, 32], [50, 30, 94, 64], [70, 4, 76, 12]], np.float32)
POINTS = np.array([[[10.5, 20], [60, 41]]], np.float32)
DETECTION = {
    "multiscale": [v2.RandomShortestSize((48, 64, 80), 100), v2.RandomHorizontalFlip()],
    "lsj": [v2.ScaleJitter((64, 48)), v2.RandomCrop(64, pad_if_needed=True)],
    "ssd": [
        v2.RandomPhotometricDistort(),
        v2.RandomZoomOut(
            collections.defaultdict(lambda: (123.0, 117.0, 104.0), {tv_tensors.Mask: 0})
        ),
        v2.RandomIoUCrop(),
        v2.RandomHorizontalFlip(),
    ],
    "crop": [v2.RandomResizedCrop(40), v2.RandomVerticalFlip(), v2.Pad(3)],
    "affine": [v2.RandomAffine(40, (0.3, 0.3), (0.8, 1.5), 10)],
    "centres": [v2.RandomCrop(50), v2.ConvertBoundingBoxFormat("CXCYWH")],
}


@pytest.mark.parametrize("name", DETECTION)
def test_the_detection_recipes(client, name):
    recipe = v2.Compose([v2.ToImage(), *DETECTION[name], FLOATS, v2.SanitizeBoundingBoxes(2)])
    native = fl.from_torchvision(recipe)
    labels, masks = np.array([1, 2, 4]), np.ones((3, 75, 100), np.uint8)

    def facts(image, target):
        assert len(target["boxes"]) == len(target["labels"]) == len(target["masks"])
        assert image.shape[1:] == target["masks"].shape[1:]
        return np.r_[
            image.shape,
            np.asarray(target["labels"]).sum(),
            np.asarray(target["boxes"]).sum(axis=0),
            np.asarray(target["points"]).ravel(),
            np.asarray(target["size"]),
        ]

    def ours(image):
        target = {"boxes": Boxes(BOXES), "masks": Mask(masks), "points": Keypoints(POINTS)}
        return native(image, {**target, "labels": labels, "size": [75, 100]})

    def theirs():
        target = {
            "boxes": tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=(75, 100)),
            "masks": tv_tensors.Mask(masks),
            "points": tv_tensors.KeyPoints(POINTS, canvas_size=(75, 100)),
            "labels": torch.tensor(labels),
            "size": [75, 100],
        }
        return recipe(tensor(PHOTO), target)

    results = client.stream(fl.from_tensors(PHOTO).repeat(DRAWS).map(ours), seed=1)
    found = np.array([facts(*result) for result in results])
    assert_same_distribution(found, np.array([facts(*theirs()) for _ in range(DRAWS)]), 0.1)


def test_mixup_and_cutmix_take_a_batch(client):
    mix = v2.RandomChoice([v2.MixUp(alpha=0.2, num_classes=3), v2.CutMix(num_classes=3)])
    images = np.stack([np.full((3, 8, 8), i, np.float32) for i in (0, 1)])
    mixed, labels = drawn(client, (images, np.array([0, 2])), fl.from_torchvision(mix), 200)
    assert mixed[:, 0].mean(axis=(1, 2, 3)) == pytest.approx(labels[:, 0, 2], abs=1e-5)
    assert 50 < (np.ptp(mixed[:, 0], axis=(1, 2, 3)) == 1).sum() < 120


def test_mixup_takes_a_batch_of_rows(client):
    rows = {"image": np.ones((2, 3, 8, 8), np.float32), "label": np.array([0, 2]), "path": "a"}
    mixed = applied(client, rows, fl.from_torchvision(v2.MixUp(num_classes=3)))
    assert mixed["label"].sum(axis=0) == pytest.approx([1, 0, 1])


class Rewinding:
    """Pairs a mask with its image as was usual with v1."""

    def __init__(self):
        self.flip = v1.RandomHorizontalFlip()

    def __call__(self, image, mask):
        state = torch.get_rng_state()
        image = self.flip(image)
        torch.set_rng_state(state)
        return image, self.flip(mask)


def test_pairing_by_rewinding_the_generator_is_refused(client):
    with raises("INVALID_ARGUMENT", "separate calls", "fl.image.Mask"):
        applied(client, SMALL, lambda x: fl.from_torchvision(Rewinding())(x, Mask(x[..., 0])))


class OwnFlip(v2.RandomHorizontalFlip):
    def transform(self, inpt, params):
        return inpt


class Moody:
    def __init__(self):
        self.resize = v2.Resize(9)

    def __call__(self, image):
        return self.resize(image) if random.random() < 0.5 else image


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (v2.ElasticTransform(), ["ElasticTransform"]),
        (v2.RandomApply([v2.RandomPerspective()]), ["RandomPerspective"]),
        (v1.Lambda(abs), ["Lambda"]),
        (OwnFlip(), ["OwnFlip"]),
        (v2.Resize(9, antialias=False), ["Resize", "antialias=True"]),
        (v2.Resize(9, v1.InterpolationMode.BOX), ["Resize", "box"]),
        (
            v2.Compose([FLOATS, v2.Normalize(MEAN, STD), v2.ColorJitter(1)]),
            ["ColorJitter", "before"],
        ),
        (v2.RandomApply([v1.ToTensor()]), ["RandomApply", "outside"]),
    ],
)
def test_what_is_not_native_is_refused_by_name(client, step, words):
    with raises("INVALID_ARGUMENT", *words, "map_python"):
        applied(client, SMALL, fl.from_torchvision(v2.Compose([step])))


def test_an_object_that_draws_in_python_is_refused(client):
    with raises("INVALID_ARGUMENT", "random"):
        applied(client, SMALL, fl.from_torchvision(Moody()))


def test_a_refused_step_runs_in_python_between_native_ones():
    before, after = (fl.from_torchvision(t) for t in (v2.CenterCrop(20), FLOATS))
    rest = v1.Lambda(lambda image: image.rotate(180))
    dataset = fl.from_tensors(SMALL).map(before)
    [ours] = dataset.map_python(lambda x: np.asarray(rest(to_pillow(x)))).map(after)
    theirs = FLOATS(rest(v2.CenterCrop(20)(to_pillow(SMALL))))
    assert np.abs(ours - theirs.numpy()).max() < 1e-6
