"""The function that is being traced, and how values from around it get in."""

import contextlib
import contextvars
import enum
from collections.abc import Iterator
from typing import Any, Protocol

from feedline._base.error import invalid
from feedline.v1.function_pb2 import Function


class Kind(enum.Enum):
    ELEMENT = enum.auto()  # Of a map, a filter and the like.
    DATASET = enum.auto()  # Its outputs are the arguments of a dataset function.
    BRANCH = enum.auto()


class Input(Protocol):
    def _first_results(self, function: Function, scope: "Scope") -> list[Any]:
        """Of `function`, which takes what the function of `scope` takes."""

    def _last_map(self) -> "tuple[Function, Input] | None":
        """The function that has made these elements' leaves, if one has, and its own input."""


class Scope:
    def __init__(self, kind: Kind, parameters: int, input: "Input | None" = None) -> None:
        self.kind = kind
        self.function = Function(parameters=[f"x{i}" for i in range(parameters)])
        self.parent = _current.get()
        # For a branch: the names in the parent that its parameters take. Its siblings share them.
        self.operands: list[str] = []
        # The dataset whose elements the function takes. Only some operators give it.
        self.input = input
        # For each seed given to random_choice: whether it was first used on a mask alone.
        self.choice_seeds: dict[int, bool] = {}

    def entered(self) -> contextlib.AbstractContextManager[None]:
        return entered(self)

    def local(self, owner: "Scope", name: str) -> str:
        """The name here of a value of this scope, or of one around it."""
        if owner is self:
            return name
        if self.parent is not None and self.kind is Kind.BRANCH:
            return f"x{_index_adding(self.operands, self.parent.local(owner, name))}"
        if self.parent is None or self.parent.kind is not Kind.DATASET:
            raise invalid("a value from one function can't be used in another; return it instead")
        argument = self.parent.argument(owner, name)
        if argument not in self.function.captures:
            self.function.captures.append(argument)
            self.function.parameters.append(f"captured{argument}")
        return f"captured{argument}"

    def argument(self, owner: "Scope", name: str) -> int:
        """The number by which the nodes of this dataset function know a value."""
        outputs = list(self.function.outputs)
        number = _index_adding(outputs, self.local(owner, name))
        self.function.outputs[:] = outputs
        return number


_current: contextvars.ContextVar[Scope | None] = contextvars.ContextVar("scope", default=None)


def current() -> Scope | None:
    return _current.get()


@contextlib.contextmanager
def entered(scope: Scope | None) -> Iterator[None]:
    token = _current.set(scope)
    try:
        yield
    finally:
        _current.reset(token)


def _index_adding(names: list[str], name: str) -> int:
    if name not in names:
        names.append(name)
    return names.index(name)
