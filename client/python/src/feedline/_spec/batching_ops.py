"""Operators that group elements into batches, rows or windows, or take those apart."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from feedline._base import nests
from feedline._base.error import choice, invalid
from feedline._image.geometry import aspect_bucket
from feedline._spec import graphs, outlines
from feedline._spec.operators import (
    Integer,
    Operators,
    determinism,
    literal_or_bound,
)
from feedline._spec.outlines import Outline
from feedline._trace import (
    array_functions,
    basic_functions,
    control_flow,
    literals,
    tracer,
)
from feedline._trace.tracer import Value
from feedline.v1 import pipeline_pb2, tensor_pb2
from feedline.v1.pipeline_pb2 import Node
from feedline.v1.tensor_pb2 import Structure

if TYPE_CHECKING:
    from typing_extensions import Self


class BatchingOps(Operators):
    def batch(
        self,
        batch_size: Integer,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | str | None = None,
        name: str | None = None,
        *,
        pad_remainder: bool = False,
    ) -> Self:
        """With `deterministic=False`, a finished batch may overtake a slow one.

        With `pad_remainder` the last batch is filled up, and each is a pair: see `pad_remainder`.
        """
        if pad_remainder:
            padded = self.pad_remainder(batch_size)
            return padded.batch(batch_size, True, num_parallel_calls, deterministic, name)
        spec = pipeline_pb2.Batch(
            drop_remainder=drop_remainder,
            num_parallel_calls=num_parallel_calls,
            deterministic=determinism(deterministic),
        )
        return self._then(name, "batch", spec, batch_size=batch_size)

    def ragged_batch(
        self, batch_size: Integer, drop_remainder: bool = False, *, name: str | None = None
    ) -> Self:
        """Like `batch`, but dense leaves whose shape is not fully known become ragged."""
        spec = pipeline_pb2.Batch(drop_remainder=drop_remainder, ragged=True)
        return self._then(name, "batch", spec, batch_size=batch_size)

    def padded_batch(
        self,
        batch_size: Integer,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        name: str | None = None,
        *,
        unknown_size: Integer | None = None,
    ) -> Self:
        """A size of None or -1 is the largest in the batch, or else `unknown_size`."""
        spec = pipeline_pb2.PaddedBatch(drop_remainder=drop_remainder)
        node = graphs.node(
            name, "padded_batch", spec, batch_size=batch_size, unknown_size=unknown_size
        )
        if padded_shapes is not None:
            structure = self._known_structure("padded_shapes")
            for i, shape in enumerate(nests.per_leaf(padded_shapes, structure, "padded_shapes")):
                sizes = shape if isinstance(shape, list | tuple | np.ndarray) else [shape]
                sizes = [-1 if size is None else size for size in sizes]
                is_traced = tracer.has_values(sizes)
                node.padded_batch.padded_shapes.add(dims=[] if is_traced else sizes)
                if is_traced:
                    graphs.bind(node, f"padded_shapes[{i}]", tracer.integers(sizes))
        if padding_values is not None:
            structure = self._known_structure("padding_values")
            for i, value in enumerate(nests.per_leaf(padding_values, structure, "padding_values")):
                node.padded_batch.padding_values.append(
                    literal_or_bound(node, f"padding_values[{i}]", value)
                )
        return type(self)(node, [self])

    def pad_remainder(self, multiple: Integer, name: str | None = None) -> Self:
        """Repeats the last element until the count is a multiple, as of a batch size.

        Yields pairs: the element, and a bool that is False for the filler.
        """
        return self._then(name, "pad_remainder", pipeline_pb2.PadRemainder(), multiple=multiple)

    def split_batches(self, pieces: int, name: str | None = None) -> Self:
        """Gives each batch as the slices that so many ranks would get, in turn."""
        return self._then(name, "split_batches", pipeline_pb2.SplitBatches(pieces=pieces))

    def pack(
        self,
        length: int,
        strategy: Literal["concatenate", "first_fit", "best_fit"] = "concatenate",
        *,
        open_rows: int | None = None,
        pad_id: int | Mapping[str, float] = 0,
        drop_remainder: bool = False,
        truncate: bool = False,
        name: str | None = None,
    ) -> Self:
        """Packs vectors of tokens into dicts of `tokens`, `segment_ids` and `positions`.

        Args:
            strategy: "concatenate" cuts wherever a row is full. The others put each document whole
                into one of `open_rows` rows: the first that has room, or the fullest.
            pad_id: For documents that are dicts of vectors of one length, a dict of the value that
                pads each. The rows then have those keys in place of `tokens`.
        """
        spec = pipeline_pb2.Pack(
            length=length,
            strategy=choice("strategy", strategy, pipeline_pb2.Pack.Strategy.keys()),
            open_rows=open_rows,
            drop_remainder=drop_remainder,
            truncate=truncate,
        )
        if isinstance(pad_id, Mapping):
            for key in sorted(pad_id):
                spec.fields.add(key=key, padding=literals.tensor(pad_id[key]))
        else:
            spec.pad_id = pad_id
        return self._then(name, "pack", spec)

    def batch_by_size(
        self,
        size_of: Callable[..., Any],
        budget: float,
        *,
        padding_values: Any = None,
        counts_padding: bool = True,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Self:
        """Puts as many consecutive elements into each padded batch as fit the `budget`.

        Args:
            size_of: A traced function that gives an element's size, such as its number of tokens.
            counts_padding: A batch costs its number of elements times its largest size. With False,
                it costs the sum of its sizes.
        """
        spec = pipeline_pb2.BatchBySize(
            size=self._trace(lambda *element: basic_functions.cast(size_of(*element), "float64")),
            budget=budget,
            ignores_padding=not counts_padding,
            drop_remainder=drop_remainder,
        )
        if padding_values is not None:
            structure = self._known_structure("padding_values")
            for value in nests.per_leaf(padding_values, structure, "padding_values"):
                spec.padding_values.append(
                    tensor_pb2.Tensor() if value is None else literals.tensor(value)
                )
        return self._then(name, "batch_by_size", spec)

    def unbatch(self, name: str | None = None) -> Self:
        return self._then(name, "unbatch", pipeline_pb2.Unbatch())

    def rebatch(
        self, batch_size: int | Sequence[int], drop_remainder: bool = False, name: str | None = None
    ) -> Self:
        """Several sizes are taken in turn."""
        sizes = np.ravel(batch_size).tolist()
        return self._then(
            name, "rebatch", pipeline_pb2.Rebatch(batch_sizes=sizes, drop_remainder=drop_remainder)
        )

    def window(
        self,
        size: Integer,
        shift: Integer | None = None,
        stride: Integer = 1,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Self:
        """Each leaf becomes a dataset, for a `flat_map` or an `interleave` to read."""
        self._known_structure("window")
        spec = pipeline_pb2.Window(drop_remainder=drop_remainder)
        return self._then(name, "window", spec, size=size, shift=shift, stride=stride)

    def group_by_window(
        self,
        key_func: Callable[..., Any],
        reduce_func: Callable[[Value, Self], Self],
        window_size: Integer | None = None,
        window_size_func: Callable[[Value], Any] | None = None,
        name: str | None = None,
    ) -> Self:
        if (window_size is None) == (window_size_func is None):
            raise invalid("give one of window_size and window_size_func")
        size_of = window_size_func or (lambda _: window_size)
        structure = self._known_structure("grouping")
        inputs: list[graphs.Graph] = [self]
        spec = pipeline_pb2.GroupByWindow(
            key=self._trace(lambda *element: tracer.integers(key_func(*element))),
            window_size=tracer.trace(
                lambda key: tracer.integers(size_of(key)), tensor_pb2.Structure()
            ),
            reduce=graphs.trace_dataset_function(
                lambda values: reduce_func(
                    values[0], type(self)(graphs.window(values[1:], Outline(structure)))
                ),
                1 + self._outline.leaves,
                inputs,
            ),
        )
        return type(self)(Node(name=name, group_by_window=spec), inputs)

    def batch_by_aspect_ratio(
        self,
        shape_of: Callable[..., Any],
        sizes: Sequence[tuple[int, int]],
        batch_size: int,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Self:
        """Batches the images that `fl.image.resize_to_bucket` gives the same one of `sizes`.

        `shape_of` takes an element, and gives its image's height and width before that resize. If
        they come from `fl.image_shape`, no image is decoded to find its batch.
        """
        return self.group_by_window(
            lambda *element: aspect_bucket(shape_of(*element), sizes),
            lambda _, window: window.batch(batch_size, drop_remainder),
            batch_size,
            name=name,
        )

    def bucket_by_sequence_length(
        self,
        element_length_func: Callable[..., Any],
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Self:
        if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
            raise invalid("bucket_batch_sizes needs one more entry than bucket_boundaries")

        def bucket_of(*element: Any) -> Value:
            passed = tracer.integers(element_length_func(*element)) >= tracer.integers(
                bucket_boundaries
            )
            return array_functions.reduce_sum(passed.astype("int64"))

        def size_of(bucket: Value) -> Value:
            return array_functions.gather(list(bucket_batch_sizes), bucket)

        def batched(bucket: Value, window: Self) -> Self:
            if no_padding:
                return window.batch(size_of(bucket), drop_remainder)
            longest = None
            if pad_to_bucket_boundary:
                control_flow.check(
                    bucket < len(bucket_boundaries), "an element is as long as the last boundary"
                )
                longest = array_functions.gather(list(bucket_boundaries), bucket) - 1
            return window.padded_batch(
                size_of(bucket), padded_shapes, padding_values, drop_remainder, unknown_size=longest
            )

        return self.group_by_window(bucket_of, batched, window_size_func=size_of, name=name)


@outlines.rule("pad_remainder")
def _outline_of_pad_remainder(
    _spec: pipeline_pb2.PadRemainder, inputs: Sequence[Outline]
) -> Outline:
    return Outline(nests.replace_leaves(nests.flat(2), iter((inputs[0].structure, Structure()))))


@outlines.rule("pack")
def _outline_of_pack(spec: pipeline_pb2.Pack, inputs: Sequence[Outline]) -> Outline:
    # The daemon refuses several vectors without `fields`, and says why.
    several = inputs[0].structure.keys if len(inputs[0].structure.keys) > 1 else ["tokens"]
    return outlines.of_dict("positions", "segment_ids", *([f.key for f in spec.fields] or several))


@outlines.rule("window")
def _outline_of_window(_spec: pipeline_pb2.Window, inputs: Sequence[Outline]) -> Outline:
    return Outline(inputs[0].structure, frozenset(range(inputs[0].leaves)))


@outlines.rule("group_by_window")
def _outline_of_group_by_window(
    spec: pipeline_pb2.GroupByWindow, inputs: Sequence[Outline]
) -> Outline:
    return outlines.of_body(spec.reduce, inputs)
