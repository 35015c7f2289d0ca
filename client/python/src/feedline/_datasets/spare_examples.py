"""Copies examples for a second call of a collate_fn, whose first call may change them."""

import collections
import contextlib
import copy
from typing import Any

import torch

from feedline._base import random_generators


def spare_for(collate: Any, examples: Any) -> Any:
    """Arrays take much memory, so they are copied only if a second call can be foreseen."""
    found = random_generators.find([collate])
    if found.generators or found.may_grow:
        with contextlib.suppress(Exception), _CloningTensors():
            return copy.deepcopy(examples)
    return list(map(_shallow, examples)) if type(examples) is list else _shallow(examples)


def _shallow(example: Any) -> Any:
    is_container = isinstance(example, dict | list | collections.UserDict)
    return copy.copy(example) if is_container else example


class _CloningTensors(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """A deep copy of a row would copy the whole tensor that it is a view of."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0].clone() if func is torch.Tensor.__deepcopy__ else func(*args, **kwargs or {})
