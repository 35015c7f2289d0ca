"""Placeholders for an element whose fields are not known yet. A function names those it uses."""

from typing import Any, NoReturn

from feedline._base import nests
from feedline._base.error import invalid
from feedline._trace import trace_errors
from feedline._trace.scopes import Scope
from feedline._trace.tracer import Value
from feedline.v1.tensor_pb2 import Structure

_ADVICE = "the daemon infers this source's fields from the data, so "


class Field(Value):
    """A tensor, or a dict of further fields. It becomes a parameter when it is first used."""

    def __init__(self, scope: Scope, path: tuple[str, ...]) -> None:
        self._scope = scope
        self._path = path

    @property
    def _name(self) -> str:  # type: ignore[override]
        if not self._path:
            raise invalid(_ADVICE + 'a function must name each that it uses, as in row["text"]')
        function, path = self._scope.function, "/".join(self._path)
        if path not in function.leaves:
            function.parameters.insert(len(function.leaves), f"x{len(function.leaves)}")
            function.leaves.append(path)
        return f"x{list(function.leaves).index(path)}"

    def __getitem__(self, key: Any) -> Value:
        if isinstance(key, str):
            return Field(self._scope, (*self._path, key))
        return super().__getitem__(key)

    def keys(self) -> NoReturn:
        raise invalid(_ADVICE + 'a function can\'t list them. Name each, as in row["text"]')

    items = values = keys

    def __repr__(self) -> str:
        return f"{trace_errors.REPR}{'/'.join(self._path)}>"


def placeholders(scope: Scope, structure: Structure) -> Any:
    fields: list[Field] = []

    def with_open_dicts_as_leaves(own: Structure, path: tuple[str, ...]) -> Structure:
        if own == nests.OPEN or own.kind == Structure.LEAF:
            fields.append(Field(scope, path))
            return Structure()
        items = [
            with_open_dicts_as_leaves(item, (*path, own.keys[i] if own.keys else str(i)))
            for i, item in enumerate(nests.items_of(own))
        ]
        return Structure(kind=own.kind, keys=own.keys, type_name=own.type_name, items=items)

    return nests.packer(with_open_dicts_as_leaves(structure, ()))(fields)


def is_whole_row(value: Any) -> bool:
    return isinstance(value, Field) and not value._path


def with_all_fields(element: Any, known: Any) -> Any:
    """Names every field of `element`. `known` nests as the daemon has found it to."""
    if isinstance(known, dict):
        return {key: with_all_fields(element[key], item) for key, item in known.items()}
    if isinstance(known, tuple):
        return getattr(known, "_make", tuple)(map(with_all_fields, element, known))
    return element


def require_known(structure: Structure, user: str) -> Structure:
    if nests.is_open(structure):
        raise invalid(_ADVICE + f"{user} needs a map before it that names them")
    return structure
