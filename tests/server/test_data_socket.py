"""Tensors on a plain socket beside the gRPC call, and gRPC wherever that can't be had."""

import itertools
import json
import socket

import grpc
import numpy as np
import pytest

import feedline as fl
from feedline.v1 import service_pb2
from tests.support.certificates import Authority
from tests.support.daemon import eventually, run_cli, settled
from tests.support.relay import Relay
from tests.support.values import plain, raises, read

# Each batch has 1 MB, so a stream is longer than what gRPC sends before the socket is there.
LARGE = fl.range(256).map(lambda x: fl.fill([2**15], x * 2**40 + 1)).batch(4)
NUMBERS = [[(4 * batch + row) * 2**40 + 1 for row in range(4)] for batch in range(64)]
# Strings, empty tensors, ragged lists, compact parts and scalars.
VARIED = (
    fl.range(60_000)
    .map(
        lambda x: (
            x,
            fl.where(x % 2 == 0, "even", ""),
            fl.arange(x % 3),
            fl.fill([0], x),
            fl.fill([99], x),
        )
    )
    .ragged_batch(700)
    .map(lambda *leaves: (*leaves, fl.reduce_sum(leaves[0])))
)


@pytest.fixture(scope="module")
def remote(daemon):
    with fl.connect(daemon.address, transport="network", retry_timeout=0) as client:
        yield client


def numbers(batches):
    return [batch[:, -1].tolist() for batch in batches]


def until_on_the_socket(stream):
    """The batches until the socket is in use."""
    taken = []
    while not stream._client.status().streams[-1].report.bytes_on_data_socket:
        taken.append(next(stream))
    return taken


def test_tensors_come_on_the_socket_into_arrays_of_their_own(remote):
    stream = remote.stream(LARGE)
    batches = list(stream)
    assert numbers(batches) == NUMBERS
    assert all((batch == batch[:, :1]).all() for batch in batches)
    assert all(batch.flags.writeable and batch.ctypes.data % 64 == 0 for batch in batches)
    assert stream.report.bytes_lent == 0
    assert stream.report.bytes_sent / 2 < stream.report.bytes_on_data_socket


def test_every_kind_of_leaf(client, remote):
    stream = remote.stream(VARIED)
    assert list(map(plain, stream)) == read(client, VARIED)
    assert stream.report.bytes_on_data_socket > 0


@pytest.mark.parametrize("transport", ["auto", "grpc"])
def test_the_other_transports_have_no_socket_on_this_host(daemon, transport):
    with fl.connect(daemon.address, transport=transport) as client:
        stream = client.stream(LARGE)
        assert numbers(stream) == NUMBERS
        assert stream.report.bytes_on_data_socket == 0


def test_an_error_comes_after_the_batches_before_it(remote):
    got = []
    with raises("INVALID_ARGUMENT", "zero"):
        got.extend(remote.stream(LARGE.map(lambda x: x + 0 * (1 // (x[0, 0] - NUMBERS[50][0])))))
    assert numbers(got) == NUMBERS[:50]


def test_the_cpp_client(daemon, data):
    spec = data / "spec.binpb"
    spec.write_bytes(VARIED.take(30).to_proto().SerializeToString())
    outputs = [
        run_cli("read", spec, f"--server={daemon.address}", f"--transport={way}", "--format=jsonl")
        for way in ("network", "grpc")
    ]
    assert outputs[0].stdout == outputs[1].stdout
    assert len(list(map(json.loads, outputs[0].stdout.splitlines()))) == 30
    spec.write_bytes(LARGE.to_proto().SerializeToString())
    report = run_cli("bench", spec, f"--server={daemon.address}", "--transport=network").stdout
    assert "on a plain socket" in report
    assert " 0 bytes on a plain socket" not in report


def test_a_fleet(start_daemon):
    with fl.connect([start_daemon().address for _ in range(2)], transport="network") as client:
        stream = client.stream(LARGE)
        assert numbers(stream) == NUMBERS
        assert sum(report.bytes_on_data_socket for report in stream.reports) > 0


@pytest.mark.parametrize("others", ["refuse", "ignore"])
def test_grpc_carries_everything_behind_a_proxy_that_passes_nothing_else(daemon, others):
    with (
        Relay(daemon.address, others_than_grpc=others) as relay,
        fl.connect(relay.address, transport="network", retry_timeout=0) as client,
    ):
        stream = client.stream(LARGE)
        assert numbers(stream) == NUMBERS
        assert stream.report.bytes_on_data_socket == 0


def test_tls_is_never_bypassed(start_daemon, tmp_path):
    authority = Authority(tmp_path)
    address = start_daemon(*authority.daemon_flags()).address
    credentials = grpc.ssl_channel_credentials(authority.cert.read_bytes())
    with grpc.secure_channel(address, credentials) as channel:
        assert next(raw_call(channel)).envelope.header.data_socket_ticket == b""


def raw_call(channel):
    request = service_pb2.StreamRequest(pipeline=LARGE.to_proto(), wants_data_socket=True)
    call = channel.unary_stream(
        "/feedline.v1.Feedline/Stream", response_deserializer=service_pb2.StreamResponse.FromString
    )
    return call(request.SerializeToString())


def connect_with(address, ticket):
    host, port = address.rsplit(":", 1)
    connection = socket.create_connection((host, int(port)), timeout=30)
    connection.sendall(ticket)
    return connection


def test_only_the_ticket_claims_the_socket_and_only_once(daemon):
    options = [("grpc.http2.bdp_probe", 0)]
    with grpc.insecure_channel(daemon.address, options) as channel:
        responses = raw_call(channel)
        ticket = next(responses).envelope.header.data_socket_ticket
        with connect_with(daemon.address, ticket[:-1] + bytes([ticket[-1] ^ 1])) as wrong:
            assert wrong.recv(1) == b""
        with connect_with(daemon.address, ticket) as right:
            batches = (batch for response in responses for batch in response.envelope.batches)
            first = next(batch for batch in batches if batch.on_data_socket)
            value = np.frombuffer(right.recv(8, socket.MSG_WAITALL), np.int64)
            assert value.tolist() == NUMBERS[first.index][:1]
            with connect_with(daemon.address, ticket) as again:
                assert again.recv(1) == b""


@pytest.mark.parametrize("fault", ["cut", "kill", "freeze"])
def test_a_lost_socket_is_resumed_from_the_cursor(start_daemon, fault):
    first, second = start_daemon(), start_daemon()
    with Relay(first.address) as relay:
        addresses = [relay.address]
        with fl.connect(lambda: addresses, transport="network", silence_timeout=1) as client:
            stream = client.stream(LARGE)
            got = until_on_the_socket(stream)
            if fault == "cut":
                relay.cut_the_latest()
            else:
                getattr(first, fault)()
                addresses[:] = [second.address]
            assert numbers([*got, *stream]) == NUMBERS


def test_the_daemons_reason_for_ending_a_stream_reaches_the_trainer(start_daemon):
    daemon = start_daemon("--idle-seconds=0.3")
    with fl.connect(daemon.address, transport="network", retry_timeout=0) as client:
        stream = client.stream(LARGE.repeat())
        until_on_the_socket(stream)
        eventually(lambda: not client.status().streams)
        with pytest.raises(fl.Error, match="idle"):
            list(itertools.islice(stream, 1000))


def test_stalled_trainers_hold_bounded_memory_and_no_thread_or_descriptor_stays(start_daemon):
    daemon = start_daemon("--share-window=0")
    with fl.connect(daemon.address, transport="network") as client:
        threads, descriptors = daemon.count("task"), daemon.count("fd")
        streams = []
        for _ in range(12):
            streams.append(client.stream(LARGE.repeat()))
            until_on_the_socket(streams[-1])
        assert settled(lambda: client.status().memory_bytes) < 12 * 60e6
        eventually(lambda: daemon.count("task") < threads + 10)
        for stream in streams:
            stream.close()
        eventually(lambda: client.status().memory_bytes == 0)
        eventually(lambda: daemon.count("fd") < descriptors + 6)
