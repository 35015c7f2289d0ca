"""How a dataset reaches a daemon by itself. The clients are built on datasets, so they plug in."""

import contextlib
import contextvars
import importlib
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar

_T = TypeVar("_T")


class Reader(Protocol):
    """Each method takes a Dataset."""

    def stream(self, dataset: Any) -> Iterator[Any]: ...
    def length(self, dataset: Any) -> int: ...
    def classes(self, dataset: Any) -> list[str] | None: ...
    def preview(self, dataset: Any, count: int) -> Any: ...
    def output_types(self, dataset: Any) -> Any: ...
    def first(self, dataset: Any) -> list[Any]:
        """A few elements that are not damaged, which are the same in every process."""


plugged_in: Reader | None = None
# The client that is about to open the dataset, if there is one.
opener: contextvars.ContextVar[Any] = contextvars.ContextVar("opener", default=None)


def reader() -> Reader:
    # A dataset may have been unpickled before anything used the package's names.
    importlib.import_module("feedline._api")
    assert plugged_in is not None
    return plugged_in


@contextlib.contextmanager
def opened_by(client: object) -> Iterator[None]:
    token = opener.set(client)
    try:
        yield
    finally:
        opener.reset(token)


def outside_tracing(function: Callable[[], _T]) -> _T:
    """Calls it as if no function were being traced, and so watched for random draws."""
    context = contextvars.Context()
    context.run(opener.set, opener.get())
    return context.run(function)
