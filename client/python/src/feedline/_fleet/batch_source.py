"""Where a stream gets its batches."""

import enum
from typing import Protocol

from feedline._transport.assembler import ReceivedBatch
from feedline.v1 import service_pb2


class SourceKind(enum.Enum):
    # One daemon at a time.
    FAILOVER = enum.auto()
    # All daemons, each with some of the batches.
    FLEET = enum.auto()
    # All daemons, each with some of the pipeline's lanes.
    LANES = enum.auto()


def choose_source(request: service_pb2.StreamRequest, daemons: int, has_batch: bool) -> SourceKind:
    """`has_batch` says whether the stream has delivered one yet."""
    if request.pipeline.lanes > 1:
        # One daemon joins the lanes that lie side by side.
        takes_turns = request.pipeline.lane_merge == request.pipeline.TURNS
        return SourceKind.LANES if takes_turns else SourceKind.FAILOVER
    # Only a batch tells at which index a later epoch begins, so one daemon fetches the first.
    seeks_epoch = request.first_epoch > 0 and not has_batch
    # Counting sizes is all ordering work, which every daemon of a fleet would repeat.
    is_alone = daemons == 1 or request.sizes_only or request.origins_only or seeks_epoch
    return SourceKind.FAILOVER if is_alone else SourceKind.FLEET


class BatchSource(Protocol):
    """The main thread may call only `reports`: see _transport/interrupts.py.

    It may also call a FailoverSource's `next_soon` and `poll`, which take no lock.
    """

    # The header of one of its calls, and the daemon that sent it.
    header: service_pb2.StreamHeader
    address: str

    def next(self) -> ReceivedBatch | None:
        """Waits for the next batch. None at the end."""

    def poll(self) -> ReceivedBatch | None:
        """The next batch if it has arrived, and else None. It never waits or enters grpcio."""

    def reports(self) -> list[service_pb2.StreamReport]:
        """The latest report of each lane, or of each daemon."""

    def close(self) -> None:
        """May be called from any thread."""
