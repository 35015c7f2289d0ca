"""Masks, boxes and keypoints, which follow their image through the geometric transforms."""

from typing import Any

from feedline._base.error import choice
from feedline._image.arguments import transform
from feedline._trace.array_functions import concat
from feedline._trace.basic_functions import cast
from feedline._trace.tracer import Value, add_step
from feedline.v1 import image_pb2 as pb
from feedline.v1.tensor_pb2 import TensorRole


class _Marked(Value):
    """A traced value whose role the daemon knows, also in later maps."""

    def __init__(self, tensor: Any, role: "TensorRole.Kind") -> None:
        marked = add_step(tensor, mark=pb.Mark(role=role))
        super().__init__(marked._scope, marked._name)


class Mask(_Marked):
    """Class numbers of [height, width], or masks of [count, height, width]. They never blend."""

    def __init__(self, mask: Any) -> None:
        super().__init__(mask, TensorRole.MASK)


class Boxes(_Marked):
    """[count, 4], in pixels. `format` is "xyxy", "xywh" or "cxcywh". They become float32 xyxy."""

    def __init__(self, boxes: Any, format: str = "xyxy") -> None:
        format = choice("format", format, pb.ConvertTargets.BoxFormat.keys())
        boxes = cast(boxes, "float32")
        if format != "XYXY":
            boxes = Boxes(boxes)  # Makes a list of lists dense.
            size = boxes[..., 2:]
            corner = boxes[..., :2] if format == "XYWH" else boxes[..., :2] - size / 2
            boxes = concat([corner, corner + size], -1)
        super().__init__(boxes, TensorRole.BOXES)


class Keypoints(_Marked):
    """[..., 2] of x and y in pixels, or [..., 3] with a visibility. They become float32."""

    def __init__(self, points: Any) -> None:
        super().__init__(cast(points, "float32"), TensorRole.KEYPOINTS)


class Labels(_Marked):
    """Anything with an item for each box. A plain vector beside boxes needs no wrapping."""

    def __init__(self, labels: Any) -> None:
        super().__init__(labels, TensorRole.LABELS)


class Clip(_Marked):
    """The frames of a video, of [frames, height, width, channels]. All get the same draws."""

    def __init__(self, frames: Any) -> None:
        super().__init__(frames, TensorRole.CLIP)


def sanitize_boxes(sample: Any, min_size: float = 1, min_area: float = 1) -> Any:
    """Clips the boxes to the image, and drops the small ones with their labels and masks."""
    spec = pb.SanitizeBoxes(
        min_size=min_size, min_area=min_area, vectors_are_labels=True, clips=True
    )
    return transform(sample, sanitize_boxes=spec)
