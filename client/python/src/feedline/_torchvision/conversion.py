"""Turns torchvision's transforms into traced steps. It reads their settings, and needs no torch."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

from feedline._base.error import Error, invalid
from feedline._image import geometry, policies
from feedline._spec import readers
from feedline._torchvision.sample import Form, Sample
from feedline._torchvision.steps import STEPS, UnsupportedError
from feedline._trace import inferred_fields, scopes
from feedline._trace.image_functions import decode_image

_Apply = Callable[[Sample], None]

_CONTAINERS = ("Compose", "Sequential", "RandomApply", "RandomChoice")
# A subclass may define these and still do what its base does.
_HARMLESS = {"__init__", "__repr__", "extra_repr", "__annotate__", "__annotate_func__"}
_SUBSTITUTES = {
    "GaussianBlur": "v2.RandomApply([v2.GaussianBlur(23)], p)",
    "Solarization": "v2.RandomSolarize(128, p)",
    "FixedSizeCrop": "v2.RandomCrop(size, pad_if_needed=True)",
    "RGB": "fl.decode_image, in its default form,",
}


def from_torchvision(transform: Any) -> Callable[..., Any]:
    """A function for `map` that does what a torchvision transform, v1 or v2, does.

    Call it as you would call `transform`, but with images from `decode_image`, and with
    `fl.image.Mask` and `Boxes` for targets. In a row of `image_folder` or `coco`, it replaces
    `bytes` with `image`. A list of transforms gives a tuple of views, and so does an object that
    only calls the transforms that it holds, as those for DINO and SimCLR do.
    """
    if isinstance(transform, functools.partial | type):
        raise invalid("from_torchvision takes a transform, so call this first, as in transforms()")
    function = _as_function(transform)

    def apply(*values: Any) -> Any:
        if scopes.current() is None:
            raise invalid("from_torchvision's function works only inside one given to Dataset.map")
        row = _with_fields(values[0])
        if len(values) > 1 or not isinstance(row, dict) or "bytes" not in row or "image" in row:
            return _with_tuples(function(row, *values[1:]))
        image = decode_image(row["bytes"])
        rest = {key: value for key, value in row.items() if key != "bytes"}
        if _is_native(transform):
            return function({**rest, "image": image})
        if {"boxes", "masks", "keypoints", "semantic_mask"} & set(rest):
            raise invalid("call the function with the image and its targets, as the object expects")
        return {**rest, "image": _with_tuples(function(image))}

    return apply


def _with_fields(row: Any) -> Any:
    """A whole row whose fields only the daemon knows, as `coco`'s are, becomes a dict."""
    scope = scopes.current()
    if not inferred_fields.is_whole_row(row) or scope is None or scope.input is None:
        return row
    known = readers.outside_tracing(lambda: readers.reader().output_types(scope.input))
    return inferred_fields.with_all_fields(row, known)


def _as_function(transform: Any) -> Callable[..., Any]:
    if isinstance(transform, list | tuple):
        views = [_as_function(view) for view in transform]
        return lambda *values: tuple(view(*values) for view in views)
    if not _is_native(transform) and (held := _held_transforms(transform)):
        twin: Callable[..., Any] = copy.copy(transform)
        vars(twin).update(held)
        return twin
    step = _as_step(transform)

    def function(*values: Any) -> Any:
        sample = Sample(values if len(values) > 1 else values[0], Form())
        step(sample)
        return sample.finish()

    return function


def _held_transforms(holder: Any) -> dict[str, Any]:
    """The attributes that are transforms or lists of them, as functions."""
    if _base_of(holder) is not None or not callable(holder) or not hasattr(holder, "__dict__"):
        return {}
    held: dict[str, Any] = {}
    for name, value in {**vars(holder), **vars(holder).get("_modules", {})}.items():
        if _base_of(value) is not None:
            held[name] = _as_function(value)
        elif isinstance(value, list | tuple) and any(_base_of(item) for item in value):
            held[name] = [_as_function(item) for item in value]
    return held


def _base_of(transform: Any) -> type | None:
    """The class of torchvision's that it is, or derives from."""
    for kind in type(transform).__mro__:
        is_container = kind.__name__ in ("Sequential", "Identity")
        if kind.__module__.startswith("torch.nn." if is_container else "torchvision.transforms"):
            return kind
    return None


def _is_native(transform: Any) -> bool:
    base = _base_of(transform)
    if base is None or (base.__name__ not in STEPS and base.__name__ not in _CONTAINERS):
        return False
    kinds = type(transform).__mro__
    return not any(
        callable(member) and name not in _HARMLESS
        for kind in kinds[: kinds.index(base)]
        for name, member in vars(kind).items()
    )


def _as_step(transform: Any) -> _Apply:
    base = _base_of(transform)
    if base is None or not _is_native(transform):
        if base is not None and (step := _as_padding(transform)):
            return step
        substitute = _SUBSTITUTES.get(type(transform).__name__)
        raise _refusal(
            transform,
            "it has no native form" + (f", but {substitute} does that" if substitute else ""),
        )
    if base.__name__ == "Sequential":
        return _chain(transform)
    if base.__name__ == "Compose":
        return _chain(transform.transforms)
    if base.__name__ == "RandomApply":
        step = functools.partial(
            _choose, [_chain(transform.transforms), _chain([])], [transform.p, 1 - transform.p]
        )
    elif base.__name__ == "RandomChoice":
        step = functools.partial(_choose, list(map(_as_step, transform.transforms)), transform.p)
    else:
        step = functools.partial(STEPS[base.__name__], transform)

    def apply(sample: Sample) -> None:
        try:
            step(sample)
        except UnsupportedError as error:
            raise _refusal(transform, str(error)) from None

    return apply


def _chain(transforms: Sequence[Any]) -> _Apply:
    steps = list(map(_as_step, transforms))

    def apply(sample: Sample) -> None:
        for step in steps:
            step(sample)

    return apply


def _choose(steps: Sequence[_Apply], weights: Sequence[float] | None, sample: Sample) -> None:
    if sample.is_normalized():
        sample.catch_up_images()
    forms = []

    def branch(step: _Apply, values: Any) -> Any:
        own = Sample(values, sample.form)
        step(own)
        if own.form.floats:
            own.catch_up_images()
        forms.append(own.form)
        return own.values

    branches = [functools.partial(branch, step) for step in steps]
    sample.values = policies.random_choice(sample.values, branches, weights)
    if any(form != forms[0] for form in forms):
        raise UnsupportedError("only some of its choices convert the image. Convert it outside")
    sample.form = forms[0]


def _as_padding(transform: Any) -> _Apply | None:
    """PadIfSmaller is in torchvision's recipe for segmentation, and not in the package.

    Each project has its own copy, so this finds out what the copy does by trying it.
    """
    size = getattr(transform, "size", None)
    if type(transform).__name__ != "PadIfSmaller" or not isinstance(size, int) or size < 2:
        return None
    import torch
    from torchvision import tv_tensors

    dot = torch.full((3, 1, 1), 77, dtype=torch.uint8)
    image, mask = transform(tv_tensors.Image(dot), tv_tensors.Mask(dot[0]))
    for padded in (image, mask[None]):
        expected = padded[:, -1:, -1:].repeat(1, size, size)
        expected[:, 0, 0] = 77
        if not torch.equal(padded, expected):
            return None
    fills = {"fill": image[:, -1, -1].tolist(), "mask_fill": int(mask[-1, -1])}
    fills["fill"] = fills["fill"] if any(fills["fill"]) else 0

    def apply(sample: Sample) -> None:
        if fills["fill"]:
            sample.convert()
        sample.apply(geometry.pad, min_size=size, **fills)

    return apply


def _refusal(transform: Any, reason: str) -> Error:
    name = getattr(transform, "__name__", type(transform).__name__)
    return invalid(
        f"from_torchvision can't convert {name}: {reason}. To run that step in Python, split the "
        "Compose around it, and give it to Dataset.map_python or fl.call_python. Keep ToTensor and "
        "the like in the last part, since each part takes images with their channels last"
    )


def _with_tuples(nest: Any) -> Any:
    """A list of views would be stacked, although their sizes may differ."""
    if isinstance(nest, dict):
        return {key: _with_tuples(item) for key, item in nest.items()}
    if isinstance(nest, list | tuple):
        return getattr(nest, "_make", tuple)(map(_with_tuples, nest))
    return nest
