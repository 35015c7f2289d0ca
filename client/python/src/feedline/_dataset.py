"""Pipelines as immutable values. Nothing runs here: a Dataset only builds a spec."""

from collections.abc import Callable, Sequence
from typing import Any

from feedline import _dtypes, _nest, _trace
from feedline._error import invalid
from feedline._options import Options
from feedline.v1 import pipeline_pb2, tensor_pb2
from feedline.v1.pipeline_pb2 import Node, Pipeline

AUTOTUNE = -1
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2

# What TensorFlow makes of an operator's seed when no global seed is set.
_DEFAULT_GLOBAL_SEED = 87654321
_SEED_MODULUS = 2**31 - 1


class Dataset:
    """A pipeline. Methods that tf.data has keep its names, arguments and meaning."""

    def __init__(
        self, node: Node, inputs: Sequence["Dataset"] = (), seed: int | None = None
    ) -> None:
        seeds = {seed, *(dataset._seed for dataset in inputs)} - {None}
        if len(seeds) > 1:
            raise invalid(f"the pipelines that are combined have different seeds: {seeds}")
        self._node = node
        self._inputs = tuple(inputs)
        self._seed: int | None = seeds.pop() if seeds else None
        self._structure: tensor_pb2.Structure = _structure_of(
            node, [dataset._structure for dataset in inputs]
        )

    def shuffle(
        self,
        buffer_size: int,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
        *,
        seed2: int | None = None,
        seed_generator: str | None = None,
    ) -> "Dataset":
        """TensorFlow's shuffle. A `buffer_size` of UNKNOWN_CARDINALITY is the whole input.

        With `seed2`, the two seeds are ShuffleDatasetV3's own. Shuffles that name the same
        `seed_generator` draw from one.
        """
        if seed is not None and seed2 is None:
            seed, seed2 = _DEFAULT_GLOBAL_SEED, seed % _SEED_MODULUS
        spec = pipeline_pb2.Shuffle(
            buffer_size=buffer_size, seed=seed, seed2=seed2, seed_generator=seed_generator
        )
        if reshuffle_each_iteration is not None and not reshuffle_each_iteration:
            spec.reshuffle_each_iteration = False
        return self._then(name, shuffle=spec)

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | str | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """With `deterministic=False`, a finished batch may overtake a slow one."""
        spec = pipeline_pb2.Batch(
            batch_size=batch_size,
            drop_remainder=drop_remainder,
            num_parallel_calls=num_parallel_calls,
            deterministic=_determinism(deterministic),
        )
        return self._then(name, batch=spec)

    def ragged_batch(
        self, batch_size: int, drop_remainder: bool = False, *, name: str | None = None
    ) -> "Dataset":
        """Like `batch`, but dense leaves whose shape is not fully known become ragged."""
        return self._then(
            name,
            batch=pipeline_pb2.Batch(
                batch_size=batch_size, drop_remainder=drop_remainder, ragged=True
            ),
        )

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | str | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """Calls `map_func` once, now, on placeholders. The daemon runs the graph that results."""
        spec = pipeline_pb2.Map(
            function=_trace.trace(map_func, self._structure),
            num_parallel_calls=num_parallel_calls,
            deterministic=_determinism(deterministic),
        )
        return self._then(name, map=spec)

    def repeat(self, count: int | None = None, name: str | None = None) -> "Dataset":
        return self._then(name, repeat=pipeline_pb2.Repeat(count=count))

    def take(self, count: int, name: str | None = None) -> "Dataset":
        return self._then(name, take=pipeline_pb2.Take(count=count))

    def skip(self, count: int, name: str | None = None) -> "Dataset":
        return self._then(name, skip=pipeline_pb2.Skip(count=count))

    def shard(self, num_shards: int, index: int, name: str | None = None) -> "Dataset":
        return self._then(name, shard=pipeline_pb2.Shard(num_shards=num_shards, index=index))

    def concatenate(self, dataset: "Dataset", name: str | None = None) -> "Dataset":
        return Dataset(Node(name=name, concatenate=pipeline_pb2.Concatenate()), [self, dataset])

    def prefetch(self, buffer_size: int = AUTOTUNE, name: str | None = None) -> "Dataset":
        return self._then(name, prefetch=pipeline_pb2.Prefetch(buffer_size=buffer_size))

    def with_options(self, options: bytes | Options, name: str | None = None) -> "Dataset":
        """Takes `Options`, or the bytes that TensorFlow writes for tf.data.Options."""
        serialized = options.serialize() if isinstance(options, Options) else options
        spec = pipeline_pb2.Options(
            serialized_options=serialized, metadata=pipeline_pb2.Options.Metadata(name=name)
        )
        return self._then(name, options=spec)

    def with_seed(self, seed: int) -> "Dataset":
        """Seeds every shuffle and random function that has no seed of its own."""
        seeded = Dataset(self._node, self._inputs)
        seeded._seed = seed
        return seeded

    def expect(
        self,
        output_types: Sequence[_dtypes.DTypeLike] = (),
        output_shapes: Sequence[Sequence[int | None] | None] = (),
    ) -> "Dataset":
        """Declares a type or shape for each leaf. The daemon refuses the spec unless they agree."""
        node = Node()
        node.CopyFrom(self._node)
        node.output_types[:] = [_dtypes.to_proto(dtype) for dtype in output_types]
        del node.output_shapes[:]
        for shape in output_shapes:
            dims = [-1 if size is None else size for size in shape or ()]
            node.output_shapes.add(dims=dims, unknown_rank=shape is None)
        declared = Dataset(node, self._inputs)
        declared._seed = self._seed
        return declared

    def to_proto(self) -> Pipeline:
        """The spec. `SerializeToString()` of it is a .binpb file, and `str()` a .txtpb file."""
        pipeline = Pipeline(seed=self._seed)
        names: dict[Dataset, str] = {}
        taken: set[str] = set()
        # Without recursion, so that a pipeline that is too deep gets the daemon's clear refusal.
        waiting = [self]
        while waiting:
            dataset = waiting.pop()
            if dataset in names:
                continue
            if unnamed := [input for input in dataset._inputs if input not in names]:
                waiting += [dataset, *reversed(unnamed)]
                continue
            name = dataset._node.name or f"{dataset._node.WhichOneof('op')}_{len(names)}"
            while name in taken:
                name += "'"
            names[dataset] = name
            taken.add(name)
            pipeline.nodes.append(dataset._node)
            pipeline.nodes[-1].name = name
            pipeline.nodes[-1].inputs[:] = [names[input] for input in dataset._inputs]
        return pipeline

    def __repr__(self) -> str:
        return f"<feedline.Dataset {', '.join(node.name for node in self.to_proto().nodes)}>"

    def _then(self, name: str | None, **op: Any) -> "Dataset":
        return Dataset(Node(name=name, **op), [self])


def _determinism(deterministic: bool | str | None) -> str | None:
    return None if deterministic is None else str(deterministic).lower()


def _structure_of(node: Node, inputs: list[tensor_pb2.Structure]) -> tensor_pb2.Structure:
    """Tracing needs the nesting of a node's elements. The daemon infers types and shapes."""

    def given(spec: Any, otherwise: tensor_pb2.Structure) -> tensor_pb2.Structure:
        return spec.structure if spec.HasField("structure") else otherwise

    match node.WhichOneof("op"):
        case "tensors":
            return given(node.tensors, _nest.flat(len(node.tensors.leaves)))
        case "map":
            return given(node.map.function, _nest.flat(len(node.map.function.outputs)))
        case "zip":
            return _nest.graft(
                given(node.zip, _nest.flat(len(inputs), always_tuple=True)), iter(inputs)
            )
        case "tf_graph":
            return _nest.from_element_spec(node.tf_graph.element_spec)
        case _:
            return inputs[0] if inputs else tensor_pb2.Structure()
