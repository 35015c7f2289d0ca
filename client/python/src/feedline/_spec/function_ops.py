"""Operators that take a function of the user's."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from feedline._base import nests
from feedline._base.error import invalid
from feedline._code import names
from feedline._spec import graphs, outlines, readers
from feedline._spec.operators import (
    Integer,
    Operators,
    determinism,
    literal_or_bound,
)
from feedline._spec.outlines import Outline
from feedline._trace import (
    inferred_fields,
    python_functions,
    scopes,
    tracer,
)
from feedline._trace.tracer import Value
from feedline.v1 import pipeline_pb2, tensor_pb2
from feedline.v1.pipeline_pb2 import DatasetFunction, Node

if TYPE_CHECKING:
    from typing_extensions import Self


class FunctionOps(Operators):
    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | str | None = None,
        name: str | None = None,
    ) -> Self:
        """Calls `map_func` once, now, on placeholders. The daemon runs the graph that results."""
        spec = pipeline_pb2.Map(
            function=self._trace(map_func),
            num_parallel_calls=num_parallel_calls,
            deterministic=determinism(deterministic),
        )
        return self._then(name, "map", spec)

    def map_per_rank(self, map_func: Callable[..., Any], name: str | None = None) -> Self:
        """As `map`, but `map_func` gets each rank's slice of a batch, as a collate_fn does.

        Its result goes to that rank whole, so it may have any shape.
        """
        spec = pipeline_pb2.Map(function=self._trace(map_func), per_rank=True)
        return self._then(name, "map", spec)

    def map_python(
        self,
        function: python_functions.FunctionOrName,
        output_types: Any = None,
        output_shapes: Any = None,
        *,
        arguments: Mapping[str, Any] | None = None,
        files: Sequence[str | os.PathLike[str]] = (),
        deterministic: bool = True,
        name: str | None = None,
    ) -> Self:
        """Calls `function` on each element's NumPy values, in the daemon's Python workers.

        Args:
            function: Any callable or class, or "module:name". A shared daemon takes only those at
                the top level of a module. If it has a parameter `rng`, it gets a NumPy generator
                that is seeded by its position.
            output_types: A dtype for each leaf of the result, nested alike. If left out, the types
                and shapes are inferred from the first results.
            output_shapes: Likewise, with None for what is unknown.
            arguments: Keyword arguments in JSON. A class is made from them once in each worker.
            files: Those that the function reads, such as a vocabulary. A cursor notices a change.
            deterministic: False lets equal calls give different results.
        """
        call = functools.partial(
            python_functions.call_python,
            function,
            output_types=output_types,
            output_shapes=output_shapes,
            arguments=arguments,
            files=files,
            deterministic=deterministic,
        )

        def make() -> Any:
            if scopes.current() is not None or not nests.is_open(self._outline.structure):
                return self.map(lambda *element: call(*element), name=name)
            fields = readers.reader().output_types(self)
            known = fields if type(fields) is tuple else (fields,)
            return self.map(
                lambda *element: call(*inferred_fields.with_all_fields(element, known)), name=name
            )

        has_fields = self._has_outline() and not nests.is_open(self._outline.structure)
        if scopes.current() is not None or (has_fields and output_types is not None):
            return cast("Self", make())
        label = function if isinstance(function, str) else names.label_of(function)
        return type(self)(graphs.Deferred(make, f"map({label})"), [self])

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Self:
        return self._then(name, "filter", pipeline_pb2.Filter(function=self._trace(predicate)))

    def take_while(self, predicate: Callable[..., Any], name: str | None = None) -> Self:
        return self._then(
            name, "take_while", pipeline_pb2.TakeWhile(function=self._trace(predicate))
        )

    def scan(
        self,
        initial_state: Any,
        scan_func: Callable[[Any, Any], tuple[Any, Any]],
        name: str | None = None,
    ) -> Self:
        """`scan_func` takes the state and an element, and gives the next state and an output."""
        nesting, state = nests.flatten(initial_state)
        pair = tensor_pb2.Structure(
            kind=tensor_pb2.Structure.TUPLE, items=[nesting, self._known_structure("scan")]
        )
        function = tracer.trace(scan_func, pair)
        results = function.structure.items
        if len(results) != 2 or results[0] != nesting:
            raise invalid(
                "scan_func must return a state that nests as initial_state, and an output"
            )
        function.structure.CopyFrom(tensor_pb2.Structure.FromString(results[1].SerializeToString()))
        node = Node(name=name, scan=pipeline_pb2.Scan(function=function))
        for i, value in enumerate(state):
            node.scan.initial_state.append(literal_or_bound(node, f"initial_state[{i}]", value))
        return type(self)(node, [self])

    def flat_map(self, map_func: Callable[..., Self], name: str | None = None) -> Self:
        """As for `map`, but `map_func` returns a dataset, whose settings may be traced values."""
        inputs: list[graphs.Graph] = [self]
        spec = pipeline_pb2.FlatMap(function=self._trace_dataset_function(map_func, inputs))
        return type(self)(Node(name=name, flat_map=spec), inputs)

    def interleave(
        self,
        map_func: Callable[..., Self],
        cycle_length: Integer | None = None,
        block_length: Integer | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | str | None = None,
        name: str | None = None,
    ) -> Self:
        """`cycle_length` is 16 by default, on any machine."""
        inputs: list[graphs.Graph] = [self]
        spec = pipeline_pb2.Interleave(
            function=self._trace_dataset_function(map_func, inputs),
            num_parallel_calls=num_parallel_calls,
            deterministic=determinism(deterministic),
        )
        return type(self)(
            graphs.node(
                name, "interleave", spec, cycle_length=cycle_length, block_length=block_length
            ),
            inputs,
        )

    def choose_fastest_branch(
        self,
        branches: Sequence[Callable[[Self], Self]],
        num_elements_per_branch: int = 10,
        ratio: tuple[int, int] = (1, 1),
        name: str | None = None,
    ) -> Self:
        """Each branch has a turn, and the fastest does the rest.

        `ratio` says how many input elements make how many outputs.
        """
        self._known_structure("choose_fastest_branch")
        inputs: list[graphs.Graph] = [self]
        spec = pipeline_pb2.ChooseFastestBranch(
            num_elements_per_branch=num_elements_per_branch,
            ratio_numerator=ratio[0],
            ratio_denominator=ratio[1],
        )

        def call(branch: Callable[[Self], Self], values: list[Value]) -> Self:
            return branch(type(self)(graphs.window(values, self._outline)))

        for branch in branches:
            spec.branches.append(
                graphs.trace_dataset_function(
                    functools.partial(call, branch), self._outline.leaves, inputs
                )
            )
        return type(self)(Node(name=name, choose_fastest_branch=spec), inputs)

    def _trace_dataset_function(
        self, function: Callable[..., Self], inputs: list[graphs.Graph]
    ) -> DatasetFunction:
        def call_on_fields(_: list[Any]) -> Any:
            scope = scopes.current()
            assert scope is not None
            return tracer.call_on(
                function, inferred_fields.placeholders(scope, self._outline.structure)
            )

        if nests.is_open(self._outline.structure):
            return graphs.trace_dataset_function(call_on_fields, 0, inputs, self)

        def call(values: list[Any]) -> Any:
            for leaf in sorted(self._outline.windows):
                values[leaf] = type(self)(graphs.window([values[leaf]], Outline()))
            return tracer.call(function, self._outline.structure, values)

        return graphs.trace_dataset_function(call, self._outline.leaves, inputs, self)


@outlines.rule("map")
def _outline_of_map(spec: pipeline_pb2.Map, inputs: Sequence[Outline]) -> Outline:
    function = spec.function
    windows = {name for i, name in enumerate(function.parameters) if i in inputs[0].windows}
    return Outline(
        outlines.structure_of(function, nests.flat(len(function.outputs))),
        frozenset(i for i, name in enumerate(function.outputs) if name in windows),
    )


@outlines.rule("scan")
def _outline_of_scan(spec: pipeline_pb2.Scan, _inputs: Sequence[Outline]) -> Outline:
    outputs = len(spec.function.outputs) - len(spec.initial_state)
    return Outline(outlines.structure_of(spec.function, nests.flat(outputs)))


@outlines.rule("flat_map", "interleave")
def _outline_of_flat_map(
    spec: pipeline_pb2.FlatMap | pipeline_pb2.Interleave, inputs: Sequence[Outline]
) -> Outline:
    return outlines.of_body(spec.function, inputs)


@outlines.rule("choose_fastest_branch")
def _outline_of_choose_fastest_branch(
    spec: pipeline_pb2.ChooseFastestBranch, inputs: Sequence[Outline]
) -> Outline:
    return outlines.of_body(spec.branches[0], inputs) if spec.branches else inputs[0]
