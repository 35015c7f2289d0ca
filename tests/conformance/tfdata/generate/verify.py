"""Replays every case in TensorFlow from its files alone: python -B verify.py [ROOT]

This is a process of its own because a graph names the seed generators and caches
of the dataset it came from, and attaches to them for as long as they are alive.
"""

import contextlib
import gzip
import json
import sys
from pathlib import Path

import tensorflow as tf
from corpus import run_epochs
from json_form import encode_structure
from tensorflow.core.framework import graph_pb2
from tensorflow.core.protobuf import struct_pb2
from tensorflow.python.saved_model import nested_structure_coder


def graph_ops(graph: bytes) -> set[str]:
    """Returns the op names used by a serialized GraphDef and its function library."""
    graph_def = graph_pb2.GraphDef.FromString(graph)
    ops = {node.op for node in graph_def.node}
    for function in graph_def.library.function:
        ops.update(node.op for node in function.node_def)
    return ops


def corpus_ops(root: Path) -> set[str]:
    """Returns the op names used by all cases under `root`."""
    return {op for path in root.glob("cases/*/graph.pb") for op in graph_ops(path.read_bytes())}


def load_dataset(folder: Path) -> tf.data.Dataset:
    """Rebuilds a case's dataset from graph.pb and element_spec.pb."""
    spec = struct_pb2.StructuredValue.FromString((folder / "element_spec.pb").read_bytes())
    variant = tf.raw_ops.DatasetFromGraph(graph_def=(folder / "graph.pb").read_bytes())
    return tf.data.experimental.from_variant(variant, nested_structure_coder.decode_proto(spec))


def mismatches(folder: Path) -> list[str]:
    """Names what the reloaded dataset does differently. `close` cases must match exactly here."""
    case = json.loads((folder / "case.json").read_text())
    with gzip.open(folder / "expected.jsonl.gz", "rt") as lines:
        expected = [json.dumps(json.loads(line)) for line in lines]

    dataset = load_dataset(folder)
    elements, error = run_epochs(dataset, case["epochs"])
    actual = [json.dumps(element) for element in elements]
    if case["compare"] == "multiset":
        expected.sort()
        actual.sort()

    agreement = {
        "elements": actual == expected,
        "error": error == case["error"],
        "cardinality": int(dataset.cardinality()) == case["cardinality"],
        "structure": encode_structure(dataset.element_spec) == case["structure"],
    }
    return [aspect for aspect, agrees in agreement.items() if not agrees]


def main(root: Path) -> int:
    folders = sorted((root / "cases").iterdir())
    failures = 0
    with contextlib.chdir(root / "data"):
        for folder in folders:
            if aspects := mismatches(folder):
                failures += 1
                print(f"{folder.name}: differs in {', '.join(aspects)}")
    ops = sorted(corpus_ops(root))
    print(f"{len(ops)} ops: {' '.join(ops)}")
    print(f"{len(folders) - failures} of {len(folders)} cases agree")
    return 1 if failures else 0


if __name__ == "__main__":
    default_root = Path(__file__).resolve().parents[1]
    sys.exit(main(Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else default_root))
