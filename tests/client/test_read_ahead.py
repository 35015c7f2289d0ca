"""The Python client receives in the background, and its cursor stays with the trainer."""

import itertools
import math
import subprocess
import sys
import threading

import pytest

import feedline as fl
from feedline._client import read_ahead
from tests.support.daemon import eventually, settled
from tests.support.values import plain, raises, read

# 4 MB each, so that no two share a reply.
LARGE = fl.range(1000).map(lambda x: fl.fill([2**19], x * 2**40 + 1))


class Watched(fl.Loader):
    """Notes the thread that prepares each batch."""

    def __init__(self, *arguments):
        self.threads = []
        super().__init__(*arguments)

    def _preparer(self):
        threads = self.threads
        return lambda batch: (threads.append(threading.get_ident()), int(batch[0]) >> 40)[1]


@pytest.mark.parametrize("transport", ["auto", "network", "grpc"])
def test_the_next_batch_is_prepared_meanwhile_and_not_many_more(daemon, transport):
    with fl.connect(daemon.address, transport=transport) as client:
        loader = Watched(LARGE, client)
        batches = iter(loader)
        for step in range(3):
            assert next(batches) == step
            eventually(lambda step=step: len(loader.threads) > step + 1)
        assert settled(lambda: len(loader.threads)) <= 3 + 5
        assert threading.get_ident() not in loader.threads
        resumed = Watched(LARGE, client)
        resumed.load_state_dict(loader.state_dict())
        assert next(iter(resumed)) == 3


def test_retries_that_ran_out_during_a_pause_are_no_error(start_daemon):
    dataset = LARGE.take(40).map(lambda x: x[: 2**18])
    first = start_daemon()
    with fl.connect(first.address, retry_timeout=0.5, transport="network") as client:
        stream = client.stream(dataset)
        got = [next(stream)[0]]
        first.kill()
        while stream._ahead.ready or not next_delivery_fails(stream):
            got.append(next(stream)[0])
        start_daemon(listen=[f"--listen={first.address}"])
        eventually(lambda: client._daemons.await_any(30) is None)
        assert [int(x) >> 40 for x in [*got, *(batch[0] for batch in stream)]] == list(range(40))


def next_delivery_fails(stream):
    outcome = stream._ahead._coming._task.outcome
    result = outcome.get()
    outcome.put(result)
    return result[0][1] is not None


@pytest.fixture
def all_light(monkeypatch):
    monkeypatch.setattr(read_ahead, "_LIGHT_SECONDS", math.inf)


@pytest.mark.usefixtures("all_light")
def test_only_light_batches_from_this_host_skip_the_thread(daemon, client):
    with client.stream(LARGE) as stream:
        next(stream)
        assert stream._ahead._coming is None
        assert settled(lambda: client.status().streams[-1].report.batches_sent) < 20
    with fl.connect(daemon.address, transport="network") as remote, remote.stream(LARGE) as stream:
        next(stream)
        assert stream._ahead._coming is not None


@pytest.mark.usefixtures("all_light")
def test_light_batches_go_on_after_a_restart_and_end_with_their_error(start_daemon):
    dataset = LARGE.map(lambda x: x[: 2**18] + 0 * (1 // (x[0] // 2**40 - 60)))
    first = start_daemon()
    with fl.connect(first.address) as client:
        stream = client.stream(dataset)
        got = [next(stream)[0] for _ in range(10)]
        first.kill()
        start_daemon(listen=[f"--listen={first.address}"])
        with raises("INVALID_ARGUMENT", "zero"):
            got.extend(batch[0] for batch in stream)
    assert [int(x) >> 40 for x in got] == list(range(60))


@pytest.mark.usefixtures("all_light")
def test_a_long_wait_for_a_light_batch_is_not_the_end(client):
    rare = fl.range(3 * 10**7).filter(lambda x: x % 10**7 == 0)
    assert read(client, rare) == [0, 10**7, 2 * 10**7]


def test_the_cursor_is_that_of_the_last_batch_taken(client):
    dataset = fl.range(5000).shuffle(100, seed=1).batch(3)
    expected = read(client, dataset)
    stream = client.stream(dataset)
    for taken in (1, 2, 700):
        got = list(map(plain, itertools.islice(stream, taken)))
        assert got == expected[stream.index + 1 - taken : stream.index + 1]
        assert read(client, dataset, cursor=stream.cursor) == expected[stream.index + 1 :]


def test_a_program_may_exit_while_a_batch_is_awaited(daemon):
    program = f"""
import feedline as fl
stream = fl.connect({daemon.address!r}).stream(fl.range(10**18).filter(lambda x: x == 0))
print(next(stream))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0\n", "")
