import os
import shutil

import numpy as np
import pytest

import feedline as fl
from tests.support.files import example, write_tfrecord
from tests.support.values import raises, read, rows_evaluated


def cursor_after(client, dataset, steps, **options):
    with client.stream(dataset, **options) as stream:
        for _ in range(steps):
            next(stream)
        return stream.cursor


def test_names_and_tuning_may_change(client):
    def pipeline(calls, name):
        return (
            fl.range(30)
            .shuffle(5, seed=1, name=name)
            .map(lambda x: x + 1)
            .map(lambda x: x * 2, calls)
            .batch(3, False, calls)
        )

    tuned = (
        pipeline(3, "b")
        .prefetch(4)
        .with_options(fl.Options(map_fusion=True, cpu_budget=1))
        .to_proto()
    )
    step = tuned.nodes[2].map.function.steps[-1]
    step.name = tuned.nodes[2].map.function.outputs[0] = "renamed"
    assert (
        read(client, fl.load(tuned), cursor=cursor_after(client, pipeline(1, "a"), 4))
        == read(client, pipeline(1, "a"))[4:]
    )


def test_another_spec_or_seed_is_refused(client):
    dataset = fl.range(9).shuffle(3).repeat(2)
    cursor = cursor_after(client, dataset, 2, seed=1)
    unfused = dataset.with_options(fl.Options(shuffle_and_repeat_fusion=False))
    for other in (fl.range(9).shuffle(4).repeat(2), dataset.take(5), unfused):
        with raises("FAILED_PRECONDITION", "another pipeline"):
            client.stream(other, cursor=cursor)
    with raises("FAILED_PRECONDITION", "seed 1, not 2"):
        client.stream(dataset, cursor=cursor, seed=2)


def test_a_copy_of_the_data_resumes_and_changed_data_does_not(start_daemon, data, tmp_path):
    write_tfrecord(data / "a", [b"1", b"2", b"3"])
    dataset = fl.tfrecord("*", name="train")
    with fl.connect(start_daemon().address) as client:
        cursor = cursor_after(client, dataset, 1)
    shutil.copy(data / "a", tmp_path / "a")
    os.utime(tmp_path / "a", (0, 0))
    with fl.local(tmp_path) as client:
        assert read(client, dataset, cursor=cursor) == [b"2", b"3"]
        write_tfrecord(tmp_path / "a", [b"1", b"2", b"4"])
        with raises("FAILED_PRECONDITION", 'node "train"', "changed"):
            client.stream(dataset, cursor=cursor)


def test_a_damaged_cursor_is_refused(client):
    dataset = fl.range(9).shuffle(3, seed=1)
    cursor = cursor_after(client, dataset, 2)
    for i in range(len(cursor)):
        for damaged in (cursor[:i], cursor[:i] + bytes([cursor[i] ^ 4]) + cursor[i + 1 :]):
            with raises("INVALID_ARGUMENT", "cursor"):
                client.stream(dataset, cursor=damaged)


def test_a_cursor_is_small_and_resuming_evaluates_nothing_twice(client, start_daemon):
    dataset = fl.range(300_000, name="source").shuffle(100_000, seed=1).batch(1000)
    cursor = cursor_after(client, dataset, 290)
    # The same daemon may still hold the batches that it has read ahead, and share them.
    with fl.connect(start_daemon().address) as fresh:
        stream = fresh.stream(dataset, cursor=cursor)
        assert len(list(stream)) == 10
    assert len(cursor) < 200
    assert rows_evaluated(stream)["source"] == 10_000


def test_skipping_needs_no_walk(client):
    dataset = fl.range(10**18).batch(10).shard(10**6, 3).skip(10**10).take(2)
    assert (
        read(client, dataset, cursor=cursor_after(client, dataset, 1))[0][0]
        == ((10**10 + 1) * 10**6 + 3) * 10
    )


def test_epochs(client):
    stream = client.stream(fl.range(2), epochs=None)
    assert [(next(stream), stream.epoch, stream.index) for _ in range(5)] == [
        (i % 2, i // 2, i) for i in range(5)
    ]
    assert read(client, fl.range(2), epochs=4, cursor=stream.cursor) == [1, 0, 1]
    assert read(client, fl.range(2), epochs=1, cursor=stream.cursor) == []
    assert read(client, fl.range(2), epochs=0) == read(client, fl.range(0), epochs=None) == []


@pytest.mark.parametrize(
    ("function", "own_rows_only"),
    [
        (lambda x: (x.astype("int8") * 2).reshape(-1, 1), True),
        (lambda x: x + np.arange(8), False),
        (lambda x: x[::-1], False),
    ],
)
def test_a_rank_evaluates_only_its_rows_where_it_can(client, function, own_rows_only):
    dataset = fl.range(80, name="source").batch(8, True).map(function, name="above")
    stream = client.stream(dataset, rank=1, world_size=4)
    batches = list(stream)
    assert rows_evaluated(stream)["source"] == (20 if own_rows_only else 80)
    assert ('"above"' in stream.description.execution.rank_slicing) != own_rows_only
    assert stream.output_shapes == batches[0].shape


def test_a_stride_evaluates_only_its_batches(client):
    stream = client.stream(
        fl.range(80, name="source").shuffle(9, seed=1).batch(8), stride=5, offset=2
    )
    assert [stream.index for _ in stream] == [2, 7]
    assert rows_evaluated(stream)["source"] == 16


def test_a_rank_with_no_rows_still_gets_their_shape(client):
    dataset = fl.from_tensor_slices([b"abc"]).batch(4).map(lambda s: fl.decode_raw(s, "uint8"))
    assert [next(client.stream(dataset, rank=rank, world_size=2)).shape for rank in (0, 1)] == [
        (0, 3),
        (1, 3),
    ]


@pytest.mark.parametrize(
    ("dataset", "options", "phrase"),
    [
        (fl.range(4), {"world_size": 2}, "Batch the pipeline"),
        (fl.range(4).shuffle(2).batch(2), {"world_size": 2}, "unseeded"),
        (fl.range(4).shuffle(2), {"stride": 2}, "unseeded"),
        (fl.range(4), {"rank": 1}, "rank is 1"),
        (fl.range(4), {"world_size": 0}, "world_size is 0"),
        (fl.range(4), {"stride": 0}, "stride is 0"),
        (fl.range(4), {"stride": 2, "offset": 2}, "offset is 2"),
        (fl.range(4), {"epochs": -2}, "epochs is -2"),
    ],
)
def test_bad_requests(client, dataset, options, phrase):
    with raises("INVALID_ARGUMENT", phrase):
        client.stream(dataset, **options)


def test_ranks_get_the_whole_batchs_sparse_shape(client):
    records = fl.from_tensor_slices([example(v=[1] * size) for size in (1, 1, 3, 3)])
    dataset = records.map(lambda r: fl.parse_example(r, {"v": fl.VarLen("int64")})["v"]).batch(4)
    assert next(client.stream(dataset, world_size=2)).dense_shape.tolist() == [2, 3]


def test_slices_do_not_broadcast_where_batches_cannot(client):
    dataset = fl.zip(fl.range(3).batch(4), fl.range(2).batch(4)).map(lambda a, b: a + b)
    with raises("INVALID_ARGUMENT", "[3] and [2]"):
        read(client, dataset, rank=1, world_size=2)
