"""Read-ahead and caches give way, so only what a stream really needs can make it fail."""

import concurrent.futures
import itertools
import pathlib
import re

import pytest

import feedline as fl
from tests.support.daemon import eventually, settled
from tests.support.files import write_tfrecord
from tests.support.trainers import with_ballast
from tests.support.values import raises, read

MEGABYTES = fl.range(120).map(lambda x: (x, x + fl.constant([0] * 2**17, "int64")))


@pytest.mark.parametrize("deterministic", [True, False])
@pytest.mark.parametrize("batch_size", [10, 30])
def test_many_threads_do_not_exhaust_what_one_would_fit_in(start_daemon, batch_size, deterministic):
    with fl.connect(start_daemon("--threads=8", "--stream-memory-limit=40MiB").address) as client:
        stream = client.stream(MEGABYTES.batch(batch_size, deterministic=deterministic))
        steps = [(numbers.tolist(), stream.cursor) for numbers, _ in stream]
        order = [number for numbers, _ in steps for number in numbers]
        assert (order if deterministic else sorted(order)) == list(range(120))
        rest = client.stream(MEGABYTES.batch(batch_size), cursor=steps[1][1])
        assert [number for numbers, _ in rest for number in numbers] == sorted(
            order[2 * batch_size :]
        )


def test_stalled_streams_leave_room_for_new_ones(start_daemon):
    with fl.connect(
        start_daemon("--memory-limit=96MiB", "--stream-memory-limit=96MiB").address
    ) as client:
        stalled = [client.stream(MEGABYTES.prefetch(100)) for _ in range(5)]
        # Where they stop depends on what was in flight as they passed three quarters of the limit.
        while (held := settled(lambda: client.status().memory_bytes)) <= 32 * 2**20:
            assert len(stalled) < 20
            stalled.append(client.stream(MEGABYTES.prefetch(100)))
        assert held < 90 * 2**20
        for stream in [client.stream(MEGABYTES), *stalled]:
            assert sum(1 for _ in stream) == 120


def test_record_indexes_do_not_fill_the_budget(start_daemon, data):
    write_tfrecord(data / "r", [b""] * 100_000)
    with fl.connect(start_daemon("--stream-memory-limit=16MiB").address) as client:
        assert len(list(client.stream(fl.tfrecord(["r"] * 40).shard(100_000, 0), epochs=2))) == 80


def test_wide_rows_take_no_memory_that_goes_uncounted(start_daemon):
    dataset = fl.range(10**6)
    for _ in range(7):
        dataset = fl.zip(dataset, dataset).map(lambda a, _: a)
    for _ in range(25):
        dataset = fl.zip((dataset,)).map(lambda a: a + 1)
    daemon = start_daemon()

    def peak_kilobytes():
        return int(
            re.search(
                r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{daemon.process.pid}/status").read_text()
            )[1]
        )

    with fl.connect(daemon.address) as client:
        before = peak_kilobytes()
        assert list(client.stream(dataset.shuffle(1, seed=1).skip(8192).take(1))) == [8217]
        assert peak_kilobytes() - before < 200_000


@pytest.mark.parametrize(
    "function",
    [
        lambda _: fl.strings.regex_replace(" " * 20_000, " ", "a" * 20_000),
        lambda _: fl.resize_nearest(fl.constant([[[1]]], "uint8"), [1, 2**24]),
        lambda _: fl.scale_and_translate(fl.constant([[[1]]], "uint8"), [1, 2**23], [1, 2**23]),
    ],
)
def test_a_kernels_scratch_is_counted_before_it_is_taken(start_daemon, function):
    daemon = start_daemon("--stream-memory-limit=64MiB")
    with fl.connect(daemon.address) as client, raises("RESOURCE_EXHAUSTED"):
        read(client, fl.range(1).map(function))
    status = pathlib.Path(f"/proc/{daemon.process.pid}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 300_000


SMALL_LIMITS = ["--memory-limit=24MiB", "--stream-memory-limit=24MiB"]
# Its shuffle buffer takes 16 MiB.
HOG = with_ballast(fl.range(10**9).shuffle(610_000), 2**12)


def needing(megabytes, count=3):
    return fl.range(count).map(lambda n: fl.fill([megabytes * 2**17], n))


@pytest.mark.parametrize("limit", ["daemon", "token"])
def test_the_largest_stream_fails_even_if_its_trainer_is_stalled(start_daemon, data, limit):
    flags, token, setting = SMALL_LIMITS, None, "memory-limit of 25165824"
    if limit == "token":
        token, setting = "s" * 32, 'memory-limit for the token "team"'
        (data / "tokens.toml").write_text(
            f'[team]\nsecret = "{token}"\ndata-root = ["."]\nmemory-limit = "24MiB"\n'
        )
        flags = [f"--tokens={data}/tokens.toml"]
    with fl.connect(start_daemon(*flags).address, token=token) as client:
        stalled = client.stream(HOG)
        next(stalled)
        # A stream that is still reading ahead is not stalled, and meets the limit by itself.
        settled(lambda: client.report(stalled).nodes[-1].rows_evaluated)
        assert [int(batch[-1]) for batch in client.stream(needing(10))] == [0, 1, 2]
        eventually(lambda: client.status().memory_bytes < 4 * 2**20)
        with raises("RESOURCE_EXHAUSTED", setting, " the most"):
            list(stalled)


def test_a_stream_that_would_be_the_largest_fails_itself(start_daemon):
    with fl.connect(start_daemon(*SMALL_LIMITS).address) as client:
        other = client.stream(HOG)
        next(other)
        with raises("RESOURCE_EXHAUSTED", "would pass the daemon's memory-limit"):
            list(client.stream(needing(20)))
        assert len(list(itertools.islice(other, 2000))) == 2000


def test_a_stream_that_grows_without_end_takes_no_other_with_it(start_daemon):
    with (
        fl.connect(start_daemon(*SMALL_LIMITS, "--threads=4").address) as client,
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        healthy = client.stream(needing(1, 10**9))
        numbers = itertools.count()
        rows = fl.range(10**6).map(lambda n: fl.fill([4, 2**11], n)).unbatch()
        for _ in range(8):
            growing = pool.submit(list, client.stream(rows.shuffle(10**4)))
            while not growing.done():
                assert next(healthy)[-1] == next(numbers)
            with raises("RESOURCE_EXHAUSTED", "memory-limit"):
                growing.result()
            eventually(lambda: client.status().memory_bytes < 20 * 2**20)


def test_read_ahead_condemns_nobody(start_daemon):
    with fl.connect(start_daemon(*SMALL_LIMITS, "--threads=8").address) as client:
        other = client.stream(HOG)
        next(other)
        eager = needing(2, 40).map(lambda x: x[:1], num_parallel_calls=8).prefetch(8)
        assert read(client, eager) == [[n] for n in range(40)]
        assert len(list(itertools.islice(other, 2000))) == 2000


def test_the_read_ahead_of_others_gives_way(start_daemon):
    daemon = start_daemon("--memory-limit=64MiB", "--stream-memory-limit=1GiB", "--share-window=0")
    with fl.connect(daemon.address, transport="grpc") as client:
        stalled = client.stream(with_ballast(fl.range(100), 2**18).prefetch(100))
        eventually(lambda: client.status().memory_bytes > 44 * 2**20)
        assert [int(batch[-1]) for batch in client.stream(needing(30, 1))] == [0]
        assert [number for number, _ in stalled] == list(range(100))
