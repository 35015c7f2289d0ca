"""Masks, boxes, keypoints and clips, in `feedline preview` and in a notebook."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline._trace.tracer import add_step
from feedline.v1 import image_pb2
from tests.client.test_dataset_reading import Page
from tests.server.test_preview import cells
from tests.support.coco import HEIGHT, WIDTH, box_object, write_coco
from tests.support.daemon import run_cli
from tests.support.images import difference, noise, photo

RED, GREEN, WHITE = np.array([[255, 0, 0], [0, 255, 72], [255, 255, 255]])
OBJECTS = [
    [box_object(2, 1, keypoints=[25, 5, 2, 25, 15, 0]), box_object(11, 255, side=6)],
    [],
    [box_object(2, 1)],
]
PHOTOS = np.stack([photo(HEIGHT, WIDTH, seed=n) for n in range(3)])


def with_squares(outlined, second_colour, first_colour=RED):
    """What OBJECTS look like."""
    pictures = PHOTOS.astype(int)
    for n, part, colour in [
        (0, np.s_[2:10, 2:10], first_colour),
        (0, np.s_[11:17, 11:17], second_colour),
        (2, np.s_[2:10, 2:10], first_colour),
    ]:
        square = pictures[n][part]
        square[:] = (square + colour) // 2
        if outlined:
            square[[0, -1]] = square[:, [0, -1]] = colour
    if outlined:
        pictures[0, 3:8, 23:28] = WHITE
        pictures[0, 4:7, 24:27] = RED
    return pictures


def marked(value, role):
    return add_step(value, mark=image_pb2.Mark(role=role))


def sheet(data, dataset, *flags):
    (data / "spec.binpb").write_bytes(dataset.to_proto().SerializeToString())
    result = run_cli(
        "preview", data / "spec.binpb", f"--data-root={data}", "-o", data / "sheet.png", *flags
    )
    assert result.returncode == 0, result.stderr
    return result


def shown(dataset, column=0):
    """One column of a notebook's table."""
    rows = dataset.preview()._repr_html_().split("<tr>")[2:]
    return np.stack([Page(SimpleNamespace(_repr_html_=row.strip)).images[column] for row in rows])


def decoded(source, form=lambda image: image):
    def prepare(row):
        targets = {key: row[key] for key in ("boxes", "keypoints", "labels", "masks")}
        return form(fl.decode_image(row["bytes"])), targets

    return source.map(prepare)


def as_model_input(image):
    return fl.image.normalize(image, channels_first=True)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda source: source,
        decoded,
        lambda source: decoded(source).padded_batch(3),
        lambda source: decoded(source).ragged_batch(3),
        lambda source: decoded(source, as_model_input).padded_batch(3),
    ],
    ids=["files", "decoded", "padded", "ragged", "normalized"],
)
def test_objects_are_drawn_over_their_image(data, prepare):
    dataset = prepare(write_coco(data, OBJECTS))
    expected = with_squares(True, GREEN)
    assert sheet(data, dataset).stderr == ""
    np.testing.assert_array_equal(cells(data, 3, 2, HEIGHT, WIDTH), expected)
    np.testing.assert_array_equal(shown(dataset), expected)


def test_a_mask_of_classes(data):
    source = write_coco(data, OBJECTS, semantic_mask=True)
    pairs = source.map(lambda row: (fl.decode_image(row["bytes"]), row["semantic_mask"])).batch(3)
    expected = with_squares(False, WHITE, GREEN)
    sheet(data, pairs)
    np.testing.assert_array_equal(cells(data, 3, 2, HEIGHT, WIDTH), expected)
    np.testing.assert_array_equal(shown(pairs), expected)

    sheet(data, pairs, "--leaf=1")
    alone = cells(data, 3, 2, HEIGHT, WIDTH)
    assert (alone[0, 0, 0].tolist(), alone[0, 2, 2].tolist()) == ([0] * 3, (GREEN // 2).tolist())
    np.testing.assert_array_equal(shown(pairs, 1), alone)


def test_a_notebook_names_the_classes_and_takes_no_keypoints_for_an_image(data):
    people = [box_object(1, 1 + n % 2, keypoints=[1] * 51) for n in range(9)]
    page = Page(write_coco(data, [people]).preview())
    assert "class 1, class 2, " * 4 + "class 1" in page.texts
    assert [image.shape for image in page.images] == [(HEIGHT, WIDTH, 3)] * 2


@pytest.mark.parametrize(
    "nest", [lambda a, b, c, d: ((a, c), (b, d)), lambda a, b, c, d: (a, c, b, d)]
)
def test_each_image_gets_its_own_targets(data, nest):
    def element(image):
        boxes = [marked(fl.constant(np.float32([[n, n, 15, 15]])), "BOXES") for n in (3, 6)]
        return nest(image, image + 0, *boxes)

    dataset = fl.from_tensors(PHOTOS[0]).map(element)
    sheet(data, dataset, "--leaf=2")
    for picture in (cells(data, 1, 1, HEIGHT, WIDTH)[0], shown(dataset, 1)[0]):
        assert (picture[6, 6] == RED).all()
        assert (picture[3, 3] == PHOTOS[0, 3, 3]).all()


def test_targets_shrink_with_their_image_and_may_lie_outside_it(data):
    boxes = np.float32([[100, 40, 200, 80], [-np.inf, -9, 1e30, np.inf], [np.nan] * 4])
    points = np.float32([[np.nan, 1], [1e30, 5], [0, 0]])
    dataset = fl.from_tensors((np.zeros((100, 640, 3), np.uint8), boxes, points))
    dataset = dataset.map(lambda x, b, p: (x, marked(b, "BOXES"), marked(p, "KEYPOINTS")))
    expected = np.zeros((50, 320, 3))
    expected[[20, 39], 50:100] = expected[20:40, [50, 99]] = RED
    sheet(data, dataset)
    np.testing.assert_array_equal(cells(data, 1, 1, 50, 320)[0], expected)
    np.testing.assert_array_equal(Page(dataset.preview()).images[0], expected)


def test_a_mask_of_another_size_is_not_drawn(data):
    dataset = fl.from_tensors((PHOTOS[0], np.ones((9, 9), np.uint8)))
    dataset = dataset.map(lambda image, mask: (image, marked(mask, "MASK")))
    assert "another size" in sheet(data, dataset).stderr
    np.testing.assert_array_equal(cells(data, 1, 1, HEIGHT, WIDTH)[0], PHOTOS[0])
    np.testing.assert_array_equal(Page(dataset.preview()).images[0], PHOTOS[0])


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2), (3, 0, 1, 2)])
def test_a_clip_is_a_strip_of_frames(data, axes):
    clips = noise(2, 15, 10, 12, 3)
    dataset = (
        fl.from_tensor_slices(clips).map(lambda x: marked(x.transpose(*axes), "CLIP")).batch(2)
    )
    assert sheet(data, dataset).stdout.endswith(": 2 clips\n")
    lines = np.asarray(Image.open(data / "sheet.png"))
    strips = Page(dataset.preview()).images
    for n, frame in np.ndindex(2, 8):
        on_sheet = lines[8 + 22 * n :, 8 + 16 * frame :][:10, :12]
        assert not difference(on_sheet, clips[n, 2 * frame]).any()
        assert not difference(strips[n][:, 14 * frame :][:, :12], clips[n, 2 * frame]).any()
