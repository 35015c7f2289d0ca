"""Image functions for traced values. An image is [height, width, channels]."""

from collections.abc import Sequence
from typing import Any

from feedline._base import dtypes
from feedline._base.error import choice
from feedline._trace.basic_functions import constant
from feedline._trace.random_functions import random_seed
from feedline._trace.tracer import Value, add_step, integers
from feedline.v1 import function_pb2 as pb
from feedline.v1.tensor_pb2 import Shape


def read_file(path: Any) -> Value:
    """The content of a file under the daemon's data roots."""
    return add_step(path, read_file=pb.ReadFile())


def decode_image(
    data: Any,
    channels: int = 3,
    dtype: dtypes.DTypeLike = "uint8",
    *,
    window: Any = None,
    ratio: int = 1,
    fast_dct: bool = False,
    exif_orientation: bool = False,
    max_pixels: int | None = None,
    tensorflow_rules: bool = False,
    cache_bytes: int = 0,
) -> Value:
    """JPEG, PNG, WebP, BMP, GIF, TIFF, Netpbm or AVIF, with Pillow's pixels; of several, the first.

    0 `channels` keeps those of the file. For a JPEG, `window` is the (top, left, height, width) to
    decode, after shrinking by `ratio`. `exif_orientation` turns the image upright. One of more than
    `max_pixels`, by default 178,956,970, is refused from its header. The stream keeps up to
    `cache_bytes` of decoded images for later epochs.
    """
    spec = pb.DecodeImage(
        channels=channels,
        dtype=dtypes.to_proto(dtype),
        ratio=ratio,
        fast_dct=fast_dct,
        exif_orientation=exif_orientation,
        max_pixels=max_pixels,
        tensorflow_rules=tensorflow_rules,
        cache_bytes=cache_bytes,
    )
    return add_step(data, *([] if window is None else [integers(window)]), decode_image=spec)


def image_shape(data: Any, *, exif_orientation: bool = False) -> Value:
    """The int32 (height, width, channels) that an image's header states. Nothing is decoded."""
    return add_step(data, image_shape=pb.ImageShape(exif_orientation=exif_orientation))


def decode_mask(
    data: Any,
    dtype: dtypes.DTypeLike = "uint8",
    *,
    exif_orientation: bool = False,
    max_pixels: int | None = None,
) -> Value:
    """Class numbers of [height, width]: a palette image's indices, or a grey one's values.

    Colours, lossy compression and a value that `dtype` can't hold are errors. The other arguments
    are those of `decode_image`.
    """
    spec = pb.DecodeMask(
        dtype=dtypes.to_proto(dtype), exif_orientation=exif_orientation, max_pixels=max_pixels
    )
    return add_step(data, decode_mask=spec)


def decode_npy(
    data: Any,
    dtype: dtypes.DTypeLike = "float32",
    shape: Sequence[int | None] | None = None,
    *,
    convert: bool = False,
) -> Value:
    """The array in the bytes of a .npy file, which must be of `dtype` unless `convert` is set.

    `shape` is checked, and is then known to later steps. None in it stands for any size.
    """
    spec = pb.DecodeNpy(dtype=dtypes.to_proto(dtype), converts=convert)
    if shape is not None:
        spec.shape.CopyFrom(Shape(dims=[-1 if size is None else size for size in shape]))
    return add_step(data, decode_npy=spec)


def resize_bilinear(images: Any, size: Any) -> Value:
    """TensorFlow's default resize: float32, and not antialiased."""
    return add_step(images, integers(size), resize=pb.Resize(method=pb.Resize.BILINEAR))


def resize_nearest(images: Any, size: Any) -> Value:
    return add_step(images, integers(size), resize=pb.Resize(method=pb.Resize.NEAREST))


def scale_and_translate(
    images: Any,
    size: Any,
    scale: Any,
    translation: Any = (0, 0),
    *,
    filter: str = "triangle",
    antialias: bool = True,
) -> Value:
    """TensorFlow's resampling, to float32. Each pair is for the height and the width."""
    name = choice("filter", filter, pb.ScaleAndTranslate.Filter.keys())
    pairs = (
        pair.astype("float32") if isinstance(pair, Value) else constant(pair, "float32")
        for pair in (scale, translation)
    )
    spec = pb.ScaleAndTranslate(filter=name, antialias=antialias)
    return add_step(images, *pairs, integers(size), scale_and_translate=spec)


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any = (((0.0, 0.0, 1.0, 1.0),),),
    seed: Any = None,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: tuple[float, float] = (0.75, 1.33),
    area_range: tuple[float, float] = (0.05, 1.0),
    max_attempts: int = 100,
) -> tuple[Value, Value]:
    """The `begin` and `size` of a random crop, for `slice`. A `seed` is two integers."""
    spec = pb.DistortedBox(
        aspect_ratio_range=aspect_ratio_range,
        area_range=area_range,
        max_attempts=max_attempts,
        use_image_if_no_boxes=True,
    )
    covered = (
        min_object_covered if isinstance(min_object_covered, Value) else float(min_object_covered)
    )
    seed = random_seed() if seed is None else integers(seed)
    box = add_step(integers(image_size), bounding_boxes, covered, seed, distorted_box=spec)
    return box.result("begin"), box.result("size")
