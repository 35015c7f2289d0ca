"""What the two kinds of PyTorch dataset have in common."""

from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import Any, Protocol

from feedline._base.error import Error
from feedline._datasets.variation import Variation
from feedline.v1.python_cursor_pb2 import PythonCursor
from feedline.v1.service_pb2 import StreamHeader, StreamRequest


class Epochs(Protocol):
    """Reads one loader's dataset. Of a request, it uses the rank, the world size and the seed."""

    # The sampler or the dataset that has `set_epoch`, or None.
    with_epoch: Any
    # The rank and the world size, and the seed, if the arguments state them.
    part: tuple[int, int] | None
    seed: int | None
    # The torch.Generator that has given that seed, or None.
    generator: Any
    # The loader sets its fields.
    variation: Variation
    # The ranks read one order, and each takes a part of it.
    is_divided: bool
    # A fingerprint of the kind of order.
    kind: int

    def header(self) -> StreamHeader:
        """With the fingerprints by which ranks compare what they read."""

    def count(self, request: StreamRequest) -> tuple[int, int]:
        """This rank's batches and examples in an epoch. Raises TypeError if they are unknown."""

    def restore(self, request: StreamRequest, cursor: PythonCursor) -> None:
        """Checks a loaded cursor, and prepares to read `request.first_epoch` after it."""

    def is_regrouped(self, request: StreamRequest, cursor: PythonCursor) -> bool:
        """Whether the cursor's epoch will have had steps of more than one size."""

    def has_ended(self, request: StreamRequest, cursor: PythonCursor) -> bool:
        """Whether the cursor is known to be after its epoch's last batch."""

    def undone(self) -> AbstractContextManager[None]:
        """For a look at a batch, after which the sampler or the dataset is as it was."""

    def allow_padding(self) -> None:
        """The caller is a framework that would pad PyTorch's loader with repeated examples."""

    def read(
        self, request: StreamRequest, cursor: PythonCursor, skip: int, header: StreamHeader
    ) -> Generator[Any, None, None]:
        """The rest of the cursor's epoch, as batches or Failures. It moves the cursor past each,
        and adds to the header what it learns of the order."""

    def divide_as_accelerate(self, is_even: bool) -> None: ...

    def last_step_size(self, request: StreamRequest) -> int | None:
        """Once the epoch has been read: the last step's examples on all ranks, without padding."""

    def close(self) -> None: ...


def refuse_other(what: str, saved: int, now: int, why: str) -> None:
    if saved != now:
        raise Error(
            "FAILED_PRECONDITION",
            f"the state was saved with {what} of {saved}, not {now}, and {why}. Resume with "
            f"{saved}, or from a state that was saved between two epochs",
        )
