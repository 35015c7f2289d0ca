"""Undoes what a look at one batch does to a sampler or a dataset, such as a shuffle in place."""

import collections
import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from feedline._base import random_generators
from feedline._datasets import generator_states

# Larger arrays, and what lies deeper, are taken to be data that reading leaves alone.
_MAX_BYTES = 256 << 20
_MAX_DEPTH = 4
_MAX_PARTS = 4096


@contextlib.contextmanager
def undone(*objects: Any) -> Iterator[None]:
    """Afterwards their attributes, and the lists, arrays and generators in those, are as before."""
    generators = random_generators.find(objects).generators
    states = generator_states.save(generators)
    copies: dict[int, tuple[Any, Any]] = {}
    for own in objects:
        _copy(getattr(own, "__dict__", None), copies, 0)
    try:
        yield
    finally:
        generator_states.restore(generators, states)
        for value, before in copies.values():
            _put_back(value, before)


def _put_back(value: Any, before: Any) -> None:
    if isinstance(value, dict):
        for key in value.keys() - before.keys():
            del value[key]
        value.update(before)
    elif isinstance(value, list) or value.dtype.hasobject or not np.array_equal(value, before):
        value[:] = before


def _copy(value: Any, copies: dict[int, tuple[Any, Any]], depth: int) -> None:
    if id(value) in copies or depth > _MAX_DEPTH:
        return
    if type(value) is torch.Tensor and value.is_cpu and value.dtype == torch.int64:
        value = value.numpy() if value.layout is torch.strided and not value.is_nested else None
    if type(value) is np.ndarray:
        if value.ndim and value.flags.writeable and value.nbytes <= _MAX_BYTES:
            copies[id(value)] = value, value.copy()
    elif type(value) in (list, dict, collections.defaultdict):
        copies[id(value)] = value, value.copy()
        parts = value.values() if isinstance(value, dict) else value
        for part in parts if len(value) <= _MAX_PARTS else ():
            _copy(part, copies, depth + 1)
    elif isinstance(value, torch.utils.data.IterableDataset | torch.utils.data.Sampler):
        _copy(vars(value), copies, depth)
