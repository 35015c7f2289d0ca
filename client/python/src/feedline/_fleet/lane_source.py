"""The lanes of a pipeline, each from one daemon at a time, merged into one stream."""

import time
from typing import Any

from google.protobuf import message

from feedline._base.error import Error, invalid
from feedline._fleet.failover_source import FailoverSource
from feedline._fleet.lanes import BALANCE_SECONDS, LaneBalancer, LaneLoad, LaneMerger
from feedline._transport.assembler import ReceivedBatch
from feedline._transport.daemons import Daemons
from feedline._transport.damage_log import DamageLog
from feedline._transport.lazy_cursors import Lanes, LazyCursor
from feedline._transport.messages import first_step_of, have_same_data, with_cursor
from feedline.v1 import service_pb2


class LaneSource:
    """Has a FailoverSource for each lane. lanes.py decides their order and their daemons."""

    def __init__(
        self, daemons: Daemons, request: service_pb2.StreamRequest, damage: DamageLog
    ) -> None:
        if request.stride > 1:
            raise invalid("a pipeline with lanes can't be read with a stride")
        changes: list[str] = []
        if request.first_step > 0:
            request, changes = _seek(daemons, request, damage)
        self._daemons = daemons
        self._lanes: list[FailoverSource] = []
        try:
            self._open(request, damage)
        except BaseException:
            self.close()
            raise
        self._cursors: list[LazyCursor] = [lane.header.cursor for lane in self._lanes]
        self.address = self._lanes[0].address
        self.header = service_pb2.StreamHeader()
        self.header.CopyFrom(self._lanes[0].header)
        self.header.cursor = bytes(Lanes(self._cursors))
        self.header.next_index = sum(lane.header.next_index for lane in self._lanes)
        self.header.changes.extend(changes)

        self._merger = LaneMerger([lane.header.next_index for lane in self._lanes])
        # The batch that has been read from a lane and not yet delivered.
        self._heads: dict[int, ReceivedBatch] = {}
        self._ended: set[int] = set()
        self._balancer = LaneBalancer(time.monotonic())
        self._probes: dict[str, Any] = {}

    def next(self) -> ReceivedBatch | None:
        if self._balancer.is_due(time.monotonic()):
            self._balance()
        return self._merge(may_wait=True)

    def poll(self) -> ReceivedBatch | None:
        return self._merge(may_wait=False)

    def reports(self) -> list[service_pb2.StreamReport]:
        return [lane.call.report for lane in self._lanes]

    def close(self) -> None:
        self._probes = {}
        for lane in self._lanes:
            lane.close()

    def _merge(self, may_wait: bool) -> ReceivedBatch | None:
        merger = self._merger
        while (lane := merger.lane_to_read()) is not None:
            if received := self._lanes[lane].next() if may_wait else self._lanes[lane].poll():
                header = received[0]
                self._heads[lane] = received
                merger.batch_received(header.epoch, header.index_in_epoch, header.index)
            elif may_wait:
                self._ended.add(lane)
                merger.lane_ended()
            else:
                return None
        if (chosen := merger.pop()) is None:
            return None
        lane, index = chosen
        header, self._cursors[lane], batch = self._heads.pop(lane)
        header.index = index
        return header, Lanes(self._cursors), batch

    def _open(self, request: service_pb2.StreamRequest, damage: DamageLog) -> None:
        for number, cursor in enumerate(_split_cursor(request)):
            seed = {"seed": self._lanes[0].header.seed} if number > 0 and not cursor else {}
            own = with_cursor(
                request,
                cursor,
                lane=number,
                allow_changes=request.allow_changes,
                first_step=first_step_of(request),
                **seed,
            )
            lane = FailoverSource(self._daemons, own, damage)
            self._lanes.append(lane)
            if not have_same_data(lane.header, self._lanes[0].header):
                raise Error(
                    "FAILED_PRECONDITION",
                    f"the daemons {self._lanes[0].address} and {lane.address} see different data "
                    "or Python code, or are of different releases",
                )

    def _balance(self) -> None:
        loads = [
            _load_of(number, lane)
            for number, lane in enumerate(self._lanes)
            if number not in self._ended
        ]
        if move := self._balancer.balance(loads, self._reachable(), time.monotonic()):
            self._lanes[move.lane].move(move.address)

    def _reachable(self) -> list[str]:
        """The daemons that answered the last call's probes, so nothing waits for a dead one."""
        addresses = self._daemons.addresses
        answered = [
            address
            for address, probe in self._probes.items()
            if probe.done() and probe.exception() is None and address in addresses
        ]
        self._probes = {
            address: self._daemons.start(address, "GetStatus", b"", timeout=BALANCE_SECONDS)
            for address in (addresses if len(addresses) > 1 else ())
        }
        return answered


def _seek(
    daemons: Daemons, request: service_pb2.StreamRequest, damage: DamageLog
) -> tuple[service_pb2.StreamRequest, list[str]]:
    """Replaces first_step with a cursor, by counting, since the lanes may differ in length. Also
    returns the changes that were made on the way."""
    counting = with_cursor(request, request.cursor, sizes_only=True, origins_only=False)
    counting.allow_changes = request.allow_changes
    source = LaneSource(daemons, counting, damage)
    try:
        changes = list(source.header.changes)
        if source.header.next_index > request.first_step:
            source.close()
            source = LaneSource(
                daemons, with_cursor(counting, source.header.cursor, first_step=0), damage
            )
        cursor: LazyCursor = source.header.cursor
        index = source.header.next_index
        while index < request.first_step and (received := source.next()):
            index = received[0].index + 1
            cursor = received[1] if index <= request.first_step else cursor
    finally:
        source.close()
    return with_cursor(request, cursor), changes


def _load_of(number: int, lane: FailoverSource) -> LaneLoad:
    report = lane.call.report
    return LaneLoad(
        number,
        lane.address,
        seconds=sum(node.seconds for node in report.nodes),
        batches=report.batches_sent - report.batches_shared,
        threads=lane.header.description.execution.threads,
    )


def _split_cursor(request: service_pb2.StreamRequest) -> list[bytes]:
    lanes = request.pipeline.lanes
    if not request.cursor:
        # The bound only keeps this list small. The daemon refuses the first lane of too many.
        return [b""] * min(lanes, 1024)
    try:
        cursors = list(service_pb2.LaneCursors.FromString(request.cursor).lanes)
    except message.DecodeError:
        cursors = [b""]
    if not all(cursors):
        raise invalid("the cursor is damaged. Pass the bytes of `stream.cursor` unchanged")
    if len(cursors) != lanes:
        raise Error(
            "FAILED_PRECONDITION",
            f"the cursor can't resume this stream: it has {len(cursors) or 'no'} lanes, "
            f"not {lanes}",
        )
    return cursors
