"""default_collate, with less work for the most common examples."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils.data import default_collate
from torch.utils.data._utils import collate


def quick_collate() -> Callable[[list[Any]], Any]:
    """Gives the same batches and errors. Steps that a user has registered turn it off."""
    steps = collate.default_collate_fn_map
    is_usual = steps.get(int) is collate.collate_int_fn and not any(
        issubclass(tuple, kind) for kind in steps
    )
    return _collate if is_usual else default_collate


def _collate(examples: list[Any]) -> Any:
    if type(examples[0]) is not tuple or len(set(map(len, examples))) != 1:
        return default_collate(examples)
    return list(map(_column, zip(*examples, strict=False)))


def _column(values: Sequence[Any]) -> Any:
    kind, steps = type(values[0]), collate.default_collate_fn_map
    if kind is torch.Tensor:
        return steps[kind](values, collate_fn_map=steps)
    if kind is int and len(set(map(type, values))) == 1:
        # Working out the type would take twice as long as making the tensor.
        return torch.tensor(values, dtype=torch.int64)
    return default_collate(values)
