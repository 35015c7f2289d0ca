"""Tuples, named tuples and dicts, to and from a flat list of leaves."""

import collections
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from google.protobuf import message

from feedline._base.error import invalid
from feedline.tfcompat.graph_pb2 import StructuredValue
from feedline.v1.tensor_pb2 import Structure

Packer = Callable[[Sequence[Any]], Any]

# So that batches come back in the user's own classes.
_named_tuples: dict[tuple[str, tuple[str, ...]], Any] = {}


# A dict whose keys the daemon infers from the data.
OPEN = Structure(kind=Structure.DICT, type_name="open")


def is_open(structure: Structure) -> bool:
    """Whether it holds such a dict anywhere."""
    return structure == OPEN or any(map(is_open, structure.items))


def flatten(nest: Any) -> tuple[Structure, list[Any]]:
    """Lists are leaves, as in tf.data. Dicts go by sorted key."""
    if isinstance(nest, Mapping):
        if not all(isinstance(key, str) for key in nest):
            raise invalid(f"a dict's keys must be strings, not {list(nest)!r}")
        structure = Structure(kind=Structure.DICT, keys=sorted(nest))
        items = [nest[key] for key in structure.keys]
    elif isinstance(nest, tuple):
        structure = Structure(kind=Structure.TUPLE)
        items = list(nest)
        if fields := getattr(nest, "_fields", None):
            structure = Structure(
                kind=Structure.NAMED_TUPLE, keys=fields, type_name=type(nest).__name__
            )
            _named_tuples[structure.type_name, fields] = type(nest)
    else:
        return Structure(), [nest]
    leaves = []
    for item in items:
        item_structure, item_leaves = flatten(item)
        structure.items.append(item_structure)
        leaves += item_leaves
    return structure, leaves


def map_leaves(function: Callable[[Any], Any], nest: Any) -> Any:
    if isinstance(nest, dict):
        return {key: map_leaves(function, item) for key, item in nest.items()}
    if isinstance(nest, tuple):
        return getattr(nest, "_make", tuple)([map_leaves(function, item) for item in nest])
    return function(nest)


def from_element_spec(serialized: bytes) -> Structure:
    """The nesting of a serialized tensorflow.StructuredValue."""

    def nest(value: StructuredValue) -> Structure:
        match value.WhichOneof("kind"):
            case "tuple":
                return Structure(kind=Structure.TUPLE, items=map(nest, value.tuple.items))
            case "dict":
                keys = sorted(value.dict.items)
                return Structure(
                    kind=Structure.DICT,
                    keys=keys,
                    items=[nest(value.dict.items[key]) for key in keys],
                )
            case "named_tuple":
                fields = value.named_tuple.fields
                return Structure(
                    kind=Structure.NAMED_TUPLE,
                    type_name=value.named_tuple.name,
                    keys=[field.name for field in fields],
                    items=[nest(field.value) for field in fields],
                )
            case _:
                return Structure()

    try:
        return nest(StructuredValue.FromString(serialized))
    except message.DecodeError:
        raise invalid("element_spec is not a tensorflow.StructuredValue") from None


def items_of(structure: Structure) -> Sequence[Structure]:
    """A spec may leave out items that are all leaves."""
    return structure.items or [Structure()] * len(structure.keys)


def per_leaf(given: Any, structure: Any, what: str) -> list[Any]:
    """The part of `given` at each leaf. A part that is not nested stands for all leaves beneath."""
    if structure.kind == structure.LEAF:
        return [given]
    items = items_of(structure)
    if isinstance(given, dict) and sorted(given) == list(structure.keys):
        parts = [given[key] for key in structure.keys]
    elif isinstance(given, tuple) and len(given) == len(items) and structure.kind != structure.DICT:
        parts = list(given)
    elif isinstance(given, dict | tuple):
        raise invalid(f"{what} must nest as the elements do")
    else:
        parts = [given] * len(items)
    return [
        leaf for part, item in zip(parts, items, strict=True) for leaf in per_leaf(part, item, what)
    ]


def count_leaves(structure: Structure) -> int:
    return 1 if structure.kind == Structure.LEAF else sum(map(count_leaves, items_of(structure)))


def flat(leaves: int, *, always_tuple: bool = False) -> Structure:
    if leaves == 1 and not always_tuple:
        return Structure()
    return Structure(kind=Structure.TUPLE, items=[Structure()] * leaves)


def replace_leaves(structure: Structure, subtrees: Iterator[Structure]) -> Structure:
    """Replaces each leaf with the next subtree."""
    if structure.kind == Structure.LEAF:
        return next(subtrees, structure)
    items = [replace_leaves(item, subtrees) for item in items_of(structure)]
    return Structure(
        kind=structure.kind, keys=structure.keys, type_name=structure.type_name, items=items
    )


def packer(structure: Structure, first: int = 0) -> Packer:
    """Returns a function from leaves to their nest. Made once, since it runs for every batch."""
    if structure.kind == Structure.LEAF:
        return operator.itemgetter(first)
    items = []
    for item in items_of(structure):
        items.append(packer(item, first))
        first += count_leaves(item)
    keys = tuple(structure.keys)
    if structure.kind == Structure.DICT:
        keyed = list(zip(keys, items, strict=False))
        return lambda leaves: {key: item(leaves) for key, item in keyed}
    make = (
        _named_tuple(structure.type_name, keys)._make
        if structure.kind == Structure.NAMED_TUPLE
        else tuple
    )
    if all(item.kind == Structure.LEAF for item in items_of(structure)):
        begin = first - len(items)
        return lambda leaves: make(leaves[begin:first])
    return lambda leaves: make([item(leaves) for item in items])


def _named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    if (name, fields) not in _named_tuples:
        class_name = name if name.isidentifier() else "Element"
        _named_tuples[name, fields] = collections.namedtuple(class_name, fields, rename=True)
    return _named_tuples[name, fields]
