"""A mix of many sources, where one source evaluates the rows of those like it."""

import json
import statistics

import pyarrow as pa
import pytest

import feedline as fl
from feedline.v1 import service_pb2
from tests.support.daemon import run_cli
from tests.support.tables import write_parquet
from tests.support.values import plain, read, read_until_error

SOURCES, ROWS = 60, 5


def source(folder, kind, number):
    """Gives number * 100 and the next few. Sources of one kind differ only in their files."""
    values, path = [number * 100 + i for i in range(ROWS)], folder / str(number)
    match kind:
        case "range":
            return fl.range(values[0], values[-1] + 1)
        case "doubled" | "tripled":
            factor = 2 if kind == "doubled" else 3
            path.write_text("".join(f"{value * factor}\n" for value in values))
            lines = fl.text_lines(str(path))
            return lines.map(lambda line: fl.strings.to_number(line, "int64") // factor)
        case "jsonl":
            path.write_text("".join(json.dumps({"x": value}) + "\n" for value in values))
            return fl.jsonl(str(path)).map(lambda row: row["x"])
        case "csv" | "swapped_csv":
            line = "{0},{1}\n" if kind == "csv" else "{1},{0}\n"
            path.write_text(line.format("x", "y") + "".join(line.format(v, 0) for v in values))
            return fl.csv(str(path)).map(lambda row: row["x"])
        case _:
            column = pa.array(values, pa.int64() if kind == "parquet" else pa.int32())
            write_parquet(path, pa.table({"x": column}))
            return fl.parquet(str(path)).map(lambda row: fl.cast(row["x"], "int64"))


KINDS = ["range", "doubled", "tripled", "jsonl", "csv", "swapped_csv", "parquet", "int32_parquet"]


def mixed(sources):
    return fl.mix([own.repeat().shuffle(3) for own in sources]).with_seed(1).batch(50)


def test_each_row_has_the_value_of_its_own_source(client, data):
    sources = [source(data, KINDS[i % len(KINDS)], i) for i in range(SOURCES)]
    choices = fl.range(SOURCES).repeat(ROWS)
    expected = [number * 100 + i for i in range(ROWS) for number in range(SOURCES)]
    assert read(client, fl.choose_from_datasets(sources, choices).batch(SOURCES * ROWS)) == [
        expected
    ]


def test_every_cursor_resumes_though_positions_are_saved_seldom(client, data):
    dataset = mixed([source(data, "doubled", i) for i in range(SOURCES)]).take(12)
    stream = client.stream(dataset, epochs=2)
    steps = [(plain(batch), stream.cursor) for batch in stream]
    for done, (_, cursor) in enumerate(steps, 1):
        assert read(client, dataset, epochs=2, cursor=cursor) == [b for b, _ in steps[done:]]


def test_an_error_names_the_source_that_has_the_row(client, data):
    def parsed(number):
        (data / str(number)).write_text("1\n" if number != 37 else "oops\n")
        lines = fl.text_lines(str(data / str(number)))
        return lines.map(lambda line: fl.strings.to_number(line, "int64"), name=f"parse{number}")

    dataset = fl.mix([parsed(i) for i in range(SOURCES)]).with_seed(1).batch(SOURCES)
    read_until_error(client, dataset, "INVALID_ARGUMENT", '"parse37"', f"{data}/37")


@pytest.mark.parametrize("shuffle", [False, True])
def test_an_idle_source_holds_almost_nothing(start_daemon, data, shuffle):
    for number in range(200):
        (data / str(number)).write_text(("x" * 99 + "\n") * 2000)
    sources = [fl.text_lines(str(number)).repeat() for number in range(200)]
    sources = [own.shuffle(50) if shuffle else own for own in sources]
    dataset = fl.mix(sources).with_seed(1).batch(100)
    with fl.connect(start_daemon("--share-window=0").address, transport="grpc") as client:
        stream = client.stream(dataset.take(100))
        assert sum(map(len, stream)) == 10_000
        assert stream.report.peak_memory_bytes < 200 * 100_000


LINES = 200


@pytest.fixture
def wide_mix(data):
    """Its cursors are large, and each source reads its file in several runs."""
    for number in range(150):
        lines = "".join(f"{number} {line}".ljust(199) + "\n" for line in range(LINES))
        (data / f"{number}-a.txt").write_text(lines)
        (data / f"{number}-b.txt").write_text(lines.replace(" ", "_"))
    return (
        fl.mix([fl.text_lines(str(data / f"{number}-*.txt")) for number in range(150)])
        .with_seed(1)
        .batch(20)
    )


LAYOUTS = {
    "one lane": lambda dataset: dataset,
    "turns": lambda dataset: dataset.with_lanes(2),
    "side by side": lambda dataset: dataset.repeat().take(600).with_lanes(2, merge="side_by_side"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_large_cursors_are_sent_in_pieces_and_resume(client, wide_mix, layout):
    wide_mix = LAYOUTS[layout](wide_mix)
    stream = client.stream(wide_mix)
    steps = [(plain(batch), stream.cursor) for batch in stream]
    for done in range(1, len(steps) - 5, 97):
        with client.stream(wide_mix, cursor=steps[done - 1][1]) as rest:
            assert [plain(next(rest)) for _ in range(5)] == [b for b, _ in steps[done : done + 5]]

    def headers(**fields):
        request = service_pb2.StreamRequest(pipeline=wide_mix.take(500).to_proto(), **fields)
        replies = client._daemons.start(client.address, "Stream", request.SerializeToString())
        envelopes = (service_pb2.StreamResponse.FromString(reply).envelope for reply in replies)
        return [header for envelope in envelopes for header in envelope.batches]

    whole = headers()
    assert not any(header.cursor_pieces for header in whole)
    assert min(len(header.cursor) for header in whole) > 4000
    split = headers(accepts_cursor_pieces=True)
    assert statistics.median(header.ByteSize() for header in split) < 150


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_cpp_client_joins_the_pieces_of_cursors(daemon, client, data, wide_mix, layout):
    wide_mix = LAYOUTS[layout](wide_mix)
    (data / "mix.binpb").write_bytes(wide_mix.to_proto().SerializeToString())
    flags = "--take=300", "--save-cursor", data / "cursor", "--server", daemon.address
    assert run_cli("read", data / "mix.binpb", *flags).returncode == 0
    with client.stream(wide_mix, cursor=(data / "cursor").read_bytes()) as rest:
        assert plain(next(rest)) == read(client, wide_mix)[300]
