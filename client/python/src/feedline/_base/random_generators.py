"""Finds the random generators that a function can reach, without running any of its code."""

import collections
import contextlib
import dataclasses
import dis
import functools
import gc
import itertools
import random
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from feedline._base import libraries

# The search is bounded, since a function may reach a vocabulary or a whole program.
_MAX_OBJECTS = 20_000
_MAX_ITEMS = 1_000
_PLAIN = frozenset({str, bytes, int, float, bool, type(None), np.ndarray, set, frozenset, CodeType})
_PLAIN |= frozenset(np.sctypeDict.values())
_CONTAINERS = frozenset({tuple, list, dict})
# A table of plain rows is passed over at once, if it nests no deeper and has no more cells.
_MAX_TABLE_DEPTH = 4
_MAX_CELLS = 100_000
_GENERATOR_FACTORIES = frozenset({"default_rng", "Generator", "RandomState", "Random", "Compose"})

# Each object has a path, which is the same in every process.
_WithPaths = Iterable[tuple[str, Any]]


@dataclasses.dataclass
class ReachableGenerators:
    # A NumPy Generator is given as its BitGenerator. The global ones are left out.
    generators: dict[str, Any] = dataclasses.field(default_factory=dict)
    # Whether the code may make or import further ones when it runs.
    may_grow: bool = False
    # The globals and attributes that the user's code names.
    names: set[str] = dataclasses.field(default_factory=set)
    objects_visited: int = 0


def find(function: Any) -> ReachableGenerators:
    """Goes through closures, defaults, the globals that code names, attributes and containers."""
    return _ObjectWalk(function).run()


def global_generators() -> dict[str, Any]:
    """The global generators, by the name of their module."""
    found = {"random": random.random.__self__, "numpy.random": np.random.rand.__self__}  # type: ignore[attr-defined]
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        found["torch"] = generator
    return found


class _ObjectWalk:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._package = _package_of(root if type(root) is FunctionType else type(root))
        self._found = ReachableGenerators()
        self._kinds: tuple[type, ...] = (
            random.Random,
            np.random.RandomState,
            np.random.BitGenerator,
            np.random.Generator,
        )
        self._plain: frozenset[object] = _PLAIN
        if kind := getattr(torch := sys.modules.get("torch"), "Generator", None):
            self._kinds += (kind,)
            self._plain |= {getattr(torch, "Tensor", str)}

    def run(self) -> ReachableGenerators:
        # The objects are kept too, so that their ids are not reused.
        seen = {id(generator): generator for generator in global_generators().values()}
        waiting = collections.deque([("", self._root)])
        while waiting and len(seen) < _MAX_OBJECTS:
            path, item = waiting.popleft()
            if issubclass(type(item), np.random.Generator):
                item = item.bit_generator
            if id(item) in seen:
                continue
            seen[id(item)] = item
            if not issubclass(type(item), self._kinds):
                waiting.extend(
                    part for part in self._parts(path, item) if type(part[1]) not in self._plain
                )
            elif not isinstance(item, random.SystemRandom):
                self._found.generators[path] = item
        self._found.objects_visited += len(seen)
        return self._found

    def _parts(self, path: str, item: Any) -> _WithPaths:
        kind = type(item)
        if kind in _CONTAINERS and self._is_table(item):
            return ()
        if kind is FunctionType:
            return self._parts_of_function(path, item)
        if issubclass(kind, ModuleType) or (
            _is_library_internal(kind) and kind is not np.vectorize
        ):
            return ()
        if issubclass(kind, type):
            if not self._is_users(item):
                return ()
            name = f"{item.__module__}.{item.__qualname__}"
            return [*_keyed(name, vars(item).items()), *_numbered(name, item.__bases__)]
        own: Any = None
        with contextlib.suppress(Exception):
            own = object.__getattribute__(item, "__dict__")
        parts = _keyed(path, own.items()) if type(own) is dict else []
        if issubclass(kind, dict):
            return parts + _keyed(path, dict.items(item))
        if kind is list or kind is tuple:
            return _numbered(path, item)
        # This finds the class, slots, and what a method, a partial or a cache holds.
        return parts + _numbered(path, (x for x in gc.get_referents(item) if x is not own))

    def _is_table(self, container: Any) -> bool:
        """Whether it holds only plain data. A walk through a dataset's rows takes milliseconds."""
        values = container.values() if type(container) is dict else container
        cells = list(itertools.islice(values, _MAX_ITEMS))
        for _ in range(_MAX_TABLE_DEPTH):
            kinds = set(map(type, cells)) - self._plain
            if not kinds or kinds - _CONTAINERS:
                return not kinds
            rows = [cell for cell in cells if type(cell) in kinds]
            if sum(map(len, rows)) > _MAX_CELLS:
                break
            cells = gc.get_referents(*rows)
            self._found.objects_visited += len(rows)
        return False

    def _parts_of_function(self, path: str, function: Any) -> Iterator[tuple[str, Any]]:
        code = function.__code__
        names, imports = _names_in(code)
        is_users = self._is_users(function)
        held = [
            *_keyed(path, vars(function).items()),
            *_keyed(path, (function.__kwdefaults__ or {}).items()),
            *_numbered(path, function.__defaults__ or ()),
        ]
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # It is not set yet.
                held.append((f"{path}.{name}", cell.cell_contents))
        yield from held

        spaces = [function.__globals__]
        spaces += [vars(item) for _, item in held if type(item) is ModuleType]
        if is_users:
            package = function.__globals__.get("__package__")
            modules = [sys.modules.get(x) or sys.modules.get(f"{package}.{x}") for x in imports]
            spaces += [vars(module) for module in modules if type(module) is ModuleType]
            self._found.names.update(names)
            self._found.may_grow |= None in modules or not _GENERATOR_FACTORIES.isdisjoint(names)
        # Any name in the code may be an attribute of any module that it has.
        for space in spaces:
            for name in names:
                item = space.get(name)
                if type(item) is ModuleType:
                    if is_users and not any(vars(item) is other for other in spaces):
                        spaces.append(vars(item))
                elif item is not None and (is_users or issubclass(type(item), self._kinds)):
                    yield f"{space.get('__name__')}.{name}", item

    def _is_users(self, item: Any) -> bool:
        """Whether a function or class is the user's, or in the package where the walk began."""
        if type(item) is FunctionType:
            path = item.__code__.co_filename
        else:
            module = sys.modules.get(str(item.__module__))
            path = getattr(module, "__file__", None) or ""
            if not path:
                return str(item.__module__) not in sys.builtin_module_names
        is_own = libraries.is_installed(path) and _package_of(item) == self._package
        return not libraries.is_library(path) or (is_own and not libraries.is_feedline(path))


def _is_library_internal(kind: type) -> bool:
    """Whether its instances hold nothing of the user's, and lead only to a library's insides."""
    return _package_of(kind) in ("feedline", "numpy") or kind.__name__.startswith("cython_function")


def _package_of(item: Any) -> str:
    return str(getattr(item, "__module__", "")).partition(".")[0]


def _keyed(path: str, items: Iterable[tuple[Any, Any]]) -> list[tuple[str, Any]]:
    return [
        (f"{path}.{key if isinstance(key, str | bytes | int | np.integer) else number!r}", item)
        for number, (key, item) in enumerate(list(itertools.islice(items, _MAX_ITEMS)))
        if type(item) not in _PLAIN
    ]


def _numbered(path: str, items: Iterable[Any]) -> list[tuple[str, Any]]:
    return _keyed(path, enumerate(items))


@functools.lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> tuple[list[str], list[str]]:
    """Its globals and attributes, and the modules that it imports. Inner functions count too."""
    names = list(code.co_names)
    imports = []
    if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
        imports = [
            step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"
        ]
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            names += _names_in(inner)[0]
            imports += _names_in(inner)[1]
    return list(dict.fromkeys(names)), imports
