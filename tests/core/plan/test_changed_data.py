"""A cursor resumes on a faithful copy, and on nothing else that would shift its rows."""

import shutil
import time

import pytest

import feedline as fl
from tests.support.requests import batch_with_min_size
from tests.support.values import plain, raises, read

MIB = 1 << 20


@pytest.fixture
def local(data):
    with fl.local(data) as client:
        yield client


def after(client, dataset, steps):
    """The cursor after so many batches, and the next few."""
    with client.stream(dataset) as stream:
        for _ in range(steps):
            next(stream)
        return stream.cursor, [plain(next(stream)) for _ in range(3)]


def resumed(client, dataset, cursor):
    with client.stream(dataset, cursor=cursor) as stream:
        return [plain(next(stream)) for _ in range(3)]


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


@pytest.mark.parametrize("edit", ["1\n2\n", "9\n"], ids=["longer", "same size"])
def test_a_change_in_any_of_many_files_is_noticed(data, local, edit):
    for i in range(4200):
        (data / f"{i:04}").write_text("1\n")
    dataset = fl.text_lines("*").batch(2)
    cursor, _ = after(local, dataset, 1)
    (data / "4131").write_text(edit)
    with raises("FAILED_PRECONDITION", "have changed"):
        local.stream(dataset, cursor=cursor)


def test_a_small_dataset_is_compared_whole_whatever_the_cache_holds(data, start_daemon, tmp_path):
    (data / "a").write_bytes((b"x" * 1023 + b"\n") * 20_000)
    time.sleep(0.05)
    dataset = fl.text_lines("a")
    warm = fl.connect(start_daemon(f"--cache-dir={tmp_path}/warm").address)
    cursor, rest = after(warm, dataset, 5)
    assert resumed(warm, dataset, cursor) == rest
    cold = fl.connect(start_daemon("--cache-dir=").address)
    assert resumed(cold, dataset, cursor) == rest

    overwrite(data / "a", 5 * MIB, b"y")
    time.sleep(0.05)
    for client in warm, cold, warm:
        with raises("FAILED_PRECONDITION", "content is different", "Look at a"):
            client.stream(dataset, cursor=cursor)
    overwrite(data / "a", 5 * MIB, b"x")
    assert resumed(warm, dataset, cursor) == rest


LINE_BYTES = 4096
LINES = 6000


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Too large to be compared whole. Each file's samples leave out most of it."""
    folder = tmp_path_factory.mktemp("large") / "set"
    folder.mkdir()
    for file in range(3):
        numbers = range(file * LINES, (file + 1) * LINES)
        (folder / f"{file}.txt").write_bytes(
            b"".join(b"%-*d\n" % (LINE_BYTES - 1, number) for number in numbers)
        )
    (folder / "list").write_text("0\n1\n2\n")
    yield folder
    shutil.rmtree(folder)


def lines():
    return fl.text_lines("*.txt")


def short(dataset):
    return dataset.map(lambda line: fl.strings.substr(line, 0, 6)).batch(100)


def computed():
    return fl.text_lines("list").interleave(
        lambda name: fl.text_lines(fl.strings.join([name, ".txt"])), 2
    )


# Each with the step of the cursor, and a file that its position rests on.
PIPELINES = {
    "in order": (lines, 90, "1.txt"),
    "global": (lambda: lines().global_shuffle(seed=1), 2, "2.txt"),
    "buffer": (lambda: lines().shuffle(2000, seed=1), 110, "0.txt"),
    "whole": (lambda: lines().shuffle(fl.UNKNOWN_CARDINALITY, seed=1), 2, "1.txt"),
    "nested": (lambda: lines().filter(lambda x: x != "").shuffle(2000, seed=1), 110, "1.txt"),
    "files": (lambda: lines().shuffle_files(seed=1).shuffle(50, seed=1), 90, "2.txt"),
    "computed": (computed, 60, "1.txt"),
}


@pytest.mark.parametrize(("make", "steps", "name"), PIPELINES.values(), ids=PIPELINES)
def test_rows_that_have_moved_within_a_large_file_are_noticed(large, data, make, steps, name):
    dataset = short(make())
    with fl.local(large) as client:
        cursor, rest = after(client, dataset, steps)
        with client.stream(dataset, cursor=cursor) as stream:
            first_cursor = stream.cursor
            next(stream)
            next_cursor = stream.cursor
    copy = shutil.copytree(large, data / "copy")
    with fl.local(copy) as client:
        assert resumed(client, dataset, cursor) == rest
        overwrite(copy / name, 1500 * LINE_BYTES + 100, b"\n")
        for saved in cursor, first_cursor, next_cursor:
            with raises("FAILED_PRECONDITION", "no longer lie where they did", ".txt"):
                client.stream(dataset, cursor=saved)
    shutil.rmtree(copy)


def test_a_large_mix_checks_the_rows_since_its_last_saved_position(large, data):
    others = [fl.text_lines("list").repeat() for _ in range(150)]
    dataset = fl.mix([lines(), *others], [1500] + [1] * 150).with_seed(1).batch(100)
    dataset = dataset.map(lambda own: fl.strings.substr(own, 0, 6))
    copy = shutil.copytree(large, data / "copy")
    with fl.local(copy) as client:
        stream = client.stream(dataset.take(60))
        steps = [(max(map(int, batch)), stream.cursor) for batch in stream]
        for line, cursor in steps[20:40:3]:
            overwrite(copy / "0.txt", line * LINE_BYTES + 100, b"\n")
            with raises("FAILED_PRECONDITION", "no longer lie where they did"):
                client.stream(dataset.take(60), cursor=cursor)
            overwrite(copy / "0.txt", line * LINE_BYTES + 100, b" ")
            client.stream(dataset.take(60), cursor=cursor).close()
    shutil.rmtree(copy)


def test_a_batch_that_reads_ahead_for_min_size_still_checks_the_files_behind_it(large, data):
    # 20 batches end 20 lines before the first file does, and min_size reads on into the second.
    rows = lines().map(lambda line: fl.strings.substr(line, 0, 6)).filter(lambda x: x != "")
    dataset = batch_with_min_size(rows, 299, 200)
    with fl.local(large) as client:
        cursor, rest = after(client, dataset, 20)
    copy = shutil.copytree(large, data / "copy")
    with fl.local(copy) as client:
        assert resumed(client, dataset, cursor) == rest
        overwrite(copy / "0.txt", 1500 * LINE_BYTES + 100, b"\n")
        with raises("FAILED_PRECONDITION", "no longer lie where they did", ".txt"):
            client.stream(dataset, cursor=cursor)
    shutil.rmtree(copy)


def test_a_resume_scans_no_file_that_its_position_does_not_rest_on(large, data):
    copy = shutil.copytree(large, data / "copy")
    with fl.local(copy) as client:
        cursor, rest = after(client, short(lines()), 150)
        assert len(cursor) < 300
        overwrite(copy / "0.txt", 1500 * LINE_BYTES + 100, b"\n")
        assert resumed(client, short(lines()), cursor) == rest
    shutil.rmtree(copy)


def test_a_copy_in_another_folder_resumes(data, local):
    (data / "here/deep").mkdir(parents=True)
    for name in "a", "deep/b":
        (data / "here" / name).write_text("1\n2\n3\n")
    cursor, rest = after(local, fl.text_lines(["here/a", "here/deep/*"]), 2)
    shutil.copytree(data / "here", data / "far/away")
    assert resumed(local, fl.text_lines(["far/away/a", "far/away/deep/b"]), cursor) == rest


def named(row):
    return fl.strings.join(["parts/", row["name"]])


COMPUTED = {
    "read_file": lambda rows: rows.map(lambda row: fl.read_file(named(row))),
    "after a shuffle": lambda rows: rows.shuffle(9, seed=1).repeat().map(named).map(fl.read_file),
    "flat_map": lambda rows: rows.flat_map(lambda row: fl.text_lines(named(row))),
}


@pytest.mark.parametrize("use", COMPUTED.values(), ids=COMPUTED)
@pytest.mark.parametrize("name", ["n0", "n19"])
def test_a_change_in_a_file_whose_path_is_computed_is_noticed(data, local, use, name):
    (data / "parts").mkdir()
    for i in range(20):
        (data / f"parts/n{i}").write_text(f"{i}\n")
    (data / "list.csv").write_text("name,label\n" + "".join(f"n{i},{i}\n" for i in range(20)))
    dataset = use(fl.csv("list.csv"))
    cursor, rest = after(local, dataset, 5)
    (data / "parts/unrelated").write_text("new")
    assert resumed(local, dataset, cursor) == rest
    (data / "parts" / name).write_text("longer\n")
    with raises("FAILED_PRECONDITION", "have changed"):
        local.stream(dataset, cursor=cursor)


@pytest.mark.parametrize("source", [fl.text_lines, fl.files])
@pytest.mark.parametrize("change", ["remove", "extend"])
def test_a_file_that_changes_under_a_stream_is_no_damage(data, local, source, change):
    (data / "b").write_text("2\n")
    # Too much to be read ahead, so the file is not reached before it changes.
    filler = fl.range(4000).map(lambda _: fl.fill([1 << 17], True))
    files = source("b").on_damage("skip").map(lambda _: fl.fill([1 << 17], False))
    stream = local.stream(filler.concatenate(files))
    (data / "b").unlink() if change == "remove" else (data / "b").write_text("2\n3\n")
    with raises("DATA_LOSS", "b: the file shrank, changed or went away"):
        list(stream)


def test_allow_changes_takes_an_edited_map_but_no_other_order_or_data(data, local):
    (data / "a.csv").write_text("zip,n\n" + "".join(f"{i},0\n" for i in range(10, 20)))

    def pipeline(kind=int, add=0):
        rows = fl.csv("a.csv", columns={"zip": kind, "n": int})
        return rows.map(lambda row: (row["zip"], row["n"] + add)).batch(2)

    cursor, _ = after(local, pipeline(), 1)
    with raises("FAILED_PRECONDITION", "another pipeline", "allow_changes=True"):
        local.stream(pipeline(str, add=1), cursor=cursor)
    stream = local.stream(pipeline(str, add=1), cursor=cursor, allow_changes=True)
    assert plain(next(stream)) == ([b"12", b"13"], [1, 1])
    assert read(local, pipeline(str, add=1), cursor=stream.cursor)[0] == ([b"14", b"15"], [1, 1])

    with raises("FAILED_PRECONDITION", "can't be carried over"):
        local.stream(pipeline().skip(1), cursor=cursor, allow_changes=True)
    (data / "a.csv").write_text("zip,n\n1,0\n")
    with raises("FAILED_PRECONDITION", "have changed"):
        local.stream(pipeline(), cursor=cursor, allow_changes=True)
