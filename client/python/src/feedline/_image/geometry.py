"""The transforms that move pixels. Masks, boxes and keypoints in the same call move with them."""

from collections.abc import Sequence
from typing import Any

from feedline._base.error import choice, invalid
from feedline._image import arguments
from feedline._image.arguments import Colour, Size, Span, around_zero, filter_of, sides, transform
from feedline._trace.tracer import Value, add_step, integers
from feedline.v1 import image_pb2 as pb


def resize(
    images: Any, size: Size | None, interpolation: str = "bilinear", max_size: int | None = None
) -> Any:
    """Antialiased. One number is the length of the shorter side, and `max_size` limits the longer.

    `interpolation` is "bilinear", "bicubic", "lanczos" or "nearest".
    """
    spec = pb.ResizeImage(filter=filter_of(interpolation), max_size=max_size)
    if isinstance(size, Sequence) and len(size) != 1:
        spec.height, spec.width = sides(size)
    elif size is not None:
        spec.shorter_side = sides(size)[0]
    return transform(images, resize_image=spec)


def random_resize(
    images: Any,
    min_size: int,
    max_size: int,
    interpolation: str = "bilinear",
    *,
    seed: int | None = None,
) -> Any:
    """Draws the length of the shorter side from `min_size` up to `max_size`, which is left out."""
    spec = pb.RandomResize(
        shorter_side_range=[min_size, max_size], filter=filter_of(interpolation), seed=seed
    )
    return transform(images, random_resize=spec)


def random_shortest_size(
    images: Any,
    min_size: Size,
    max_size: int | None = None,
    interpolation: str = "bilinear",
    *,
    seed: int | None = None,
) -> Any:
    """Draws one of the lengths in `min_size` for the shorter side. `max_size` limits the longer."""
    spec = pb.RandomResize(
        shorter_sides=min_size if isinstance(min_size, Sequence) else [min_size],
        max_size=max_size,
        filter=filter_of(interpolation),
        seed=seed,
    )
    return transform(images, random_resize=spec)


def scale_jitter(
    images: Any,
    size: Size,
    scale_range: tuple[float, float] = (0.1, 2.0),
    interpolation: str = "bilinear",
    *,
    seed: int | None = None,
) -> Any:
    """Fits the image into `size`, and scales that by a factor from `scale_range`."""
    height, width = sides(size)
    spec = pb.RandomResize(
        scale=scale_range, height=height, width=width, filter=filter_of(interpolation), seed=seed
    )
    return transform(images, random_resize=spec)


def resize_to_bucket(
    images: Any,
    sizes: Sequence[tuple[int, int]],
    interpolation: str = "bilinear",
    *,
    random_crop: bool = False,
    keep_empty_boxes: bool = False,
    seed: int | None = None,
) -> Any:
    """Resizes to cover the one of `sizes` with the nearest aspect ratio, and crops the rest."""
    spec = pb.ResizeToBucket(
        sizes=_flat(sizes), random_crop=random_crop, filter=filter_of(interpolation), seed=seed
    )
    return _crop(images, keep_empty_boxes, resize_to_bucket=spec)


def aspect_bucket(shape: Any, sizes: Sequence[tuple[int, int]]) -> Value:
    """The index of the size that `resize_to_bucket` gives an image of that height and width."""
    return add_step(integers(shape), aspect_bucket=pb.AspectBucket(sizes=_flat(sizes)))


def center_crop(images: Any, size: Size, *, keep_empty_boxes: bool = False) -> Any:
    """Of any type. A smaller image is padded with zeros."""
    height, width = sides(size)
    return _crop(images, keep_empty_boxes, center_crop=pb.CenterCrop(height=height, width=width))


def random_resized_crop(
    images: Any,
    size: Size,
    scale: tuple[float, float] = (0.08, 1.0),
    ratio: tuple[float, float] = (3 / 4, 4 / 3),
    interpolation: str = "bilinear",
    *,
    keep_empty_boxes: bool = False,
    seed: int | None = None,
) -> Any:
    """`scale` bounds the crop's share of the area, and `ratio` its width over its height."""
    height, width = sides(size)
    spec = pb.RandomResizedCrop(
        height=height,
        width=width,
        scale=scale,
        ratio=ratio,
        filter=filter_of(interpolation),
        seed=seed,
    )
    return _crop(images, keep_empty_boxes, random_resized_crop=spec)


def random_crop(
    images: Any,
    size: Size,
    padding: Size = 0,
    *,
    pad_if_needed: bool = False,
    fill: Colour = 0,
    mask_fill: int = 0,
    padding_mode: str = "constant",
    keep_empty_boxes: bool = False,
    seed: int | None = None,
) -> Any:
    """Of any type. Pads first, as `pad` does, and with `pad_if_needed` until the crop fits."""
    height, width = sides(size)
    spec = pb.PadAndCrop(
        height=height, width=width, pad_if_needed=pad_if_needed, mode=_mode(padding_mode), seed=seed
    )
    if isinstance(padding, Sequence):
        spec.sides.extend(_four_sides(padding))
    else:
        spec.padding = padding
    if arguments.is_byte(fill) and not mask_fill:
        spec.fill = int(arguments.numbers(fill)[0])
    else:
        spec.fills.CopyFrom(arguments.fills(fill, mask_fill))
    return _crop(images, keep_empty_boxes, pad_and_crop=spec)


def random_iou_crop(
    sample: Any,
    scale: tuple[float, float] = (0.3, 1.0),
    ratio: tuple[float, float] = (0.5, 2.0),
    min_overlaps: Sequence[float] = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0),
    trials: int = 40,
    *,
    keep_empty_boxes: bool = False,
    seed: int | None = None,
) -> Any:
    """SSD's crop, for an image with its boxes. It keeps the boxes whose centres it holds."""
    spec = pb.RandomIouCrop(
        scale=scale, ratio=ratio, min_overlaps=min_overlaps, trials=trials, seed=seed
    )
    return _crop(sample, keep_empty_boxes, random_iou_crop=spec)


def pad(
    images: Any,
    padding: Size = 0,
    fill: Colour = 0,
    padding_mode: str = "constant",
    *,
    min_size: Size = 0,
    mask_fill: int = 0,
) -> Any:
    """Of any type. `padding` is for all sides, for x and y, or for left, top, right and bottom.

    The bottom and the right are padded further until the image has `min_size`. `padding_mode` is
    "constant", "reflect", "symmetric" or "edge".
    """
    height, width = sides(min_size)
    spec = pb.PadImage(
        sides=_four_sides(padding),
        min_height=height,
        min_width=width,
        mode=_mode(padding_mode),
        fills=arguments.fills(fill, mask_fill),
    )
    return transform(images, pad_image=spec)


def random_zoom_out(
    images: Any,
    fill: Colour = 0,
    side_range: tuple[float, float] = (1.0, 4.0),
    p: float = 0.5,
    *,
    mask_fill: int = 0,
    seed: int | None = None,
) -> Any:
    """Of any type. Puts the image at a random place on a larger canvas."""
    spec = pb.RandomZoomOut(
        probability=p, side_range=side_range, fills=arguments.fills(fill, mask_fill), seed=seed
    )
    return transform(images, random_zoom_out=spec)


def random_horizontal_flip(
    images: Any, p: float = 0.5, *, keypoint_order: Sequence[int] = (), seed: int | None = None
) -> Any:
    """Of any type. `keypoint_order` has the index of each keypoint's mirror image."""
    spec = pb.RandomFlip(probability=p, keypoint_order=keypoint_order, seed=seed)
    return transform(images, random_flip=spec)


def random_vertical_flip(
    images: Any, p: float = 0.5, *, keypoint_order: Sequence[int] = (), seed: int | None = None
) -> Any:
    """As `random_horizontal_flip`."""
    spec = pb.RandomFlip(probability=p, vertical=True, keypoint_order=keypoint_order, seed=seed)
    return transform(images, random_flip=spec)


def random_rotation(
    images: Any,
    degrees: Span,
    interpolation: str = "nearest",
    expand: bool = False,
    center: tuple[float, float] | None = None,
    fill: Colour = 0,
    *,
    mask_fill: int = 0,
    keep_empty_boxes: bool = False,
    seed: int | None = None,
) -> Any:
    """Anticlockwise, by an angle from -x to x or from a range. `expand` keeps all of the image."""
    spec = pb.RandomAffine(
        degrees=[-angle for angle in reversed(around_zero(degrees))],
        center=center,
        expand=expand,
        filter=filter_of(interpolation),
        fills=arguments.fills(fill, mask_fill),
        seed=seed,
    )
    return _crop(images, keep_empty_boxes, random_affine=spec)


def rotate(images: Any, angle: float, *options: Any, **named: Any) -> Any:
    """By a fixed angle. The other arguments are those of `random_rotation`."""
    return random_rotation(images, (angle, angle), *options, **named)


def random_affine(
    images: Any,
    degrees: Span,
    translate: tuple[float, float] | None = None,
    scale: tuple[float, float] | None = None,
    shear: Span = 0,
    interpolation: str = "nearest",
    fill: Colour = 0,
    center: tuple[float, float] | None = None,
    *,
    mask_fill: int = 0,
    keep_empty_boxes: bool = False,
    seed: int | None = None,
) -> Any:
    """Turns clockwise. `translate` has the greatest shifts, as fractions of the width and height.

    `shear` is a range of degrees along x, and then perhaps one along y.
    """
    spec = pb.RandomAffine(
        degrees=around_zero(degrees),
        translate=translate,
        scale=scale,
        shear_x=around_zero(shear)[:2],
        shear_y=around_zero(shear)[2:],
        center=center,
        filter=filter_of(interpolation),
        fills=arguments.fills(fill, mask_fill),
        seed=seed,
    )
    return _crop(images, keep_empty_boxes, random_affine=spec)


def affine(
    images: Any,
    angle: float = 0,
    translate: tuple[float, float] = (0, 0),
    scale: float = 1,
    shear: Span = 0,
    interpolation: str = "nearest",
    fill: Colour = 0,
    center: tuple[float, float] | None = None,
    *,
    mask_fill: int = 0,
    keep_empty_boxes: bool = False,
) -> Any:
    """With fixed amounts. `translate` is in pixels, and `shear` is along x, or along x and y."""
    along_x, along_y = shear if isinstance(shear, Sequence) else (shear, 0)
    spec = pb.RandomAffine(
        degrees=[angle] * 2,
        shift=translate,
        scale=[scale] * 2,
        shear_x=[along_x] * 2,
        shear_y=[along_y] * 2,
        center=center,
        filter=filter_of(interpolation),
        fills=arguments.fills(fill, mask_fill),
    )
    return _crop(images, keep_empty_boxes, random_affine=spec)


def _crop(images: Any, keep_empty_boxes: bool, **kernel: Any) -> Any:
    """For a step that may leave nothing of a box."""
    moved = transform(images, **kernel)
    if keep_empty_boxes or not arguments.is_sample(moved):
        return moved
    # Labels that are outside the call would no longer match, so lone boxes all stay.
    spec = pb.SanitizeBoxes(vectors_are_labels=True, only_with_labels=True)
    return transform(moved, sanitize_boxes=spec)


def _flat(sizes: Sequence[tuple[int, int]]) -> list[int]:
    return [side for size in sizes for side in sides(size)]


def _four_sides(padding: Size) -> list[int]:
    given = list(padding) if isinstance(padding, Sequence) else [padding]
    if len(given) not in (1, 2, 4):
        raise invalid(f"padding is {padding}; give one number, two or four")
    return given * (4 // len(given))


def _mode(padding_mode: str) -> str:
    return choice("padding_mode", padding_mode, pb.PadAndCrop.Mode.keys())
