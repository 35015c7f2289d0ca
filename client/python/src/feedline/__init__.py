"""Client for Feedline: describe a pipeline here, and a daemon runs it and streams the batches."""

import importlib
from typing import TYPE_CHECKING

from feedline import _pickles, audio, image, math, strings, text
from feedline._base import spelling
from feedline._base.error import Error
from feedline._base.tensors import RaggedTensor, SparseTensor, Tensor
from feedline._client.client import Client, connect
from feedline._client.dataset_reader import DatasetReader as _DatasetReader
from feedline._client.description import (
    Description,
    get_output_classes,
    get_output_shapes,
    get_output_types,
)
from feedline._client.inspection import Origin
from feedline._client.local import local
from feedline._client.stream import Stream
from feedline._fleet.joined_cursors import merge_cursors
from feedline._spec import readers as _readers
from feedline._spec.coco_source import coco
from feedline._spec.csv_source import csv, decode_csv
from feedline._spec.dataset import Dataset
from feedline._spec.file_sources import files, image_folder, mds, megatron, token_file, webdataset
from feedline._spec.jsonl_source import jsonl
from feedline._spec.operators import (
    AUTOTUNE,
    INFINITE_CARDINALITY,
    SHARD_HINT,
    UNKNOWN_CARDINALITY,
)
from feedline._spec.options import Options
from feedline._spec.python_source import from_python
from feedline._spec.sources import (
    array,
    choose_fastest,
    choose_from_datasets,
    fixed_length_records,
    from_tensor_slices,
    from_tensors,
    list_files,
    mix,
    random,
    range,
    sample_from_datasets,
    text_lines,
    tfrecord,
    zip,
)
from feedline._spec.spec_file import load
from feedline._spec.table_sources import arrow, parquet
from feedline._spec.tf_sources import from_tf, from_tf_graph
from feedline._torchvision.conversion import from_torchvision
from feedline._trace import numpy_functions  # noqa: F401 (it registers NumPy's functions)
from feedline._trace.array_functions import (
    arange,
    argmax,
    argmin,
    bincount,
    broadcast_to,
    clip_by_value,
    concat,
    cumsum,
    ensure_shape,
    expand_dims,
    fill,
    gather,
    gather_nd,
    lookup,
    one_hot,
    pad,
    part,
    ragged,
    rank,
    reduce_all,
    reduce_any,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
    reverse,
    shape,
    size,
    slice,
    sparse,
    split,
    squeeze,
    stack,
    tile,
    to_dense,
    transpose,
    where,
)
from feedline._trace.audio_functions import decode_audio
from feedline._trace.basic_functions import (
    FixedLen,
    FixedLenSequence,
    Ragged,
    VarLen,
    cast,
    constant,
    decode_raw,
    maximum,
    minimum,
    parse_example,
    parse_sequence_example,
    parse_single_sequence_example,
    random_uniform,
)
from feedline._trace.control_flow import check, cond, switch_case
from feedline._trace.image_functions import (
    decode_image,
    decode_mask,
    decode_npy,
    image_shape,
    read_file,
    resize_bilinear,
    resize_nearest,
    sample_distorted_bounding_box,
    scale_and_translate,
)
from feedline._trace.json_fields import RawJson, parse_json
from feedline._trace.python_functions import call_python
from feedline._trace.random_functions import (
    random_seed,
    stateless_categorical,
    stateless_normal,
    stateless_uniform,
)
from feedline._trace.trace_errors import TraceError
from feedline._trace.tracer import Value, reshape
from feedline._trace.video_functions import decode_video, video_info
from feedline._training.loader import Loader
from feedline._transport.credentials import TLS

_pickles.register_old_modules()
_readers.reader = _DatasetReader()

if not TYPE_CHECKING:  # Or type checkers would accept any attribute.

    def __getattr__(name):
        # These import their frameworks, so they wait until they are used.
        if name in ("jax", "ray", "tensorflow", "torch", "transformers"):
            return importlib.import_module(f"feedline.{name}")
        raise spelling.no_attribute("feedline", name, __all__)


__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "SHARD_HINT",
    "TLS",
    "UNKNOWN_CARDINALITY",
    "Client",
    "Dataset",
    "Description",
    "Error",
    "FixedLen",
    "FixedLenSequence",
    "Loader",
    "Options",
    "Origin",
    "Ragged",
    "RaggedTensor",
    "RawJson",
    "SparseTensor",
    "Stream",
    "Tensor",
    "TraceError",
    "Value",
    "VarLen",
    "arange",
    "argmax",
    "argmin",
    "array",
    "arrow",
    "audio",
    "bincount",
    "broadcast_to",
    "call_python",
    "cast",
    "check",
    "choose_fastest",
    "choose_from_datasets",
    "clip_by_value",
    "coco",
    "concat",
    "cond",
    "connect",
    "constant",
    "csv",
    "cumsum",
    "decode_audio",
    "decode_csv",
    "decode_image",
    "decode_mask",
    "decode_npy",
    "decode_raw",
    "decode_video",
    "ensure_shape",
    "expand_dims",
    "files",
    "fill",
    "fixed_length_records",
    "from_python",
    "from_tensor_slices",
    "from_tensors",
    "from_tf",
    "from_tf_graph",
    "from_torchvision",
    "gather",
    "gather_nd",
    "get_output_classes",
    "get_output_shapes",
    "get_output_types",
    "image",
    "image_folder",
    "image_shape",
    "jsonl",
    "list_files",
    "load",
    "local",
    "lookup",
    "math",
    "maximum",
    "mds",
    "megatron",
    "merge_cursors",
    "minimum",
    "mix",
    "one_hot",
    "pad",
    "parquet",
    "parse_example",
    "parse_json",
    "parse_sequence_example",
    "parse_single_sequence_example",
    "part",
    "ragged",
    "random",
    "random_seed",
    "random_uniform",
    "range",
    "rank",
    "read_file",
    "reduce_all",
    "reduce_any",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "reshape",
    "resize_bilinear",
    "resize_nearest",
    "reverse",
    "sample_distorted_bounding_box",
    "sample_from_datasets",
    "scale_and_translate",
    "shape",
    "size",
    "slice",
    "sparse",
    "split",
    "squeeze",
    "stack",
    "stateless_categorical",
    "stateless_normal",
    "stateless_uniform",
    "strings",
    "switch_case",
    "text",
    "text_lines",
    "tfrecord",
    "tile",
    "to_dense",
    "token_file",
    "transpose",
    "video_info",
    "webdataset",
    "where",
    "zip",
]
