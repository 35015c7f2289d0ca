"""Masks, boxes and keypoints follow their image."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import feedline as fl
from feedline.image import Boxes, Clip, Keypoints, Labels, Mask
from tests.support.images import applied, drawn, noise, photo, places, saved
from tests.support.values import raises

HEIGHT, WIDTH = 60, 80
BOXES = np.array([[4, 6, 24, 22], [50, 30, 74, 54], [30, 4, 46, 24]], np.float32)
LABELS = np.array([1, 2, 3])
CENTRES = (BOXES[:, :2] + BOXES[:, 2:]) / 2
MASK = np.zeros((HEIGHT, WIDTH), np.uint8)
for (left, top, right, bottom), label in zip(BOXES.astype(int), LABELS, strict=True):
    MASK[top:bottom, left:right] = label
# Each object is one bright channel.
IMAGE = (MASK[..., None] == LABELS).astype(np.uint8) * 255
SCENE = IMAGE, MASK, BOXES, LABELS

UPRIGHT = {
    "resize": lambda x: fl.image.resize(x, 90),
    "max_size": lambda x: fl.image.resize(x, 90, max_size=100),
    "random_resize": lambda x: fl.image.random_resize(x, 50, 120),
    "random_shortest_size": lambda x: fl.image.random_shortest_size(x, [64, 96], 110),
    "scale_jitter": lambda x: fl.image.scale_jitter(x, 80, (0.8, 2)),
    "center_crop": lambda x: fl.image.center_crop(x, (70, 16)),
    "random_resized_crop": lambda x: fl.image.random_resized_crop(x, (64, 72)),
    "random_crop": lambda x: fl.image.random_crop(x, 30, (1, 2, 3, 4)),
    "pad_if_needed": lambda x: fl.image.random_crop(x, (70, 40), pad_if_needed=True),
    "pad": lambda x: fl.image.pad(x, (3, 5), min_size=100),
    "zoom_out": fl.image.random_zoom_out,
    "flips": lambda x: fl.image.random_vertical_flip(fl.image.random_horizontal_flip(x)),
    "bucket": lambda x: fl.image.resize_to_bucket(x, [(70, 60), (20, 90)], random_crop=True),
    "quarter": lambda x: fl.image.rotate(x, 90, expand=True),
    "shift": lambda x: fl.image.random_affine(x, 0, (0.4, 0.4), (0.8, 1.5)),
    "chain": lambda x: fl.image.random_crop(
        fl.image.random_horizontal_flip(fl.image.random_resize(x, 70, 120)), 64, 9
    ),
}


def scenes(client, function, count=25, scene=SCENE):
    return list(client.stream(fl.from_tensors(scene).repeat(count).map(function), seed=3))


def extent(found):
    lines, columns = np.nonzero(found)
    return np.array([columns.min(), lines.min(), columns.max() + 1, lines.max() + 1])


@pytest.mark.parametrize("name", UPRIGHT)
def test_masks_and_boxes_lie_on_their_objects(client, name):
    def move(image, mask, boxes, labels):
        return UPRIGHT[name]((image, Mask(mask), Boxes(boxes), labels))

    checked = 0
    for image, mask, boxes, labels in scenes(client, move):
        assert image.shape[:2] == mask.shape
        assert (boxes.dtype, boxes.shape) == (np.float32, (len(labels), 4))
        assert set(np.unique(mask)) - {0} <= set(labels)
        assert (boxes[:, 2:] > boxes[:, :2]).all()
        for box, label in zip(boxes, labels, strict=True):
            if min(box[2:] - box[:2]) > 3:
                assert np.abs(extent(mask == label) - box).max() <= 1
                assert np.abs(extent(image[..., label - 1] > 120) - box).max() <= 1
                checked += 1
    assert checked >= 20


@pytest.mark.parametrize("expand", [False, True])
def test_a_turned_box_holds_its_object(client, expand):
    def turn(image, mask, boxes, labels):
        sample = {"x": image, "mask": Mask(mask), "boxes": Boxes(boxes), "y": labels}
        sample["points"] = Keypoints(fl.expand_dims((boxes[:, :2] + boxes[:, 2:]) / 2, 1))
        if expand:
            return fl.image.random_rotation(sample, 180, "bilinear", expand=True)
        return fl.image.random_affine(sample, 20, shear=(-9, 9, -9, 9), scale=(0.5, 0.7))

    for sample in scenes(client, turn):
        assert sample["y"].tolist() == [1, 2, 3]
        for box, label, [(x, y)] in zip(sample["boxes"], LABELS, sample["points"], strict=True):
            assert np.abs(extent(sample["mask"] == label) - box).max() <= 1.5
            assert sample["mask"][int(y), int(x)] == label
            assert sample["x"][int(y), int(x), label - 1] == 255


def test_a_mask_is_resized_as_pillows_nearest(client):
    mask = noise(37, 50)
    expected = np.asarray(Image.fromarray(mask).resize((71, 23), Image.NEAREST))
    for given in (mask, mask[..., None], np.stack([mask, mask]), mask.astype(np.int64), mask > 99):
        alone = applied(client, given, lambda x: fl.image.resize(Mask(x), (23, 71), "bicubic"))
        _, paired = applied(
            client, (photo(37, 50), given), lambda x, y: fl.image.resize((x, Mask(y)), (23, 71))
        )
        assert alone.dtype == paired.dtype == given.dtype
        assert (alone == paired).all()
        assert (paired.squeeze() == (expected > 99 if given.dtype == bool else expected)).all()


def test_a_mask_stays_one_when_its_axes_change(client):
    def resize(image, mask):
        mask = Mask(mask) * 80
        forms = (
            mask[..., None],
            fl.expand_dims(mask, -1),
            mask.reshape(HEIGHT, WIDTH, 1),
            mask[None],
        )
        return fl.image.resize((image, *forms, fl.image.normalize(mask)), (33, 33))[1:]

    for mask in applied(client, (IMAGE, MASK), resize):
        assert set(np.unique(mask)) == {0, 80, 160, 240}


def test_boxes_may_be_a_tables_list_of_lists(client, data):
    def read(lists):
        pq.write_table(pa.table({"bbox": lists}), data / "objects.parquet")
        rows = fl.parquet(str(data / "objects.parquet"))
        return list(client.stream(rows.map(lambda row: Boxes(row["bbox"], "xywh"))))

    found = read([[[1.0, 2, 3, 4], [0, 0, 1, 1]], [], [[5, 5, 1, 2]]])
    assert [boxes.shape for boxes in found] == [(2, 4), (0, 4), (1, 4)]
    assert np.concatenate(found).tolist() == [[1, 2, 4, 6], [0, 0, 1, 1], [5, 5, 6, 7]]
    with raises("INVALID_ARGUMENT", "4 numbers, not 3"):
        read([[[1.0, 2, 3], [0, 0, 1, 1, 1]]])


def test_an_image_draws_the_same_with_and_without_targets(client):
    def crop(x):
        return fl.image.random_horizontal_flip(fl.image.random_resized_crop(x, 20))

    alone = drawn(client, (photo(HEIGHT, WIDTH), MASK), lambda x, _: crop(x), 10)
    paired, _ = drawn(client, (photo(HEIGHT, WIDTH), MASK), lambda x, y: crop((x, Mask(y))), 10)
    assert (alone == paired).all()


def test_dropped_boxes_take_their_labels_masks_and_keypoints(client):
    def crop(image, masks, boxes, names):
        targets = Mask(masks), Boxes(boxes), names, Labels(np.eye(3)), Keypoints(CENTRES[:, None])
        return fl.image.center_crop((image, *targets, 7), (HEIGHT, 24))

    names = np.array([b"cat", b"dog", b"owl"], object)
    masks = (LABELS[:, None, None] == MASK).astype(np.uint8)
    _, kept, boxes, names, scores, points, seven = applied(
        client, (IMAGE, masks, BOXES, names), crop
    )
    assert boxes.tolist() == [[22, 30, 24, 54], [2, 4, 18, 24]]
    assert names.tolist() == [b"dog", b"owl"]
    assert (kept == masks[1:, :, 28:52]).all()
    assert (scores == np.eye(3)[1:]).all()
    assert (points[:, 0] == CENTRES[1:] - [28, 0]).all()
    assert seven == 7


def test_boxes_without_labels_stay_so_that_outside_labels_still_match(client):
    def crop(image, _, boxes, __):
        cropped = fl.image.center_crop((image, Boxes(boxes)), (HEIGHT, 24))
        return cropped[1], fl.image.sanitize_boxes(cropped, min_size=3)[1]

    clipped, sound = applied(client, SCENE, crop)
    assert clipped.tolist() == [[0, 6, 0, 22], [22, 30, 24, 54], [2, 4, 18, 24]]
    assert sound.tolist() == [[2, 4, 18, 24]]


def test_an_image_may_have_no_objects(client):
    scene = IMAGE, np.zeros((0, HEIGHT, WIDTH), bool), BOXES[:0], LABELS[:0]

    def move(image, masks, boxes, labels):
        sample = fl.image.random_iou_crop((image, Mask(masks), Boxes(boxes), labels))
        return fl.image.rotate(fl.image.resize(sample, (9, 8)), 10)

    for result in scenes(client, move, 5, scene):
        assert [x.shape for x in result] == [(9, 8, 3), (0, 9, 8), (0, 4), (0,)]


def test_iou_crop_keeps_the_boxes_whose_centres_it_holds(client):
    def crop(image, _, boxes, labels):
        return fl.image.random_iou_crop((image, Boxes(boxes), labels), min_overlaps=[0.2])

    counts = set()
    for image, boxes, labels in scenes(client, crop, 60, (places(HEIGHT, WIDTH), *SCENE[1:])):
        corner, size = image[0, 0, ::-1], image.shape[1::-1]
        inside = ((corner < CENTRES) & (CENTRES - corner < size)).all(axis=1)
        assert labels.tolist() == LABELS[inside].tolist()
        assert (boxes == np.clip(BOXES[inside] - np.tile(corner, 2), 0, size * 2)).all()
        shared, own = ((x[:, 2:] - x[:, :2]).prod(axis=1) for x in (boxes, BOXES[inside]))
        assert (shared / (own + np.prod(size) - shared)).max() >= 0.2
        counts.add(len(labels))
    assert len(counts) > 1


def test_box_formats_become_corners(client):
    corners = applied(
        client,
        np.array([[10, 20, 4, 6]]),
        lambda x: [Boxes(x, format) for format in ("xyxy", "xywh", "cxcywh")],
    )
    assert [x.tolist() for [x] in corners] == [[10, 20, 4, 6], [10, 20, 14, 26], [8, 17, 12, 23]]


def test_keypoints_are_hidden_outside_and_swap_sides_in_a_mirror(client):
    points = np.array([[[30, 5, 2], [45, 9, 1], [2, 2, 2], [0, 0, 0]]])

    def move(image, points):
        sample = fl.image.center_crop((image, Keypoints(points)), (HEIGHT, 24))
        return fl.image.random_horizontal_flip(sample, 1, keypoint_order=[1, 0, 2, 3])[1]

    moved = applied(client, (IMAGE, points), move)
    assert moved.tolist() == [[[6, 9, 1], [21, 5, 2], [0, 0, 0], [0, 0, 0]]]


def test_padding_has_a_fill_for_images_and_one_for_masks(client):
    image, mask = applied(
        client,
        (IMAGE, MASK),
        lambda x, y: fl.image.pad((x, Mask(y)), (1, 2, 3, 4), (7, 8, 9), mask_fill=255),
    )
    assert (mask == np.pad(MASK, [(2, 4), (1, 3)], constant_values=255)).all()
    assert (image[2:-4, 1:-3] == IMAGE).all()
    assert (image[mask == 255] == [7, 8, 9]).all()


def test_roles_last_from_map_to_map_and_colour_leaves_targets_alone(client):
    dataset = fl.from_tensors((photo(HEIGHT, WIDTH), MASK, BOXES))
    dataset = dataset.map(lambda x, y, z: {"image": x, "mask": Mask(y), "boxes": Boxes(z)})
    dataset = dataset.map(lambda row: fl.image.color_jitter(row, 0.5)).prefetch(1)
    dataset = dataset.map(lambda row: {**row, "mask": row["mask"].astype("int64")})
    dataset = dataset.map(lambda row: fl.image.random_vertical_flip(row, 1))
    dataset = dataset.batch(1).map(lambda row: fl.image.normalize(row, channels_first=True))
    [batch] = client.stream(dataset, seed=1)
    assert batch["image"].shape == (1, 3, HEIGHT, WIDTH)
    assert (batch["mask"] == MASK[::-1]).all()
    assert batch["boxes"][0, 0].tolist() == [4, 38, 24, 54]


def test_boxes_are_dropped_step_by_step_and_batched_ragged(client):
    def crop(image, _, boxes, labels):
        cropped = fl.image.center_crop((image, Boxes(boxes), labels), (HEIGHT, 24))
        return fl.image.center_crop(cropped, (10, 24))[1:]

    boxes, labels = next(client.stream(fl.from_tensors(SCENE).repeat(2).map(crop).ragged_batch(2)))
    assert labels.to_list() == [[2], [2]]
    assert boxes.to_list() == [[[22, 5, 24, 10]]] * 2


def test_the_frames_of_a_clip_share_their_draws(client):
    def augment(frames):
        frames = fl.image.random_horizontal_flip(fl.image.random_resized_crop(frames, 12))
        return fl.image.rand_augment(fl.image.color_jitter(frames, 0.5))

    film = fl.from_tensors(np.stack([photo(30, 40)] * 4)).repeat(6)
    clips = film.map(Clip).map(lambda x: x[::2])
    for dataset in (clips.map(augment).batch(6), clips.batch(6).map(augment)):
        [batch] = client.stream(dataset, seed=1)
        assert (batch[:, 0] == batch[:, 1]).all()
        assert len({clip.tobytes() for clip in batch}) == 6
    [stacked] = next(client.stream(clips.map(lambda x: augment(x[None])), seed=1))
    assert (stacked[0] == stacked[1]).all()
    for batches in (film, clips.unbatch().batch(4)):
        images = next(client.stream(batches.map(augment), seed=1))
        assert len({image.tobytes() for image in images}) == 4


def test_fused_steps_move_targets_as_separate_ones_do(client):
    def run(apart):
        def move(data, mask, boxes):
            sample = {"a": Boxes(boxes), "image": fl.decode_image(data), "mask": Mask(mask)}
            seen = [sample["image"]]
            for step in (
                lambda x: fl.image.random_resize(x, 30, 100),
                fl.image.random_horizontal_flip,
                lambda x: fl.image.random_crop(x, 40, pad_if_needed=True, fill=9, mask_fill=8),
                fl.image.random_vertical_flip,
                lambda x: fl.image.random_crop(x, 30, 35, fill=9, mask_fill=8),
            ):
                sample = step(sample)
                seen.append(sample["image"])
            return sample, sum(x.sum() for x in seen) if apart else 0

        scene = saved(photo(HEIGHT, WIDTH), "JPEG", quality=99), MASK, BOXES
        return drawn(client, scene, move, 200)[0]

    fused, apart = run(False), run(True)
    assert all((fused[key] == apart[key]).all() for key in fused)
    assert 0 < sum((mask == 8).all() for mask in fused["mask"]) < 100


def crop(x, **options):
    return fl.image.random_resized_crop(x, 16, **{"seed": 7, **options})


PAIR = fl.from_tensors((IMAGE, MASK[..., None]))
FILES = fl.from_tensors((saved(IMAGE, "PNG"), saved(IMAGE[::-1], "PNG")))
PAIRED_BY_SEED = {
    "arrays": PAIR.map(lambda x, y: (crop(x), crop(y, interpolation="nearest"))),
    "wrapped": PAIR.map(lambda x, y: (crop(x), crop(Mask(y)))),
    "files": FILES.map(lambda x, y: (crop(fl.decode_image(x)), crop(fl.decode_image(y)))),
    "no seed": PAIR.map(lambda x, y: (crop(x, seed=None), crop(Mask(y), seed=None))),
    "channels": PAIR.map(lambda x, _: (crop(x[..., :2]), crop(x[..., 2:]))),
    "two maps": PAIR.map(lambda x, y: (crop(x), y)).map(lambda x, y: (x, crop(y))),
    "zip": fl.zip(PAIR.map(lambda x, _: crop(x)), PAIR.map(lambda _, y: crop(y))),
    "branches": PAIR.map(
        lambda x, y: [fl.image.random_apply(z, crop, seed=1) for z in (x, y)],
    ),
}


@pytest.mark.parametrize("name", PAIRED_BY_SEED)
def test_one_seed_for_an_image_and_its_mask_is_refused(client, name):
    with raises("INVALID_ARGUMENT", "same seed", "fl.image.Mask"):
        client.describe(PAIRED_BY_SEED[name])


def test_one_seed_for_the_choices_of_an_image_and_its_mask_is_refused(client):
    def turn(x):
        return fl.image.random_apply(x, lambda x: fl.image.rotate(x, 180), seed=1)

    for paired in (
        lambda: PAIR.map(lambda x, y: (turn(x), turn(Mask(y)))),
        lambda: FILES.map(lambda x, y: (turn(fl.decode_mask(y) + 1), turn(fl.decode_image(x)))),
    ):
        with raises("INVALID_ARGUMENT", "same seed", "fl.image.Mask"):
            paired()
    results = drawn(client, (IMAGE, MASK), lambda x, y: (*turn((x, Mask(y))), turn(x)), 20)
    images, masks, views = results
    assert (images.any(axis=-1) == (masks > 0)).all()
    assert (images != views).any()


def test_views_of_one_image_may_share_a_seed_and_draw_apart(client):
    def flip(x):
        return fl.image.random_horizontal_flip(x, seed=7)

    one = fl.from_tensors(saved(photo(40, 40), "PNG"))
    decoded = one.map(fl.decode_image)
    for dataset in (
        one.map(lambda x: (crop(fl.decode_image(x)), crop(fl.decode_image(x)))),
        decoded.map(lambda x: (crop(x), crop(x))).map(lambda x, y: (flip(x), flip(y))),
        decoded.map(lambda x: (x, x)).map(lambda x, y: (crop(x), crop(y))),
        decoded.map(lambda x: (crop(x), crop(fl.image.color_jitter(x, 0.1)))),
        fl.zip(decoded.map(crop), fl.from_tensors(IMAGE).map(crop)),
        PAIR.map(lambda x, y: flip(crop(crop((x, Mask(y)))))),
        PAIR.map(lambda x, y: (crop(x), crop(y, seed=8))),
        PAIR.map(lambda x, y: [fl.image.random_vertical_flip(z, 1) for z in (x, Mask(y))]),
    ):
        first, second = next(client.stream(dataset, seed=1))
        assert (first != second).any()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x, y, *_: crop((x, y)), ["input 1", "fl.image.Mask"]),
        (lambda x, y, *_: crop((x, Mask(y[1:]))), ["[59, 80]", "differ in height"]),
        (lambda x, y, b, n: crop((x, Boxes(b), n[1:])), ["3 boxes", "[2]"]),
        (lambda x, y, b, n: crop((x, Boxes(b[:, 1:]))), ["[count, 4]", "[3, 3]"]),
        (lambda x, y, b, n: crop(Boxes(b)), ["none of its inputs is an image"]),
        (lambda x, y, *_: crop((x[None], Mask(y[None]))), ["before batch"]),
        (lambda x, y, *_: fl.image.rand_augment((x, Mask(y))), ["takes no masks", "random_affine"]),
        (lambda x, y, *_: fl.image.pad((x, Mask(y)), 1, mask_fill=-1), ["-1", "uint8"]),
        (lambda x, *_: fl.image.pad(x, 1, (1, 2)), ["2 values for 3 channels"]),
        (lambda x, *_: fl.image.random_iou_crop(x), ["fl.image.Boxes"]),
        (lambda x, *_: Mask(fl.constant("png")), ["decode_mask"]),
        (
            lambda x, y, b, n: fl.image.random_vertical_flip(
                (x, Keypoints(b[:, :2])), keypoint_order=[1, 0]
            ),
            ["keypoint_order is for 2 points"],
        ),
    ],
)
def test_what_would_not_line_up_is_refused(client, function, words):
    with raises("INVALID_ARGUMENT", *words):
        applied(client, SCENE, function)
