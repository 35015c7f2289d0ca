"""Shuffles of tables, whose rows stay in columns."""

import itertools
import random

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from tests.harness.harness import check_stream
from tests.support.tables import FORMS, write_parquet
from tests.support.values import plain, raises, read, read_until_error


def row_of(i, columns):
    row = {
        "id": i,
        "small": i % 100 - 50,
        "real": i / 4,
        "flag": i % 3 == 0,
        "pair": [i, -i],
        "list": [i] * (i % 5),
        "text": b"t" * (i % 7),
        "nested": [[i] * k for k in range(i % 3)],
    }
    return {name: row[name] for name in columns}


TYPES = {"small": pa.int8(), "real": pa.float32(), "pair": pa.list_(pa.int32(), 2)}
COLUMNS = {
    "fixed": ["id", "small", "real", "flag", "pair"],
    "lists": ["id", "small", "list"],
    "others": ["id", "real", "list", "text", "nested"],
}


def write_rows(write, folder, columns, rows, files, group):
    for file, numbers in enumerate(np.array_split(range(rows), files)):
        own = [row_of(i, columns) for i in numbers.tolist()]
        table = {name: pa.array([row[name] for row in own], TYPES.get(name)) for name in columns}
        write(folder / f"{file:02}", pa.table(table), group)


def rows_in(batches):
    return [
        dict(zip(batch, values, strict=True))
        for batch in batches
        for values in zip(*batch.values(), strict=True)
    ]


@pytest.mark.parametrize("form", ["parquet", "zstd_file"])
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_shuffle_gives_the_rows_in_the_order_of_their_numbers(client, data, form, kind):
    source, write = FORMS[form]
    write_rows(write, data, COLUMNS[kind], 12_000, 3, 700)
    choose = random.Random(kind)
    for buffer in (3, 900, 5000):
        size = choose.choice([7, 100, 2000])
        order = read(client, fl.range(12_000).shuffle(buffer, seed=1).batch(12_000))[0]
        expected = [row_of(i, COLUMNS[kind]) for i in order]
        dataset = source(f"{data}/*").shuffle(buffer, seed=1).ragged_batch(size)
        stream = client.stream(dataset)
        begun = list(map(plain, itertools.islice(stream, 9000 // size)))
        rest = read(client, dataset, cursor=stream.cursor)
        assert rows_in(begun + rest) == expected
        assert list(map(plain, stream)) == rest


def test_a_null_that_has_been_shuffled_is_still_blamed_on_its_row(client, data):
    values = [None if i == 4321 else i for i in range(20_000)]
    write_parquet(data / "t", pa.table({"x": values}), 500)
    shuffled = fl.parquet(f"{data}/t").shuffle(6000, seed=1)
    read_until_error(client, shuffled.batch(100), "INVALID_ARGUMENT", "row 4322")


def test_a_shuffle_holds_about_twice_its_rows_bytes(start_daemon, data):
    rows, held = 400_000, 100_000
    table = pa.table({f"c{i}": np.arange(rows, dtype=np.int32) for i in range(40)})
    write_parquet(data / "t", table, 5000, compression="none", use_dictionary=False)

    def peak(dataset):
        stream = client.stream(dataset.batch(1000))
        assert sum(len(batch["c0"]) for batch in stream) == rows
        return stream.report.peak_memory_bytes

    with fl.connect(start_daemon("--share-window=0").address, transport="grpc") as client:
        # A run in which the trainer is held up also counts more batches that were read ahead.
        assert min(peak(fl.parquet("t").shuffle(held)) for _ in range(3)) < 2.5 * 160 * held


def topics(folder, files=16, rows=400):
    for topic in range(files):
        ids = np.arange(topic * rows, (topic + 1) * rows)
        write_parquet(folder / f"{topic:02}", pa.table({"id": ids, "topic": ids // rows}), 50)
    return fl.parquet(f"{folder}/*")


@pytest.mark.parametrize("window_bytes", [None, 30_000])
def test_global_shuffle_mixes_shards_that_are_sorted_by_topic(client, data, window_bytes):
    dataset = topics(data).global_shuffle(seed=1, window_bytes=window_bytes).batch(64)
    batches = read(client, dataset, epochs=2)
    first, second = np.reshape([batch["id"] for batch in batches], (2, -1)).tolist()
    assert sorted(first) == sorted(second) == list(range(6400))
    assert first != second
    assert min(len(set(batch["topic"])) for batch in batches) >= 8
    assert abs(np.corrcoef(first, range(6400))[0, 1]) < 0.3


@pytest.mark.parametrize("window_bytes", [1, 300, None])
def test_global_shuffle_of_parquet_is_exact(client, one_thread, data, window_bytes):
    write_rows(write_parquet, data, COLUMNS["others"], 23, 3, 3)
    rows = fl.parquet(f"{data}/*")
    dataset = rows.global_shuffle(seed=1, window_bytes=window_bytes).ragged_batch(4)
    epochs = read(one_thread, dataset, epochs=2)
    assert sorted(rows_in(epochs[6:]), key=lambda row: row["id"]) == read(client, rows)
    check_stream([client, one_thread], dataset, epochs, 2)


def test_global_shuffle_of_parquet_keeps_a_split_apart(client, data):
    train, validation = topics(data, 3).train_validation_split(0.25)
    for half in (train, validation):
        shuffled = read(client, half.global_shuffle(seed=1, window_bytes=5000))
        assert sorted(shuffled, key=lambda row: row["id"]) == read(client, half)


def test_a_window_must_have_a_size(client, data):
    with raises("INVALID_ARGUMENT", "window_bytes"):
        read(client, topics(data, 1).global_shuffle(seed=1, window_bytes=0))
