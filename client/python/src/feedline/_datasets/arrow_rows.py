"""Reads the rows of a Hugging Face Dataset straight from its Arrow arrays."""

import bisect
import itertools
import sys
from collections.abc import Callable
from typing import Any

# Each chunk that has been read keeps some views, so a larger table is left to the dataset.
_MAX_CHUNKS = 2048
_NUMBERS = {f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}
_NUMBERS |= {"float32", "float64"}
_SCALARS = _NUMBERS | {"bool", "string", "large_string"}

_Cell = Callable[[int], Any]


class ArrowRows:
    """Gives what `__getitems__` would, and draws no random numbers."""

    @classmethod
    def of(cls, dataset: Any) -> "ArrowRows | None":
        """None unless the dataset has no format, and only numbers, strings and lists of numbers."""
        kind = getattr(sys.modules.get("datasets"), "Dataset", None)
        if type(dataset) is not kind or not _has_no_format(dataset):
            return None
        columns = dataset.data.columns
        if not columns or any(column.num_chunks > _MAX_CHUNKS for column in columns):
            return None
        return cls(dataset) if all(map(_is_plain, dataset.features.values())) else None

    def __init__(self, dataset: Any) -> None:
        self._dataset, self._size = dataset, len(dataset)
        self._chunks = [chunk for chunk in dataset.data.to_batches() if len(chunk)]
        self._starts = [0, *itertools.accumulate(map(len, self._chunks))]
        self._cells: dict[int, list[tuple[str, _Cell]]] = {}
        # What `shuffle`, `select` or `filter` has chosen.
        self._chosen = None if dataset._indices is None else dataset._indices.column(0)

    def read(self, indices: list[Any]) -> list[dict[str, Any]] | None:
        """None if the dataset must answer, as for an index that is out of range."""
        if set(map(type, indices)) != {int} or not 0 <= min(indices) <= max(indices) < self._size:
            return None
        if not _has_no_format(self._dataset):
            return None
        if self._chosen is not None:
            indices = [self._chosen[index].as_py() for index in indices]
        rows, starts = [], self._starts
        for index in indices:
            number = bisect.bisect(starts, index) - 1
            cells, row = self._cells.get(number) or self._open(number), index - starts[number]
            rows.append({name: cell(row) for name, cell in cells})
        return rows

    def _open(self, number: int) -> list[tuple[str, _Cell]]:
        chunk = self._chunks[number]
        self._cells[number] = list(zip(chunk.schema.names, map(_cell, chunk.columns), strict=True))
        return self._cells[number]


def _has_no_format(dataset: Any) -> bool:
    shown = dataset._format_columns
    return dataset._format_type is None and (shown is None or shown == dataset.column_names)


def _is_plain(feature: Any) -> bool:
    if type(feature).__name__ in ("List", "LargeList", "Sequence"):
        return _dtype(feature.feature) in _NUMBERS
    return _dtype(feature) in _SCALARS


def _dtype(feature: Any) -> str | None:
    return feature.dtype if type(feature).__name__ in ("Value", "ClassLabel") else None


def _cell(array: Any) -> _Cell:
    """NumPy makes Python's numbers faster than Arrow does."""
    if not hasattr(array, "offsets") or array.null_count or array.values.null_count:
        return lambda row: array[row].as_py()
    values, offsets = array.values.to_numpy(), array.offsets.to_numpy().data
    return lambda row: values[offsets[row] : offsets[row + 1]].tolist()
