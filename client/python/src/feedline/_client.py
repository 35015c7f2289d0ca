"""A connection to a daemon."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, Literal

import grpc

from feedline._dataset import Dataset
from feedline._description import Description
from feedline._error import Error, from_rpc, invalid
from feedline._stream import Stream
from feedline.v1 import service_pb2

_SERVICE = "/feedline.v1.Feedline/"

_CHANNEL_OPTIONS = [
    # Only the description of a huge spec comes near this.
    ("grpc.max_receive_message_length", 256 << 20),
    # A connection of its own, so that clients don't queue behind each other.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.http2.max_frame_size", 4 << 20),
    # A fixed window bounds what a slow trainer buffers.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 8 << 20),
]


class Client:
    """Thread-safe. It may have many streams open, and closing it cancels them."""

    def __init__(
        self, address: str, timeout: float, on_close: Callable[[], object] = lambda: None
    ) -> None:
        self.address = address
        # Runs once: on closing, on being dropped, or at exit.
        self._on_close = weakref.finalize(self, on_close)
        self._channel: grpc.Channel | None = grpc.insecure_channel(address, _CHANNEL_OPTIONS)
        self._streams: weakref.WeakSet[Stream] = weakref.WeakSet()
        try:
            self._call(
                "GetStatus", service_pb2.StatusRequest(), timeout=timeout, wait_for_ready=True
            )
        except Error as error:
            self.close()
            if error.code != "DEADLINE_EXCEEDED":
                raise
            raise Error(
                "UNAVAILABLE", f"no daemon answered at {address} within {timeout} s"
            ) from None

    def describe(self, subject: Dataset | Stream | int) -> Description:
        """Checks a pipeline without reading its data, or looks up an open stream or its id."""
        if isinstance(subject, Dataset):
            request = service_pb2.DescribeRequest(pipeline=subject.to_proto())
        else:
            request = service_pb2.DescribeRequest(
                stream_id=subject.id if isinstance(subject, Stream) else subject
            )
        return Description(service_pb2.Description.FromString(self._call("Describe", request)))

    def stream(
        self,
        dataset: Dataset,
        epochs: int | None = 1,
        rank: int = 0,
        world_size: int = 1,
        cursor: bytes | None = None,
        *,
        seed: int | None = None,
        stride: int = 1,
        offset: int = 0,
    ) -> Stream:
        """Opens a stream, once the daemon has checked it.

        Args:
            epochs: Counted from the start of the stream, also on resuming. None is for ever.
            rank: Which of `world_size` slices of every batch to get.
            cursor: From an earlier stream, to go on where that stood.
            seed: For whatever has no seed of its own.
            stride: Gets only the batches whose index % stride is `offset`.
        """
        if cursor is not None and not cursor:
            raise invalid("the cursor is empty; pass None to start from the beginning")
        request = service_pb2.StreamRequest(
            pipeline=dataset.to_proto(),
            epochs=-1 if epochs is None else epochs,
            rank=rank,
            world_size=world_size,
            cursor=cursor,
            seed=seed,
            stride=stride,
            offset=offset,
        )
        method: Any = self._open_channel().unary_stream(_SERVICE + "Stream")
        stream = Stream(method(request.SerializeToString()), self)
        self._streams.add(stream)
        return stream

    def status(self) -> service_pb2.DaemonStatus:
        """The daemon's open streams and its memory in use."""
        return service_pb2.DaemonStatus.FromString(
            self._call("GetStatus", service_pb2.StatusRequest())
        )

    def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel is not None:
            for stream in list(self._streams):
                stream.close()
            channel.close()
            self._on_close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<feedline.Client of {self.address}>"

    def _open_channel(self) -> grpc.Channel:
        if self._channel is None:
            raise Error("CANCELLED", "the client is closed")
        return self._channel

    def _call(self, name: str, request: Any, **options: Any) -> bytes:
        method: Any = self._open_channel().unary_unary(_SERVICE + name)
        try:
            return bytes(method(request.SerializeToString(), **options))
        except grpc.RpcError as error:
            raise from_rpc(error) from None


def connect(
    address: str | Sequence[str], *, transport: Literal["auto", "grpc"] = "auto", timeout: float = 5
) -> Client:
    """Connects to the daemon at HOST:PORT or unix:PATH, waiting up to `timeout` seconds for it.

    Batches travel over gRPC with either `transport`.
    """
    if transport not in ("auto", "grpc"):
        raise invalid(f'transport is {transport!r}; use "auto" or "grpc"')
    addresses = [address] if isinstance(address, str) else list(address)
    if len(addresses) != 1:
        raise Error("UNIMPLEMENTED", f"a client takes one address, not {len(addresses)}")
    return Client(addresses[0], timeout)
