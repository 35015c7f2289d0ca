"""Finds the earlier steps that a traced value was computed from, also in earlier maps."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from feedline._trace.scopes import Input, Kind, Scope
from feedline._trace.tracer import Value
from feedline.v1.function_pb2 import Function, Step


class Found(NamedTuple):
    step: Step
    # It is in a function that has been traced already, and so must not be changed.
    is_final: bool


# Takes a step, and the steps of its function by name. Says whether to look at its inputs.
Passes = Callable[[Step, dict[str, Step]], bool]


def find(value: Any, kernels: tuple[str, ...], passes: Passes) -> list[Found]:
    """The nearest steps of these kinds on each way back from the value."""
    if not isinstance(value, Value):
        return []
    return list(_Search(kernels, passes).in_scope(value._scope, [value._name]))


class _Search(NamedTuple):
    kernels: tuple[str, ...]
    passes: Passes

    def in_scope(self, scope: Scope, names: list[str]) -> Iterator[Found]:
        steps, parameters = self._walk(scope.function, names)
        yield from (Found(step, is_final=False) for step in steps)
        if scope.kind is Kind.BRANCH and scope.parent is not None:
            outer = [scope.operands[int(name.removeprefix("x"))] for name in parameters]
            yield from self.in_scope(scope.parent, outer)
        else:
            yield from self._upstream(scope.input, scope.function, parameters)

    def _upstream(
        self, input: Input | None, function: Function, parameters: list[str]
    ) -> Iterator[Found]:
        while parameters and not function.leaves and input and (last := input._last_map()):
            earlier, input = last
            outputs = dict(zip(function.parameters, earlier.outputs, strict=False))
            names = [outputs[name] for name in parameters if name in outputs]
            function, (steps, parameters) = earlier, self._walk(earlier, names)
            yield from (Found(step, is_final=True) for step in steps)

    def _walk(self, function: Function, names: list[str]) -> tuple[list[Step], list[str]]:
        """The steps that are found within the function, and the parameters that are reached."""
        steps = {step.name: step for step in function.steps}
        found, parameters, seen, waiting = [], [], set(), list(names)
        while waiting:
            name = waiting.pop().partition(":")[0]
            if name in seen:
                continue
            seen.add(name)
            if name not in steps:
                parameters.append(name)
            elif steps[name].WhichOneof("kernel") in self.kernels:
                found.append(steps[name])
            elif self.passes(steps[name], steps):
                waiting += steps[name].inputs
        return found, parameters
