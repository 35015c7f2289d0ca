"""Draws masks, boxes and keypoints over a thumbnail, as `feedline preview` does."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline._base.tensors import Array
from feedline.v1.tensor_pb2 import TensorRole

ROLES = (TensorRole.MASK, TensorRole.BOXES, TensorRole.KEYPOINTS)

_WHITE = np.array([255, 255, 255])
# The class that losses are told to ignore. Negative classes are too.
_IGNORED = 255

Target = tuple[int, Array]


def owners(target: str, roles: Mapping[str, int], images: Sequence[str]) -> list[str]:
    """The images that a target belongs to, which are those nearest to it in the nesting. If there
    are as many like targets as images, they pair up in order. Names are paths with dots."""

    def depth(other: str) -> int:
        same = [a == b for a, b in zip(target.split("."), other.split("."), strict=False)]
        return [*same, False].index(False)

    deepest = max(map(depth, images), default=0)
    near = [image for image in images if depth(image) == deepest]
    like = [own for own, role in roles.items() if role == roles[target] and depth(own) >= deepest]
    return [near[like.index(target)]] if len(like) == len(near) else near


def size_of_mask(mask: Array) -> tuple[int, ...] | None:
    """None if the array is no mask of one image."""
    shape = mask.shape[:2] if mask.ndim == 3 and mask.shape[2] == 1 else mask.shape[-2:]
    return shape if mask.ndim in (2, 3) and min(shape) > 0 else None


def draw(thumbnail: Array, size: tuple[int, ...], step: int, targets: Sequence[Target]) -> Array:
    """`thumbnail` has every `step`-th pixel of an image whose height and width are `size`."""
    canvas = np.array(np.broadcast_to(thumbnail[..., :3], (*thumbnail.shape[:2], 3)))
    for role, values in sorted(targets, key=lambda target: target[0]):
        if role == TensorRole.MASK and size_of_mask(values) == size:
            _draw_mask(canvas, values[..., 0] if values.shape[2:] == (1,) else values, step)
        elif role == TensorRole.BOXES and values.shape[-1:] == (4,):
            _draw_boxes(canvas, values.reshape(-1, 4).astype(float) / step)
        elif role == TensorRole.KEYPOINTS and values.shape[-1:] in ((2,), (3,)):
            _draw_keypoints(canvas, values.astype(float), step)
    return canvas


def _colours(numbers: Any) -> Array:
    """Successive numbers get hues that lie far apart."""
    hues = np.asarray(numbers, np.int64)[..., None] % 360 * 137 % 360
    distances = np.abs((hues + 540 - 120 * np.arange(3)) % 360 - 180)
    colours: Array = np.clip(120 - distances, 0, 60) * 255 // 60
    return colours


def _draw_mask(canvas: Array, mask: Array, step: int) -> None:
    mask = mask[..., ::step, ::step]
    if mask.ndim == 3:
        for number, layer in enumerate(mask > 0):
            canvas[layer] = (canvas[layer] + _colours(number)) // 2
        return
    covered = mask != 0
    classes = np.nan_to_num(mask[covered].astype(float)).clip(-1, 1e9)
    is_ignored = (classes < 0) | (classes == _IGNORED)
    canvas[covered] = (
        canvas[covered] + np.where(is_ignored[:, None], _WHITE, _colours(classes))
    ) // 2


def _draw_boxes(canvas: Array, boxes: Array) -> None:
    for number, box in enumerate(boxes):
        # Padding is empty.
        if not (box[2:] > box[:2]).all():
            continue
        left, top = _whole(np.floor(box[:2]))
        right, bottom = _whole(np.ceil(box[2:]))
        colour = _colours(number)
        _paint(canvas, (left, top, right, top + 1), colour)
        _paint(canvas, (left, bottom - 1, right, bottom), colour)
        _paint(canvas, (left, top, left + 1, bottom), colour)
        _paint(canvas, (right - 1, top, right, bottom), colour)


def _draw_keypoints(canvas: Array, points: Array, step: int) -> None:
    per_object = points.shape[-2] if points.ndim > 2 else 1
    for number, point in enumerate(points.reshape(-1, points.shape[-1])):
        is_labelled = point[2] > 0 if len(point) == 3 else (point > 0).any()
        if is_labelled and not np.isnan(point).any():
            x, y = _whole(np.floor(point[:2] / step))
            _paint(canvas, (x - 2, y - 2, x + 3, y + 3), _WHITE)
            _paint(canvas, (x - 1, y - 1, x + 2, y + 2), _colours(number // per_object))


def _whole(places: Array) -> list[int]:
    return [int(place) for place in places.clip(-1e9, 1e9)]


def _paint(canvas: Array, box: Sequence[int], colour: Array) -> None:
    left, top, right, bottom = (max(side, 0) for side in box)
    canvas[top:bottom, left:right] = colour
