"""What a case is, and how it is run and written to its folder."""

import ast
import contextlib
import dataclasses
import functools
import gzip
import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import tensorflow as tf
from json_form import Json, encode_element, encode_structure
from tensorflow.core.protobuf import error_codes_pb2
from tensorflow.python.saved_model import nested_structure_coder


@dataclasses.dataclass(frozen=True)
class Case:
    """One dataset, and how its output is to be compared.

    The body of the `build` lambda becomes the `source` field of case.json.
    `error` is the status the case is meant to end with, so that an accidental
    failure is never recorded as an expectation.
    """

    name: str
    build: Callable[[], tf.data.Dataset]
    epochs: int = 1
    compare: Literal["exact", "close", "multiset"] = "exact"
    atol: float | None = None
    error: str | None = None
    global_seed: int | None = None

    def __post_init__(self) -> None:
        if (self.compare == "close") != (self.atol is not None):
            raise ValueError(f"{self.name}: atol goes with compare='close', and only with it")
        if self.epochs > 1 and (self.error or self.compare == "multiset"):
            raise ValueError(f"{self.name}: error and multiset cases run for one epoch")


def run_epochs(dataset: tf.data.Dataset, epochs: int) -> tuple[list[Json], str | None]:
    """Returns the encoded elements of all epochs and the error that ended them, if any."""
    elements = []
    try:
        for _ in range(epochs):
            for element in dataset:
                elements.append(encode_element(element))
    except tf.errors.OpError as error:
        return elements, error_codes_pb2.Code.Name(error.error_code)
    return elements, None


def write_corpus(root: Path, write_inputs: Callable[[], None], cases: Sequence[Case]) -> None:
    """Replaces `root`/data and `root`/cases. Everything runs with data/ as working directory."""
    data_dir, cases_dir = root / "data", root / "cases"
    for folder in (data_dir, cases_dir):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    with contextlib.chdir(data_dir):
        write_inputs()
        for case in cases:
            _write_case(case, cases_dir / case.name)
    print(f"wrote {len(cases)} cases")


def _write_case(case: Case, folder: Path) -> None:
    tf.random.set_seed(case.global_seed)
    # No case has Python control flow on tensors, so AutoGraph has nothing to do.
    dataset = tf.autograph.experimental.do_not_convert(case.build)()
    graph = dataset._as_serialized_graph().numpy()
    elements, error = run_epochs(dataset, case.epochs)
    if error != case.error:
        raise RuntimeError(f"{case.name}: ended with {error}, meant to end with {case.error}")

    description = {
        "source": _source(case),
        "compare": case.compare,
        **({} if case.atol is None else {"atol": case.atol}),
        "epochs": case.epochs,
        "cardinality": int(dataset.cardinality()),
        "structure": encode_structure(dataset.element_spec),
        "error": error,
    }
    spec = nested_structure_coder.encode_structure(dataset.element_spec)
    lines = "".join(json.dumps(element, separators=(",", ":")) + "\n" for element in elements)

    folder.mkdir()
    (folder / "graph.pb").write_bytes(graph)
    (folder / "element_spec.pb").write_bytes(spec.SerializeToString(deterministic=True))
    (folder / "case.json").write_text(json.dumps(description, indent=2) + "\n")
    (folder / "expected.jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))


def _source(case: Case) -> str:
    code = case.build.__code__
    expression = _lambda_bodies(code.co_filename)[code.co_firstlineno]
    if case.global_seed is None:
        return expression
    return f"tf.random.set_seed({case.global_seed}) or {expression}"


@functools.cache
def _lambda_bodies(filename: str) -> dict[int, str]:
    """Maps a line number to the body of the outermost lambda that starts on that line."""
    bodies: dict[int, str] = {}
    for node in ast.walk(ast.parse(Path(filename).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Lambda):
            bodies.setdefault(node.lineno, ast.unparse(node.body))
    return bodies
