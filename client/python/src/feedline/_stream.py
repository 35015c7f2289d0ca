"""An open stream."""

from typing import Any

import grpc

from feedline import _wire
from feedline._description import Description
from feedline._error import Error, from_rpc
from feedline.v1 import service_pb2


class Stream:
    """Iterates over batches of NumPy arrays, nested as the elements are. Dropping it cancels it.

    Attributes:
        cursor: Resumes just after the last batch that was returned.
        index: That batch's number, counted through the epochs; None before the first.
        epoch: That batch's epoch.
        report: The latest statistics, among them choose-fastest's. The last come with the end.
        seed: The seed of whatever has none of its own.
    """

    def __init__(self, call: Any, client: object) -> None:
        self._call = call
        # Keeps the connection, and a private daemon, alive.
        self._client = client
        self.report = service_pb2.StreamReport()
        try:
            envelope, payload = self._receive()
        except StopIteration:
            raise Error("INTERNAL", "the daemon sent no stream header") from None
        self.id: int = envelope.header.stream_id
        self.seed: int = envelope.header.seed
        self.cursor: bytes = envelope.header.cursor
        self.index: int | None = None
        self.epoch: int | None = None
        self.description = Description(envelope.header.description)
        self._assembler = _wire.Assembler(envelope.header.description.element_spec)
        self._assembler.add(envelope, payload)

    @property
    def output_classes(self) -> Any:
        return self.description.output_classes

    @property
    def output_types(self) -> Any:
        return self.description.output_types

    @property
    def output_shapes(self) -> Any:
        return self.description.output_shapes

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> Any:
        if self._call is None:
            raise Error("CANCELLED", "the stream is closed")
        while (assembled := self._assembler.pop()) is None:
            try:
                self._assembler.add(*self._receive())
            except StopIteration:
                if self._assembler.is_partial:
                    raise Error("DATA_LOSS", "the stream ended inside a batch") from None
                raise
        header, batch = assembled
        self.cursor, self.index, self.epoch = header.cursor, header.index, header.epoch
        return batch

    def close(self) -> None:
        """Cancels the stream, and frees what the daemon holds for it. The cursor stays valid."""
        call, self._call = self._call, None
        if call is not None:
            call.cancel()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<feedline.Stream {self.id} of {self.output_types}, after batch {self.index}>"

    def _receive(self) -> tuple[service_pb2.Envelope, memoryview]:
        try:
            envelope, payload = _wire.split_response(next(self._call))
        except grpc.RpcError as error:
            raise from_rpc(error) from None
        if envelope.HasField("report"):
            self.report = envelope.report
        return envelope, payload
