"""A coco source's rows, the files that it takes, and those that it refuses."""

import gzip
import json
import shutil

import numpy as np
import pytest

import feedline as fl
from feedline.v1.tensor_pb2 import TensorRole
from tests.support.archives import zip_bytes
from tests.support.coco import box_object, document, from_document, image_files, write_coco
from tests.support.files import write_files
from tests.support.values import raises, read

OBJECTS = [
    [
        box_object(1, 7, bbox=[0.1, 0.7, 10.3, 2.2], keypoints=[1, 2, 2, 3.5, 4, 1]),
        box_object(3, 2),
    ],
    [],
    [box_object(5, 4, iscrowd=1, keypoints=[6, 7, 2])],
]
LABELS = [[7, 2], [], [4]]


def column(client, source, key):
    return read(client, source.map(lambda row: row[key]))


def many(count):
    return [[box_object(n % 9, n + 1)] for n in range(count)]


def test_rows(client, data):
    first, empty, crowd = client.stream(write_coco(data, OBJECTS))
    assert first.pop("bytes") == (data / "images/0.png").read_bytes()
    assert first.pop("path") == bytes(data / "images/0.png")
    assert first.pop("masks").sum(axis=(1, 2)).tolist() == [64, 64]
    boxes = np.float32([[0.1, 0.7, 10.3, 2.2], [3, 3, 8, 8]])
    boxes[:, 2:] += boxes[:, :2]
    expected = {
        "area": np.float32([64, 64]),
        "boxes": boxes,
        "height": np.int64(20),
        "image_id": np.int64(0),
        "iscrowd": np.int64([0, 0]),
        "keypoints": np.float32([[[1, 2, 2], [3.5, 4, 1]], np.zeros((2, 3))]),
        "labels": np.int64([7, 2]),
        "width": np.int64(30),
    }
    assert first.keys() == expected.keys()
    for key, value in expected.items():
        np.testing.assert_array_equal(first[key], value, key, strict=True)
    shapes = [empty[key].shape for key in ("boxes", "labels", "masks", "keypoints")]
    assert shapes == [(0, 4), (0,), (0, 20, 30), (0, 2, 3)]
    assert (crowd["iscrowd"], crowd["keypoints"].tolist()) == (1, [[[6, 7, 2], [0, 0, 0]]])


def test_leaves_have_their_roles(client, data):
    spec = client.describe(write_coco(data, OBJECTS, semantic_mask=True)).proto.element_spec
    roles = zip(spec.structure.keys, spec.leaves, strict=True)
    assert {key: TensorRole.Kind.Name(leaf.role) for key, leaf in roles if leaf.role} == {
        **dict.fromkeys(["area", "iscrowd", "labels"], "LABELS"),
        **dict.fromkeys(["masks", "semantic_mask"], "MASK"),
        "boxes": "BOXES",
        "keypoints": "KEYPOINTS",
    }


def test_a_role_is_no_part_of_a_type(client, data):
    labels = write_coco(data, OBJECTS).map(lambda row: row["labels"])
    assert read(client, labels.concatenate(fl.from_tensors(np.int64([9])))) == [*LABELS, [9]]


@pytest.mark.parametrize(
    ("options", "labels", "classes"),
    [
        ({}, LABELS, ["", "", "class 2", "", "class 4", "", "", "class 7"]),
        ({"first_label": 0}, [[2, 0], [], [1]], ["class 2", "class 4", "class 7"]),
        ({"classes": ["class 4", "class 7"]}, [[2], [], [1]], ["", "class 4", "class 7"]),
        ({"classes": "class 4", "first_label": 0, "skip_empty": True}, [[0]], ["class 4"]),
        (
            {"skip_crowds": True, "first_label": 0},
            [[2, 0], [], []],
            ["class 2", "class 4", "class 7"],
        ),
    ],
)
def test_labels_and_their_names(client, data, options, labels, classes):
    source = write_coco(data, OBJECTS, **options)
    assert column(client, source, "labels") == labels
    assert (source.classes, len(source)) == (classes, len(labels))
    assert source.class_to_idx == {name: label for label, name in enumerate(classes) if name}


def test_ids_may_be_too_large_for_a_list_of_classes(client, data):
    source = write_coco(data, [[box_object(1, 10**15)]])
    assert column(client, source, "labels") == [[10**15]]
    assert not hasattr(source, "classes")


def test_only_what_is_used_is_read(client, data):
    source = write_coco(data, OBJECTS)
    (data / "images/1.png").unlink()
    assert column(client, source.shuffle(1).batch(1), "image_id") == [[0], [1], [2]]
    with raises("NOT_FOUND", "images/1.png"):
        column(client, source, "bytes")
    assert len(column(client, source.filter(lambda row: fl.size(row["labels"]) > 0), "bytes")) == 2
    assert [row["image_id"] for row in client.stream(source.on_damage("skip"))] == [0, 2]
    with raises("INVALID_ARGUMENT", 'Did you mean "masks"?'):
        column(client, source, "mask")


def test_order_splits_lanes_and_origins(client, data):
    content = document(many(40))
    content["images"].reverse()
    source = from_document(data, content)
    assert column(client, source, "image_id") == list(range(40))
    pairs = source.global_shuffle(1).map(lambda row: (row["image_id"], row["labels"][0])).batch(4)
    ids, labels = np.concatenate(read(client, pairs), axis=1)
    assert sorted(ids) == list(range(40)) != ids.tolist()
    assert (labels == ids + 1).all()
    origins = [origin.path for (origin,) in client.explain(pairs, step=2)]
    assert origins == [f"{data}/images/{n}.png" for n in ids[8:12]]
    in_lanes = np.concatenate(read(client, pairs.with_lanes(3)), axis=1)[0]
    assert sorted(in_lanes) == list(range(40))

    train, validation = (
        column(client, half, "image_id") for half in source.train_validation_split(0.3)
    )
    assert sorted(train + validation) == list(range(40))
    del content["images"][-20:]
    kept = column(client, from_document(data, content).train_validation_split(0.3)[1], "image_id")
    assert kept == [n for n in validation if n >= 20] != []


def test_a_cursor_follows_a_copy_but_not_an_edit(client, data):
    def labels(folder):
        return fl.coco(folder / "images", folder / "coco.json").map(lambda row: row["labels"])

    write_coco(data / "a", OBJECTS)
    stream = client.stream(labels(data / "a"))
    next(stream)
    shutil.copytree(data / "a", data / "b")
    assert read(client, labels(data / "b"), cursor=stream.cursor) == LABELS[1:]
    file = data / "b/coco.json"
    file.write_text(file.read_text().replace('"iscrowd": 1', '"iscrowd": 0'))
    with raises("FAILED_PRECONDITION", "have changed", "annotations"):
        read(client, labels(data / "b"), cursor=stream.cursor)


def test_a_large_file_is_shared_charged_and_read_again_once_it_changes(start_daemon, data):
    def large(category):
        outline = [np.arange(20_000).tolist()]
        return document([[box_object(1, category, segmentation=outline)]] * 30)

    source = from_document(data, large(1)).map(lambda row: row["labels"]).repeat()
    with (
        fl.connect(start_daemon("--stream-memory-limit=1MiB").address) as small,
        raises("RESOURCE_EXHAUSTED", "coco.json", "stream-memory-limit"),
    ):
        small.describe(source)
    # Each reading keeps about 1 MiB.
    with fl.connect(start_daemon("--memory-limit=16MiB", "--threads=1").address) as client:
        streams = [client.stream(source.take(n + 1)) for n in range(24)]
        assert [next(stream).tolist() for stream in streams] == [[1]] * 24
        from_document(data, large(2))
        assert read(client, source.take(1)) == [[2]]


@pytest.mark.parametrize(
    "save",
    [
        lambda content: json.dumps(content, indent="\t").replace("\n", "\r\n").encode("utf-8-sig"),
        lambda content: json.dumps(content, separators=",:", sort_keys=True).encode("utf-16"),
        lambda content: gzip.compress(json.dumps(content).encode()),
        lambda content: json.dumps(json.loads(json.dumps(content), parse_int=float)).encode(),
        lambda content: json.dumps({"n": 1, "x": None, "y": [[], 2, "]"], **content}).encode(),
        lambda content: json.dumps(content).replace('"area"', '"score": NaN, "area"').encode(),
        lambda content: json.dumps(content).replace('"iscrowd": 1', '"iscrowd": true').encode(),
    ],
)
def test_files_as_tools_save_them(client, data, save):
    expected = read(client, write_coco(data, OBJECTS))
    assert read(client, from_document(data, save(document(OBJECTS)))) == expected


def test_an_item_may_span_the_chunks_in_which_the_file_is_read(client, data):
    captions = [['"\\]}' * count] for count in (30_000, 1, 200_001, 50_000, 50_001, 50_002)]
    source = from_document(data, document([[{"caption": own}] for (own,) in captions]))
    assert column(client, source, "captions") == [[own.encode()] for (own,) in captions]
    assert "boxes" not in client.describe(source).output_types


def test_in_zip_archives(client, data):
    members = {"annotations/a.json": json.dumps(document(OBJECTS)).encode()}
    write_files(data, {"a.zip": zip_bytes(members), "b.zip": zip_bytes(image_files(3))})
    source = fl.coco(data / "b.zip/images", data / "a.zip/annotations/a.json")
    assert column(client, source, "bytes") == list(image_files(3).values())
    with raises("INVALID_ARGUMENT", "it is a zip archive"):
        client.describe(fl.coco(data, data / "a.zip"))


def test_other_ways_to_name_an_image(client, data):
    content = {
        "images": [
            {"id": "b", "file_name": "in\\1.png"},
            {"id": "a", "coco_url": "http://127.0.0.1/train2017/2.png"},
            {"id": "c", "file_name": f"{data}/3.png"},
        ],
        "annotations": [{"image_id": "b", **box_object(1, 5)}, {"image_id": "x", "category_id": 1}],
    }
    rows = from_document(data, content).map(lambda r: (r["image_id"], r["path"], r["labels"]))
    assert read(client, rows) == [
        (b"a", bytes(data / "images/train2017/2.png"), []),
        (b"b", bytes(data / "images/in/1.png"), [5]),
        (b"c", bytes(data / "3.png"), []),
    ]


def test_an_image_outside_the_roots_is_not_read(client, data, tmp_path):
    (tmp_path / "a.png").write_text("private")
    source = from_document(data, {"images": [{"id": 1, "file_name": f"{tmp_path}/a.png"}]})
    with raises("PERMISSION_DENIED"):
        read(client, source)


@pytest.mark.parametrize(
    ("fields", "phrase"),
    [
        ({"bbox": [1, 2, 3]}, "`bbox` is not four"),
        ({"bbox": [1, 2, 3, float("inf")]}, "`bbox` is not four"),
        ({"bbox": None, "segmentation": None}, "it has no `bbox`"),
        ({"area": "large"}, "`area`"),
        ({"iscrowd": 2}, "`iscrowd`"),
        ({"keypoints": [1, 2]}, "`keypoints`"),
    ],
)
def test_a_wrong_annotation_damages_its_row(client, data, fields, phrase):
    source = from_document(data, document([[box_object(1, 1, **fields)], [box_object(2, 1)]]))
    boxes = source.map(lambda row: row["boxes"])
    with raises("INVALID_ARGUMENT", "the annotation of 0.png", phrase):
        read(client, boxes)
    assert read(client, boxes.on_damage("skip")) == [[[2, 2, 10, 10]]]


IMAGE = {"id": 1, "file_name": "a"}


@pytest.mark.parametrize(
    ("content", "code", "phrase"),
    [
        (b"", "INVALID_ARGUMENT", "not a JSON object"),
        ([{"image_id": 1}], "INVALID_ARGUMENT", "not a JSON object"),
        ({}, "INVALID_ARGUMENT", "no list of `images`"),
        (b'{"images": [{"id": 1, "file_n', "DATA_LOSS", "cut short"),
        (b'{"images": [] "a": 1}', "DATA_LOSS", "byte 14"),
        (b'{"a": [1,]}', "DATA_LOSS", "in place of a value"),
        (b"{} {}", "DATA_LOSS", "in place of the end"),
        (b'{"images": [{"id": }]}', "DATA_LOSS", "not a JSON object"),
        (b'{"images": [{"id": 1, "file_name": "\xe9"}]}', "INVALID_ARGUMENT", "as UTF-8"),
        ({"images": [IMAGE, IMAGE]}, "INVALID_ARGUMENT", "two images have the id 1"),
        ({"images": [{"id": 1}]}, "INVALID_ARGUMENT", "no `file_name`"),
        ({"categories": [{"id": 1, "name": n} for n in "ab"]}, "INVALID_ARGUMENT", "both have"),
        ({"annotations": [{"image_id": 1}]}, "INVALID_ARGUMENT", "`category_id` is missing"),
        ({"annotations": [{"segments_info": []}]}, "INVALID_ARGUMENT", "panoptic"),
        (
            {"images": [IMAGE], "annotations": [{"image_id": "1", "category_id": 1}]},
            "INVALID_ARGUMENT",
            'the image ids 1 and "1"',
        ),
        (
            {"images": [IMAGE], "annotations": [{"image_id": 2, "category_id": 1}]},
            "INVALID_ARGUMENT",
            "no annotation belongs",
        ),
    ],
)
def test_files_that_are_refused(client, data, content, code, phrase):
    with raises(code, "coco.json", phrase):
        read(client, from_document(data, content).on_damage("skip"))


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"classes": ["class 2", "clas 7"]}, 'Did you mean "class 7"?'),
        ({"classes": ["class 2"] * 2}, "twice"),
        ({"first_label": -1}, "first_label is -1"),
        ({"classes": ["class 4"], "skip_crowds": True, "skip_empty": True}, "all would be skipped"),
    ],
)
def test_options_that_are_refused(client, data, options, phrase):
    with raises("INVALID_ARGUMENT", phrase):
        client.describe(from_document(data, document(OBJECTS), **options))
