import concurrent.futures
import contextlib
import os
import pathlib
import signal
import subprocess
import sys
import time

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

import feedline as fl
from feedline.v1 import service_pb2
from tests.support.daemon import eventually
from tests.support.files import write_tfrecord
from tests.support.values import raises, read, read_until_error

ENDLESS = fl.range(2**62).batch(10_000)
STREAM = "/feedline.v1.Feedline/Stream"
TRAINER = """
import sys, feedline as fl
stream = fl.connect(sys.argv[1]).stream(fl.range(2**62).shuffle(10**5).batch(1000))
next(stream)
print("reading", flush=True)
sys.stdin.read()
"""


def health(address, service=""):
    with grpc.insecure_channel(address) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service=service)
        )
    return health_pb2.HealthCheckResponse.ServingStatus.Name(reply.status)


def is_idle(client):
    status = client.status()
    return not status.streams and status.memory_bytes == 0


def test_health_and_reflection(daemon):
    assert health(daemon.address) == health(daemon.address, "feedline.v1.Feedline") == "SERVING"
    with grpc.insecure_channel(daemon.address) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        assert {"feedline.v1.Feedline", "grpc.health.v1.Health"} <= set(database.get_services())
        for service in database.get_services():
            assert database.FindFileContainingSymbol(service).service
        assert (
            database.FindFileContainingSymbol("feedline.v1.Pipeline").name
            == "feedline/v1/pipeline.proto"
        )


@pytest.mark.parametrize(("batch_size", "grouped"), [(3, True), (1_000_000, False)])
def test_a_stock_client_with_default_limits_reads_the_frames(daemon, batch_size, grouped):
    count = batch_size * (5000 if grouped else 2)
    request = service_pb2.StreamRequest(pipeline=fl.range(count).batch(batch_size).to_proto())
    with grpc.insecure_channel(daemon.address) as channel:
        call = channel.unary_stream(
            STREAM,
            service_pb2.StreamRequest.SerializeToString,
            service_pb2.StreamResponse.FromString,
        )
        responses = list(call(request))
    headers = [header for response in responses for header in response.envelope.batches]
    assert [(header.lane, header.index) for header in headers] == [
        (0, i) for i in range(count // batch_size)
    ]
    assert b"".join(response.payload for response in responses) == np.arange(count).tobytes()
    assert (len(responses) < len(headers)) == grouped
    assert responses[-1].envelope.report.batches_sent == len(headers)


def test_a_request_that_is_not_a_message(daemon):
    with grpc.insecure_channel(daemon.address) as channel, pytest.raises(grpc.RpcError) as caught:
        list(channel.unary_stream(STREAM)(b"\xff\xff\xff"))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize(("transport", "count"), [("grpc", 300), ("auto", 10)])
def test_a_slow_reader_still_gets_everything_before_an_error(daemon, transport, count):
    dataset = fl.range(10**6).map(lambda x: x // (x - 1000 * count)).batch(1000)
    with fl.connect(daemon.address, transport=transport) as client:
        stream = client.stream(dataset)
        eventually(lambda: stream.id not in [each.stream_id for each in client.status().streams])
        batches = []
        with raises("INVALID_ARGUMENT"):
            batches.extend(stream)
    assert len(batches) == count


@pytest.mark.parametrize("failing", [None, "order", "values"])
def test_units_that_are_ordered_ahead_come_before_the_end(start_daemon, one_thread, failing):
    dataset = fl.range(400_000).shuffle(1000, seed=1)
    if failing == "order":
        dataset = dataset.filter(lambda x: x // (x - 300_000) < 10**9)
    if failing == "values":
        dataset = dataset.map(lambda x: x // (x - 300_000))

    def read_all(client):
        stream, batches = client.stream(dataset.batch(50)), []
        with raises("INVALID_ARGUMENT") if failing else contextlib.nullcontext():
            batches.extend(batch.tolist() for batch in stream)
        return batches

    with fl.connect(start_daemon("--threads=16").address) as client:
        batches = read_all(client)
    assert len(batches) > 5000
    assert batches == read_all(one_thread)


@pytest.mark.parametrize("threads", [1, 4])
def test_many_streams_at_once_share_the_threads(start_daemon, data, threads):
    # On a busy machine, the stalled streams' connections would time out.
    daemon = start_daemon(f"--threads={threads}", "--keepalive-seconds=3600")
    write_tfrecord(data / "r", [b"%d" % i for i in range(500)], "GZIP")
    datasets = [fl.tfrecord("r", "GZIP").shuffle(50, seed=seed).batch(7) for seed in range(64)]
    with fl.connect(daemon.address) as client, concurrent.futures.ThreadPoolExecutor(16) as pool:
        expected = [read(client, dataset, epochs=2) for dataset in datasets]
        stalled = [client.stream(fl.range(2**62)) for _ in range(64)]
        assert list(pool.map(lambda dataset: read(client, dataset, epochs=2), datasets)) == expected
        assert len(client.status().streams) >= len(stalled)
        assert daemon.count("task") < 40


def test_a_stream_that_spins_starves_nobody_and_can_be_cancelled(start_daemon):
    with fl.connect(start_daemon("--threads=1").address) as client:
        spinning = client.stream(fl.range(2).shuffle(2).repeat().skip(2**62))
        assert read(client, fl.range(1000)) == list(range(1000))
        spinning.close()
        eventually(lambda: is_idle(client))


def test_a_stalled_trainer_holds_a_bounded_number_of_bytes(start_daemon):
    with fl.connect(start_daemon().address) as client:
        stream = client.stream(ENDLESS)
        sent = []
        while len(sent) < 10 or sent[-1] != sent[-10]:
            sent.append(client.status().streams[0].report.batches_sent)
            assert sent[-1] * 80_000 < 64 * 2**20
            time.sleep(0.02)
        assert client.status().memory_bytes < 32 * 2**20
        assert next(stream)[0] == 0


def test_dropping_streams_frees_memory_descriptors_and_mappings(start_daemon, data):
    daemon = start_daemon()
    write_tfrecord(data / "plain", [bytes(1000)] * 3000)
    write_tfrecord(data / "gzip", [bytes(1000)] * 3000, "GZIP")
    dataset = (
        fl.zip(fl.tfrecord("plain"), fl.tfrecord("gzip", "GZIP")).shuffle(500).repeat().batch(8)
    )
    with fl.connect(daemon.address) as client:
        descriptors = daemon.count("fd")
        for steps in [0, 1, 50] * 10:
            stream = client.stream(dataset)
            for _ in range(steps):
                next(stream)
        del stream
        eventually(lambda: is_idle(client) and daemon.count("fd") <= descriptors)
        eventually(
            lambda: str(data) not in pathlib.Path(f"/proc/{daemon.process.pid}/maps").read_text()
        )


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_client_that_dies_or_falls_silent_frees_everything(start_daemon, fate):
    daemon = start_daemon("--keepalive-seconds=1")
    with subprocess.Popen(
        [sys.executable, "-c", TRAINER, daemon.address],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as trainer:
        try:
            assert trainer.stdout.readline() == b"reading\n"
            with fl.connect(daemon.address) as client:
                assert not is_idle(client)
                trainer.send_signal(fate)
                eventually(lambda: is_idle(client))
        finally:
            trainer.kill()


def test_a_trainer_that_is_only_busy_keeps_its_stream(start_daemon):
    with fl.connect(start_daemon("--keepalive-seconds=1").address) as client:
        stream = client.stream(ENDLESS.take(1000))
        time.sleep(4)
        assert len(list(stream)) == 1000


@pytest.mark.parametrize(
    ("dataset", "phrase"),
    [
        (fl.range(2**62).shuffle(2**61, seed=1), "buffer_size"),
        (fl.range(2**62).batch(2**61), "batch_size"),
        (fl.range(1).map(lambda _: fl.random_uniform([2**40])), "random_uniform"),
    ],
)
def test_a_stream_that_needs_too_much_memory_fails_alone(start_daemon, dataset, phrase):
    with fl.connect(start_daemon("--stream-memory-limit=50MB").address) as client:
        bystander = client.stream(ENDLESS.take(500))
        read_until_error(client, dataset, "RESOURCE_EXHAUSTED", phrase, "stream-memory-limit")
        assert len(list(bystander)) == 500


def test_sigterm_lets_open_streams_finish_and_refuses_new_ones(start_daemon):
    daemon = start_daemon("--drain-seconds=100")
    with fl.connect(daemon.address, retry_timeout=0) as client:
        stream = client.stream(ENDLESS.take(1000))
        daemon.process.terminate()
        eventually(lambda: health(daemon.address) == "NOT_SERVING")
        with raises("UNAVAILABLE", "shutting down"):
            client.stream(ENDLESS)
        assert len(list(stream)) == 1000
        assert daemon.process.wait(30) == 0


@pytest.mark.parametrize(("seconds", "signals"), [(0.2, 1), (100, 2)])
def test_a_stream_that_outlasts_the_drain_can_resume(start_daemon, client, seconds, signals):
    daemon = start_daemon(f"--drain-seconds={seconds}")
    with fl.connect(daemon.address, retry_timeout=0) as first:
        stream, stalled = first.stream(ENDLESS), first.stream(ENDLESS)
        last = next(stream)
        for _ in range(signals):
            daemon.process.terminate()
            eventually(lambda: "draining" in daemon.log())
        with raises("UNAVAILABLE"):
            for last in stream:  # noqa: B007
                pass
        assert daemon.process.wait(30) == 0
        with contextlib.closing(stalled):
            assert next(client.stream(ENDLESS, cursor=stream.cursor))[0] == last[-1] + 1


@pytest.mark.parametrize(("flags", "added"), [((), 5), (("--worker-niceness=0",), 0)])
def test_only_the_workers_give_way(start_daemon, flags, added):
    pid = start_daemon("--threads=2", *flags).process.pid
    own = os.getpriority(os.PRIO_PROCESS, 0)

    def niceness_of_workers():
        tasks = pathlib.Path(f"/proc/{pid}/task").iterdir()
        workers = [task for task in tasks if (task / "comm").read_text() == "feedline-work\n"]
        return [os.getpriority(os.PRIO_PROCESS, int(task.name)) for task in workers]

    eventually(lambda: niceness_of_workers() == [min(own + added, 19)] * 2)
    assert os.getpriority(os.PRIO_PROCESS, pid) == own
