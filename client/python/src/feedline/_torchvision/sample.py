"""A sample on its way through a torchvision pipeline.

torchvision may convert an image to floats, channels first, at any point. The kernels want uint8,
channels last. So a conversion is only noted, and is made in one pass when something needs it.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from feedline._base import dtypes
from feedline._image import model_inputs
from feedline._image.arguments import transform
from feedline.v1 import image_pb2 as pb


@dataclasses.dataclass(frozen=True)
class Conversion:
    dtype: str
    # Whether integers are brought to the range from 0 to 1.
    scales: bool
    mean: Sequence[float] = ()
    std: Sequence[float] = ()


@dataclasses.dataclass(frozen=True)
class Form:
    """How the values differ from those that torchvision would have at this point."""

    # torchvision's images are tensors, whose channels come first.
    is_tensor: bool = False
    has_channels_first: bool = False
    pending: Conversion | None = None
    # The type of the images, once a conversion has been made.
    floats: str | None = None
    mask_dtype: str | None = None
    box_format: str = "XYXY"


class Sample:
    def __init__(self, values: Any, form: Form) -> None:
        self.values = values
        self.form = form

    def note(self, **changes: Any) -> None:
        self.form = dataclasses.replace(self.form, **changes)

    def apply(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        """For a transform that gives the same picture whether it runs on integers or floats."""
        if self.is_normalized():
            self.convert()
        self.move_channels(first=False)
        self.values = function(self.values, *arguments, **options)

    def is_normalized(self) -> bool:
        return self.form.pending is not None and bool(self.form.pending.mean)

    def is_scaled_later(self) -> bool:
        return self.form.pending is not None and self.form.pending.scales

    def convert(self, *, channels_first: bool = False) -> None:
        """Makes any pending conversion."""
        if (pending := self.form.pending) is None:
            return
        self.move_channels(first=False)
        spec = pb.Normalize(
            mean=pending.mean,
            std=pending.std,
            dtype=dtypes.to_proto(pending.dtype),
            channels_first=channels_first,
            scaling=pb.Normalize.FLOATS_TOO if pending.scales else pb.Normalize.NONE,
        )
        self.values = transform(self.values, normalize=spec)
        self.note(pending=None, floats=pending.dtype, has_channels_first=channels_first)

    def move_channels(self, *, first: bool) -> None:
        if first != self.form.has_channels_first:
            move = model_inputs.to_channels_first if first else model_inputs.to_channels_last
            self.values = move(self.values)
            self.note(has_channels_first=first)

    def catch_up_images(self) -> None:
        self.convert(channels_first=self.form.is_tensor)
        self.move_channels(first=self.form.is_tensor)

    def finish(self) -> Any:
        """The values, as torchvision would give them."""
        self.catch_up_images()
        spec = pb.ConvertTargets(box_format=self.form.box_format)
        if self.form.mask_dtype is not None:
            spec.mask_dtype = dtypes.to_proto(self.form.mask_dtype)
        return transform(self.values, convert_targets=spec) if spec.ByteSize() else self.values
