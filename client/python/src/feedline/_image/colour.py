"""The transforms that change pixels where they are. Targets in the same call are passed on."""

from collections.abc import Sequence
from typing import Any

from feedline._base.error import invalid
from feedline._image.arguments import Colour, Size, Span, numbers, sides, transform
from feedline.v1 import image_pb2 as pb

_Adjust = pb.AdjustImage


def color_jitter(
    images: Any,
    brightness: Span = 0,
    contrast: Span = 0,
    saturation: Span = 0,
    hue: Span = 0,
    *,
    seed: int | None = None,
) -> Any:
    """For a number x, a factor is drawn from 1 - x to 1 + x, and the hue's turn from -x to x."""
    given = {"brightness": brightness, "contrast": contrast, "saturation": saturation, "hue": hue}
    fields: dict[str, Any] = {
        f"{name}_range" if isinstance(span, Sequence) else name: span
        for name, span in given.items()
    }
    return transform(images, color_jitter=pb.ColorJitter(**fields, seed=seed))


def random_photometric_distort(
    images: Any,
    brightness: tuple[float, float] = (0.875, 1.125),
    contrast: tuple[float, float] = (0.5, 1.5),
    saturation: tuple[float, float] = (0.5, 1.5),
    hue: tuple[float, float] = (-0.05, 0.05),
    p: float = 0.5,
    *,
    seed: int | None = None,
) -> Any:
    """SSD's colour changes. Each, and a shuffle of the channels, has the probability `p`."""
    spec = pb.PhotometricDistort(
        brightness=brightness,
        contrast=contrast,
        saturation=saturation,
        hue=hue,
        probability=p,
        seed=seed,
    )
    return transform(images, photometric_distort=spec)


def gaussian_blur(
    images: Any, kernel_size: Size, sigma: Span = (0.1, 2.0), *, seed: int | None = None
) -> Any:
    """`kernel_size` is odd, and as in torchvision a width and a height. `sigma` may be a range."""
    width, height = sides(kernel_size)
    sigmas = numbers(sigma)
    spec = pb.GaussianBlur(
        height=height, width=width, sigma=sigmas * 2 if len(sigmas) == 1 else sigmas, seed=seed
    )
    return transform(images, gaussian_blur=spec)


def grayscale(images: Any, num_output_channels: int = 1) -> Any:
    return _adjust(images, _Adjust.GRAYSCALE, num_output_channels)


def random_grayscale(images: Any, p: float = 0.1, *, seed: int | None = None) -> Any:
    """Keeps the number of channels."""
    return _adjust(images, _Adjust.GRAYSCALE, 0, p, seed)


def solarize(images: Any, threshold: float) -> Any:
    """Inverts the values from `threshold` up."""
    return _adjust(images, _Adjust.SOLARIZE, threshold)


def random_solarize(
    images: Any, threshold: float, p: float = 0.5, *, seed: int | None = None
) -> Any:
    return _adjust(images, _Adjust.SOLARIZE, threshold, p, seed)


def random_posterize(images: Any, bits: int, p: float = 0.5, *, seed: int | None = None) -> Any:
    """Keeps the highest `bits` of each value."""
    return _adjust(images, _Adjust.POSTERIZE, bits, p, seed)


def random_adjust_sharpness(
    images: Any, sharpness_factor: float, p: float = 0.5, *, seed: int | None = None
) -> Any:
    return _adjust(images, _Adjust.SHARPNESS, sharpness_factor, p, seed)


def random_invert(images: Any, p: float = 0.5, *, seed: int | None = None) -> Any:
    return _adjust(images, _Adjust.INVERT, 0, p, seed)


def random_autocontrast(images: Any, p: float = 0.5, *, seed: int | None = None) -> Any:
    return _adjust(images, _Adjust.AUTOCONTRAST, 0, p, seed)


def random_equalize(images: Any, p: float = 0.5, *, seed: int | None = None) -> Any:
    return _adjust(images, _Adjust.EQUALIZE, 0, p, seed)


def random_erasing(
    images: Any,
    p: float = 0.5,
    scale: tuple[float, float] = (0.02, 0.33),
    ratio: tuple[float, float] = (0.3, 3.3),
    value: Colour | str = 0,
    *,
    channels_first: bool = False,
    seed: int | None = None,
) -> Any:
    """Of uint8 or floats. A `value` of "random" fills the box with noise."""
    spec = pb.RandomErasing(
        probability=p, scale=scale, ratio=ratio, channels_first=channels_first, seed=seed
    )
    if isinstance(value, str):
        if value.lower() != "random":
            raise invalid(f'value is "{value}"; use a number or "random"')
        spec.random_value = True
    elif isinstance(value, Sequence):
        spec.values.extend(numbers(value))
    else:
        spec.value = value
    return transform(images, random_erasing=spec)


def _adjust(
    images: Any, op: "_Adjust.Op", amount: float, p: float = 1, seed: int | None = None
) -> Any:
    return transform(images, adjust_image=_Adjust(op=op, amount=amount, probability=p, seed=seed))
