"""What TensorFlow 2.19.1 gave for random pipelines, recorded by against_tensorflow.py."""

import json
import pathlib

import pytest

import feedline as fl
from tests.harness.random_pipelines import build
from tests.support.values import read

CASES = [
    json.loads(line)
    for line in pathlib.Path(__file__).with_name("recorded.jsonl").read_text().splitlines()
]


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_order_and_cardinality_are_tensorflows(client, case):
    dataset = build(case["source"], fl).with_options(bytes.fromhex(case["options"]))
    assert read(client, dataset, epochs=case["epochs"]) == case["elements"]
    assert client.describe(dataset).cardinality == case["cardinality"]
