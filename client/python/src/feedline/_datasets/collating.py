"""default_collate, with less work for the most common examples."""

import array
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate
from torch.utils.data._utils import collate

from feedline._datasets.segments import MIN_BYTES

# Each of these becomes a tensor of its own type, which NumPy fills faster than PyTorch.
_NUMBERS = {float, bool, np.uint8, np.int32, np.int64, np.float32, np.float64}


def quick_collate() -> Callable[[list[Any]], Any]:
    """Gives the same batches and errors. Steps that a user has registered turn it off, and so does
    another default device."""
    is_usual = all(
        kind is torch.Tensor or getattr(step, "__module__", None) == collate.__name__
        for kind, step in collate.default_collate_fn_map.items()
    )
    return _collate if is_usual and torch.empty(0).is_cpu else default_collate


def _collate(values: Sequence[Any]) -> Any:
    first, steps = values[0], collate.default_collate_fn_map
    kind = type(first)
    if kind is torch.Tensor or kind is str:
        return steps[kind](values, collate_fn_map=steps)
    if kind is int:
        try:
            return torch.frombuffer(array.array("q", values), dtype=torch.int64)
        except (TypeError, OverflowError):
            return default_collate(values)
    if kind is tuple and len(set(map(len, values))) == 1:
        return list(map(_collate, zip(*values, strict=False)))
    if kind is dict:
        return {key: _collate([value[key] for value in values]) for key in first}
    if kind in _NUMBERS and len(set(map(type, values))) == 1:
        return torch.from_numpy(np.array(values, kind))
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
