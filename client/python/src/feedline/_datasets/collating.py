"""default_collate, with less work for the most common examples."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate
from torch.utils.data._utils import collate

from feedline._datasets.segments import MIN_BYTES


def quick_collate() -> Callable[[list[Any]], Any]:
    """Gives the same batches and errors. Steps that a user has registered turn it off."""
    steps = collate.default_collate_fn_map
    is_usual = (
        steps.get(int) is collate.collate_int_fn
        and steps.get(np.ndarray) is collate.collate_numpy_array_fn
        and not any(issubclass(own, kind) for kind in steps for own in (tuple, dict))
    )
    return _collate if is_usual else default_collate


def _collate(values: Sequence[Any]) -> Any:
    first, steps = values[0], collate.default_collate_fn_map
    kind = type(first)
    if kind is torch.Tensor:
        return steps[kind](values, collate_fn_map=steps)
    if kind is tuple and len(set(map(len, values))) == 1:
        return list(map(_collate, zip(*values, strict=False)))
    if kind is dict:
        return {key: _collate([value[key] for value in values]) for key in first}
    if kind is int and len(set(map(type, values))) == 1:
        # Working out the type would take twice as long as making the tensor.
        return torch.tensor(values, dtype=torch.int64)
    if kind is np.ndarray and _are_small_and_alike(values):
        # Making a tensor of each would take longer than the copy.
        return torch.from_numpy(np.array(values, order="C"))
    return default_collate(values)


def _are_small_and_alike(arrays: Sequence[Any]) -> bool:
    """Large ones are better stacked in the memory that the trainer will read."""
    dtype, shape = arrays[0].dtype, arrays[0].shape
    return (
        dtype.kind in "biuf"
        and arrays[0].nbytes * len(arrays) < MIN_BYTES
        and all(type(x) is np.ndarray and x.dtype is dtype and x.shape == shape for x in arrays)
    )
