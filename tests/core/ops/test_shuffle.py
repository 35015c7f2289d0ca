import feedline as fl
from tests.support.files import write_tfrecord
from tests.support.values import raises, read, rows_evaluated


def test_orders_that_tensorflow_gives(client):
    assert read(client, fl.range(6).shuffle(6, seed=42), epochs=2) == [
        3,
        2,
        1,
        4,
        5,
        0,
        3,
        5,
        2,
        4,
        0,
        1,
    ]
    fixed = fl.range(6).shuffle(6, seed=42, reshuffle_each_iteration=False)
    assert read(client, fixed, epochs=2) == [2, 5, 3, 4, 1, 0] * 2


def test_seeds_are_reduced_as_in_tensorflow_unless_both_are_given(client):
    def order(**seeds):
        return read(client, fl.range(30).shuffle(30, **seeds))

    assert order(seed=42) == order(seed=87654321, seed2=42) == order(seed=42 - (2**31 - 1))
    assert order(seed=-(2**63), seed2=1) != order(seed=0, seed2=1)


def test_a_named_generator_is_shared_within_a_stream_only(client):
    shared = fl.range(6).shuffle(6, seed=42, seed_generator="g")
    first_two_draws = list(zip([3, 2, 1, 4, 5, 0], [3, 5, 2, 4, 0, 1], strict=True))
    assert read(client, fl.zip(shared, shared)) == first_two_draws
    assert read(client, fl.zip(shared, shared)) == first_two_draws


def test_sharers_must_agree_on_their_seeds(client):
    with raises("INVALID_ARGUMENT", 'seed_generator "g"'):
        client.describe(
            fl.zip(*[fl.range(3).shuffle(3, seed=seed, seed_generator="g") for seed in (1, 2)])
        )


def test_an_unseeded_stream_draws_a_seed_that_its_cursor_carries(client):
    dataset = fl.range(100).shuffle(100)
    stream = client.stream(dataset)
    first, cursor = next(stream), stream.cursor
    rest = list(stream)
    assert read(client, dataset) != [first, *rest]
    assert read(client, dataset, cursor=cursor) == rest
    assert read(client, dataset, seed=stream.seed) == [first, *rest]


def test_one_unseeded_node_used_twice_gives_one_order(client):
    twice, other = fl.range(50).shuffle(50), fl.range(50).shuffle(50)
    a, b, c = zip(*read(client, fl.zip(twice, twice, other)), strict=True)
    assert a == b != c


def test_a_whole_endless_input_is_refused(client):
    with raises("INVALID_ARGUMENT", "never ends"):
        client.describe(fl.range(3).repeat().shuffle(fl.UNKNOWN_CARDINALITY))


def test_the_buffer_holds_references_and_evaluates_only_what_is_delivered(client, data):
    path = write_tfrecord(data / "big", [bytes(100_000)] * 500)
    stream = client.stream(fl.tfrecord(path, name="source").shuffle(500, seed=1).take(3))
    assert len(list(stream)) == 3
    assert rows_evaluated(stream)["source"] == 3
    assert stream.report.peak_memory_bytes < 1_000_000


def test_compressed_rows_pin_only_their_own_bytes(client, data):
    path = write_tfrecord(data / "big.gz", [bytes(10_000)] * 8000, "GZIP")
    stream = client.stream(fl.tfrecord(path, "GZIP").shard(100, 0).shuffle(80, seed=1))
    assert len(list(stream)) == 80
    assert stream.report.peak_memory_bytes < 10_000_000
