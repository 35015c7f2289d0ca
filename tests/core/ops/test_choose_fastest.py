import os

import numpy as np
import pytest

import feedline as fl
from tests.support.daemon import eventually
from tests.support.files import example, flip_byte, framed, write_tfrecord
from tests.support.values import raises, read, read_until_error, rows_evaluated

RECORDS = [b"%03d" % i for i in range(300)]
RECORD_BYTES = len(framed(RECORDS[0]))


def slowed(dataset, name="slow"):
    """The same elements, after thousands of steps."""

    def same(x):
        for _ in range(3000):
            x = x + 0
        return x

    return dataset.map(same, name=name)


def numbers(path, name):
    return fl.tfrecord(path).map(lambda r: fl.decode_raw(r, "uint8"), name=name)


@pytest.mark.parametrize("fast", [0, 1, 2])
def test_real_work_is_timed_and_only_the_winner_is_read_afterwards(client, fast):
    inputs = [
        fl.range(100, name="fast") if i == fast else slowed(fl.range(100), f"slow{i}")
        for i in range(3)
    ]
    stream = client.stream(fl.choose_fastest(inputs, 30, name="race"))
    assert list(stream) == list(range(100))
    (choice,) = stream.report.choices
    assert (choice.node, choice.winner) == ("race", fast)
    assert [input.experiments for input in choice.inputs] == [30] * 3
    assert min(input.p90_seconds for input in choice.inputs) == choice.inputs[fast].p90_seconds > 0
    assert [rows_evaluated(stream)[input.name] for input in choice.inputs] == [
        100 if i == fast else 30 for i in range(3)
    ]


def test_the_first_input_supplies_the_experiments_and_the_cursor_keeps_the_winner(client):
    dataset = fl.choose_fastest([slowed(fl.range(30)), fl.range(100, 130)], 20)
    stream = client.stream(dataset)
    assert [next(stream) for _ in range(22)] == [*range(20), 120, 121]
    resumed = client.stream(dataset, cursor=stream.cursor)
    assert list(resumed) == list(range(122, 130))
    assert resumed.report.choices[0].winner == 1


@pytest.mark.parametrize(
    ("other", "phrase"),
    [
        (fl.range(6), "cardinalities"),
        (fl.range(5).repeat(), "infinitely many"),
        (fl.range(5, output_type="int32"), "int32"),
        (fl.from_tensor_slices(np.zeros((5, 2), np.int64)), "[2]"),
        (fl.zip((fl.range(5),)), "structures"),
    ],
)
def test_inputs_must_agree_on_what_they_yield(client, other, phrase):
    with raises("INVALID_ARGUMENT", "choose_fastest", phrase):
        client.describe(fl.choose_fastest([fl.range(5), other]))


def test_what_is_known_of_the_output(client, data):
    either = client.describe(fl.choose_fastest([fl.range(4).batch(2, True), fl.range(4).batch(2)]))
    assert either.output_shapes == (None,)
    assert (
        client.describe(
            fl.choose_fastest([fl.tfrecord(data / "x"), fl.from_tensor_slices([b"a"])])
        ).cardinality
        == 1
    )
    with raises("INVALID_ARGUMENT", "1 inputs"):
        client.describe(fl.choose_fastest([fl.range(3)]))


def test_a_losers_error_is_reported_and_the_first_inputs_is_raised(client, daemon, data):
    good, missing = (
        fl.tfrecord(write_tfrecord(data / "good", RECORDS)),
        fl.tfrecord(data / "absent"),
    )
    stream = client.stream(fl.choose_fastest([good, missing]))
    assert list(stream) == RECORDS
    (choice,) = stream.report.choices
    assert choice.winner == 0
    assert choice.inputs[1].error.startswith("NOT_FOUND")
    assert f"{data}/absent" in daemon.log()
    assert read_until_error(client, fl.choose_fastest([missing, good]), "NOT_FOUND", "absent") == []
    assert read(client, fl.choose_fastest([missing, good], adaptive=True)) == RECORDS


def test_an_input_that_ends_early_cannot_win(client, data):
    whole = slowed(numbers(write_tfrecord(data / "whole", RECORDS), "whole"))
    stream = client.stream(
        fl.choose_fastest([whole, numbers(write_tfrecord(data / "cut", RECORDS[:5]), "cut")])
    )
    assert len(list(stream)) == len(RECORDS)
    assert "ended early, after 5" in stream.report.choices[0].inputs[1].error


def test_losers_are_freed(start_daemon, data):
    daemon = start_daemon()
    slow = write_tfrecord(data / "slow", [bytes(1000)] * 5000, "GZIP")
    fast = write_tfrecord(data / "fast", [bytes(1000)] * 5000)
    loser = slowed(fl.tfrecord(slow, "GZIP").map(lambda r: fl.decode_raw(r, "uint8")))
    descriptors = f"/proc/{daemon.process.pid}/fd"

    def holds_loser():
        return any(
            os.path.realpath(f"{descriptors}/{fd}") == str(slow) for fd in os.listdir(descriptors)
        )

    with fl.connect(daemon.address) as client:
        for experiments, still_held in [(10**9, True), (20, False)]:
            # One endless pass, since read-ahead might stop in the experiments of a later one.
            inputs = [loser.repeat(), numbers(fast, "fast").repeat()]
            with client.stream(fl.choose_fastest(inputs, experiments)) as stream:
                for _ in range(50):
                    next(stream)
                eventually(lambda: holds_loser() == still_held)  # noqa: B023


@pytest.mark.parametrize(
    ("other", "phrase", "agreed"),
    [
        ([*RECORDS[:3], b"odd", *RECORDS[4:]], "element 3: their values differ", 3),
        (RECORDS[:2], "has ended", 2),
    ],
)
def test_verify_fails_where_the_inputs_disagree(client, data, other, phrase, agreed):
    inputs = [
        fl.tfrecord(write_tfrecord(data / name, records))
        for name, records in [("a", RECORDS), ("b", other)]
    ]
    assert (
        read_until_error(
            client, fl.choose_fastest(inputs, verify=True), "FAILED_PRECONDITION", phrase
        )
        == RECORDS[:agreed]
    )
    read_until_error(
        client, fl.choose_fastest(inputs).batch(2), "FAILED_PRECONDITION", "ranks", world_size=2
    )


@pytest.mark.parametrize("damage", ["checksum", "cut"])
@pytest.mark.parametrize("threads", ["client", "one_thread"])
def test_adaptive_moves_on_at_the_same_position_when_the_winner_fails(
    request, data, damage, threads
):
    client = request.getfixturevalue(threads)
    mirror, share = (write_tfrecord(data / name, RECORDS) for name in ("mirror", "share"))
    if damage == "checksum":
        flip_byte(mirror, 200 * RECORD_BYTES + 13)
    else:
        os.truncate(mirror, 200 * RECORD_BYTES + 5)

    def epochs(dataset):
        return dataset.shuffle(4, seed=1).repeat(2).batch(3)

    inputs = [slowed(epochs(numbers(share, "share"))), epochs(numbers(mirror, "mirror"))]
    read_until_error(client, fl.choose_fastest(inputs, 30), "DATA_LOSS", "mirror")
    stream = client.stream(fl.choose_fastest(inputs, 30, adaptive=True), epochs=2)
    assert [batch.tolist() for batch in stream] == read(client, inputs[0], epochs=2)
    (choice,) = stream.report.choices
    assert choice.winner == 0
    assert choice.inputs[1].error.startswith("DATA_LOSS")


def test_adaptive_fails_once_every_input_has(client, data):
    paths = [write_tfrecord(data / name, RECORDS) for name in "ab"]
    for path in paths:
        flip_byte(path, 50 * RECORD_BYTES + 13)
    dataset = fl.choose_fastest(map(fl.tfrecord, paths), adaptive=True)
    assert (
        read_until_error(client, dataset, "DATA_LOSS", f"byte {50 * RECORD_BYTES}") == RECORDS[:50]
    )


def test_adaptive_leaves_a_winner_that_slows_down(client, data):
    """From record 40 on, the mirror's take tens of thousands of times longer to parse."""
    padding = {size: example(padding=[0] * size) for size in (1, 200_000)}
    path = write_tfrecord(data / "mirror", [padding[1 if i < 40 else 200_000] for i in range(240)])

    def number(x, record):
        for _ in range(50):
            x = (
                x
                + fl.parse_example(
                    record, {"zero": fl.FixedLen([], "int64", 0), "padding": fl.Ragged("int64")}
                )["zero"]
            )
        return x

    mirror = fl.zip(fl.range(240), fl.tfrecord(path)).map(number)
    stream = client.stream(fl.choose_fastest([mirror, slowed(fl.range(240))], 30, adaptive=True))
    assert list(stream) == list(range(240))
    (choice,) = stream.report.choices
    assert choice.winner == 1
    assert choice.switches >= 1


def test_adaptive_does_without_a_mirror_that_is_empty_or_gone(client, data):
    mirror, share = (write_tfrecord(data / name, RECORDS) for name in ("mirror", "share"))
    dataset = fl.choose_fastest(
        [numbers(mirror, "mirror"), slowed(numbers(share, "share"))], 30, adaptive=True
    )
    expected = [list(record) for record in RECORDS]
    with client.stream(dataset) as stream:
        for _ in range(100):
            next(stream)
    mirror.unlink()
    assert read(client, dataset, cursor=stream.cursor) == expected[100:]
    mirror.touch()
    assert read(client, dataset) == expected


def test_a_mirror_that_lacks_a_file_is_refused(client, data):
    for folder, texts in {"all": "abc", "some": "ab", "joined": ["a\nb", "c"]}.items():
        (data / folder).mkdir()
        for i, text in enumerate(texts):
            (data / folder / str(i)).write_text(text + "\n")

    def race(*folders):
        return fl.choose_fastest([fl.text_lines(f"{data}/{f}/*", name=f) for f in folders], 1)

    with raises("FAILED_PRECONDITION", '"some" has no copy of', "all/2"):
        client.describe(race("all", "some"))
    assert read(client, race("all", "joined")) == [b"a", b"b", b"c"]
