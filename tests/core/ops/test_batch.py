import collections

import ml_dtypes
import numpy as np
import pytest

import feedline as fl
from tests.support.files import example, write_tfrecord
from tests.support.values import plain, raises, read, read_until_error

NUMBERS = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"


@pytest.mark.parametrize("dtype", [*NUMBERS.split(), "bool", ml_dtypes.bfloat16])
def test_every_dtype_arrives_bit_for_bit_in_aligned_writable_arrays(client, dtype):
    dtype = np.dtype(dtype)
    noise = np.random.default_rng(1).integers(
        0, 2 if dtype.kind == "b" else 256, 15 * dtype.itemsize, np.uint8
    )
    values = noise.view(dtype).reshape(5, 3)
    stream = client.stream(fl.from_tensor_slices(values).batch(2))
    batches = list(stream)
    assert stream.output_types == dtype.name
    assert np.concatenate(batches).tobytes() == values.tobytes()
    for batch in batches:
        assert batch.dtype == dtype
        assert batch.flags.writeable
        assert batch.ctypes.data % 64 == 0


def test_strings_keep_every_byte(client):
    strings = [[b"", b"a\0"], ["é", b"\xff" * 5000], [b"\0", b"z"]]
    expected = [[[b"", b"a\0"], ["é".encode(), b"\xff" * 5000]], [[b"\0", b"z"]]]
    assert read(client, fl.from_tensor_slices(strings).batch(2)) == expected


def test_sparse_batches_take_the_largest_shape(client):
    records = [example(v=values) for values in ([1, 2], [], [3, 4, 5])]
    parsed = fl.from_tensor_slices(records).map(
        lambda r: fl.parse_example(r, {"v": fl.VarLen("int64")})["v"]
    )
    (batch,) = client.stream(parsed.batch(3))
    assert batch.indices.tolist() == [[0, 0], [0, 1], [2, 0], [2, 1], [2, 2]]
    assert batch.values.tolist() == [1, 2, 3, 4, 5]
    assert batch.dense_shape.tolist() == [3, 3]
    assert read(client, parsed.batch(2).batch(2)) == [
        [[[1, 2, 0], [0, 0, 0]], [[3, 4, 5], [0, 0, 0]]]
    ]


def test_ragged_batches_gain_an_outer_level(client):
    splits = (np.array([0, 2, 3, 3], np.int32), np.array([0, 2, 2, 3], np.int32))
    ragged = fl.RaggedTensor([b"a", b"b", b"c"], splits)
    first, second = client.stream(fl.from_tensor_slices(ragged).batch(2))
    assert [level.tolist() for level in first.row_splits] == [[0, 2, 3], [0, 2, 2, 3]]
    assert first.row_splits[0].dtype == np.int32
    assert (first.to_list(), second.to_list()) == ([[[b"a", b"b"], []], [[b"c"]]], [[]])


def test_unequal_shapes_fail_in_their_own_batch_unless_it_is_ragged(client):
    rows = fl.from_tensor_slices([b"ab", b"cd", b"e", b"fg"]).map(
        lambda s: {"x": fl.decode_raw(s, "uint8")}
    )
    before = read_until_error(
        client, rows.batch(2, name="b"), "INVALID_ARGUMENT", 'node "b"', '["x"]', "[1]", "[2]"
    )
    assert before == [{"x": [[97, 98], [99, 100]]}]
    assert read(client, rows.ragged_batch(2))[1] == {"x": [[101], [102, 103]]}
    assert read(client, rows.map(lambda r: r["x"].reshape(1, -1)).ragged_batch(4)) == [
        [[[97, 98]], [[99, 100]], [[101]], [[102, 103]]]
    ]


def test_a_huge_batch_size_costs_only_the_rows_present(client):
    stream = client.stream(fl.range(5).batch(2**63 - 1))
    assert plain(next(stream)) == [0, 1, 2, 3, 4]
    assert list(stream) == []
    assert stream.report.peak_memory_bytes < 1_000_000


def test_batches_larger_than_a_message_and_with_no_bytes(client):
    batches = list(
        client.stream(fl.range(1_500_000).map(lambda x: (x, np.zeros(0))).batch(700_000))
    )
    assert np.array_equal(np.concatenate([numbers for numbers, _ in batches]), np.arange(1_500_000))
    assert [empty.shape for _, empty in batches] == [(700_000, 0), (700_000, 0), (100_000, 0)]


def test_nesting_and_classes_for_a_pipeline_and_an_open_stream(client):
    sample = collections.namedtuple("Sample", "weight parts")
    sparse = fl.SparseTensor([[0, 1]], [1.5], [2, 4])
    ragged = fl.RaggedTensor([1, 2, 3], ([0, 1, 3],))
    dataset = fl.from_tensor_slices(sample([True, False], {"s": sparse, "r": (ragged, ())})).batch(
        2, True
    )
    stream = client.stream(dataset.repeat())
    for described in (client.describe(dataset), stream, client.describe(stream.id)):
        assert fl.get_output_classes(described) == sample(
            fl.Tensor, {"s": fl.SparseTensor, "r": (fl.RaggedTensor, ())}
        )
        assert fl.get_output_types(described) == sample(
            "bool", {"s": "float32", "r": ("int32", ())}
        )
        assert fl.get_output_shapes(described) == sample((2,), {"s": (2, 4), "r": ((2, None), ())})
    batch = next(stream)
    assert isinstance(batch, sample)
    assert isinstance(batch.weight, fl.Tensor)


@pytest.mark.parametrize("attribute", ["true", "false", "default"])
@pytest.mark.parametrize("option", [True, False, None])
def test_an_explicit_deterministic_beats_the_option(client, attribute, option):
    dataset = (
        fl.range(40)
        .batch(4, deterministic=attribute)
        .with_options(fl.Options(deterministic=option))
    )
    keeps_order = attribute == "true" or (attribute == "default" and option is not False)
    assert client.describe(dataset).execution.deterministic == keeps_order
    assert client.stream(dataset, world_size=2).description.execution.deterministic


@pytest.fixture
def slow_first(data):
    """Twenty batches of one number. The first takes a hundred thousand times the work."""
    path = write_tfrecord(
        data / "r", [example(id=[i], unread=[0] * (1 if i else 300_000)) for i in range(20)]
    )

    def parse(record):
        label = fl.parse_example(record, {"id": fl.FixedLen([], "int64")})["id"]
        for _ in range(300):
            label = (
                label
                + fl.parse_example(
                    record, {"id": fl.FixedLen([], "int64"), "unread": fl.Ragged("int64")}
                )["id"]
                * 0
            )
        return label

    return lambda deterministic: fl.tfrecord(path).map(parse).batch(1, False, 4, deterministic)


def test_a_slow_batch_is_overtaken_and_no_cursor_loses_or_repeats_one(client, slow_first):
    assert read(client, slow_first(True)) == [[i] for i in range(20)]
    stream = client.stream(slow_first(False))
    steps = [(int(batch[0]), stream.index, stream.cursor) for batch in stream]
    order = [value for value, _, _ in steps]
    assert order[0] != 0
    assert order == [index for _, index, _ in steps]
    assert stream.report.batches_ahead > 0
    for step in (0, 7, order.index(0), 19):
        rest = read(client, slow_first(step % 2 == 0), cursor=steps[step][2])
        assert sorted(rest) == [[value] for value in sorted(order[step + 1 :])]


def test_bad_settings(client):
    with raises("INVALID_ARGUMENT", "deterministic", "maybe"):
        client.describe(fl.range(3).batch(2, deterministic="maybe"))
    with raises("INVALID_ARGUMENT", "num_parallel_calls is 0"):
        client.describe(fl.range(3).batch(2, num_parallel_calls=0))
