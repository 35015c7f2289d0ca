import operator

import ml_dtypes
import numpy as np
import pytest

import feedline as fl
from tests.support.values import raises, read, read_until_error

NUMBERS = [np.dtype(code) for code in [*"bhilBHILefd", ml_dtypes.bfloat16]]
OPERATORS = [
    getattr(operator, name)
    for name in ["add", "sub", "mul", "mod", "lt", "le", "gt", "ge", "eq", "ne"]
]


def apply(client, function, *operands):
    return next(client.stream(fl.from_tensors(operands).map(function)))


def assert_same(ours, numpys):
    assert (ours.dtype, ours.shape) == (numpys.dtype, numpys.shape)
    assert ours.tolist() == numpys.tolist()


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_operators_agree_with_numpy(client, dtype):
    a, b = np.random.default_rng(0).integers(-100, 100, (2, 200)).astype(dtype)
    if dtype.kind in "iu":
        a[:2], b[:2] = np.iinfo(dtype).min, np.array(-1).astype(dtype)
        a[2] = np.iinfo(dtype).max
    b[b == 0] = 3
    with np.errstate(over="ignore"):
        for function in [*OPERATORS, operator.floordiv, lambda x, _: -x, lambda x, _: abs(x)]:
            assert_same(apply(client, function, a, b), function(a, b))
    assert_same(apply(client, fl.minimum, a, b), np.minimum(a, b))
    assert_same(apply(client, fl.maximum, a, b), np.maximum(a, b))
    real = dtype if dtype.kind not in "iu" else np.float32 if dtype.itemsize <= 2 else np.float64
    assert_same(apply(client, operator.truediv, a, b), a.astype(real) / b.astype(real))


@pytest.mark.parametrize("source", [*NUMBERS, np.dtype(bool)], ids=str)
def test_casts_agree_with_numpy(client, source):
    values = np.array([0, 1, 2.75, 100.5, 127]).astype(source)
    for target in [*NUMBERS, np.dtype(bool)]:
        assert_same(
            apply(client, lambda x, to=target: x.astype(to), values),
            values.astype(np.float64).astype(target),
        )


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_halves_round_and_widen_exactly(client, half):
    every = np.arange(2**16, dtype=np.uint16).view(half)
    with np.errstate(all="ignore"):
        wide = every.astype(np.float32)
        np.testing.assert_array_equal(apply(client, lambda x: x.astype("float32"), every), wide)
        midpoints = wide[:-1] / 2 + wide[1:] / 2
        floats = np.concatenate(
            [midpoints, np.nextafter(midpoints, 0), np.nextafter(midpoints, np.inf), [65520, 1e9]],
            dtype=np.float32,
        )
        ours = apply(client, lambda x: x.astype(half), floats)
        np.testing.assert_array_equal(
            ours.astype(np.float32), floats.astype(half).astype(np.float32)
        )


def test_out_of_range_floats_cast_to_defined_values(client):
    values = np.array([1e10, 300.7, -1.5, np.nan], np.float32)
    assert apply(client, lambda x: x.astype("uint8"), values).tolist() == [0, 44, 255, 0]
    assert apply(client, lambda x: x.astype("int32"), values).tolist() == [
        -(2**31),
        300,
        -1,
        -(2**31),
    ]


@pytest.mark.parametrize("seed", range(40))
def test_broadcasting_agrees_with_numpy(client, seed):
    rng = np.random.default_rng(seed)
    full = rng.integers(0 if seed % 10 == 0 else 1, 4, 4)
    a_shape, b_shape = (
        np.where(rng.random(4) < 0.4, 1, full)[rng.integers(0, 5) :] for _ in range(2)
    )
    a, b = rng.integers(0, 99, (6, *a_shape)), rng.integers(0, 99, (6, *b_shape))
    dataset = fl.from_tensor_slices((a, b)).map(lambda x, y: (x - y, b[0] - x)).batch(6)
    assert read(client, dataset) == [
        ([(x - y).tolist() for x, y in zip(a, b, strict=True)], [(b[0] - x).tolist() for x in a])
    ]


def test_rows_of_different_shapes_in_one_block(client):
    rows = fl.from_tensor_slices(([b"\1\2", b"", b"\3\4\5\6"], [10, 20, 30]))
    dataset = rows.map(
        lambda s, n: fl.decode_raw(s, "uint8").astype("int32").reshape(-1, 2) * [1, -1] + n
    )
    assert read(client, dataset.ragged_batch(3)) == [[[[11, 8]], [], [[33, 26], [35, 24]]]]


def test_python_numbers_take_the_operands_type(client):
    small = np.array([3], np.uint8)
    assert_same(apply(client, lambda x: 2 * x, small), np.array([6], np.uint8))
    assert_same(apply(client, lambda x: x / 256, small), np.array([3 / 256], np.float32))
    assert apply(client, lambda _: fl.cast(0.1, "float64"), small) == 0.1
    assert_same(apply(client, lambda x: x * 0.5, small), np.array([1.5], np.float32))
    assert_same(apply(client, lambda x: x + 0.1, np.zeros(1)), np.array([0.1]))
    assert read(
        client, fl.from_tensor_slices(["a", "b"]).map(lambda s: ((s == "a") | ~(s != "c"), 7))
    ) == [(True, 7), (False, 7)]
    with raises("INVALID_ARGUMENT", "300 can't be held as uint8"):
        apply(client, lambda x: x + 300, small)
    with raises("INVALID_ARGUMENT", "uint8 and int64", "cast"):
        apply(client, lambda x: x + np.int64(1), small)


def test_composites_are_computed_on_their_values(client):
    ragged, sparse = fl.RaggedTensor([1, 2, 3], ([0, 1, 3],)), fl.SparseTensor([[1]], [2], [3])
    assert read(
        client, fl.from_tensors((ragged, sparse)).map(lambda r, s: (r * 1.5, -s.astype("int8")))
    ) == [([[1.5], [3.0, 4.5]], [0, -2, 0])]
    with raises("INVALID_ARGUMENT", "SparseTensor"):
        client.describe(fl.from_tensors(sparse).map(lambda s: s + 1))


def test_an_error_comes_after_exactly_the_rows_before_it(client):
    dataset = fl.range(5000).map(lambda x: x // (x - 3210), name="divide")
    assert (
        len(
            read_until_error(
                client, dataset, "INVALID_ARGUMENT", 'node "divide"', "division by zero"
            )
        )
        == 3210
    )


def test_decode_raw_and_reshape(client):
    def decode(**options):
        return lambda s: fl.decode_raw(s, "uint16", **options)

    assert apply(client, decode(), b"\1\2\3\4").tolist() == [0x201, 0x403]
    assert apply(
        client, decode(little_endian=False, fixed_length=4), [b"\1", b"\1\2\3\4\5"]
    ).tolist() == [[256, 0], [0x102, 0x304]]
    for function, operand, phrase in [
        (decode(), b"abc", "whole number"),
        (decode(), [b"ab", b"abcd"], "differ in length"),
        (lambda s: decode()(s).reshape(3), b"abcd", "don't fit"),
        (lambda x: x.reshape(-1, -1), [1], "ambiguous"),
    ]:
        with raises("INVALID_ARGUMENT", phrase):
            apply(client, function, operand)


def test_random_values_differ_by_row_pass_epoch_step_and_node_but_not_by_tuning(client, one_thread):
    def draw(_):
        return fl.random_uniform(dtype="float64"), fl.random_uniform(dtype="float64")

    base = fl.range(200)
    dataset = fl.zip(base.map(draw), base.map(draw)).repeat(2)
    values = np.array(read(client, dataset, epochs=2, seed=1))
    assert len(np.unique(values)) == values.size
    assert 0 <= values.min() < 0.01 < 0.48 < values.mean() < 0.52 < 0.99 < values.max() < 1
    tuned = (
        fl.zip(base.map(draw).prefetch(3), base.map(draw, 2))
        .with_options(fl.Options(map_fusion=True))
        .repeat(2)
    )
    assert np.array_equal(read(one_thread, tuned, seed=1), values[:400])
    assert read(client, dataset, seed=2) != read(client, dataset, seed=1)
    assert {
        x
        for batch in read(
            client, base.map(lambda _: fl.random_uniform([], -2, 3, "int32")).batch(200)
        )
        for x in batch
    } == {-2, -1, 0, 1, 2}


def test_a_random_map_used_twice_gives_two_views_but_one_to_choose_fastest(client):
    view = fl.range(20).shuffle(20).map(lambda x: (x, fl.random_uniform()))
    raced = fl.choose_fastest([view, view.map(lambda x, r: (x + 0, r))], 20, verify=True)
    for (x, a), (y, b), (z, c) in read(client, fl.zip(view, raced, view), seed=1):
        assert x == y == z
        assert len({a, b, c}) == 3
