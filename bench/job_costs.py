"""What a job of many ranks costs, on local files and in a store. Prints rows of Markdown."""

import argparse
import contextlib
import functools
import pathlib
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from jobs.data import SMALL_SHARDS, TABLE_COLUMNS, Data
from jobs.runs import Cost, run_job
from jobs.store import Store, minio
from jobs.trainers import private_daemon_seconds
from workloads import SIDE

import feedline as fl

STORE_DELAY = 0.04
TABLE_BUFFER, TABLE_BATCH = 65_536, 8192

Row = tuple[str, str]


class Measures:
    """Each public method gives some rows. Where it compares runs, they take turns."""

    def __init__(self, data: Data, runs: int, stack: contextlib.ExitStack) -> None:
        self._data, self._runs, self._stack = data, runs, stack

    def ranks(self) -> Iterator[Row]:
        photos = f"--data-root={self._data.photos}"
        for name, dataset in self._pipelines().items():
            one, *more = self._in_turns(
                *(self._job(dataset, photos, ranks=ranks) for ranks in (1, 8, 64))
            )
            ratios = (
                f"{_median(costs, 'cpu_seconds') / _median(one, 'cpu_seconds'):.2f}x"
                for costs in more
            )
            base = f"{_median(one, 'cpu_seconds'):.1f} s"
            yield f"Daemon CPU of 8 and 64 ranks over 1 ({base}): {name}", ", ".join(ratios)

    def private(self) -> Iterator[Row]:
        root = self._data.root.parent
        for name, dataset in self._pipelines().items():
            one, eight = self._in_turns(
                *(functools.partial(private_daemon_seconds, dataset, root, n) for n in (1, 8))
            )
            ratio = statistics.median(eight) / statistics.median(one)
            yield f"The private daemon's CPU, 8 processes over 1: {name}", f"{ratio:.2f}x"

    def lanes(self) -> Iterator[Row]:
        steps = 2000 * self._data.scale
        packed = self._packed(epochs=None).batch(8).take(steps)
        dataset = packed.with_lanes(8, merge="side_by_side")
        one, four = self._in_turns(self._job(dataset), self._job(dataset, ranks=8, daemons=4))
        ratio = _median(four, "cpu_seconds") / _median(one, "cpu_seconds")
        yield "CPU of 8 lanes side by side, on 8 ranks and 4 daemons over 1 and 1", f"{ratio:.2f}x"

    def table(self) -> Iterator[Row]:
        files = sorted(self._data.folder("table").iterdir())
        dataset = self._table().shuffle(TABLE_BUFFER).ragged_batch(TABLE_BATCH)
        ours, theirs = self._in_turns(
            lambda: self._job(dataset)().seconds, lambda: _time_pyarrow(files)
        )
        rows = sum(pq.read_metadata(file).num_rows for file in files)
        rate = rows / statistics.median(ours)
        ratio = statistics.median(theirs) / statistics.median(ours)
        yield "`table`: rows a second, and over pyarrow's", f"{rate:,.0f}, {ratio:.2f}x"

    def shuffle(self) -> Iterator[Row]:
        narrow = fl.parquet(f"{self._data.folder('narrow')}/*")
        held = 400_000
        plain, shuffled, large = self._in_turns(
            *(
                self._job(rows.batch(TABLE_BATCH))
                for rows in (narrow, narrow.shuffle(TABLE_BUFFER), narrow.shuffle(held))
            )
        )
        ratios = (_median(shuffled, f) / _median(plain, f) for f in ("seconds", "cpu_seconds"))
        yield (
            f"Shuffling a table of {TABLE_COLUMNS} columns over reading it: time, CPU",
            ", ".join(f"{ratio:.2f}x" for ratio in ratios),
        )
        more = _median(large, "counted_memory") - _median(plain, "counted_memory")
        yield "Bytes that a shuffle holds for each row of 160", f"{more / held:.0f}"

    def downloads(self) -> Iterator[Row]:
        cases: dict[str, tuple[str, int, dict[str, Any]]] = {
            "8 ranks": ("documents", 64, {"ranks": 8}),
            "one file of 10 columns": ("ten_columns", TABLE_BATCH, {}),
            "`first_epoch=5` on 2 ranks": (
                "documents",
                64,
                {"ranks": 2, "first_epoch": 5, "epochs": 6},
            ),
        }
        for name, (folder, size, options) in cases.items():
            rows = fl.parquet(self._store.upload(self._data.folder(folder))).shuffle(10_000)
            self._job(rows.ragged_batch(size, True), *self._store.flags, **options)()
            ratio = self._store.traffic.bytes / self._data.size(folder)
            yield f"Bytes from S3 over the dataset's: {name}", f"{ratio:.2f}x"

    def shards(self) -> Iterator[Row]:
        lines = fl.text_lines(self._store.upload(self._data.folder("shards")))
        costs = self._in_turns(self._job(lines.batch(100), *self._store.flags))[0]
        shards = SMALL_SHARDS * self._data.scale
        requests = self._store.traffic.requests.total() / self._runs / shards
        yield (
            "Small shards a second from a store with 40 ms of delay, and requests for each",
            f"{shards / _median(costs, 'seconds'):.0f}, {requests:.2f}",
        )

    def start(self) -> Iterator[Row]:
        folder = self._data.folder("tiny")
        dataset = fl.text_lines(f"{folder}/*/*").global_shuffle().batch(64)
        cache = self._stack.enter_context(tempfile.TemporaryDirectory())
        cold = self._job(dataset, cache=cache, steps=1)()
        warm = self._in_turns(self._job(dataset, cache=cache, steps=1))[0]
        yield (
            f"First batch of `global_shuffle` on {100_000 * self._data.scale:,} files: cold, warm",
            f"{cold.first_seconds:.1f} s, {_median(warm, 'first_seconds'):.2f} s",
        )

    def mix(self) -> Iterator[Row]:
        """The same files are divided among the sources."""
        files = sorted(map(str, self._data.folder("shards").iterdir()))[:1000]

        def microseconds(sources: int, size: int) -> tuple[float, float]:
            """The daemon's and the trainer's, for four million more elements than a start has."""
            lines = [fl.text_lines(files[i::sources]).repeat() for i in range(sources)]
            dataset = fl.mix(lines).batch(size)
            few, many = (self._job(dataset, steps=n * 10**6 // size)() for n in (1, 5))
            return (
                (many.cpu_seconds - few.cpu_seconds) / 4,
                (many.trainer_cpu_seconds - few.trainer_cpu_seconds) / 4,
            )

        for size in (256, 8):
            costs = self._in_turns(*(functools.partial(microseconds, n, size) for n in (2, 1000)))
            for place, side in enumerate(("Daemon", "Trainer")):
                medians = (statistics.median(run[place] for run in own) for own in costs)
                yield (
                    f"{side} CPU for an element of a `mix` in batches of {size}: 2 sources, 1,000",
                    ", ".join(f"{median:.2f} µs" for median in medians),
                )

    def memory(self) -> Iterator[Row]:
        limit = 512 << 20
        flags = [f"--memory-limit={limit}", f"--stream-memory-limit={limit}"]
        narrow = fl.parquet(f"{self._data.folder('narrow')}/*").repeat(3).shuffle(1_500_000)
        documents = fl.parquet(f"{self._data.folder('documents')}/*").repeat(4).shuffle(150_000)
        for name, dataset in (
            ("a wide table", narrow.batch(TABLE_BATCH)),
            ("documents", documents.ragged_batch(64)),
        ):
            cost = self._job(dataset, *flags)()
            yield (
                f"Counted and resident memory over `memory-limit`, shuffling {name}",
                f"{cost.counted_memory / limit:.2f}x, {cost.resident / limit:.2f}x",
            )

    @functools.cached_property
    def _store(self) -> Store:
        return self._stack.enter_context(minio(STORE_DELAY))

    def _job(self, dataset: fl.Dataset, *flags: str, **options: Any) -> Callable[[], Cost]:
        return lambda: run_job(dataset, self._data.root, *flags, **options)

    def _in_turns(self, *runs: Callable[[], Any]) -> list[list[Any]]:
        rounds = [[run() for run in runs] for _ in range(self._runs)]
        return [list(results) for results in zip(*rounds, strict=True)]

    def _table(self) -> fl.Dataset:
        return fl.parquet(f"{self._data.folder('table')}/*")

    def _packed(self, epochs: int | None) -> fl.Dataset:
        documents = fl.parquet(f"{self._data.folder('documents')}/*").repeat(epochs)
        kept = documents.filter(lambda row: row["score"] > 0.3).shuffle(10_000)
        return kept.map(lambda row: row["tokens"]).pack(2048)

    def _pipelines(self) -> dict[str, fl.Dataset]:
        """Each rank's slice at 64 ranks is a small but usual batch."""
        features = {
            "image": fl.FixedLen([], "string"),
            "label": fl.FixedLen([], "int64"),
        }

        def decode(record: Any) -> Any:
            example = fl.parse_example(record, features)
            image = fl.image.random_resized_crop(fl.decode_image(example["image"], 3), SIDE)
            return image, example["label"]

        records = fl.tfrecord(f"{self._data.photos}/images/*.tfrecord")
        images = records.repeat(2 * self._data.scale).shuffle(1000).map(decode)
        return {
            "shuffled Parquet": self._table().shuffle(TABLE_BUFFER).ragged_batch(65_536),
            "filter and `pack`": self._packed(epochs=2).batch(512, True),
            '`on_damage("skip")`': images.on_damage("skip").batch(256, True),
            "mixup": images.batch(256, True).map(_mix_up),
        }


def _mix_up(images: Any, labels: Any) -> Any:
    return fl.image.mixup(images, labels, 1000)


def _median(costs: list[Cost], figure: str) -> float:
    return float(statistics.median(getattr(cost, figure) for cost in costs))


def _time_pyarrow(files: list[pathlib.Path]) -> float:
    """Permutes each block, which mixes less than a buffer of that size does."""
    random, start = np.random.default_rng(0), time.perf_counter()
    for file in files:
        for block in pq.ParquetFile(file).iter_batches(TABLE_BUFFER):
            block = block.take(random.permutation(len(block)))
            *numbers, history = block.columns
            arrays = [column.to_numpy() for column in numbers]
            values, offsets = history.values.to_numpy(), history.offsets.to_numpy()
            for first in range(0, len(block), TABLE_BATCH):
                splits = offsets[first : first + TABLE_BATCH + 1]
                batch = [array[first : first + TABLE_BATCH] for array in arrays]
                batch += [values[splits[0] : splits[-1]], splits - splits[0]]
    return time.perf_counter() - start


def main() -> None:
    names = [name for name in vars(Measures) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=pathlib.Path, help="the folder of the other workloads")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the size of the data")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    data = Data(arguments.photos.resolve(), arguments.scale)
    data.root.mkdir(exist_ok=True)
    print("| Measure | Result |\n|---|---|")
    with contextlib.ExitStack() as stack:
        measures = Measures(data, arguments.runs, stack)
        for name in arguments.only:
            for measure, result in getattr(measures, name)():
                print(f"| {measure} | {result} |", flush=True)


if __name__ == "__main__":
    main()
