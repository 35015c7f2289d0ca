"""What the image functions share: their arguments, and steps that take several tensors."""

from collections.abc import Sequence
from typing import Any

from feedline._base import nests
from feedline._base.error import choice, invalid
from feedline._trace.tracer import Value, add_step
from feedline.v1 import image_pb2 as pb

Size = int | Sequence[int]
# One number, or one for each channel.
Colour = float | Sequence[float]
# The least and the greatest value. What one number means depends on the function.
Span = float | Sequence[float]


def transform(images: Any, **kernel: Any) -> Any:
    """Adds a step for one tensor, or for a tuple or dict of them. The result nests alike."""
    if not is_sample(images):
        return add_step(images, **kernel)
    structure, leaves = nests.flatten(images)
    step = add_step(*leaves, **kernel)
    return nests.packer(structure)(step.results(len(leaves)) if len(leaves) > 1 else [step])


def is_sample(given: Any) -> bool:
    """Whether it is a tuple or dict of traced values, and not one tensor."""
    return isinstance(given, tuple | dict) and any(
        isinstance(leaf, Value) for leaf in nests.flatten(given)[1]
    )


def sides(size: Size) -> tuple[int, int]:
    if not isinstance(size, Sequence):
        return size, size
    if len(size) not in (1, 2):
        raise invalid(f"size is {size}; give one number, or a height and a width")
    return size[0], size[-1]


def numbers(given: Any) -> list[float]:
    return list(given) if hasattr(given, "__iter__") else [given]


def around_zero(given: Span) -> list[float]:
    return list(given) if isinstance(given, Sequence) else [-given, given]


def filter_of(interpolation: str) -> str:
    return choice("interpolation", interpolation, pb.Interpolation.Filter.keys())


def fills(fill: Colour, mask_fill: int = 0) -> pb.Fill:
    return pb.Fill(image=numbers(fill), mask=mask_fill)


def is_byte(fill: Any) -> bool:
    return not hasattr(fill, "__iter__") and fill in range(256)
