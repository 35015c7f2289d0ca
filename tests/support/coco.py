"""Writes data sets in COCO's format."""

import json

from pycocotools import mask as coco_masks

import feedline as fl
from tests.support.files import write_files
from tests.support.images import photo, saved

HEIGHT, WIDTH = 20, 30


def box_object(corner, category, side=8, **fields):
    """A square, with its polygon."""
    near, far = corner, corner + side
    return {
        "category_id": category,
        "bbox": [near, near, side, side],
        "area": side * side,
        "iscrowd": 0,
        "segmentation": [[near, near, far, near, far, far, near, far]],
    } | fields


def compressed(runs):
    encoded = coco_masks.frPyObjects(runs, *runs["size"])
    return {"size": runs["size"], "counts": encoded["counts"].decode()}


def document(objects, sizes=None):
    """`objects` has a list of annotations for each image. An image's id is its place."""
    sizes = sizes or [(HEIGHT, WIDTH)] * len(objects)
    annotations = [{"image_id": n, **own} for n, all_own in enumerate(objects) for own in all_own]
    ids = sorted({own["category_id"] for own in annotations if "category_id" in own})
    return {
        "info": {"description": 'brackets ]}[{, "quotes" and a backslash \\', "year": 2017},
        "images": [
            {"id": n, "file_name": f"{n}.png", "height": height, "width": width}
            for n, (height, width) in enumerate(sizes)
        ],
        "annotations": [{"id": n + 1, **own} for n, own in enumerate(annotations)],
        "categories": [{"id": n, "name": f"class {n}"} for n in ids],
    }


def image_files(count):
    return {f"images/{n}.png": saved(photo(HEIGHT, WIDTH, seed=n), "PNG") for n in range(count)}


def write_coco(folder, objects, **options):
    write_files(folder, image_files(len(objects)))
    return from_document(folder, document(objects), **options)


def from_document(folder, content, **options):
    """Writes no images. `content` may be the file's bytes."""
    write_files(
        folder, {"coco.json": content if isinstance(content, bytes) else json.dumps(content)}
    )
    return fl.coco(folder / "images", folder / "coco.json", **options)
