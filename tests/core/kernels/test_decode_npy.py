import io

import numpy as np
import pytest

import feedline as fl
from tests.support.archives import tar_bytes
from tests.support.images import applied
from tests.support.values import raises, read


def npy(array, version=None):
    np.lib.format.write_array(file := io.BytesIO(), np.asanyarray(array), version)
    return file.getvalue()


@pytest.mark.parametrize(
    "code", ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
)
def test_every_dtype_in_both_orders_of_axes_and_bytes(client, code):
    rng = np.random.default_rng(0)
    shapes = [(), (0,), (5,), (3, 0), (3, 4), (1, 4), (2, 3, 4), (2, 1, 3, 5, 2)]
    arrays = [
        np.array(rng.uniform(0, 127, shape) * (rng.random(shape) < 0.7)).astype(code)
        for shape in shapes
    ]
    files = [
        npy(array.astype(array.dtype.newbyteorder(ends), order), version)
        for array in arrays
        for ends, order, version in zip("<<>>", "CFCF", [(1, 0), (2, 0), (3, 0), None], strict=True)
    ]
    ours = client.stream(
        fl.from_tensor_slices(files).map(lambda x: fl.decode_npy(x, np.dtype(code)))
    )
    for decoded, array in zip(ours, [array for array in arrays for _ in range(4)], strict=True):
        np.testing.assert_array_equal(decoded, array, strict=True)


def test_arrays_in_shards_are_padded_into_batches(client, data):
    members = [(f"{n}.npy", npy(np.full((n, 2), n, np.float32))) for n in (1, 2)]
    (data / "a.tar").write_bytes(tar_bytes(members))
    arrays = fl.webdataset(data / "a.tar").map(
        lambda row: fl.decode_npy(row["npy"], shape=[None, 2])
    )
    assert read(client, arrays.padded_batch(2)) == [[[[1, 1], [0, 0]], [[2, 2], [2, 2]]]]


@pytest.mark.parametrize(
    ("array", "dtype"),
    [
        (np.linspace(-1, 1, 999).astype(">f8").reshape(27, 37).T, "float32"),
        (np.float32([np.inf, np.nan, 0.1]), "float16"),
        (np.float16([0, 255]), "uint8"),
        (np.uint64([2**63 - 1]), "int64"),
        (np.int8([0, 1]), "bool"),
    ],
)
def test_converting(client, array, dtype):
    ours = applied(client, npy(array), lambda x: fl.decode_npy(x, dtype, convert=True))
    np.testing.assert_array_equal(ours, array.astype(dtype), strict=True)
    with raises("INVALID_ARGUMENT", f"is {array.dtype.name}, not {dtype}", "convert=True"):
        applied(client, npy(array), lambda x: fl.decode_npy(x, dtype))


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (256, "uint8"),
        (-1, "uint64"),
        (0.5, "int32"),
        (np.nan, "int64"),
        (1e6, "float16"),
        (2, "bool"),
    ],
)
def test_converting_loses_no_value(client, value, dtype):
    with raises("INVALID_ARGUMENT", f"which {dtype} can't hold"):
        applied(client, npy([0] * 300 + [value]), lambda x: fl.decode_npy(x, dtype, convert=True))


SOUND = npy(np.float32([1, 2]))


@pytest.mark.parametrize(
    ("file", "phrase"),
    [
        (b"", "not a .npy file"),
        (SOUND[:40], "ends inside its header"),
        (SOUND[:-1], "7 bytes of values"),
        (SOUND + b"\0", "9 bytes of values"),
        (SOUND.replace(b"(2,), }" + b" " * 11, b"(9999999999999,),}"), "8 bytes of values"),
        (SOUND.replace(b"(2,), ", b"(-2,),"), "damaged"),
        (npy(np.array([None])), "not supported"),
        (npy(np.float32([1, 2, 3])), "the shape [3], not [2]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_can_be_skipped(client, file, phrase):
    arrays = fl.from_tensor_slices([file, SOUND]).map(lambda x: fl.decode_npy(x, shape=[2]))
    with raises("INVALID_ARGUMENT", phrase):
        read(client, arrays)
    assert read(client, arrays.on_damage("skip")) == [[1, 2]]
