import itertools
import time

import pytest

import feedline as fl
from tests.support.daemon import eventually
from tests.support.trainers import TRAINERS, with_ballast
from tests.support.values import raises, read

NUMBERS = with_ballast(fl.range(10**9)).batch(1)


def test_too_many_streams(start_daemon):
    with fl.connect(start_daemon("--max-streams=3").address) as client:
        held = [client.stream(NUMBERS) for _ in range(2)]
        for _ in range(20):
            assert read(client, fl.range(2)) == [0, 1]
            client.describe(NUMBERS)
        held.append(client.stream(NUMBERS))
        for ask in (client.stream, client.describe):
            with raises("RESOURCE_EXHAUSTED", "max-streams of 3"):
                ask(NUMBERS)
        assert [next(stream)[0] for stream in held] == [0, 0, 0]


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_request_that_is_too_large(start_daemon, trainer):
    address = start_daemon("--max-spec-bytes=1MiB").address
    with (
        raises("RESOURCE_EXHAUSTED", "max-spec-bytes"),
        trainer([address], fl.from_tensors(b"x" * 2**20)) as numbers,
    ):
        next(numbers)


def test_a_daemon_that_is_nearly_full_admits_nobody(start_daemon):
    daemon = start_daemon("--memory-limit=100MB", "--stream-memory-limit=100MB")
    with fl.connect(daemon.address, transport="grpc") as client:
        held = []
        with raises("RESOURCE_EXHAUSTED", "uses nearly all of its memory-limit"):
            # Each needs far less than the tenth that admission keeps free.
            for seed in range(200):
                held.append(client.stream(fl.range(10**9).shuffle(20_000, seed=seed).batch(100)))
                next(held[-1])
        assert all(len(list(itertools.islice(stream, 100))) == 100 for stream in held)
        held.clear()
        eventually(lambda: client.status().memory_bytes == 0)
        assert read(client, fl.range(2)) == [0, 1]


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("transport", ["auto", "grpc"])
def test_an_idle_stream_gives_up_its_memory_and_loses_nothing(start_daemon, trainer, transport):
    daemon = start_daemon("--idle-seconds=0.5")
    dataset = fl.zip(fl.range(10**9), fl.range(10**9).shuffle(10**6)).map(
        lambda number, _: (number, fl.random_uniform([8192]))
    )
    with (
        fl.connect(daemon.address) as client,
        trainer([daemon.address], dataset.batch(1), transport=transport) as numbers,
    ):
        assert next(numbers) == 0
        eventually(lambda: not client.status().streams)
        eventually(lambda: client.status().memory_bytes < 8 * 10**6)
        assert list(itertools.islice(numbers, 3000)) == list(range(1, 3001))
        assert "idle-seconds of 0.5" in daemon.log()


def test_a_filter_that_passes_nothing_is_not_idle_and_starves_nobody(start_daemon):
    with fl.connect(start_daemon("--threads=1", "--idle-seconds=0.1").address) as client:
        spinning = [
            client.stream(fl.range(n).repeat().filter(lambda x: x < 0)) for n in (1, 10, 10**6)
        ]
        time.sleep(1.5)
        assert read(client, fl.range(1000)) == list(range(1000))
        assert len(client.status().streams) == len(spinning)
        spinning.clear()
        eventually(lambda: not client.status().streams and client.status().memory_bytes == 0)
