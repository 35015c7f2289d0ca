"""The rates that the workloads would have if parsing cost nothing. Prints rows of Markdown."""

import argparse
import contextlib
import itertools
import pathlib
import statistics
import time
from collections.abc import Iterator
from typing import Any, Literal

import loopback
from processes import CORES, cpu_seconds
from servers import feedline_command, server
from training import touch, train
from workloads import REPOSITORY, WINDOW

import feedline as fl

SECONDS = 1
READY_BATCHES = 16
LARGE_BATCH = 4096

Transport = Literal["auto", "network"]
TRANSPORTS: dict[Transport, str] = {"auto": "Same host", "network": "Network"}


def cost(root: pathlib.Path, dataset: fl.Dataset, transport: Transport, streams: int) -> float:
    """The CPU seconds of the daemon and the trainer together, for each example."""

    def read(turns: Iterator[Iterator[Any]], seconds: float) -> int:
        examples, start = 0, time.perf_counter()
        while time.perf_counter() - start < seconds:
            touch(batch := next(next(turns)))
            examples += len(batch[0])
        return examples

    with (
        server(feedline_command(root, "--share-window=0", "--cache-dir", "")) as (address, pid),
        fl.connect(address, transport=transport) as client,
        contextlib.ExitStack() as stack,
    ):
        opened = [stack.enter_context(client.stream(dataset)) for _ in range(streams)]
        turns = itertools.cycle(opened)
        # Many streams take long to use up what they have read ahead.
        read(turns, SECONDS if streams == 1 else 3 * SECONDS)
        before = cpu_seconds(pid) + time.process_time()
        examples = read(turns, SECONDS)
        return (cpu_seconds(pid) + time.process_time() - before) / examples


def only_read(workload: str) -> fl.Dataset:
    """Shuffles, reads and verifies the workload's records, and sends one number for each."""
    if workload == "tokens":
        windows = fl.token_file("tokens.bin", WINDOW, "uint16").global_shuffle(seed=1)
        return windows.repeat().map(lambda window: (window[0],)).batch(LARGE_BATCH // 16)
    records = fl.tfrecord(f"{workload}/*.tfrecord").shuffle(10_000, seed=1)
    return records.repeat().map(lambda record: (fl.strings.length(record),)).batch(LARGE_BATCH)


def wire_rate(root: pathlib.Path) -> float:
    dataset = fl.load(REPOSITORY / "config/pipelines/bench/wire.txtpb")
    with (
        server(feedline_command(root, "--share-window=0", "--cache-dir", "")) as (address, _),
        fl.connect(address, transport="network") as client,
    ):
        return train(lambda _: client.stream(dataset), 1, 0, SECONDS / 2, SECONDS)["rate"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=pathlib.Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print("| Workload | Transport | All, ns | Reading, ns | Delivering, ns | Limit, examples/s |")
    print("|---" * 6 + "|")
    for workload, streams in ("records", 1), ("ragged", 1), ("tokens", 1), ("records", 64):
        title = f"`{workload}`" if streams == 1 else f"{streams} streams of `{workload}`"
        whole = fl.load(REPOSITORY / f"config/pipelines/bench/{workload}.txtpb")
        pipelines = whole, only_read(workload), whole.take(READY_BATCHES).cache().repeat()
        for transport, name in TRANSPORTS.items():
            runs = [
                [cost(arguments.data_root, pipeline, transport, streams) for pipeline in pipelines]
                for _ in range(arguments.runs)
            ]
            costs = [statistics.median(each) for each in zip(*runs, strict=True)]
            cells = " | ".join(f"{seconds * 1e9:,.0f}" for seconds in costs)
            limit = float(f"{CORES / sum(costs[1:]):.2g}")
            print(f"| {title} | {name} | {cells} | {limit:,.0f} |", flush=True)
    rates = [
        (wire_rate(arguments.data_root), loopback.bare_rate(SECONDS), loopback.measure(SECONDS))
        for _ in range(3 * arguments.runs)
    ]
    ours, bare, iperf3 = zip(*rates, strict=True)
    medians = map(statistics.median, (ours, bare, [run["rate"] for run in iperf3]))
    print(
        "\n`wire`, examples/s: Feedline {:,.0f}, a bare socket {:,.0f}, iperf3 {:,.0f}".format(
            *medians
        )
    )


if __name__ == "__main__":
    main()
