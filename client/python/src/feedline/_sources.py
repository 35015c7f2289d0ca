"""Where pipelines start, and how several become one. Paths are the daemon's, and may be globs."""

import os
from collections.abc import Iterable
from typing import Any

from feedline import _dtypes, _literals, _nest
from feedline._dataset import Dataset
from feedline._error import invalid
from feedline.v1 import pipeline_pb2
from feedline.v1.pipeline_pb2 import Node

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]


def range(
    start: int,
    stop: int | None = None,
    step: int | None = None,
    *,
    output_type: _dtypes.DTypeLike = "int64",
    name: str | None = None,
) -> Dataset:
    """Like Python's `range`."""
    if stop is None:
        start, stop = 0, start
    spec = pipeline_pb2.Range(
        start=start, stop=stop, step=step, dtype=_dtypes.to_proto(output_type)
    )
    return Dataset(Node(name=name, range=spec))


def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
    """One element. The values travel inside the spec."""
    return _inline(tensors, name, slices=False)


def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
    """The slices along the first axis. The values travel inside the spec."""
    return _inline(tensors, name, slices=True)


def tfrecord(
    filenames: Paths, compression_type: str | None = None, *, name: str | None = None
) -> Dataset:
    """The records of TFRecord files, as strings. `compression_type` is "GZIP" or "ZLIB"."""
    spec = pipeline_pb2.TFRecord(
        files=_paths(filenames), compression=_compression(compression_type)
    )
    return Dataset(Node(name=name, tfrecord=spec))


def fixed_length_records(
    filenames: Paths,
    record_bytes: int,
    header_bytes: int = 0,
    footer_bytes: int = 0,
    *,
    compression_type: str | None = None,
    name: str | None = None,
) -> Dataset:
    """Equal-sized records, as strings."""
    spec = pipeline_pb2.FixedLengthRecords(
        files=_paths(filenames),
        record_bytes=record_bytes,
        header_bytes=header_bytes,
        footer_bytes=footer_bytes,
        compression=_compression(compression_type),
    )
    return Dataset(Node(name=name, fixed_length_records=spec))


def array(filenames: Paths, *, name: str | None = None) -> Dataset:
    """The rows of NumPy (.npy) or IDX files, plain or gzipped."""
    return Dataset(Node(name=name, array=pipeline_pb2.Array(files=_paths(filenames))))


def zip(*datasets: Any, name: str | None = None) -> Dataset:
    """Takes several datasets, or one tuple, named tuple or dict of them."""
    nest = datasets[0] if len(datasets) == 1 else datasets
    structure, inputs = _nest.flatten(tuple(nest) if isinstance(nest, list) else nest)
    return Dataset(
        Node(name=name, zip=pipeline_pb2.Zip(structure=structure)), _datasets("zip", inputs)
    )


def choose_fastest(
    datasets: Iterable[Dataset],
    num_experiments: int = 10,
    *,
    verify: bool = False,
    adaptive: bool = False,
    name: str | None = None,
) -> Dataset:
    """Times several ways to the same elements, then reads only the fastest.

    `verify` fails if they disagree during the experiments. `adaptive` moves to the next best, at
    the same position, if the winner fails or slows down. `Stream.report` has the results.
    """
    spec = pipeline_pb2.ChooseFastest(
        num_experiments=num_experiments, verify=verify, adaptive=adaptive
    )
    return Dataset(Node(name=name, choose_fastest=spec), _datasets("choose_fastest", datasets))


def _inline(tensors: Any, name: str | None, *, slices: bool) -> Dataset:
    structure, leaves = _nest.flatten(tensors)
    spec = pipeline_pb2.Tensors(
        leaves=map(_literals.leaf, leaves), structure=structure, slices=slices
    )
    return Dataset(Node(name=name, tensors=spec))


def _datasets(caller: str, inputs: Iterable[Any]) -> list[Dataset]:
    datasets = list(inputs)
    for dataset in datasets:
        if not isinstance(dataset, Dataset):
            raise invalid(f"{caller} takes datasets, not {type(dataset).__name__}")
    return datasets


def _paths(paths: Paths) -> list[str]:
    return [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]


def _compression(name: str | None) -> str:
    upper = (name or "NONE").upper()
    if upper not in ("NONE", "GZIP", "ZLIB"):
        raise invalid(f'compression_type is "{name}"; use "GZIP", "ZLIB" or None')
    return upper
