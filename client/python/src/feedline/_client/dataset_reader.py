"""Finds a daemon for a dataset that is iterated, measured or sampled with no client."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from feedline._base.cardinality import INFINITE_CARDINALITY
from feedline._base.error import Error
from feedline._client import previews
from feedline._client.client import Client, last_opener
from feedline._client.local import local
from feedline._client.private_client import open_private_clients
from feedline._client.stream import Stream
from feedline._spec import readers
from feedline._spec.dataset import Dataset
from feedline._transport.damage_log import QUIET_NODE
from feedline.v1 import service_pb2

_T = TypeVar("_T")

# Inferred types count in a cursor, so changing this could refuse some.
_SAMPLED = 8
_COUNTED_AT_ONCE = 1 << 14


class DatasetReader:
    """Keeps a private daemon for as long as the process's directory and environment last."""

    def __init__(self) -> None:
        self._kept: tuple[object, Client] | None = None

    def stream(self, dataset: Dataset) -> Stream:
        return self._ask(lambda client: client.stream(dataset))

    def length(self, dataset: Dataset) -> int:
        return self._ask(functools.partial(_length, dataset), self._opener(dataset))

    def classes(self, dataset: Dataset) -> list[str] | None:
        found = []
        for source in dataset._with_upstream():
            if source._classes is not None:
                found.append(list(source._classes))
            elif not source._inputs and source._node.WhichOneof("op") in ("image_folder", "coco"):
                found.append(self._ask(functools.partial(_classes, source), self._opener(dataset)))
        return found[0] if any(found) and all(own == found[0] for own in found) else None

    def preview(self, dataset: Dataset, count: int) -> previews.Preview:
        return self._ask(
            lambda client: previews.make(client, dataset, count), self._opener(dataset)
        )

    def output_types(self, dataset: Dataset) -> Any:
        describe = functools.partial(Client.describe, subject=dataset)
        return self._ask(describe, readers.opener.get(), keeps_daemon=False).output_types

    def first(self, dataset: Dataset) -> list[Any]:
        return self._ask(
            functools.partial(_first, dataset), readers.opener.get(), keeps_daemon=False
        )

    def _opener(self, dataset: Dataset) -> Client | None:
        """Such as a loader's client, which may be the only one that reaches the files."""
        client = last_opener(dataset)
        return None if self._kept and client is self._kept[1] else client

    def _ask(
        self,
        question: Callable[[Client], _T],
        client: Client | None = None,
        keeps_daemon: bool = True,
    ) -> _T:
        if client is not None:
            return question(client)
        others = open_private_clients()
        if debugged := [other for other in others if other.runs_python]:
            return question(debugged[0])
        with self._own_client(keeps_daemon) as own:
            try:
                return question(own)
            except Error as error:
                # Its relative paths may be meant for another data root.
                for other in others if _is_missing_file(error) else ():
                    try:
                        return question(other)
                    except Error as again:
                        if not _is_missing_file(again):
                            raise again from None
                raise

    @contextlib.contextmanager
    def _own_client(self, is_kept: bool) -> Iterator[Client]:
        """A trainer's loader has a daemon too, so one that was only for inference does not stay."""
        surroundings = os.getpid(), os.getcwd(), dict(os.environ)
        if self._kept is not None and self._kept[0] == surroundings:
            yield self._kept[1]
        elif is_kept:
            self._kept = surroundings, local()
            yield self._kept[1]
        else:
            with local() as client:
                yield client


def _is_missing_file(error: Error) -> bool:
    return error.code == "NOT_FOUND" or isinstance(error, FileNotFoundError)


def _length(dataset: Dataset, client: Client) -> int:
    description = client.describe(dataset)
    if description.cardinality >= 0:
        return description.cardinality
    if description.cardinality == INFINITE_CARDINALITY or description.execution.never_ends:
        raise TypeError("the dataset never ends, so it has no length. Limit it with take")
    # Python would run once to count and once to read, since list() asks for the length.
    if not description.execution.fixed_length:
        raise TypeError(
            "the dataset's length may depend on random draws or on a Python function. Count one "
            "epoch with sum(1 for _ in dataset), or take the len of a loader"
        )
    # A batch would regroup lanes.
    is_batched = "lanes" not in dataset._settings
    counted = dataset.batch(_COUNTED_AT_ONCE) if is_batched else dataset
    request = service_pb2.StreamRequest(pipeline=client._pipeline(counted), sizes_only=True, seed=0)
    with client._open(request) as sizes:
        return sum(int(size) if is_batched else 1 for size in sizes)


def _classes(source: Any, client: Client) -> list[str]:
    return list(map(os.fsdecode, client.describe(source).plan[0].classes))


def _first(dataset: Dataset, client: Client) -> list[Any]:
    dataset = dataset._with_settings(lanes=0, lane_merge=0)
    found: list[Any] = []
    try:
        with client.stream(dataset.take(_SAMPLED), seed=0) as stream:
            found.extend(stream)
    except Error as error:
        if not found and error.kind == "damage":
            intact = client._pipeline(dataset.on_damage("skip", name=QUIET_NODE).take(1))
            with contextlib.suppress(Error):
                found.extend(client._open(service_pb2.StreamRequest(pipeline=intact, seed=0)))
        # Otherwise the stream itself will report it, in its place.
        if not found:
            raise
    return found
