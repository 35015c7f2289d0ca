"""Responses on a Unix socket, for a trainer that has shared memory."""

import io
import itertools
import subprocess
import sys
import time

import grpc
import numpy as np
import pytest

import feedline as fl
from feedline.v1 import service_pb2
from tests.support.daemon import BINARY, eventually, run_cli, settled
from tests.support.own_client import OwnClient
from tests.support.values import plain, raises, read

# Too small to be lent, and in all more than the socket holds.
SMALL = fl.range(10**6).batch(1000)


def texts(batches):
    """Each batch has 9 MB of strings, and so takes several responses."""
    lines = fl.range(1000 * batches).map(lambda x: (x, fl.where(x % 2 == 0, "ab" * 9000, "")))
    return lines.batch(1000)


def batches_sent(client):
    return client.status().streams[0].report.batches_sent


def test_batches_that_are_not_lent_come_on_the_socket(daemon, client):
    with fl.connect(daemon.address, transport="grpc") as remote:
        for dataset in (SMALL, texts(3)):
            stream = client.stream(dataset)
            assert list(map(plain, stream)) == read(remote, dataset)
            assert stream.report.bytes_sent == stream.report.bytes_on_data_socket >= 8 * 10**6


def test_the_cpp_client(daemon, data):
    spec = data / "spec.binpb"
    spec.write_bytes(texts(2).to_proto().SerializeToString())
    outputs = [
        run_cli("read", spec, f"--server={daemon.address}", f"--transport={way}", "--format=jsonl")
        for way in ("auto", "grpc")
    ]
    assert len(outputs[0].stdout) > 18 * 10**6
    assert outputs[0].stdout == outputs[1].stdout
    report = run_cli("bench", spec, f"--server={daemon.address}", "--seconds=0.2").stdout
    assert " 0 bytes over gRPC" in report


def test_it_has_all_responses_but_the_first_each_after_its_size(daemon):
    with OwnClient(daemon, SMALL, wants_response_socket=True) as own:
        # A report is due by then.
        time.sleep(2.2)
        own.socket.send(own.rendezvous.answer)
        with own.responses.makefile("rb") as file:
            received = io.BytesIO(file.read())
        assert list(own.envelopes) == []
    responses = [
        service_pb2.StreamResponse.FromString(received.read(int.from_bytes(size, "little")))
        for size in iter(lambda: received.read(8), b"")
    ]
    assert b"".join(response.payload for response in responses) == np.arange(10**6).tobytes()
    assert responses[-1].envelope.report.batches_sent == 1000


@pytest.mark.parametrize("answer", [bytes(16), None])
def test_without_the_answer_it_is_closed_and_grpc_has_everything(daemon, answer):
    with OwnClient(daemon, SMALL, wants_response_socket=True) as own:
        own.socket.send(answer) if answer else own.socket.close()
        assert own.responses.recv(1) == b""
        assert sum(len(envelope.batches) for envelope in own.envelopes) == 1000


def test_a_client_that_closes_it_gets_an_error_and_not_an_end(daemon):
    with OwnClient(daemon, SMALL, wants_response_socket=True) as own:
        own.socket.send(own.rendezvous.answer)
        own.responses.recv(100)
        with pytest.raises(BrokenPipeError):
            own.responses.send(b"?")
        own.responses.close()
        with pytest.raises(grpc.RpcError, match="closed the stream's data socket"):
            next(own.envelopes)


def test_a_trainer_that_pauses_holds_the_stream_back(start_daemon):
    with fl.connect(start_daemon().address) as client:
        stream = client.stream(fl.range(10**9).batch(1000))
        next(stream)
        assert settled(lambda: batches_sent(client)) < 2000
        assert next(itertools.islice(stream, 2999, None))[0] == 3000 * 1000


def test_a_response_that_a_death_cuts_short_is_made_again(start_daemon):
    daemon = start_daemon()
    with fl.connect(daemon.address) as client:
        expected, stream = read(client, texts(5)), client.stream(texts(5))
        batches = [next(stream)]
        eventually(lambda: len(client.status().streams) == 1)
        assert settled(lambda: batches_sent(client)) < 5
        daemon.kill()
        start_daemon(listen=[f"--listen={daemon.address}"])
        assert list(map(plain, [*batches, *stream])) == expected


def test_both_clients_notice_a_daemon_that_has_frozen(start_daemon, data):
    daemon = start_daemon()
    endless = SMALL.repeat()
    (data / "spec.binpb").write_bytes(endless.to_proto().SerializeToString())
    flags = [f"--server={daemon.address}", "--retry-seconds=0"]
    with (
        fl.connect(daemon.address, silence_timeout=0.3, retry_timeout=0) as client,
        subprocess.Popen(
            [BINARY, "read", data / "spec.binpb", *flags],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as other,
    ):
        stream = client.stream(endless)
        next(stream)
        other.stdout.readline()
        daemon.freeze()
        try:
            with raises("UNAVAILABLE"):
                sum(1 for _ in stream)
            assert b"UNAVAILABLE" in other.communicate(timeout=60)[1]
        finally:
            daemon.thaw()
            other.kill()


SHORT_OF_DESCRIPTORS = """
import contextlib, os, resource, sys
import feedline as fl

client, dataset = fl.connect(sys.argv[1]), fl.range(40_000).batch(4000)
expected = [batch.tolist() for batch in client.stream(dataset)]
resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
taken = []
with contextlib.suppress(OSError):
    while True:
        taken.append(os.dup(0))
for _ in range(6):
    with client.stream(dataset) as stream:
        assert [batch.tolist() for batch in stream] == expected
        print(int(stream.report.bytes_lent > 0), end="")
    os.close(taken.pop())
"""


def test_a_trainer_that_is_short_of_descriptors_reads_over_grpc(daemon):
    command = [sys.executable, "-c", SHORT_OF_DESCRIPTORS, daemon.address]
    output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert output.returncode == 0, output.stderr
    assert (output.stdout[0], output.stdout[-1]) == ("0", "1")
