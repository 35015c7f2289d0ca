"""The work of each workload that only one thread can do at a time. Prints rows of Markdown."""

import argparse
import os
import pathlib
import statistics
import time

from processes import cpu_seconds
from servers import feedline_command, server
from workloads import REPOSITORY, WORKLOADS, batch_size

import feedline as fl

# Reports come once a second, and the first second has the start-up.
SECONDS = 2
# What a stream reads ahead with 16 workers. The sizes of units and replies follow from it.
READ_AHEAD_BYTES = 64 << 20


def measure(root: pathlib.Path, workload: str, core: int) -> tuple[float, float, float]:
    """The daemon's seconds for each example: in all, ordering, and writing replies."""
    dataset = fl.load(REPOSITORY / f"config/pipelines/bench/{workload}.txtpb")
    # On one core, the clocks of workers that give way would count other threads' turns.
    command = feedline_command(root, "--share-window=0", "--cache-dir", "", "--worker-niceness=0")
    with (
        server(["taskset", "--cpu-list", str(core), *command]) as (address, pid),
        fl.connect(address) as client,
    ):
        with client.stream(dataset) as stream:
            sizes = [sum(part.nbytes for part in next(stream)) for _ in range(20)]
        ahead = int(READ_AHEAD_BYTES // statistics.mean(sizes))
        stream, readings = client.stream(dataset.prefetch(ahead)), []
        for seconds in (1, SECONDS):
            start = time.perf_counter()
            while time.perf_counter() - start < seconds:
                next(stream)
            report = client.status().streams[0].report
            examples = report.batches_sent * batch_size(workload)
            readings.append(
                (examples, cpu_seconds(pid), report.order_seconds, report.writer_seconds)
            )
    count, total, order, writer = (last - first for first, last in zip(*readings, strict=True))
    return total / count, order / count, writer / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=pathlib.Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("-w", "--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    arguments = parser.parse_args()
    # The daemon gets a core of its own, or its clocks would also count the trainer's turns there.
    core, *others = os.sched_getaffinity(0)
    os.sched_setaffinity(0, others)
    print("| Workload | All, ns | Ordering, ns | Writer, ns | Cap, examples/s | Cores' worth |")
    print("|---" * 6 + "|")
    for workload in arguments.workloads:
        runs = [measure(arguments.data_root, workload, core) for _ in range(arguments.runs)]
        total, order, writer = (statistics.median(each) for each in zip(*runs, strict=True))
        slowest = max(order, writer)
        cells = [f"{seconds * 1e9:,.1f}" for seconds in (total, order, writer)]
        cap = f"{float(f'{1 / slowest:.2g}'):,.0f}"
        print(
            f"| `{workload}` | {' | '.join(cells)} | {cap} | {total / slowest:,.1f} |", flush=True
        )


if __name__ == "__main__":
    main()
