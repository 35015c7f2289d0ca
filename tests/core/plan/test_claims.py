"""What `describe` says of ranks and resumes, against what the daemon counts."""

import gzip
import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from tests.support.daemon import run_cli
from tests.support.trainers import with_ballast
from tests.support.values import plain, read, rows_evaluated

ONLY_ITS_OWN = "each rank evaluates only its own rows"
SOURCE = fl.range(240, name="source").map(lambda x: x + 1, name="work")


@pytest.mark.parametrize(
    ("dataset", "culprit"),
    [
        (SOURCE.shuffle(9, seed=1).batch(8), None),
        (SOURCE.cache().batch(8), None),
        (SOURCE.on_damage("replace").batch(8), None),
        (SOURCE.batch(8).map_per_rank(fl.reduce_sum), None),
        (SOURCE.batch(8).cache(name="it"), "it"),
        (SOURCE.batch(8).map(lambda x: x[::-1], name="it").map_per_rank(fl.reduce_sum), "it"),
        (SOURCE.filter(lambda x: x > 0, name="it").batch(8), "it"),
        (SOURCE.batch(8).filter(lambda x: x[0] > 0, name="it"), "it"),
        (SOURCE.on_damage("skip", name="it").batch(8), "it"),
        (SOURCE.batch(3).unbatch(name="it").batch(8), "it"),
        (SOURCE.interleave(fl.from_tensors, 2, name="it").batch(8), "it"),
        (SOURCE.map(lambda x: fl.arange(x % 3 + 1)).pack(4, name="it").batch(8), "it"),
        (SOURCE.ignore_errors().batch(8), "work!"),
    ],
)
def test_a_rank_is_said_to_evaluate_only_its_rows_if_it_does(client, dataset, culprit):
    claim = client.describe(dataset).execution.rank_slicing
    stream = client.stream(dataset, rank=1, world_size=4)
    list(stream)
    assert stream.description.execution.rank_slicing == claim
    if culprit is None:
        assert claim == ONLY_ITS_OWN
        assert rows_evaluated(stream)["source"] == 60
    else:
        assert f'"{culprit}"' in claim
        assert "its own rows" not in claim
        assert rows_evaluated(stream)["source"] >= 240


def test_decoding_that_every_rank_repeats_is_named(client, data):
    pq.write_table(pa.table({"x": [1, 2]}), data / "table")
    (data / "packed").write_bytes(gzip.compress(b"a\nb\n"))
    (data / "plain").write_bytes(b"a\nb\n")
    for source, ranks, resume in [
        (fl.parquet(data / "table", name="it"), 'row groups of "it"', "row group again"),
        (fl.text_lines(data / "packed", name="it"), 'decompresses all of "it"', "decompresses"),
        (fl.text_lines(data / "plain"), ONLY_ITS_OWN, "goes straight"),
    ]:
        execution = client.describe(source.batch(2)).execution
        assert ranks in execution.rank_slicing
        assert resume in execution.resume_cost


def large_mix(count):
    sources = [
        fl.range(100 * i, 100 * i + 7).shuffle(5, seed=i + 1).repeat().map(lambda x: x + 1)
        for i in range(count)
    ]
    return fl.mix(sources, seed=1)


@pytest.mark.parametrize(("size", "steps_taken", "most"), [(1000, 150, 64), (100, 700, 500)])
def test_a_mix_of_1000_sources_resumes_near_its_position(
    client, one_thread, size, steps_taken, most
):
    # A worker's task, which a resume may repeat, holds only one batch of this size.
    dataset = with_ballast(large_mix(1000).batch(size).take(steps_taken), 100_000)
    stream = client.stream(dataset)
    steps = [(plain(batch), stream.cursor) for batch, _ in stream]
    assert stream.description.execution.resume_cost == "goes straight to the position"
    resumed = one_thread.stream(dataset, cursor=steps[-11][1])
    assert [plain(batch) for batch, _ in resumed] == [batch for batch, _ in steps[-10:]]
    skipped = re.search(r"(\d+) batches skipped", resumed.report.progress)
    assert skipped is None or int(skipped[1]) <= most


def test_the_cpp_client_carries_the_cursor_of_a_large_mix(client, tmp_path):
    dataset = large_mix(1000).batch(1000).take(8)
    (tmp_path / "spec.binpb").write_bytes(dataset.to_proto().SerializeToString())
    command = ["read", tmp_path / "spec.binpb", f"--server={client.address}", "--format=jsonl"]
    saved = tmp_path / "cursor"
    assert run_cli(*command, "--take=6", f"--save-cursor={saved}").returncode == 0
    rest = run_cli(*command, f"--resume={saved}")
    assert [json.loads(line)["values"] for line in rest.stdout.splitlines()] == read(
        client, dataset
    )[6:]


def test_a_state_too_large_for_a_cursor_is_said_to_be_replayed(client):
    dataset = fl.range(9).interleave(lambda _: large_mix(100), 200)
    assert "may replay the epoch" in client.describe(dataset).execution.resume_cost
