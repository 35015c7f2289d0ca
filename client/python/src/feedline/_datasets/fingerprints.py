"""Fingerprints of Python values, which are the same in every process and on every machine."""

import collections
import contextlib
import hashlib
import itertools
import os
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

# Of a long table or array, only this many evenly spaced rows or numbers count.
_MAX_SAMPLES = 4096
_MAX_DEPTH = 6

# By a dataset's id: its length and its fingerprint. Reading a dataset may fill its caches and
# counters, so it is looked at only once.
_known: dict[int, tuple[int, int]] = {}


def of_values(*values: Any) -> int:
    """Never 0. Objects of unknown classes count only by the class's name."""
    digest = hashlib.blake2b(digest_size=8)
    for piece in _without_roots(list(_pieces(values, _MAX_SAMPLES * len(values), 0))):
        digest.update(piece if isinstance(piece, bytes) else repr(piece).encode(errors="replace"))
    return int.from_bytes(digest.digest(), "little") or 1


def seed_of(*values: Any) -> int:
    """Leaves room in an int64 to count up from it."""
    return of_values(*values) >> 2


def of_dataset(dataset: Any) -> int:
    """Covers the tables that it holds, such as file names and labels, and reads no example."""
    size = len(dataset)
    if id(dataset) in _known and _known[id(dataset)][0] == size:
        return _known[id(dataset)][1]
    fingerprint = of_values(size, *sorted({of_values(table) for table in _tables(dataset, 0)}))
    with contextlib.suppress(TypeError):  # A list takes no weak reference.
        weakref.finalize(dataset, _known.pop, id(dataset), None)
        _known[id(dataset)] = size, fingerprint
    return fingerprint


def _tables(dataset: Any, depth: int) -> Iterator[Any]:
    """What has a row for each example, in the dataset and in those that it wraps."""
    size = _length(dataset)
    if (rows := _rows(dataset)) is not None:
        yield rows
        return
    held = list(getattr(dataset, "__dict__", {}).values())
    for part in list(held):
        if isinstance(part, Mapping | list | tuple) and len(part) <= _MAX_SAMPLES:
            inner = part.values() if isinstance(part, Mapping) else part
            # Columns, or the parts of a ConcatDataset.
            held += [x for x in inner if _is_dataset(x) or _length(x) == size != len(part)]
            held += [x for x in inner if isinstance(x, torch.Tensor) and type(part) is tuple]
    for part in held:
        if _is_dataset(part):
            if depth < _MAX_DEPTH:
                yield from _tables(part, depth + 1)
        elif _length(part) == size and (rows := _rows(part)) is not None:
            yield rows


def _is_dataset(value: Any) -> bool:
    return isinstance(value, torch.utils.data.Dataset) or _is_hugging_face(value)


def _is_hugging_face(value: Any) -> bool:
    return type(value).__module__ == "datasets.arrow_dataset" and hasattr(value, "with_format")


def _length(value: Any) -> int | None:
    if isinstance(value, str | bytes):
        return None
    try:
        return len(value)
    except Exception:
        return None


def _rows(table: Any) -> Any:
    """None unless it is a table of data."""
    if _is_hugging_face(table):
        places = np.linspace(0, len(table) - 1, min(len(table), 16), dtype=int).tolist()
        return table.with_format("arrow")[places].to_pylist()
    if type(table).__module__.startswith("pandas") and hasattr(table, "iloc"):
        return table.iloc[:: _stride(len(table))].to_numpy()
    if isinstance(table, torch.Tensor):
        # A shared tensor may be a cache or a counter, which workers write to.
        return None if table.device.type == "cpu" and table.is_shared() else table
    if isinstance(table, list | tuple):
        return None if any(row is None for row in table[:: _stride(len(table))]) else table
    return table if isinstance(table, range) or type(table) is np.ndarray else None


def _stride(size: int, samples: int = _MAX_SAMPLES) -> int:
    return max(-(-size // samples), 1)


def _pieces(value: Any, samples: int, depth: int) -> Iterator[Any]:
    """The parts of a value share its number of samples, but each gets a few."""
    if type(value) in (bool, int):
        yield value
    elif isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_nested:
        count = 0 if value.is_meta or value.is_quantized else value.numel()
        places = torch.arange(0, count, _stride(count, samples), device=value.device)
        yield tuple(value.shape), value.detach().take(places).tolist() if count else []
    elif isinstance(value, np.ndarray) and value.dtype.kind in "OUS":
        yield from _pieces(value.flat[:: _stride(value.size, samples)].tolist(), samples, depth + 1)
    elif isinstance(value, np.ndarray):
        yield value.shape
        yield value.flat[:: _stride(value.size, samples)].tobytes()
    elif isinstance(value, str | os.PathLike):
        yield os.fspath(value)
    elif isinstance(value, np.generic):
        yield value.item()
    elif isinstance(value, bytes | int | float | range | None):
        yield value
    elif depth > _MAX_DEPTH or not isinstance(value, Mapping | list | tuple):
        yield type(value).__name__
    else:
        yield len(value)
        each = max(samples // max(len(value), 1), 8 if depth < 3 else 2)
        items = list(itertools.islice(_items(value), 0, None, _stride(len(value), samples)))
        if set(map(type, items)) == {int}:
            # The same digest in a tenth of the time. A sampler's order is taken for each epoch.
            yield "".join(map(repr, items)).encode()
        else:
            for item in items:
                yield from _pieces(item, each, depth + 1)


def _without_roots(pieces: list[Any]) -> list[Any]:
    """A copy of the data in another folder is the same data. So paths lose the folder that all with
    their extension share."""
    by_extension = collections.defaultdict(list)
    for number, piece in enumerate(pieces):
        if isinstance(piece, str) and "/" in piece and (piece[0] == "/" or " " not in piece):
            by_extension[os.path.splitext(piece)[1]].append(number)
    for numbers in by_extension.values():
        paths = [pieces[number].split("/") for number in numbers]
        shared = zip(*(path[:-1] for path in paths), strict=False)
        root = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, shared)))
        for number, path in zip(numbers, paths, strict=True):
            pieces[number] = "/".join(path[root:])
    return pieces


def _items(value: Any) -> Any:
    return value.items() if isinstance(value, Mapping) else value
