"""Client for Feedline: describe a pipeline here, and a daemon runs it and streams the batches."""

from feedline._client import Client, connect
from feedline._dataset import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Dataset
from feedline._description import (
    Description,
    get_output_classes,
    get_output_shapes,
    get_output_types,
)
from feedline._error import Error
from feedline._functions import (
    FixedLen,
    Ragged,
    VarLen,
    cast,
    constant,
    decode_raw,
    maximum,
    minimum,
    parse_example,
    random_uniform,
    reshape,
)
from feedline._load import load
from feedline._local import local
from feedline._options import Options
from feedline._sources import (
    array,
    choose_fastest,
    fixed_length_records,
    from_tensor_slices,
    from_tensors,
    range,
    tfrecord,
    zip,
)
from feedline._stream import Stream
from feedline._tensorflow import from_tf, from_tf_graph
from feedline._tensors import RaggedTensor, SparseTensor, Tensor
from feedline._trace import Value

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "Client",
    "Dataset",
    "Description",
    "Error",
    "FixedLen",
    "Options",
    "Ragged",
    "RaggedTensor",
    "SparseTensor",
    "Stream",
    "Tensor",
    "Value",
    "VarLen",
    "array",
    "cast",
    "choose_fastest",
    "connect",
    "constant",
    "decode_raw",
    "fixed_length_records",
    "from_tensor_slices",
    "from_tensors",
    "from_tf",
    "from_tf_graph",
    "get_output_classes",
    "get_output_shapes",
    "get_output_types",
    "load",
    "local",
    "maximum",
    "minimum",
    "parse_example",
    "random_uniform",
    "range",
    "reshape",
    "tfrecord",
    "zip",
]
