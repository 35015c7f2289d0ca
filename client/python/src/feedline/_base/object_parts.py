"""Tells which objects an object leads to, without running any of its code."""

import contextlib
import dis
import functools
import gc
import itertools
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from feedline._base import libraries

# Each object has a path, which is the same in every process.
WithPaths = Iterable[tuple[str, Any]]

_PLAIN = frozenset({str, bytes, int, float, bool, type(None), set, frozenset, CodeType})
_PLAIN |= frozenset(np.sctypeDict.values())
_CONTAINERS = frozenset({tuple, list, dict})
_MAX_ATTRIBUTES = 1_000
_MAX_ROWS = 20_000
# A table is taken to be plain data if so many rows at each end are, down to that depth.
_SAMPLE_ROWS = 1_000
_MAX_SAMPLE_DEPTH = 4
_MAX_SAMPLE_CELLS = 200_000
_MAX_HELD = 256
_GENERATOR_FACTORIES = frozenset({"default_rng", "Generator", "RandomState", "Random", "Compose"})


def plain_kinds() -> frozenset[object]:
    """Their instances lead nowhere."""
    return _PLAIN | {getattr(sys.modules.get("torch"), "Tensor", str)}


def size_of(item: Any) -> int:
    """The number of a container's rows, and 0 for anything else."""
    kind = type(item)
    if kind is list or kind is tuple:
        return len(item)
    if kind is np.ndarray:
        return item.size if item.dtype.kind == "O" else 0
    return dict.__len__(item) if issubclass(kind, dict) else 0


def rows_of(path: str, container: Any, plain: frozenset[object]) -> WithPaths:
    if isinstance(container, dict):
        return _keyed(path, dict.items(container), plain, _MAX_ROWS)
    rows = container.flat if type(container) is np.ndarray else container
    numbered = zip(range(_MAX_ROWS), rows, strict=False)
    return ((f"{path}.{number}", row) for number, row in numbered if type(row) not in plain)


class Parts:
    """Also notes what it learns of the user's code.

    Attributes:
        names: The globals and attributes that the code names.
        may_grow: The code may make or import generators when it runs.
        variables: The dicts and cells in which the latest object keeps its variables.
    """

    def __init__(self, root: Any, wanted: tuple[type, ...], plain: frozenset[object]) -> None:
        """Of a library's globals, only those of the `wanted` kinds count."""
        self._package = _package_of(root if type(root) is FunctionType else type(root))
        self._wanted, self._plain = wanted, plain
        self.names: set[str] = set()
        self.may_grow = False
        self.variables: list[Any] = []

    def of(self, path: str, item: Any) -> WithPaths:
        """All but a container's rows."""
        kind, plain = type(item), self._plain
        self.variables = []
        if kind is FunctionType:
            return [part for part in self._of_function(path, item) if type(part[1]) not in plain]
        if kind in _CONTAINERS or issubclass(kind, ModuleType) or _is_library_internal(kind):
            return ()
        if issubclass(kind, type):
            if not self._is_users(item):
                return ()
            # A class shows only a view of its dict.
            self.variables += gc.get_referents(vars(item))
            name = f"{item.__module__}.{item.__qualname__}"
            bases = enumerate(item.__bases__)
            return [*_keyed(name, vars(item).items(), plain), *_keyed(name, bases, plain)]
        own: Any = None
        with contextlib.suppress(Exception):
            own = object.__getattribute__(item, "__dict__")
        parts: list[tuple[str, Any]] = []
        if type(own) is dict:
            self.variables.append(own)
            parts += _keyed(path, own.items(), plain)
        if not issubclass(kind, dict):
            # This finds the class, slots, and what a method, a partial or a cache holds.
            others = enumerate(x for x in gc.get_referents(item) if x is not own)
            parts += _keyed(path, others, plain)
        return parts

    def can_hold(self, item: Any) -> bool:
        """Whether code could store something in it, and it is small enough to be watched."""
        kind = type(item)
        if kind is tuple or issubclass(kind, (type, ModuleType, FunctionType, *self._wanted)):
            return False
        if size_of(item) > _MAX_HELD:
            return kind is dict and "__builtins__" in item
        return not _is_library_internal(kind) and len(gc.get_referents(item)) <= 2 * _MAX_HELD

    def plain_rows_in(self, table: Any) -> int | None:
        """How many rows were looked at, or None unless they were all plain data. A dataset's rows
        take milliseconds one by one."""
        values: Any = dict.values(table) if isinstance(table, dict) else table
        values = values.ravel("K") if type(table) is np.ndarray else values
        cells = list(itertools.islice(values, _SAMPLE_ROWS))
        cells += itertools.islice(reversed(values), min(size_of(table) - len(cells), _SAMPLE_ROWS))
        count, plain = 0, self._plain | {np.ndarray}
        for _ in range(_MAX_SAMPLE_DEPTH):
            kinds = set(map(type, cells)) - plain
            if not kinds or kinds - _CONTAINERS:
                return None if kinds else count
            rows = [cell for cell in cells if type(cell) in kinds]
            if sum(map(len, rows)) > _MAX_SAMPLE_CELLS:
                rows = rows[:: sum(map(len, rows)) // _MAX_SAMPLE_CELLS + 1]
            cells, count = gc.get_referents(*rows), count + len(rows)
        return None

    def _of_function(self, path: str, function: Any) -> Iterator[tuple[str, Any]]:
        code, plain = function.__code__, self._plain
        names, imports, sets_globals = _names_in(code)
        is_users = self._is_users(function)
        held = [
            *_keyed(path, vars(function).items(), plain),
            *_keyed(path, (function.__kwdefaults__ or {}).items(), plain),
            *_keyed(path, enumerate(function.__defaults__ or ()), plain),
        ]
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self.variables.append(cell)
            with contextlib.suppress(ValueError):  # It is not set yet.
                held.append((f"{path}.{name}", cell.cell_contents))
        yield from held

        spaces = [function.__globals__]
        spaces += [vars(item) for _, item in held if type(item) is ModuleType]
        if is_users:
            package = function.__globals__.get("__package__")
            modules = [sys.modules.get(x) or sys.modules.get(f"{package}.{x}") for x in imports]
            spaces += [vars(module) for module in modules if type(module) is ModuleType]
            self.names.update(names)
            self.may_grow |= None in modules or not _GENERATOR_FACTORIES.isdisjoint(names)
            self.variables += [function.__globals__] * sets_globals
        # Any name in the code may be an attribute of any module that it has.
        for space in spaces:
            for name in names:
                item = space.get(name)
                if type(item) is ModuleType:
                    if is_users and not any(vars(item) is other for other in spaces):
                        spaces.append(vars(item))
                elif item is not None and (is_users or issubclass(type(item), self._wanted)):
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
    is_internal = _package_of(kind) in ("feedline", "numpy") and kind is not np.vectorize
    return is_internal or kind.__name__.startswith("cython_function")


def _package_of(item: Any) -> str:
    return str(getattr(item, "__module__", "")).partition(".")[0]


def _keyed(
    path: str,
    items: Iterable[tuple[Any, Any]],
    plain: frozenset[object],
    limit: int = _MAX_ATTRIBUTES,
) -> Iterator[tuple[str, Any]]:
    # Another thread may change the container.
    for number, (key, item) in enumerate(list(itertools.islice(items, limit))):
        if type(item) not in plain:
            yield f"{path}.{key if _is_name(key) else number!r}", item


def _is_name(key: Any) -> bool:
    """A cache's order depends on what has been read, so its keys are the better names."""
    if type(key) is tuple:
        return all(map(_is_name, key))
    return isinstance(key, str | bytes | int | float | np.integer | None)


@functools.lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> tuple[list[str], list[str], bool]:
    """Its globals and attributes, the modules that it imports, and whether it sets a global. Inner
    functions count too."""
    names, imports = list(code.co_names), []
    sets_globals = dis.opmap["STORE_GLOBAL"] in code.co_code[::2]
    if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
        imports = [
            step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"
        ]
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            names += _names_in(inner)[0]
            imports += _names_in(inner)[1]
            sets_globals |= _names_in(inner)[2]
    return list(dict.fromkeys(names)), imports, sets_globals
