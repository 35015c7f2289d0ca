"""Pipelines as immutable values. A Dataset builds a spec, and a daemon runs it.

Each operator is one method, in the file for its kind: order_ops.py, batching_ops.py,
function_ops.py or error_ops.py. If it changes how elements nest, an `outlines.rule` beside it
says how.
"""

from collections.abc import Callable, Sequence
from typing import Literal

from feedline._base import dtypes
from feedline._base.error import invalid
from feedline._code import parcels
from feedline._spec import graphs
from feedline._spec.batching_ops import BatchingOps
from feedline._spec.error_ops import ErrorOps
from feedline._spec.function_ops import FunctionOps
from feedline._spec.options import Options
from feedline._spec.order_ops import OrderOps
from feedline._spec.reading_ops import ReadingOps
from feedline._trace import numpy_functions  # noqa: F401 (it registers NumPy's functions)
from feedline.v1 import pipeline_pb2
from feedline.v1.pipeline_pb2 import Node, Pipeline


class Dataset(OrderOps, BatchingOps, FunctionOps, ErrorOps, ReadingOps):
    """A pipeline. Methods that tf.data has keep its names, arguments and meaning."""

    def apply(self, transformation_func: Callable[["Dataset"], "Dataset"]) -> "Dataset":
        return transformation_func(self)

    def with_options(self, options: bytes | Options, name: str | None = None) -> "Dataset":
        """Takes `Options`, or the bytes that TensorFlow writes for tf.data.Options."""
        serialized = options.serialize() if isinstance(options, Options) else options
        spec = pipeline_pb2.Options(
            serialized_options=serialized, metadata=pipeline_pb2.Options.Metadata(name=name)
        )
        return self._then(name, "options", spec)

    def with_seed(self, seed: int) -> "Dataset":
        """Seeds every shuffle and random function that has no seed of its own."""
        return self._with_settings(seed=seed)

    def with_lanes(
        self, lanes: int, merge: Literal["turns", "side_by_side"] = "turns"
    ) -> "Dataset":
        """Runs the whole pipeline that many times over disjoint files.

        Several daemons can then divide even the work that the order depends on, such as a filter's.

        Args:
            merge: "turns" takes a batch from each lane in turn, and suits a fleet. "side_by_side"
                joins a batch of every lane into one, and suits a daemon beside each trainer.
        """
        if str(merge).lower() not in ("turns", "side_by_side"):
            raise invalid(f'merge is {merge!r}; use "turns" or "side_by_side"')
        lane_merge = Pipeline.SIDE_BY_SIDE if merge.lower() == "side_by_side" else Pipeline.TURNS
        return self._with_settings(lanes=lanes, lane_merge=lane_merge)

    def expect(
        self,
        output_types: Sequence[dtypes.DTypeLike] = (),
        output_shapes: Sequence[Sequence[int | None] | None] = (),
    ) -> "Dataset":
        """Declares a type or shape for each leaf. The daemon refuses the spec unless they agree."""
        node = Node()
        node.CopyFrom(self._node)
        node.output_types[:] = [dtypes.to_proto(dtype) for dtype in output_types]
        del node.output_shapes[:]
        for shape in output_shapes:
            dims = [-1 if size is None else size for size in shape or ()]
            node.output_shapes.add(dims=dims, unknown_rank=shape is None)
        return Dataset(node, self._inputs)._with_settings(**self._settings)

    def to_proto(self) -> Pipeline:
        """The spec. `SerializeToString()` of it is a .binpb file, and `str()` a .txtpb file."""
        pipeline = Pipeline(
            nodes=graphs.write_nodes(self),
            seed=self._settings.get("seed"),
            lanes=self._settings.get("lanes"),
            lane_merge=Pipeline.LaneMerge.Name(self._settings.get("lane_merge", Pipeline.TURNS)),
        )
        parcels.seal(pipeline)
        return pipeline

    def _with_settings(self, **settings: int) -> "Dataset":
        changed = self._copy()
        changed._settings = self._settings | settings
        return changed
