"""Batches that are lent to a trainer on the daemon's host."""

import array
import gc
import itertools
import os
import pathlib
import random
import re
import subprocess
import sys

import grpc
import numpy as np
import pytest

import feedline as fl
from feedline.v1 import service_pb2
from tests.support.daemon import eventually
from tests.support.namespaces import NAMESPACES, needs_namespaces
from tests.support.own_client import OwnClient
from tests.support.values import plain

WIDTH = 16384
BATCH_BYTES = 4 * WIDTH * 8


def counting(batches):
    """Batch n holds the next 4 * WIDTH integers, from n times as many."""
    return fl.range(4 * batches).map(lambda x: x * WIDTH + fl.arange(np.int64(WIDTH))).batch(4)


def is_batch(batch, number):
    return (batch.reshape(-1) == np.arange(4 * WIDTH) + number * 4 * WIDTH).all()


def shared_kilobytes(pid="self"):
    """In memory, for each stream's mapping."""
    maps = pathlib.Path(f"/proc/{pid}/smaps").read_text()
    return [int(size) for size in re.findall(r"memfd:feedline.*?\nRss: +(\d+)", maps, re.DOTALL)]


def test_workers_write_where_the_trainers_arrays_are(client):
    stream = client.stream(counting(1000))
    for number, batch in enumerate(stream):
        assert is_batch(batch, number)
        assert batch.flags.writeable
        assert batch.ctypes.data % 64 == 0
        batch[:] = -1
    report = stream.report
    assert (report.bytes_lent, report.bytes_sent) == (1000 * BATCH_BYTES, 0)
    # Only the first are copied, which other trainers might have shared.
    assert report.bytes_copied < report.bytes_lent / 2


def test_grpc_can_be_asked_for(daemon):
    with fl.connect(daemon.address, transport="grpc") as client:
        stream = client.stream(counting(20))
        assert all(is_batch(batch, number) for number, batch in enumerate(stream))
        assert stream.report.bytes_lent == 0


@needs_namespaces
def test_a_daemon_in_another_network_falls_back_to_grpc(start_daemon, tmp_path):
    daemon = start_daemon(listen=[f"--listen=unix:{tmp_path}/socket"], within=NAMESPACES)
    with fl.connect(daemon.address) as client:
        stream = client.stream(counting(20))
        assert all(is_batch(batch, number) for number, batch in enumerate(stream))
        assert (stream.report.batches_sent, stream.report.bytes_lent) == (20, 0)


def test_whatever_is_held_stays_valid_and_never_stops_the_stream(start_daemon):
    rng = random.Random(1)
    daemon = start_daemon("--shared-memory-limit=64MiB", "--share-window=0")
    held = {}
    with fl.connect(daemon.address) as client:
        stream = client.stream(counting(600))
        for number, batch in enumerate(stream):
            # A view of a view is enough to hold it.
            held[number] = batch[:].reshape(-1)[:]
            if rng.random() < 0.6:
                del held[rng.choice(list(held))]
        assert stream.report.bytes_lent > 32 << 20
        assert stream.report.bytes_sent > 0
    daemon.kill()
    assert len(held) > 200
    assert all(is_batch(batch, number) for number, batch in held.items())


def test_lending_goes_on_once_the_trainer_has_made_room(start_daemon):
    with fl.connect(start_daemon("--shared-memory-limit=64MiB").address) as client:
        stream = client.stream(counting(1000))
        assert len(list(itertools.islice(stream, 200))) == 200
        assert sum(1 for _ in stream) == 800
        assert 500 * BATCH_BYTES < stream.report.bytes_lent < 900 * BATCH_BYTES


def test_more_can_be_returned_at_once_than_one_message_holds(start_daemon):
    small = fl.range(9000).map(lambda x: x + fl.arange(np.int64(2048)))
    with fl.connect(start_daemon("--shared-memory-limit=160MiB").address) as client:
        stream = client.stream(small)
        for _ in range(3):
            assert len(list(itertools.islice(stream, 3000))) == 3000
        assert next(stream, None) is None
        assert stream.report.bytes_sent == 0


def test_a_value_that_is_given_twice_or_cached_is_still_separate_arrays(client):
    twice = counting(3).cache().map(lambda x: (x, x)).repeat(100)
    for number, (one, other) in enumerate(client.stream(twice)):
        assert is_batch(one, number % 3)
        one[:] = -1
        assert is_batch(other, number % 3)
        other[:] = -2


def test_sparse_and_ragged_leaves_are_the_same_by_either_transport(daemon, client):
    rows = fl.range(2000).map(lambda x: fl.arange(x % 97))
    with fl.connect(daemon.address, transport="grpc") as remote:
        for dataset in (rows.ragged_batch(500), rows.padded_batch(500)):
            stream = client.stream(dataset)
            assert list(map(plain, stream)) == list(map(plain, remote.stream(dataset)))
            assert stream.report.bytes_lent > 0


def test_a_closed_stream_keeps_only_the_pages_that_are_held(start_daemon):
    gc.collect()
    before = shared_kilobytes()
    daemon = start_daemon()
    with fl.connect(daemon.address) as client:
        stream = client.stream(counting(10_000))
        batches = list(itertools.islice(stream, 40))
        assert all(is_batch(batch, number) for number, batch in enumerate(batches))
        kept = batches[7:9]
        del batches[::2]
        stream.close()
        eventually(lambda: shared_kilobytes(daemon.process.pid) == [])
    del batches
    assert sum(shared_kilobytes()) - sum(before) == 2 * BATCH_BYTES // 1024
    assert is_batch(kept[0], 7)
    assert is_batch(kept[1], 8)
    del kept
    assert shared_kilobytes() == before


HOLDING_TRAINER = """
import itertools, os, sys
import feedline as fl
from tests.server.test_shared_memory import counting, is_batch

stream = fl.connect(sys.argv[1]).stream(counting(10**6))
batch = next(itertools.islice(stream, 300, None))
"""


def start_trainer(daemon, code):
    command = [sys.executable, "-c", HOLDING_TRAINER + code, daemon.address]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_a_killed_trainer_leaves_nothing_behind(start_daemon):
    daemon = start_daemon()
    with fl.connect(daemon.address) as client:
        descriptors = daemon.count("fd")
        with start_trainer(daemon, "print(flush=True); sys.stdin.read()") as trainer:
            trainer.stdout.readline()
            assert len(shared_kilobytes(daemon.process.pid)) == 1
            trainer.kill()
        eventually(lambda: shared_kilobytes(daemon.process.pid) == [])
        eventually(lambda: daemon.count("fd") <= descriptors + 1)
        eventually(lambda: client.status().memory_bytes == 0)


def test_a_forked_child_has_its_own_copy_of_the_batches_that_it_inherits(daemon):
    code = """
kept = next(stream)
signal, go = os.pipe()
if (child := os.fork()) == 0:
    os.read(signal, 1)
    is_intact = is_batch(batch, 300) and is_batch(kept, 301)
    kept[:] = -1
    del kept
    stream.close()
    os._exit(0 if is_intact else 1)
for batch in itertools.islice(stream, 300):
    pass
os.write(go, b"!")
print(os.waitpid(child, 0)[1], is_batch(kept, 301), is_batch(next(stream), 602))
"""
    with start_trainer(daemon, code) as trainer:
        assert trainer.stdout.read().strip() == "0 True True"


def test_the_memory_has_no_name_or_permissions_and_keeps_its_size(daemon):
    with OwnClient(daemon, counting(50)) as own:
        status = os.fstat(own.file)
        assert (status.st_nlink, status.st_mode & 0o777, status.st_size) == (0, 0, own.size)
        with pytest.raises(PermissionError):
            os.ftruncate(own.file, 0)


def test_nothing_is_lent_to_a_socket_that_lacks_the_answer(daemon):
    with OwnClient(daemon, counting(50)) as own:
        own.socket.send(bytes(16))
        parts = [batch.parts[0] for envelope in own.envelopes for batch in envelope.batches]
        assert [(part.size, part.lent_size) for part in parts] == [(BATCH_BYTES, 0)] * 50
        assert os.fstat(own.file).st_blocks == 0


def test_returns_that_make_no_sense_harm_nothing(daemon):
    with OwnClient(daemon, counting(50)) as own:
        own.socket.send(own.rendezvous.answer)
        count = 0
        for envelope in own.envelopes:
            count += len(envelope.batches)
            if 0 < count < 20:
                own.socket.send(array.array("q", [2**62, -1, 5, 0, 0, 2**63 - 1]))
            elif count >= 20:
                own.socket.close()
        assert count == 50


def test_a_rendezvous_of_the_wrong_size_is_refused(daemon):
    request = service_pb2.StreamRequest(
        pipeline=counting(1).to_proto(), rendezvous=service_pb2.Rendezvous(name=bytes(500))
    )
    with grpc.insecure_channel(daemon.address) as channel:
        responses = channel.unary_stream("/feedline.v1.Feedline/Stream")(
            request.SerializeToString()
        )
        with pytest.raises(grpc.RpcError, match="rendezvous: name, greeting and answer must be 16"):
            next(responses)
