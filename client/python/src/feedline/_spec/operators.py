"""What the operator methods of Dataset share. dataset.py lists the files that have them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from feedline._base import nests
from feedline._code import parcels
from feedline._spec import graphs, readers
from feedline._trace import (
    inferred_fields,
    literals,
    scopes,
    tracer,
)
from feedline._trace.scopes import Kind, Scope
from feedline._trace.tracer import Value
from feedline.v1 import function_pb2, pipeline_pb2, tensor_pb2
from feedline.v1.pipeline_pb2 import Node

if TYPE_CHECKING:
    from typing_extensions import Self

# Inside a dataset function, a setting may be computed from the element.
Integer = int | Value
AUTOTUNE = -1
# As `num_shards` and `index`, under the auto_shard_policy HINT: the world size and the rank.
SHARD_HINT = -1

# What TensorFlow makes of an operator's seed when no global seed is set.
_DEFAULT_GLOBAL_SEED = 87654321
_SEED_MODULUS = 2**31 - 1

# Operators that only choose, order or batch their input's values.
_KEEPING_LEAVES = {
    *("shuffle", "global_shuffle", "shuffle_files", "subset", "sample", "shard", "take", "skip"),
    *("repeat", "repeat_each", "filter", "cache", "prefetch", "options", "on_damage"),
    *("ignore_errors", "batch", "padded_batch", "batch_by_size", "unbatch"),
}


class Operators(graphs.Graph):
    def _then(self, name: str | None, op: str, spec: Any, **settings: Any) -> Self:
        """Appends the operator `op`. `settings` are fields of `spec` that may be traced values."""
        return type(self)(graphs.node(name, op, spec, **settings), [self])

    def _trace(self, function: Callable[..., Any]) -> function_pb2.Function:
        if not nests.is_open(self._outline.structure):
            return tracer.trace(function, self._outline.structure, self)
        scope = Scope(Kind.ELEMENT, 0, self)
        with scope.entered():
            element = inferred_fields.placeholders(scope, self._outline.structure)
            tracer.set_outputs(scope, tracer.call_on(function, element))
        return scope.function

    def _last_map(self) -> tuple[function_pb2.Function, Operators] | None:
        graph: Any = self
        while "_node" in vars(graph) and graph._node.WhichOneof("op") in _KEEPING_LEAVES:
            graph = graph._inputs[0]
        if "_node" not in vars(graph) or not graph._node.HasField("map"):
            return None
        return graph._node.map.function, graph._inputs[0]

    def _first_results(self, function: function_pb2.Function, scope: Scope) -> list[Any]:
        """`scope` is being traced. Dataset functions around it become flat_maps."""

        def read() -> list[Any]:
            with scopes.entered(scope.parent):
                results = self._then(None, "map", pipeline_pb2.Map(function=function))
            around = scope.parent
            while around is not None:
                assert isinstance(around.input, Operators)
                inputs: list[graphs.Graph] = [around.input]
                body = graphs.write_dataset_function(around, results, inputs)
                around = around.parent
                with scopes.entered(around):
                    results = type(self)(Node(flat_map=pipeline_pb2.FlatMap(function=body)), inputs)
            return readers.reader().first(results)

        with parcels.left_unclaimed():
            return readers.outside_tracing(read)

    def _known_structure(self, user: str) -> tensor_pb2.Structure:
        """Fails, naming `user`, if the daemon has yet to infer the elements' fields."""
        return inferred_fields.require_known(self._outline.structure, user)


def seeds(seed: Integer | None, seed2: Integer | None = None) -> dict[str, Integer | None]:
    """The two fields that tf.data makes of an operator's seed."""
    if seed is not None and seed2 is None:
        seed, seed2 = _DEFAULT_GLOBAL_SEED, seed % _SEED_MODULUS
    return {"seed": seed, "seed2": seed2}


def literal_or_bound(node: Node, field: str, value: Any) -> tensor_pb2.Tensor:
    """A traced value is bound to the node's `field`, and leaves an empty literal there."""
    if not isinstance(value, Value):
        return tensor_pb2.Tensor() if value is None else literals.tensor(value)
    graphs.bind(node, field, value)
    return tensor_pb2.Tensor()


def determinism(deterministic: bool | str | None) -> str | None:
    return None if deterministic is None else str(deterministic).lower()
