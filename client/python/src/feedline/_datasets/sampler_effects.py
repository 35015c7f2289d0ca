"""Refuses a sampler that steers its dataset as it goes, such as by setting an image size.

The order is drawn before any of it is read, so only the last such setting would take effect.
"""

import dis
import functools
import itertools
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from feedline._base.error import Error

# Settings are looked for down to this depth, and in lists and dicts of at most this size.
_MAX_DEPTH = 4
_MAX_PARTS = 64
_MAX_SETTING_PARTS = 4


# An object's attributes, and the name of one.
Place = tuple[dict[str, Any], str]


def settable(dataset: Any, samplers: list[Any]) -> list[Place]:
    """Only what the samplers' code can set counts. A dataset that they read may change too."""
    kinds = [type(own) for own in samplers if not type(own).__module__.startswith("torch.")]
    methods = [method for kind in kinds for method in _methods(kind)]
    if not methods:
        return []
    set_directly = frozenset().union(*map(_stored_by, methods))
    setters = {name for x in methods for name in x.__code__.co_names if name.startswith("set")}
    places = []
    for owner, attributes in _near(dataset, {*map(id, samplers)}, 0):
        called = _methods(type(owner)) if setters else []
        names = set_directly.union(*(_stored_by(x) for x in called if x.__name__ in setters))
        places += [(attributes, name) for name in names]
    return places


def drawn(items: Iterator[Any], places: list[Place]) -> list[Any]:
    """Up to its first item, a sampler may prepare the epoch."""
    taken = list(itertools.islice(items, 1))
    settings = [
        (attributes, name, attributes[name])
        for attributes, name in places
        if name in attributes and _is_setting(attributes[name])
    ]
    for item in items if settings else ():
        _refuse_changed(settings)
        taken.append(item)
    taken += items
    _refuse_changed(settings)
    return taken


def _refuse_changed(settings: list[tuple[dict[str, Any], str, Any]]) -> None:
    for attributes, name, value in settings:
        if (now := attributes.get(name)) is not value and _is_setting(now) and now != value:
            raise Error(
                "FAILED_PRECONDITION",
                f"the sampler changes the dataset's `{name}` after its first index, but the whole "
                "order is drawn before any example is read. Set it before the first index, or "
                "yield it with each, as in (index, value), and take that apart in __getitem__",
            )


def _near(item: Any, seen: set[int], depth: int) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The dataset, what it wraps, its transforms and its options, each with its attributes."""
    if id(item) in seen or depth > _MAX_DEPTH or isinstance(item, type):
        return
    seen.add(id(item))
    parts = item if type(item) in (dict, list, tuple) else getattr(item, "__dict__", ())
    if type(parts) not in (dict, list, tuple) or (depth and len(parts) > _MAX_PARTS):
        return
    if type(parts) is dict:
        yield item, parts
    for part in itertools.islice(parts.values() if type(parts) is dict else parts, _MAX_PARTS):
        yield from _near(part, seen, depth + 1)


def _methods(kind: type) -> list[FunctionType]:
    members = (member for base in kind.__mro__ for member in vars(base).values())
    return [x for x in members if type(x) is FunctionType and x.__name__ != "__init__"]


@functools.lru_cache(maxsize=1024)
def _stored_by(function: FunctionType) -> frozenset[str]:
    """The attributes that it sets, and the keys that it names."""
    return frozenset(
        step.argval
        for step in dis.get_instructions(function)
        if step.opname in ("STORE_ATTR", "LOAD_CONST") and isinstance(step.argval, str)
    )


def _is_setting(value: Any) -> bool:
    parts = value if type(value) in (tuple, list) and len(value) <= _MAX_SETTING_PARTS else [value]
    return all(isinstance(part, int | float | str | None) for part in parts)
