"""The source for images with annotations in COCO's format."""

from collections.abc import Sequence

from feedline._base import nests
from feedline._spec import graphs, outlines
from feedline._spec.dataset import Dataset
from feedline._spec.outlines import Outline
from feedline._spec.sources import Path, path_text
from feedline.v1 import pipeline_pb2


def coco(
    images: Path,
    annotations: Path,
    *,
    skip_crowds: bool = False,
    skip_empty: bool = False,
    classes: Sequence[str] = (),
    first_label: int | None = None,
    semantic_mask: bool = False,
    background: int = 0,
    overlap: int | None = None,
    name: str | None = None,
) -> Dataset:
    """Each image of a COCO file as a dict, in the order of their ids.

    The keys are "bytes", "path", "image_id", "height" and "width", and for the objects "boxes"
    (left, top, right, bottom), "labels", "area" and "iscrowd". If the file has them, there are also
    "masks", "keypoints" and "captions". Only the keys that a map uses are read or drawn.

    Args:
        images: The folder that the images' file names are relative to.
        annotations: The JSON file.
        skip_crowds: Leaves out the annotations that have `iscrowd`.
        skip_empty: Leaves out the images that have no annotation left.
        classes: The categories to keep, by name. They get the labels 1, 2 and so on.
        first_label: Numbers the categories from this label on. Without it or `classes`, a label is
            its category's id.
        semantic_mask: Adds the key "semantic_mask", in which each object's pixels have its label.
        background: That mask's value where there is no object.
        overlap: Its value where there are several. By default, the label of the smallest.
    """
    spec = pipeline_pb2.Coco(
        images=path_text(images),
        annotations=path_text(annotations),
        skips_crowds=skip_crowds,
        skips_empty=skip_empty,
        classes=[classes] if isinstance(classes, str) else classes,
        first_label=first_label,
        semantic_mask=semantic_mask,
        background=background,
        overlap=overlap,
    )
    return Dataset(graphs.node(name, "coco", spec))


@outlines.rule("coco")
def _outline_of_coco(_spec: pipeline_pb2.Coco, _inputs: Sequence[Outline]) -> Outline:
    return Outline(nests.OPEN)
