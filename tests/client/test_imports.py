"""The package loads its names when they are first used. Each test has a new interpreter."""

import pickle
import subprocess
import sys

import pytest

import feedline as fl


def run(code, given=b""):
    done = subprocess.run([sys.executable, "-c", code], input=given, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def test_importing_the_package_loads_no_grpc():
    assert run("import sys, feedline; print('grpc' in sys.modules)") == "False"


def test_all_names_are_there_from_the_start():
    assert run("import feedline; print({'parquet', 'image'} <= set(dir(feedline)))") == "True"
    assert run("from feedline import *; print(parquet.__name__, image.__name__)") == (
        "parquet feedline.image"
    )


@pytest.mark.parametrize("module", ["audio", "image", "math", "strings", "text"])
def test_a_module_may_be_imported_first(module):
    assert run(f"import feedline.{module} as own; print(own.__name__)") == f"feedline.{module}"


def test_an_unpickled_dataset_works_with_no_import():
    code = """
import pickle, sys, numpy as np
dataset = pickle.load(sys.stdin.buffer)
print([int(x) for x in dataset.map(lambda x: np.maximum(x, 1))])
"""
    assert run(code, pickle.dumps(fl.range(3))) == "[1, 1, 2]"
