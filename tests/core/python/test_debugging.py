"""Exceptions in the user's function, and running it in the trainer's process."""

import json
import os
import pickle
import random
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import feedline as fl
from tests.core.python.test_sent_functions import private  # noqa: F401
from tests.support.values import raises, read


@pytest.fixture(scope="module")
def client(private):  # noqa: F811
    return private


@pytest.fixture
def in_process():
    with fl.local(python_in_process=True) as client:
        yield client


def failing(action):
    return fl.range(3).map_python(lambda x: action() if x == 2 else x, int)


def throw(error):
    raise error


@pytest.mark.parametrize(
    ("action", "kind"),
    [
        (lambda: {}["label"], KeyError),
        (lambda: open("/absent"), FileNotFoundError),  # noqa: SIM115
        (lambda: json.loads("{"), json.JSONDecodeError),
        (lambda: b"\xff".decode(), UnicodeDecodeError),
        (lambda: np.absent, AttributeError),
        (lambda: throw(ValueError("é" * 9999)), ValueError),
        (lambda: (f := lambda g: g(g))(f), RecursionError),
    ],
)
def test_an_exception_keeps_its_type_and_traceback(client, action, kind):
    with pytest.raises(kind) as caught:
        read(client, failing(action))
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert isinstance(error, fl.Error)
        assert isinstance(error, kind)
        assert error.code == "INVALID_ARGUMENT"
        assert f'File "{__file__}", line' in str(error)
        assert "raised as" not in str(error)


def test_a_class_of_the_users_own_and_an_error_in_a_constructor(client):
    class BadLabelError(LookupError):
        def __init__(self, label, *, path):
            super().__init__(f"{label} in {path}")

    class Broken:
        def __init__(self):
            raise BadLabelError(7, path="a.csv")

        def __call__(self, x):
            return x

    with pytest.raises(BadLabelError, match="7 in a.csv"):
        client.describe(fl.range(1).map_python(Broken, int))


@pytest.mark.skipif(sys.version_info < (3, 11), reason="exceptions have no notes")
def test_a_function_that_takes_bytes_for_a_str_is_told(client):
    with raises("INVALID_ARGUMENT", "call .decode()"):
        client.stream(fl.from_tensors("a b").map_python(lambda text: text.split(" ")))


def test_stop_iteration_does_not_end_the_trainers_loop(client):
    with raises("INVALID_ARGUMENT", "StopIteration"):
        read(client, failing(lambda: next(iter(()))))


def test_a_breakpoint_in_a_worker_names_the_way(client):
    with raises("INVALID_ARGUMENT", "python_in_process=True"):
        read(client, failing(lambda: breakpoint()).ignore_errors())


def test_in_process_it_gives_the_same_stream_and_leaves_the_generators(client, in_process):
    dataset = fl.range(12).map_python(lambda x: [random.random(), np.random.rand()]).batch(2)
    stream = client.stream(dataset, seed=1)
    next(stream)
    state = random.getstate(), np.random.get_state()[1].tolist()
    assert read(in_process, dataset, cursor=stream.cursor) == [batch.tolist() for batch in stream]
    assert (random.getstate(), np.random.get_state()[1].tolist()) == state


def test_in_process_it_runs_the_same_object_on_the_thread_that_reads(in_process):
    def read_here():
        seen = set()
        dataset = fl.range(5).map_python(
            lambda x: seen.add((os.getpid(), threading.get_ident())) or x
        )
        assert list(dataset) == list(range(5))
        return seen == {(os.getpid(), threading.get_ident())}

    assert read_here()
    with ThreadPoolExecutor() as pool:
        assert pool.submit(read_here).result()


def test_in_process_an_error_has_the_functions_frames(in_process):
    def divide(x):
        divisor = int(x)
        return 1 // divisor

    with pytest.raises(ZeroDivisionError) as caught:
        read(in_process, fl.range(3).map_python(divide, int))
    *_, (frame, _) = traceback.walk_tb(caught.value.__traceback__)
    assert frame.f_locals["divisor"] == 0


def test_pdb_stops_in_the_function_and_can_quit():
    script = """if True:
        import feedline as fl

        def f(x):
            secret = 100 + x
            breakpoint()
            return x

        dataset = fl.range(3).map_python(f, int).ignore_errors()
        print(list(fl.local(python_in_process=True, threads=1).stream(dataset)))
    """
    commands = "p int(secret)\nc\np int(secret)\nq\ny\n"
    result = subprocess.run(
        [sys.executable, "-c", script], input=commands, capture_output=True, text=True, timeout=100
    )
    assert "100\n" in result.stdout
    assert "101\n" in result.stdout
    assert result.returncode != 0
