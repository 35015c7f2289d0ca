"""Parquet columns of numbers, which the daemon decodes itself, against what was written."""

import random
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from tests.support.values import plain, raises, read

DTYPES = ["int64"] * 5 + ["uint64", "int32", "uint32", "float32", "float64", "int16"]
DEFAULT = 7


def draw_values(choose, generator, dtype, count):
    if dtype.kind == "f":
        return (generator.integers(-999, 999, count) / 4).tolist()
    limits = np.iinfo(dtype)
    # Both sides of each edge of 32 bits, where a column stops being narrow.
    middle = choose.choice([0, 0, 0, 2**31 - 3, -(2**31) + 2, limits.max])
    spread = choose.choice([0, 2, 3, 500, 10**6, 2**62])
    steps = generator.integers(-spread, spread + 1, count).tolist()
    return [min(max(middle + step, limits.min), limits.max) for step in steps]


def draw_column(choose, generator, field, rows):
    """Returns the column's rows as they are written, and as they are read."""
    is_list = field.type.num_fields > 0
    item = field.type.value_field if is_list else field
    is_fixed = pa.types.is_fixed_size_list(field.type)
    lengths = [1] * rows
    if is_list:
        most = choose.choice([1, 3, 9, 900 if rows < 100 else 20])
        lengths = [field.type.list_size] * rows if is_fixed else generator.integers(0, most, rows)
    dtype = np.dtype(item.type.to_pandas_dtype())
    values = draw_values(choose, generator, dtype, sum(lengths))
    share = choose.choice([0, 0, 0.001, 0.4, 1]) if item.nullable else 0
    values = iter([None if share and choose.random() < share else value for value in values])
    written = [[next(values) for _ in range(length)] for length in lengths]
    given = [[DEFAULT if value is None else value for value in row] for row in written]
    if not is_list:
        return [row[0] for row in written], [row[0] for row in given]
    if field.nullable and not is_fixed:
        for row in choose.sample(range(rows), choose.choice([0, 1, rows // 2])):
            written[row], given[row] = None, []
    return written, given


def draw_schema(choose):
    fields = []
    for number in range(choose.choice([1, 3, 14])):
        kind = pa.from_numpy_dtype(choose.choice(DTYPES))
        item = pa.field("element", kind, nullable=choose.random() < 0.7)
        kind = choose.choice([*[kind] * 6, pa.list_(item), pa.large_list(item), pa.list_(item, 3)])
        fields.append(pa.field(f"c{number:02}", kind, nullable=choose.random() < 0.7))
    return pa.schema(fields)


def rows_in(batches):
    return [row for batch in batches for row in zip(*batch.values(), strict=True)]


@pytest.mark.parametrize("seed", range(40))
def test_any_numbers_in_any_pages_are_read_as_written(client, data, seed):
    choose, generator = random.Random(seed), np.random.default_rng(seed)
    schema, expected = draw_schema(choose), []
    for file in range(3):
        rows = choose.choice([1, 70, 1500])
        columns = [draw_column(choose, generator, field, rows) for field in schema]
        expected += zip(*(given for _, given in columns), strict=True)
        pq.write_table(
            pa.table([written for written, _ in columns], schema),
            data / str(file),
            row_group_size=choose.choice([None, 600]),
            compression=choose.choice(["snappy", "snappy", "none", "zstd"]),
            data_page_version=choose.choice(["1.0", "2.0"]),
            data_page_size=choose.choice([None, 100]),
            write_batch_size=choose.choice([None, 13]),
            use_dictionary=choose.random() < 0.7,
            dictionary_pagesize_limit=choose.choice([None, 300]),
            write_statistics=choose.random() < 0.8,
        )
    table = fl.parquet(f"{data}/*", defaults=dict.fromkeys(schema.names, DEFAULT))
    assert rows_in(read(client, table.ragged_batch(333))) == expected
    order = read(client, fl.range(len(expected)).shuffle(400, seed=5))
    shuffled = table.shuffle(400, seed=5).ragged_batch(choose.choice([5, 1000]))
    assert rows_in(read(client, shuffled)) == [expected[i] for i in order]


@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_a_wide_table_of_many_slices_is_shuffled_whole(client, data, dtype):
    rows = 30_000
    columns = {f"c{i:02}": (np.arange(rows) * (i - 20)).astype(dtype) for i in range(43)}
    lengths = np.arange(rows) % 11
    ends = np.cumsum([0, *lengths], dtype=np.int32)
    lists = pa.ListArray.from_arrays(ends, -np.repeat(np.arange(rows), lengths))
    pq.write_table(pa.table({**columns, "list": lists}), data / "t", data_page_size=5000)
    (order,) = client.stream(fl.range(rows).shuffle(2000, seed=1).batch(rows))
    table = fl.parquet(f"{data}/t").shuffle(2000, seed=1)
    batches = list(client.stream(table.ragged_batch(1001)))
    for name, values in columns.items():
        assert np.array_equal(np.concatenate([batch[name] for batch in batches]), values[order])
    got = [row for batch in batches for row in plain(batch["list"])]
    assert got == [[-i] * (i % 11) for i in order.tolist()]
    some = table.map(lambda row: (row["c03"], row["c41"])).batch(rows)
    assert read(client, some) == [(plain(columns["c03"][order]), plain(columns["c41"][order]))]


@pytest.mark.parametrize("use_dictionary", [False, True])
def test_wrong_statistics_change_no_value(client, data, use_dictionary):
    large = 2**40 + 12345
    values = [*range(100_000), large]
    pq.write_table(pa.table({"n": values}), data / "t", use_dictionary=use_dictionary)
    content = (data / "t").read_bytes()
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    wrong = content[footer:].replace(struct.pack("<q", large), struct.pack("<q", 99_999))
    (data / "t").write_bytes(content[:footer] + wrong)
    assert pq.read_metadata(data / "t").row_group(0).column(0).statistics.max == 99_999
    assert read(client, fl.parquet(f"{data}/t").batch(len(values))) == [{"n": values}]


def test_an_index_past_the_dictionary_is_damage(client, data):
    pq.write_table(pa.table({"n": [5, 6, 7] * 8}), data / "t", compression="none")
    content = (data / "t").read_bytes()
    # Each index has two bits, and the first four are 0, 1, 2 and 0.
    indices = bytes([0b00100100, 0b01001001, 0b10010010]) * 2
    assert content.count(indices) == 1
    (data / "t").write_bytes(content.replace(indices, b"\xff" + indices[1:]))
    with raises("DATA_LOSS", "damaged"):
        read(client, fl.parquet(f"{data}/t"))


def test_damage_in_a_late_page_spoils_no_early_rows(client, data):
    rows = 60_000
    columns = {f"c{i:02}": np.arange(rows) * (i + 1) for i in range(40)}
    pq.write_table(pa.table(columns), data / "t", data_page_size=5000, write_page_checksum=True)
    chunk = pq.read_metadata(data / "t").row_group(0).column(7)
    content = bytearray((data / "t").read_bytes())
    content[chunk.dictionary_page_offset + chunk.total_compressed_size - 9] ^= 1
    (data / "t").write_bytes(content)
    got = []
    with raises("DATA_LOSS", "damaged"):
        for batch in client.stream(fl.parquet(f"{data}/t").batch(1000)):
            got += batch["c07"].tolist()
    assert len(got) >= 50_000
    assert got == columns["c07"][: len(got)].tolist()
