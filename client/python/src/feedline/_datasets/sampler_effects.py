"""Refuses a sampler that steers its dataset as it goes, such as by setting an image size.

The order is drawn before any of it is read, so only the last such setting would take effect.
"""

import itertools
from collections.abc import Iterator
from typing import Any

from feedline._base.error import Error

_MAX_SETTING_PARTS = 4


def refusing_changes(dataset: Any, samplers: list[Any], items: Iterator[Any]) -> Iterator[Any]:
    """Changes before the first item and after the last are allowed."""
    held = (
        part
        for sampler in samplers
        if not type(sampler).__module__.startswith("torch.")
        for part in getattr(sampler, "__dict__", {}).values()
    )
    if hasattr(dataset, "__dict__") and any(part is dataset for part in held):
        return _checked(vars(dataset), items)
    return items


def _checked(attributes: dict[str, Any], items: Iterator[Any]) -> Iterator[Any]:
    yield from itertools.islice(items, 1)
    settings = [(name, value) for name, value in attributes.items() if _is_setting(value)]
    for item in items:
        for name, value in settings:
            if (now := attributes.get(name)) is not value and _is_setting(now) and now != value:
                raise Error(
                    "FAILED_PRECONDITION",
                    f"the sampler changes the dataset's `{name}` as it goes, which could not be "
                    "resumed. Yield that value with each index, as in (index, value), and take "
                    "the pair apart in __getitem__",
                )
        yield item


def _is_setting(value: Any) -> bool:
    parts = value if type(value) in (tuple, list) and len(value) <= _MAX_SETTING_PARTS else [value]
    return all(isinstance(part, int | float | str | None) for part in parts)
