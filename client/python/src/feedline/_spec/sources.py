"""Where pipelines start, and how several become one. Paths are the daemon's."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from feedline._base import dtypes, nests
from feedline._base.cardinality import UNKNOWN_CARDINALITY
from feedline._base.error import choice, invalid
from feedline._spec import graphs, newlines, outlines
from feedline._spec.dataset import Dataset
from feedline._spec.operators import Integer, seeds
from feedline._spec.outlines import Outline
from feedline._trace import array_functions, literals, random_functions, tracer
from feedline.v1 import pipeline_pb2
from feedline.v1.function_pb2 import Unary
from feedline.v1.pipeline_pb2 import Node

Path = str | bytes | os.PathLike[str]
Paths = Path | Iterable[Path] | tracer.Value


def range(
    start: Integer,
    stop: Integer | None = None,
    step: Integer | None = None,
    *,
    output_type: dtypes.DTypeLike = "int64",
    name: str | None = None,
) -> Dataset:
    """Like Python's `range`."""
    if stop is None:
        start, stop = 0, start
    spec = pipeline_pb2.Range(dtype=dtypes.to_proto(output_type))
    return Dataset(graphs.node(name, "range", spec, start=start, stop=stop, step=step))


def random(
    seed: Integer | None = None,
    rerandomize_each_iteration: bool | None = None,
    name: str | None = None,
    *,
    same_in_lanes: bool = False,
) -> Dataset:
    """Endless int64 scalars of 32 random bits each. `same_in_lanes` is as for `mix`."""
    spec = pipeline_pb2.Random(
        rerandomize_each_iteration=bool(rerandomize_each_iteration), same_in_lanes=same_in_lanes
    )
    return Dataset(graphs.node(name, "random", spec, **seeds(seed)))


def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
    """One element. The values travel inside the spec."""
    return _inline(tensors, name, slices=False)


def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
    """The slices along the first axis. The values travel inside the spec."""
    return _inline(tensors, name, slices=True)


def tfrecord(
    filenames: Paths, compression_type: str | None = None, *, name: str | None = None
) -> Dataset:
    """The records of TFRecord files, as strings. `compression_type` is such as "GZIP"."""
    spec = pipeline_pb2.TFRecord(compression=compression(compression_type))
    return Dataset(graphs.node(name, "tfrecord", spec, files=paths(filenames)))


def text_lines(
    filenames: Paths,
    compression_type: str | None = None,
    *,
    newline: newlines.Newline = None,
    encoding: str | None = None,
    name: str | None = None,
) -> Dataset:
    r"""Each line as a string, without its line end.

    With `newline="\n"` only \n and \r\n end a line, and with "universal" a lone \r does too. By
    default the start of each file decides. `encoding`, such as "cp1252", is that of the files with
    no byte order mark; the lines are always given in UTF-8.
    """
    spec = pipeline_pb2.TextLines(
        compression=compression(compression_type),
        line_ends=newlines.line_ends(newline),
        encoding=iconv_name(encoding),
    )
    return Dataset(graphs.node(name, "text_lines", spec, files=paths(filenames)))


def list_files(
    file_pattern: Paths, shuffle: bool = True, seed: int | None = None, name: str | None = None
) -> Dataset:
    """The paths that match: shuffled, as in tf.data, or else sorted."""
    files = Dataset(
        graphs.node(name, "list_files", pipeline_pb2.ListFiles(), files=paths(file_pattern))
    )
    return files.shuffle(UNKNOWN_CARDINALITY, seed) if shuffle else files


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
        record_bytes=record_bytes,
        header_bytes=header_bytes,
        footer_bytes=footer_bytes,
        compression=compression(compression_type),
    )
    return Dataset(graphs.node(name, "fixed_length_records", spec, files=paths(filenames)))


def array(filenames: Paths, *, name: str | None = None) -> Dataset:
    """The rows of NumPy (.npy) or IDX files, plain or compressed."""
    return Dataset(graphs.node(name, "array", pipeline_pb2.Array(), files=paths(filenames)))


def zip(*datasets: Any, name: str | None = None, strict: bool = True) -> Dataset:
    """Takes several datasets, or one tuple, named tuple or dict of them.

    Whole sets of files must pair up, unless `strict` is False. Others end with the shortest.
    """
    nest = datasets[0] if len(datasets) == 1 else datasets
    structure, inputs = nests.flatten(tuple(nest) if isinstance(nest, list) else nest)
    return Dataset(
        Node(name=name, zip=pipeline_pb2.Zip(structure=structure, allow_unequal=not strict)),
        _datasets("zip", inputs),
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


def mix(
    datasets: Iterable[Dataset],
    weights: Sequence[float] | Mapping[int, Sequence[float]] | None = None,
    seed: int | None = None,
    *,
    size_of: Callable[..., Any] | None = None,
    until: Literal["all_run_out", "one_runs_out"] = "all_run_out",
    same_in_lanes: bool = False,
    name: str | None = None,
) -> Dataset:
    """Takes each element from a dataset that is drawn by weight. One of weight 0 is never read.

    Args:
        weights: One for each dataset, or a schedule: a dict from the number of an element to the
            weights from there on, such as `{0: [3, 1], 800_000: [1, 3]}`.
        size_of: A traced function that gives an element's size, such as `lambda ids: ids.size`.
            The weights are then shares of the total size, and nothing is drawn.
        same_in_lanes: With a seed, makes all lanes draw the same datasets at the same steps.
    """
    inputs = _datasets("mix", datasets)
    phases = dict(weights) if isinstance(weights, Mapping) else {0: weights}
    if 0 not in phases:
        raise invalid("a schedule must give the weights from element 0 on")
    spec = pipeline_pb2.Mixture(
        weights=phases.pop(0),
        until=choice("until", until, pipeline_pb2.Mixture.Until.keys()),
        same_in_lanes=same_in_lanes,
    )
    for first, own in sorted(phases.items()):
        spec.schedule.add(first_element=first, weights=own)
    if size_of is not None and inputs:
        spec.size.CopyFrom(inputs[0]._trace(lambda *element: tracer.integers(size_of(*element))))
    return Dataset(graphs.node(name, "mix", spec, **seeds(seed)), inputs)


def choose_from_datasets(
    datasets: Iterable[Dataset],
    choice_dataset: Dataset,
    stop_on_empty_dataset: bool = True,
    name: str | None = None,
) -> Dataset:
    """Each int64 of `choice_dataset` says which dataset gives the next element."""
    spec = pipeline_pb2.ChooseFrom(stop_on_empty_dataset=stop_on_empty_dataset)
    caller = "choose_from_datasets"
    inputs = _datasets(caller, [choice_dataset, *_datasets(caller, datasets)])
    return Dataset(Node(name=name, choose_from=spec), inputs)


def sample_from_datasets(
    datasets: Iterable[Dataset],
    weights: Sequence[float] | Dataset | None = None,
    seed: int | None = None,
    stop_on_empty_dataset: bool = False,
    rerandomize_each_iteration: bool | None = None,
    *,
    same_in_lanes: bool = False,
) -> Dataset:
    """`weights` may also be a dataset of vectors. A dataset whose weight is 0 is left out."""
    inputs = _datasets("sample_from_datasets", datasets)
    pairs = random(seed, rerandomize_each_iteration, same_in_lanes=same_in_lanes).batch(2)

    def choose(logits: Any, pair: tracer.Value) -> tracer.Value:
        return random_functions.stateless_categorical(logits, 1, pair).reshape(())

    if isinstance(weights, Dataset):
        choices = zip(weights, pairs).map(
            lambda row, pair: choose(tracer.unary(Unary.LOG, row)[None], pair)
        )
        return choose_from_datasets(inputs, choices, stop_on_empty_dataset)
    given = np.ones(len(inputs), np.float32) if weights is None else np.asarray(weights, np.float32)
    if (
        given.shape != (len(inputs),)
        or not (np.isfinite(given) & (given >= 0)).all()
        or not given.any()
    ):
        raise invalid(
            f"weights is {weights}; give {len(inputs)} numbers of 0 or more, and not all 0"
        )
    inputs = [inputs[i] for i in np.flatnonzero(given)]
    if len(inputs) == 1:
        return inputs[0]
    logits = np.log(given[given > 0].astype(np.float64)).astype(np.float32)[None]
    return choose_from_datasets(
        inputs, pairs.map(lambda pair: choose(logits, pair)), stop_on_empty_dataset
    )


def _inline(tensors: Any, name: str | None, *, slices: bool) -> Dataset:
    structure, leaves = nests.flatten(tensors)
    if tracer.has_values(leaves):
        numbers = [tracer.argument(leaf) for leaf in leaves]
        return Dataset(
            Node(
                name=name,
                argument=pipeline_pb2.Argument(numbers=numbers, structure=structure, slices=slices),
            )
        )
    spec = pipeline_pb2.Tensors(
        leaves=map(literals.leaf, leaves), structure=structure, slices=slices
    )
    return Dataset(Node(name=name, tensors=spec))


def _datasets(caller: str, inputs: Iterable[Any]) -> list[Dataset]:
    if isinstance(inputs, Dataset):
        raise invalid(f"{caller} takes a list of datasets, not one dataset")
    datasets = list(inputs)
    for dataset in datasets:
        if not isinstance(dataset, Dataset):
            raise invalid(f"{caller} takes datasets, not {type(dataset).__name__}")
    return datasets


def paths(given: Paths) -> list[str] | tracer.Value:
    if isinstance(given, tracer.Value):
        return given
    if isinstance(given, Dataset):
        raise invalid("a source takes paths, not a dataset. Use dataset.interleave(source) instead")
    if isinstance(given, list) and tracer.has_values(given):
        return array_functions.stack(given)
    return [
        path_text(path)
        for path in ([given] if isinstance(given, str | bytes | os.PathLike) else given)
    ]


def path_text(path: Path) -> str:
    """A spec holds only UTF-8, so any other byte becomes a NUL and two hexadecimal digits."""
    text = os.fsencode(path).decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda byte: f"\0{ord(byte[0]) & 0xFF:x}", text)


def compression(name: str | None) -> str:
    upper = (name or "NONE").upper()
    upper = {"GZ": "GZIP", "BZ2": "BZIP2", "ZST": "ZSTD"}.get(upper, upper)
    if upper not in pipeline_pb2.Compression.keys():  # noqa: SIM118 (it is no dict)
        raise invalid(
            f'compression_type is "{name}"; '
            'use "GZIP", "ZLIB", "ZSTD", "XZ", "BZIP2", "LZ4" or None'
        )
    return upper


def iconv_name(encoding: str | None) -> str:
    """The daemon converts text with iconv, which spells some of Python's names differently."""
    try:
        name = codecs.lookup(encoding or "utf-8").name.replace("_", "-")
    except LookupError:
        return encoding or ""
    name = re.sub("-([lb]e)$", r"\1", name)
    return {"utf-8": "", "utf-8-sig": "", "mac-roman": "macintosh"}.get(name, name)


def dataset_part(split: str | None, config: str | None) -> pipeline_pb2.DatasetPart | None:
    return pipeline_pb2.DatasetPart(split=split, config=config) if split or config else None


@outlines.rule("tensors")
def _outline_of_tensors(spec: pipeline_pb2.Tensors, _inputs: Sequence[Outline]) -> Outline:
    return Outline(outlines.structure_of(spec, nests.flat(len(spec.leaves))))


@outlines.rule("zip")
def _outline_of_zip(spec: pipeline_pb2.Zip, inputs: Sequence[Outline]) -> Outline:
    windows: set[int] = set()
    leaves = 0
    for input in inputs:
        windows |= {leaves + leaf for leaf in input.windows}
        leaves += input.leaves
    nesting = outlines.structure_of(spec, nests.flat(len(inputs), always_tuple=True))
    return Outline(
        nests.replace_leaves(nesting, (input.structure for input in inputs)), frozenset(windows)
    )


@outlines.rule("choose_from")
def _outline_of_choose_from(_spec: pipeline_pb2.ChooseFrom, inputs: Sequence[Outline]) -> Outline:
    return inputs[-1]
