"""Copies examples for a second call of a collate_fn, whose first call may change them."""

import collections
import contextlib
import copy
import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from feedline._base import random_generators

# Where no second call can be foreseen, arrays are copied only until they take so much memory.
_MAX_UNFORESEEN_BYTES = 4 << 20
_MAX_DEPTH = 16


class UncopyableError(Exception):
    """An example is an iterator, which the first call would use up."""


def spare_for(collate: Any, examples: Any) -> Any:
    return _Copier(random_generators.find([collate])).copy(examples, 0)


class _Copier:
    def __init__(self, found: random_generators.ReachableGenerators) -> None:
        self._is_foreseen = bool(found.generators or found.may_grow)
        # What the collate_fn knows is shared, since it may tell a marker by its identity.
        self._copies = dict(found.objects)
        self._bytes = 0

    def copy(self, value: Any, depth: int) -> Any:
        if isinstance(value, Iterator):
            raise UncopyableError
        if depth > _MAX_DEPTH or isinstance(value, str | bytes | int | float):
            return value
        if type(value) in (list, tuple) and set(map(type, value)) <= {int, float, str}:
            return value[:]
        if type(value) in (list, tuple):
            return type(value)([self.copy(part, depth + 1) for part in value])
        if isinstance(value, dict | collections.UserDict):
            parts = {key: self.copy(part, depth + 1) for key, part in value.items()}
            with contextlib.suppress(Exception):  # It may be read-only.
                (same_kind := copy.copy(value)).update(parts)
                return same_kind
        is_record = dataclasses.is_dataclass(value) and hasattr(value, "__dict__")
        if is_record and not isinstance(value, type) and id(value) not in self._copies:
            vars(record := copy.copy(value)).update(self.copy(vars(value), depth))
            return record
        if self._is_foreseen or self._has_room_for(value):
            # What can't be copied, such as an open file, is shared.
            with contextlib.suppress(Exception), _CloningTensors():
                return copy.deepcopy(value, self._copies)
        return value

    def _has_room_for(self, value: Any) -> bool:
        if not isinstance(value, np.ndarray | torch.Tensor):
            return False
        self._bytes += value.itemsize * (
            value.size if isinstance(value, np.ndarray) else value.numel()
        )
        return self._bytes <= _MAX_UNFORESEEN_BYTES


class _CloningTensors(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """A deep copy of a row would copy the whole tensor that it is a view of."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0].clone() if func is torch.Tensor.__deepcopy__ else func(*args, **kwargs or {})
