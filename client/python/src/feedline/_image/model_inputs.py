"""The last steps before a model: mixing a batch, normalizing, and moving the channels."""

from typing import Any

from feedline._base import dtypes
from feedline._image.arguments import Colour, numbers, transform
from feedline._trace.tracer import Value, add_step
from feedline.v1 import image_pb2 as pb


def mix(
    images: Any,
    labels: Any,
    num_classes: int,
    *,
    mixup_alpha: float = 0,
    cutmix_alpha: float = 0,
    p: float = 1,
    cutmix_p: float = 0.5,
    label_smoothing: float = 0,
    channels_first: bool = False,
    seed: int | None = None,
) -> tuple[Value, Value]:
    """Mixup or cutmix, on a batch of uint8 or floats. An alpha of 0 turns that kind off.

    A batch is mixed with the probability `p`; if both kinds are on, by cutmix with `cutmix_p`.
    `labels` are class numbers, or floats of [batch, num_classes], which is what they become.
    """
    spec = pb.MixImages(
        num_classes=num_classes,
        mixup_alpha=mixup_alpha,
        cutmix_alpha=cutmix_alpha,
        probability=p,
        cutmix_probability=cutmix_p,
        label_smoothing=label_smoothing,
        channels_first=channels_first,
        seed=seed,
    )
    mixed = add_step(images, labels, mix_images=spec)
    return mixed.result("images"), mixed.result("labels")


def mixup(
    images: Any, labels: Any, num_classes: int, alpha: float = 1, **options: Any
) -> tuple[Value, Value]:
    """The `options` are those of `mix`."""
    return mix(images, labels, num_classes, mixup_alpha=alpha, **options)


def cutmix(
    images: Any, labels: Any, num_classes: int, alpha: float = 1, **options: Any
) -> tuple[Value, Value]:
    """The `options` are those of `mix`."""
    return mix(images, labels, num_classes, cutmix_alpha=alpha, **options)


def normalize(
    images: Any,
    mean: Colour = 0,
    std: Colour = 1,
    dtype: dtypes.DTypeLike = "float32",
    *,
    channels_first: bool = False,
    scale: bool = True,
) -> Any:
    """(images / 255 - mean) / std. With `channels_first`, as [..., channels, height, width].

    uint16 is divided by 65,535 instead. With `scale=False` nothing is, and floats are taken too.
    """
    spec = pb.Normalize(
        mean=numbers(mean),
        std=numbers(std),
        dtype=dtypes.to_proto(dtype),
        channels_first=channels_first,
        scaling=pb.Normalize.INTEGERS if scale else pb.Normalize.NONE,
    )
    return transform(images, normalize=spec)


def to_channels_first(images: Any) -> Any:
    """Of any type: from HWC to CHW."""
    return transform(images, move_channels=pb.MoveChannels())


def to_channels_last(images: Any) -> Any:
    """Of any type: from CHW to HWC."""
    return transform(images, move_channels=pb.MoveChannels(to_last=True))
