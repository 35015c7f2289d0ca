"""How one stream's rate grows with the daemon's threads. Prints rows of Markdown."""

import argparse
import itertools
import pathlib
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from processes import CORES, cpu_seconds
from servers import FEEDLINE, feedline_command, server
from training import touch
from workloads import REPOSITORY, STREAMS, WORKLOADS

import feedline as fl

Transport = Literal["auto", "network"]


class Trainer(NamedTuple):
    name: str
    # Takes the daemon's address, the spec and the seconds to read, and returns examples a second.
    read: Callable[[str, pathlib.Path, float], float]


def in_cpp(address: str, spec: pathlib.Path, seconds: float) -> float:
    command = [FEEDLINE, "bench", str(spec), f"--server={address}", f"--seconds={2 * seconds}"]
    found = re.search(r"([\d.]+) examples/s", subprocess.check_output(command, text=True))
    assert found is not None
    return float(found[1])


def in_python(name: str, transport: Transport, streams: int = 1, touches: bool = False) -> Trainer:
    """A trainer that hands its batches to a GPU does not touch them."""

    def read(address: str, spec: pathlib.Path, seconds: float) -> float:
        with fl.connect(address, transport=transport) as client:
            turns = itertools.cycle([client.stream(fl.load(spec), seed=n) for n in range(streams)])
            # The first is to warm up.
            for duration in (seconds if streams == 1 else 3 * seconds, seconds):
                examples, start = 0, time.perf_counter()
                while (elapsed := time.perf_counter() - start) < duration:
                    batch = next(next(turns))
                    examples += len(batch[0])
                    if touches:
                        touch(batch)
        return examples / elapsed

    return Trainer(name, read)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=pathlib.Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5)
    usual = [name for name in WORKLOADS if name != "wire"]
    parser.add_argument("-w", "--workloads", nargs="+", choices=WORKLOADS, default=usual)
    arguments = parser.parse_args()

    def measure(workload: str, trainer: Trainer, threads: int) -> tuple[float, float]:
        """The rate, and how many cores the daemon keeps busy."""
        flags = "--share-window=0", "--cache-dir", "", f"--threads={threads}"
        spec = REPOSITORY / f"config/pipelines/bench/{workload}.txtpb"
        with server(feedline_command(arguments.data_root, *flags)) as (address, pid):
            cpu, start = cpu_seconds(pid), time.perf_counter()
            rate = trainer.read(address, spec, arguments.seconds)
            return rate, (cpu_seconds(pid) - cpu) / (time.perf_counter() - start)

    def row(name: str, workload: str, settings: list[tuple[Trainer, int]]) -> None:
        rounds = [[measure(workload, *one) for one in settings] for _ in range(arguments.runs)]
        medians = (statistics.median_low(runs) for runs in zip(*rounds, strict=True))
        cells = (f"{float(f'{rate:.3g}'):,.0f} ({cores:.1f})" for rate, cores in medians)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    threads = [2**power for power in range(CORES.bit_length())]
    print(f"| Threads | {' | '.join(map(str, threads))} |\n{'|---' * (len(threads) + 1)}|")
    trainers = [Trainer("C++", in_cpp), in_python("Python", "auto")]
    for workload, trainer in itertools.product(arguments.workloads, trainers):
        row(f"`{workload}`, {trainer.name}", workload, [(trainer, count) for count in threads])
    print(f"\n| Streams | {' | '.join(map(str, STREAMS))} |\n{'|---' * (len(STREAMS) + 1)}|")
    ways: dict[Transport, str] = {"auto": "Same host", "network": "Network"}
    for way, name in ways.items():
        row(name, "records", [(in_python(name, way, n, touches=True), CORES) for n in STREAMS])


if __name__ == "__main__":
    main()
