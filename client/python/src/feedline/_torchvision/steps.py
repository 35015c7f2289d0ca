"""What each of torchvision's transforms does to a Sample, by the name of its class.

The classes of v1 and v2 have the same names, and mostly the same attributes.
"""

import collections
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from feedline._base import nests
from feedline._image import arguments, colour, geometry, model_inputs, policies, targets
from feedline._torchvision.sample import Conversion, Sample
from feedline.v1 import image_pb2 as pb

Step = Callable[[Any, Sample], None]
STEPS: dict[str, Step] = {}

_IMAGE_TYPES = ("Image", "Video", "Tensor")
_FLOATS = ("float16", "bfloat16", "float32", "float64")
# As in Pillow, whose numbers torchvision also takes.
_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", "nearest-exact": "nearest"}


class UnsupportedError(Exception):
    """Its text says what the kernels lack."""


def _step(*names: str) -> Callable[[Step], Step]:
    def register(step: Step) -> Step:
        STEPS.update(dict.fromkeys(names, step))
        return step

    return register


def _for_types(setting: Any, names: Sequence[str]) -> Any:
    """A setting of v2 may be a dict, by the type of the input."""
    if not isinstance(setting, dict):
        return setting
    by_name = {getattr(key, "__name__", key): value for key, value in setting.items()}
    for name in (*names, "others"):
        if name in by_name:
            return by_name[name]
    is_open = isinstance(setting, collections.defaultdict) and setting.default_factory
    return is_open() if is_open else None


def _filter(t: Any) -> str:
    given = getattr(t.interpolation, "value", t.interpolation)
    name: str = _FILTERS.get(given, given)
    if name not in _FILTERS.values():
        raise UnsupportedError(f"there is no native {name} interpolation")
    return name


def _resize_filter(t: Any, sample: Sample) -> str:
    # Pillow always antialiases, so None turns it off only for tensors.
    is_off = t.antialias is False or (t.antialias is None and sample.form.is_tensor)
    if is_off and _filter(t) != "nearest":
        raise UnsupportedError("the native resize always antialiases, so pass antialias=True")
    return _filter(t)


def _colour_of(t: Any) -> list[float]:
    given = arguments.numbers(_for_types(t.fill, _IMAGE_TYPES) or 0)
    return [int(value) if value > 1 else value for value in given]


def _fills(t: Any, sample: Sample) -> dict[str, Any]:
    fill = _colour_of(t)
    if any(fill):
        sample.convert()
    if sample.form.floats:
        fill = arguments.numbers(_for_types(t.fill, _IMAGE_TYPES) or 0)
    for_masks = arguments.numbers(_for_types(t.fill, ["Mask"]) or 0)
    return {"fill": fill, "mask_fill": int(for_masks[0]) if len(for_masks) == 1 else 0}


def _crop(sample: Sample, function: Callable[..., Any], *given: Any, **options: Any) -> None:
    # In torchvision only SanitizeBoundingBoxes drops boxes.
    sample.apply(function, *given, keep_empty_boxes=True, **options)


def _on_bytes(sample: Sample, function: Callable[..., Any], *given: Any) -> None:
    if sample.form.floats or sample.is_normalized():
        raise UnsupportedError(
            "it runs on uint8 natively, so put it before the conversion to floats"
        )
    sample.apply(function, *given)


def _byte_fill(t: Any, sample: Sample) -> list[float]:
    return [round(value * 255) if sample.is_scaled_later() else value for value in _colour_of(t)]


STEPS |= {
    "Identity": lambda t, s: None,
    "ToPureTensor": lambda t, s: None,
    "ToImage": lambda t, s: s.note(is_tensor=True),
    "PILToTensor": lambda t, s: s.note(is_tensor=True),
    "ToTensor": lambda t, s: _to_dtype(s, "float32", scales=True),
    "ObjectDetection": lambda t, s: _to_dtype(s, "float32", scales=True),
    "ConvertImageDtype": lambda t, s: _to_dtype(s, _name_of(t.dtype), scales=True),
    "Resize": lambda t, s: s.apply(geometry.resize, t.size, _resize_filter(t, s), t.max_size),
    "RandomResize": lambda t, s: s.apply(
        geometry.random_resize, t.min_size, t.max_size, _resize_filter(t, s)
    ),
    "RandomShortestSize": lambda t, s: s.apply(
        geometry.random_shortest_size, t.min_size, t.max_size, _resize_filter(t, s)
    ),
    # torchvision compares the first number of target_size with the width.
    "ScaleJitter": lambda t, s: s.apply(
        geometry.scale_jitter, t.target_size[::-1], t.scale_range, _resize_filter(t, s)
    ),
    "CenterCrop": lambda t, s: _crop(s, geometry.center_crop, t.size),
    "RandomResizedCrop": lambda t, s: _crop(
        s, geometry.random_resized_crop, t.size, t.scale, t.ratio, _resize_filter(t, s)
    ),
    "RandomIoUCrop": lambda t, s: _crop(
        s,
        geometry.random_iou_crop,
        (t.min_scale, t.max_scale),
        (t.min_aspect_ratio, t.max_aspect_ratio),
        t.options,
        t.trials,
    ),
    "Pad": lambda t, s: s.apply(
        geometry.pad, t.padding, padding_mode=t.padding_mode, **_fills(t, s)
    ),
    "RandomZoomOut": lambda t, s: s.apply(
        geometry.random_zoom_out, side_range=t.side_range, p=t.p, **_fills(t, s)
    ),
    "RandomHorizontalFlip": lambda t, s: s.apply(geometry.random_horizontal_flip, t.p),
    "RandomVerticalFlip": lambda t, s: s.apply(geometry.random_vertical_flip, t.p),
    "RandomRotation": lambda t, s: _crop(
        s, geometry.random_rotation, t.degrees, _filter(t), t.expand, t.center, **_fills(t, s)
    ),
    "RandomAffine": lambda t, s: _crop(
        s,
        geometry.random_affine,
        t.degrees,
        t.translate,
        t.scale,
        t.shear or 0,
        _filter(t),
        center=t.center,
        **_fills(t, s),
    ),
    "GaussianBlur": lambda t, s: s.apply(colour.gaussian_blur, t.kernel_size, t.sigma),
    "ColorJitter": lambda t, s: _on_bytes(
        s, colour.color_jitter, t.brightness or 0, t.contrast or 0, t.saturation or 0, t.hue or 0
    ),
    "RandomPhotometricDistort": lambda t, s: _on_bytes(
        s, colour.random_photometric_distort, t.brightness, t.contrast, t.saturation, t.hue, t.p
    ),
    "Grayscale": lambda t, s: _on_bytes(s, colour.grayscale, t.num_output_channels),
    "RandomGrayscale": lambda t, s: _on_bytes(s, colour.random_grayscale, t.p),
    "RandomSolarize": lambda t, s: _on_bytes(
        s, colour.random_solarize, t.threshold * (255 if s.is_scaled_later() else 1), t.p
    ),
    "RandomPosterize": lambda t, s: _on_bytes(s, colour.random_posterize, t.bits, t.p),
    "RandomAdjustSharpness": lambda t, s: _on_bytes(
        s, colour.random_adjust_sharpness, t.sharpness_factor, t.p
    ),
    "RandomInvert": lambda t, s: _on_bytes(s, colour.random_invert, t.p),
    "RandomAutocontrast": lambda t, s: _on_bytes(s, colour.random_autocontrast, t.p),
    "RandomEqualize": lambda t, s: _on_bytes(s, colour.random_equalize, t.p),
    "RandAugment": lambda t, s: _on_bytes(
        s,
        policies.rand_augment,
        t.num_ops,
        t.magnitude,
        t.num_magnitude_bins,
        _filter(t),
        _byte_fill(t, s),
    ),
    "TrivialAugmentWide": lambda t, s: _on_bytes(
        s, policies.trivial_augment, t.num_magnitude_bins, _filter(t), _byte_fill(t, s)
    ),
    "AutoAugment": lambda t, s: _on_bytes(
        s, policies.auto_augment, t.policy.value, _filter(t), _byte_fill(t, s)
    ),
    "AugMix": lambda t, s: _on_bytes(
        s,
        policies.aug_mix,
        t.severity,
        t.mixture_width,
        t.chain_depth,
        t.alpha,
        t.all_ops,
        _filter(t),
        _byte_fill(t, s),
    ),
    "ConvertBoundingBoxFormat": lambda t, s: s.note(box_format=_box_format(t)),
    "ClampBoundingBoxes": lambda t, s: _sanitize(s, clips=True, keeps_all=True),
}


def _name_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _to_dtype(sample: Sample, dtype: str, *, scales: bool) -> None:
    pending, floats = sample.form.pending, sample.form.floats
    sample.note(is_tensor=True)
    if dtype in _FLOATS:
        conversion = pending or Conversion(dtype, scales)
        sample.note(pending=dataclasses.replace(conversion, dtype=dtype))
    elif (
        dtype != "uint8"
        or floats
        or sample.is_normalized()
        or (pending and pending.scales != scales)
    ):
        raise UnsupportedError(f"there is no native conversion of images to {dtype} at this point")
    else:
        sample.note(pending=None)


@_step("ToDtype")
def _convert_types(t: Any, sample: Sample) -> None:
    if (dtype := _for_types(t.dtype, _IMAGE_TYPES)) is not None:
        _to_dtype(sample, _name_of(dtype), scales=t.scale)
    if isinstance(t.dtype, dict):
        if (dtype := _for_types(t.dtype, ["Mask"])) is not None:
            sample.note(mask_dtype=_name_of(dtype))
        for key, dtype in t.dtype.items():
            is_points = getattr(key, "__name__", key) in ("BoundingBoxes", "KeyPoints")
            if is_points and _name_of(dtype) not in ("None", "float32"):
                raise UnsupportedError("boxes and keypoints are always float32 natively")


@_step("ToPILImage")
def _to_pillow(t: Any, sample: Sample) -> None:
    if t.mode is not None:
        raise UnsupportedError("a mode has no native meaning")
    _to_dtype(sample, "uint8", scales=True)
    sample.note(is_tensor=False)


@_step("Normalize")
def _normalize(t: Any, sample: Sample) -> None:
    if sample.is_normalized():
        sample.convert()
    pending = sample.form.pending or Conversion(sample.form.floats or "float32", scales=False)
    mean, std = ([float(value) for value in arguments.numbers(x)] for x in (t.mean, t.std))
    sample.note(is_tensor=True, pending=dataclasses.replace(pending, mean=mean, std=std))


@_step("ImageClassification", "SemanticSegmentation")
def _preset(t: Any, sample: Sample) -> None:
    """What a pretrained model's `weights.transforms()` gives."""
    if t.resize_size is not None:
        sample.apply(geometry.resize, t.resize_size, _resize_filter(t, sample))
    if hasattr(t, "crop_size"):
        _crop(sample, geometry.center_crop, t.crop_size)
    _to_dtype(sample, "float32", scales=True)
    _normalize(t, sample)


@_step("RandomCrop")
def _random_crop(t: Any, sample: Sample) -> None:
    padding: Any = t.padding or 0
    if padding and hasattr(t, "_fill"):
        left, right, top, bottom = padding  # v2 keeps them in this order.
        padding = left, top, right, bottom
    options = {"pad_if_needed": t.pad_if_needed, "padding_mode": t.padding_mode}
    _crop(sample, geometry.random_crop, t.size, padding, **options, **_fills(t, sample))


@_step("RandomErasing")
def _erase(t: Any, sample: Sample) -> None:
    value = "random" if t.value is None or isinstance(t.value, str) else arguments.numbers(t.value)
    sample.note(is_tensor=True)
    # Black is the same before a conversion as after.
    if any(value) or sample.is_normalized():
        sample.catch_up_images()
    sample.values = colour.random_erasing(
        sample.values, t.p, t.scale, t.ratio, value, channels_first=sample.form.has_channels_first
    )


@_step("MixUp", "CutMix")
def _mix(t: Any, sample: Sample) -> None:
    batch = sample.values
    is_row = isinstance(batch, dict) and {"image", "label"} <= set(batch)
    if not (is_row or (isinstance(batch, tuple) and len(batch) == 2)) or t.num_classes is None:
        raise UnsupportedError("natively it takes a batch's (images, labels), and num_classes")
    sample.catch_up_images()
    batch = sample.values
    is_mixup = any(kind.__name__ == "MixUp" for kind in type(t).__mro__)
    mix = model_inputs.mixup if is_mixup else model_inputs.cutmix
    pair = (batch["image"], batch["label"]) if is_row else batch
    images, labels = mix(pair[0], pair[1], t.num_classes, t.alpha, channels_first=True)
    sample.values = {**batch, "image": images, "label": labels} if is_row else (images, labels)


def _box_format(t: Any) -> str:
    name: str = getattr(t.format, "value", t.format).upper()
    if name not in pb.ConvertTargets.BoxFormat.keys():  # noqa: SIM118 (an enum, not a dict)
        raise UnsupportedError("rotated boxes are not native")
    return name


def _sanitize(sample: Sample, **fields: Any) -> None:
    sample.values = arguments.transform(sample.values, sanitize_boxes=pb.SanitizeBoxes(**fields))


@_step("SanitizeBoundingBoxes")
def _sanitize_boxes(t: Any, sample: Sample) -> None:
    getter = _default_labels if t.labels_getter == "default" else t.labels_getter
    found = getter(sample.values) if getter else None
    labels = list(found) if isinstance(found, tuple | list) else [found]
    sample.values = nests.map_leaves(
        lambda leaf: targets.Labels(leaf) if any(leaf is label for label in labels) else leaf,
        sample.values,
    )
    _sanitize(sample, min_size=t.min_size, min_area=t.min_area)


def _default_labels(values: Any) -> Any:
    """Where torchvision looks: in the second item, under a key that names labels."""
    target = values[1] if isinstance(values, tuple) and len(values) > 1 else values
    keys = [key for key in target if "label" in key.lower()] if isinstance(target, dict) else []
    if keys:
        return target[min(keys, key=lambda key: key.lower() != "labels")]
    if isinstance(values, tuple) and len(values) == 2 and not isinstance(target, dict):
        return None
    raise UnsupportedError('it finds no key "labels" in the target, so give it a labels_getter')
