"""The masks of a coco source, against pycocotools."""

import itertools

import numpy as np
import pytest
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

from tests.support.coco import HEIGHT, WIDTH, box_object, compressed, document, from_document
from tests.support.values import raises

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def polygon(rng, height, width):
    """It may cross itself, repeat corners, and lie partly or wholly outside the image."""
    reach = rng.choice([0, 0, 0.2, 1, 40])
    points = rng.uniform(-reach, 1 + reach, (rng.integers(3, 12), 2)) * (width, height)
    # Halves and tenths fall on the lines where rounding decides.
    grain = rng.choice([1, 2, 10, 100, 2**40])
    points = np.round(points * grain) / grain
    for i in np.flatnonzero(rng.random(len(points)) < 0.3):
        along = rng.choice([-1, 0, 1], 2) * rng.integers(0, 9)
        points[i] = points[i - 1] + along
    return points.ravel().tolist()


def runs(rng, height, width):
    cuts = np.sort(rng.integers(0, height * width + 1, rng.integers(0, 30)))
    return {"size": [height, width], "counts": np.diff([0, *cuts, height * width]).tolist()}


def segmentation(rng, size):
    kind = rng.integers(6)
    if kind < 4:
        return [polygon(rng, *size) for _ in range(rng.integers(1, 4))]
    return runs(rng, *size) if kind == 4 else compressed(runs(rng, *size))


def random_document(seed, images=60):
    rng = np.random.default_rng(seed)
    sizes = [rng.integers(1, rng.choice([4, 40, 300]), 2).tolist() for _ in range(images)]
    objects = [
        [
            {"category_id": int(rng.integers(1, 9)), "segmentation": segmentation(rng, size)}
            for _ in range(rng.integers(8))
        ]
        for size in sizes
    ]
    content = document(objects, sizes)
    rng.shuffle(content["annotations"])
    return content


def their_rows(path):
    """The masks and the labels of each image."""
    peer = COCO(path)
    for number, image in sorted(peer.imgs.items()):
        objects = peer.loadAnns(peer.getAnnIds(number))
        masks = np.array([peer.annToMask(own) for own in objects], np.uint8)
        labels = np.array([own["category_id"] for own in objects], np.uint8)
        yield masks.reshape(-1, image["height"], image["width"]), labels


@pytest.mark.parametrize("seed", range(5))
def test_masks_are_those_of_pycocotools(client, data, seed):
    source = from_document(data, random_document(seed))
    ours = client.stream(source.map(lambda row: (row["masks"], row["boxes"], row["area"])))
    for (masks, boxes, areas), (theirs, _) in zip(
        ours, their_rows(data / "coco.json"), strict=True
    ):
        np.testing.assert_array_equal(masks, theirs, strict=True)
        # These annotations state no box and no area.
        for mask, box, area in zip(theirs, boxes, areas, strict=True):
            x, y, width, height = coco_masks.toBbox(coco_masks.encode(np.asfortranarray(mask)))
            assert (box.tolist(), area) == ([x, y, x + width, y + height], mask.sum())


def test_the_semantic_mask_with_an_overlap_is_torchvisions(client, data):
    source = from_document(data, random_document(7), semantic_mask=True, overlap=255)
    ours = client.stream(source.map(lambda row: row["semantic_mask"]))
    for mask, (masks, labels) in zip(ours, their_rows(data / "coco.json"), strict=True):
        theirs = (masks * labels[:, None, None]).max(axis=0, initial=0)
        theirs[masks.sum(axis=0) > 1] = 255
        np.testing.assert_array_equal(mask, theirs, strict=True)


@pytest.mark.parametrize(
    ("large", "background", "dtype"), [(3, 0, "uint8"), (300, 0, "int64"), (0, -1, "int64")]
)
def test_the_smallest_object_shows_in_a_semantic_mask(client, data, large, background, dtype):
    expected = np.full((HEIGHT, WIDTH), background, dtype)
    expected[2:14, 2:14] = large
    expected[4:6, 4:6] = 7
    orders = itertools.permutations([box_object(4, 7, side=2), box_object(2, large, side=12)])
    source = from_document(data, document(list(orders)), semantic_mask=True, background=background)
    masks = next(client.stream(source.map(lambda row: row["semantic_mask"]).batch(2)))
    np.testing.assert_array_equal(masks, np.stack([expected] * 2), strict=True)


def test_a_label_may_not_be_the_background_or_the_overlap(client, data):
    content = document([[box_object(1, 0), box_object(2, 255)]])
    with raises("INVALID_ARGUMENT", '"class 0" has the label 0', "first_label=1"):
        client.describe(from_document(data, content, semantic_mask=True))
    with raises("INVALID_ARGUMENT", '"class 255"', "`overlap`"):
        client.describe(from_document(data, content, semantic_mask=True, background=9, overlap=255))
    with raises("INVALID_ARGUMENT", "Set semantic_mask too"):
        client.describe(from_document(data, content, overlap=255))


def test_looser_forms_of_a_polygon(client, data):
    (square,) = box_object(2, 1)["segmentation"]
    forms = [[square], square, [[], square, [1, 1, 9, 9]], [[*square, 7]]]
    source = from_document(data, document([[box_object(2, 1, segmentation=f) for f in forms]]))
    expected = np.zeros((4, HEIGHT, WIDTH))
    expected[:, 2:10, 2:10] = 1
    np.testing.assert_array_equal(next(client.stream(source.map(lambda r: r["masks"]))), expected)


@pytest.mark.parametrize(
    ("wrong", "phrase"),
    [
        ([], "it has no `segmentation`"),
        ("mask.png", "neither polygons"),
        ([[1, 2, 3, float("nan"), 5, 6]], "neither polygons"),
        ([[1, 2, 3, 1e12, 5, 6]], "far outside"),
        ([[0, 0, 30, 20] * 80_000], "cross columns"),
        ({"size": [WIDTH, HEIGHT], "counts": [600]}, "30 x 20, but its image is listed as 20 x 30"),
        ({"size": [HEIGHT, WIDTH], "counts": [1, 2]}, "have 3 pixels"),
        ({"size": [HEIGHT, WIDTH], "counts": [700, -100]}, "a run of -100"),
        ({"size": [HEIGHT, WIDTH], "counts": "a~"}, "not compressed run lengths"),
        ({"size": [HEIGHT, WIDTH], "counts": "o" * 99}, "not compressed run lengths"),
        ({"size": [HEIGHT, WIDTH], "counts": "hb0a"}, "cut short"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_segmentation_damages_only_its_masks(client, data, wrong, phrase):
    objects = [[box_object(1, 1, segmentation=wrong)], [box_object(1, 2)]]
    source = from_document(data, document(objects))
    masks = source.map(lambda row: (row["image_id"], row["masks"]))
    with raises("INVALID_ARGUMENT", "coco.json: the annotation of 0.png at byte", phrase):
        list(client.stream(masks))
    assert [number for number, _ in client.stream(masks.on_damage("skip"))] == [1]
    assert len(list(client.stream(source.map(lambda row: row["boxes"])))) == 2


@pytest.mark.parametrize(
    ("size", "phrase"), [((10**6, 10**6), "may have at most"), ((None, 5), "without a `height`")]
)
def test_a_mask_needs_a_sound_size(client, data, size, phrase):
    source = from_document(data, document([[box_object(1, 1)]], [size]))
    with raises("INVALID_ARGUMENT", "0.png", phrase):
        list(client.stream(source.map(lambda row: row["masks"])))


def test_a_semantic_mask_of_absurdly_many_large_objects_is_refused(client, data):
    whole = box_object(1, 1, segmentation={"size": [4000, 4000], "counts": [0, 4000**2]})
    source = from_document(data, document([[whole] * 300], [(4000, 4000)]), semantic_mask=True)
    with raises("INVALID_ARGUMENT", "the objects of 0.png have more than"):
        list(client.stream(source.map(lambda row: row["semantic_mask"])))
