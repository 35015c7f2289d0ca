"""A dataset's first examples, for a notebook or a terminal."""

import contextlib
import html
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from feedline._base import nests
from feedline._base.error import Error
from feedline._base.tensors import Array, RaggedTensor, SparseTensor
from feedline._client import inspection, overlays, thumbnails
from feedline._client.client import Client
from feedline._spec.dataset import Dataset
from feedline._spec.sources import from_tensors
from feedline._trace.image_functions import decode_image
from feedline.v1.service_pb2 import PlanNode
from feedline.v1.tensor_pb2 import TensorRole

_MAX_CHARACTERS = 1000
_MAX_NUMBERS = 24
_CELL = "text-align: left; vertical-align: top; white-space: pre-wrap; overflow-wrap: anywhere"

_Pictures = dict[str, Array | None]
_MAKERS: dict[int, Callable[[Array], Array | None]] = {
    TensorRole.MASK: thumbnails.of_mask,
    TensorRole.CLIP: thumbnails.of_clip,
}


class Preview:
    """`rows` has a dict for each example, from the name of each column to its value.

    `pictures` has one too, with the pixels that a notebook shows in place of some of the values.
    None there stands for a value that is no image, whatever its shape.
    """

    def __init__(self, rows: Sequence[dict[str, Any]], pictures: Sequence[_Pictures]) -> None:
        self.rows = rows
        self.pictures = pictures

    def __repr__(self) -> str:
        lines = [
            f"{number}: " + ", ".join(_labelled(name, value) for name, value in row.items())
            for number, row in enumerate(self.rows)
        ]
        return "\n".join(lines) or "The dataset is empty."

    def _repr_html_(self) -> str:
        if not self.rows:
            return f"<p>{self!r}</p>"
        head = "".join(f'<th style="{_CELL}">{html.escape(name)}</th>' for name in self.rows[0])
        body = "".join(
            f"<tr><th>{number}</th>"
            + "".join(
                f'<td style="{_CELL}">{_as_html(name, value, pictures)}</td>'
                for name, value in row.items()
            )
            + "</tr>"
            for number, (row, pictures) in enumerate(zip(self.rows, self.pictures, strict=True))
        )
        # The classes keep a notebook from reading dollar signs as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead><tr><th></th>{head}</tr></thead><tbody>{body}</tbody></table>"
        )


def make(client: Client, dataset: Dataset, count: int) -> Preview:
    with client.stream(dataset.take(count)) as stream:
        description = stream.description.proto
        elements: Iterator[dict[str, Any]] = (dict(_columns(element, "")) for element in stream)
        if _is_batched(description.plan):
            elements = itertools.chain.from_iterable(map(_unbatched, elements))
        rows = list(itertools.islice(elements, count))
    roles = [leaf.role for leaf in description.element_spec.leaves]
    pictures = [_draw(client, row, dict(zip(row, roles, strict=False))) for row in rows]
    classes = [node.classes for node in description.plan if node.classes]
    for row in rows:
        label = row.get("label")
        if len(classes) == 1 and isinstance(label, np.integer) and 0 <= label < len(classes[0]):
            row.setdefault("class", classes[0][label])
        for name in [name for name in row if name.split(".")[-1] == "labels"][:1]:
            if len(classes) == 1 and isinstance(row[name], np.ndarray) and row[name].ndim == 1:
                names = map(dict(enumerate(classes[0])).get, row[name].tolist())
                row.setdefault("classes", b", ".join(filter(None, names)))
    if len(description.tokenizers) == 1:
        _add_texts(client, rows, description.tokenizers[0])
    return Preview(rows, pictures)


def _draw(client: Client, row: dict[str, Any], roles: Mapping[str, int]) -> _Pictures:
    """The pictures of an example's clips and masks, and of the images that have targets."""
    arrays = {name: value for name, value in row.items() if isinstance(value, np.ndarray)}
    pictures = {
        name: _MAKERS[role](arrays[name]) if role in _MAKERS else None
        for name, role in roles.items()
        if role and name in arrays
    }
    targets = [name for name in arrays if roles[name] in overlays.ROLES]
    plain = {name: value for name, value in row.items() if targets and not roles[name]}
    images = _find_images(client, plain)
    for name, pixels in images.items():
        own = [one for one in targets if name in overlays.owners(one, roles, list(images))]
        if own:
            pictures[name] = thumbnails.annotated(pixels, [(roles[one], row[one]) for one in own])
    return pictures


def _find_images(client: Client, values: dict[str, Any]) -> dict[str, Array]:
    """Only if no value has pixels does the daemon decode those that are files."""
    found = {name: thumbnails.pixels_of(value) for name, value in values.items()}
    images = {name: pixels for name, pixels in found.items() if pixels is not None}
    for name in (
        [] if images else [name for name in values if thumbnails.kind_of_file(values[name])]
    ):
        # A damaged file is still shown, as far as the browser can.
        with contextlib.suppress(Error):
            (images[name],) = client.stream(from_tensors(values[name]).map(decode_image))
    return images


def _add_texts(client: Client, rows: Sequence[dict[str, Any]], tokenizer: str) -> None:
    for row in rows:
        for name in [name for name in row if name in ("", "0", *inspection.TOKEN_KEYS)][:1]:
            tokens = row[name]
            if isinstance(tokens, np.ndarray) and tokens.ndim == 1 and tokens.dtype.kind in "iu":
                texts = inspection.texts_of(tokens, None, tokenizer) if len(tokens) else None
                row["decoded"] = next(client.stream(texts))[0] if texts else b""


def _columns(nest: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(nest, dict | tuple):
        yield name, nest
        return
    keys = nest if isinstance(nest, dict) else getattr(nest, "_fields", range(len(nest)))
    for key, item in zip(keys, nest.values() if isinstance(nest, dict) else nest, strict=True):
        yield from _columns(item, f"{name}.{key}" if name else str(key))


def _is_batched(plan: Sequence[PlanNode]) -> bool:
    node = plan[-1]
    while "batch" not in node.op and node.inputs:
        node = plan[node.inputs[-1]]
    return "batch" in node.op and node.op != "unbatch"


def _unbatched(batch: dict[str, Any]) -> list[dict[str, Any]]:
    """Left whole if a map has given it a column with no batch axis."""
    columns = nests.map_leaves(_rows_of, batch)
    if any(rows is None for rows in columns.values()) or len(set(map(len, columns.values()))) != 1:
        return [batch]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _rows_of(leaf: Any) -> Any:
    if isinstance(leaf, RaggedTensor):
        return [_ragged_row(leaf, row) for row in range(len(leaf))]
    if isinstance(leaf, SparseTensor):
        return leaf.to_dense()
    return leaf if isinstance(leaf, np.ndarray) and leaf.ndim else None


def _ragged_row(leaf: RaggedTensor, row: int) -> Array | RaggedTensor:
    """An array, unless the row is itself ragged."""
    begin, end = row, row + 1
    levels = []
    for splits in leaf.row_splits:
        levels.append(splits[begin : end + 1] - splits[begin])
        begin, end = splits[begin], splits[end]
    values = leaf.flat_values[begin:end]
    lengths = [set(np.diff(splits).tolist()) or {0} for splits in levels]
    if any(len(own) > 1 for own in lengths):
        return RaggedTensor(values, tuple(levels[1:]))
    return values.reshape(*(own.pop() for own in lengths), *values.shape[1:])


def _as_html(name: str, value: Any, pictures: _Pictures) -> str:
    if (picture := pictures.get(name)) is not None:
        # It is small already, but a notebook would squeeze it to fit the table.
        style = "max-width: none; min-height: 48px"
        return _image_tag(thumbnails.png_address(picture), value, style)
    if name in pictures or (address := thumbnails.data_address(value)) is None:
        return html.escape(_as_text(value))
    style = f"max-width: {thumbnails.SIZE}px; max-height: {thumbnails.SIZE}px; min-height: 48px"
    return _image_tag(address, value, style)


def _image_tag(address: str, value: Any, style: str) -> str:
    return f'<img src="{address}" title="{html.escape(_summary(value))}" style="{style}">'


def _labelled(name: str, value: Any) -> str:
    text = _as_text(value)
    # Quoting also keeps control characters from the terminal.
    shown = repr(text) if isinstance(value, bytes) and _decoded(value) is not None else text
    return f"{name}={shown}" if name else shown


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        text = _decoded(value)
    elif isinstance(value, RaggedTensor):
        text = str(value.to_list())
    elif isinstance(value, SparseTensor):
        text = f"sparse {value.dense_shape.tolist()} with {_as_text(value.values)}"
    elif isinstance(value, np.ndarray) and thumbnails.pixels_of(value) is None:
        values = np.array2string(value, 10**6, 4, separator=", ", threshold=_MAX_NUMBERS)
        text = values.replace("\n", "")
        text += f" ({_summary(value)})" if value.size > _MAX_NUMBERS else ""
    else:
        text = None if isinstance(value, np.ndarray) else str(value)
    if text is None:
        return f"<{_summary(value)}>"
    more = len(text) - _MAX_CHARACTERS
    return text if more <= 0 else f"{text[:_MAX_CHARACTERS]}... ({more} more characters)"


def _decoded(value: bytes) -> str | None:
    try:
        return None if b"\0" in value else value.decode()
    except UnicodeError:
        return None


def _summary(value: Any) -> str:
    return f"{len(value)} bytes" if isinstance(value, bytes) else f"{value.dtype} {[*value.shape]}"
