from feedline.tfcompat import options_pb2 as _options_pb2
from feedline.v1 import function_pb2 as _function_pb2
from feedline.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf import descriptor_pb2 as _descriptor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

COMBINER: Role
DESCRIPTOR: _descriptor.FileDescriptor
GZIP: Compression
NONE: Compression
OUTSIDE_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
ROLE_FIELD_NUMBER: _ClassVar[int]
SOURCE: Role
TRANSFORM: Role
TUNING: Role
ZLIB: Compression
outside_fingerprint: _descriptor.FieldDescriptor
role: _descriptor.FieldDescriptor

class Array(_message.Message):
    __slots__ = ["files"]
    FILES_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, files: _Optional[_Iterable[str]] = ...) -> None: ...

class Batch(_message.Message):
    __slots__ = ["batch_size", "deterministic", "drop_remainder", "num_parallel_calls", "ragged"]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    DROP_REMAINDER_FIELD_NUMBER: _ClassVar[int]
    NUM_PARALLEL_CALLS_FIELD_NUMBER: _ClassVar[int]
    RAGGED_FIELD_NUMBER: _ClassVar[int]
    batch_size: int
    deterministic: str
    drop_remainder: bool
    num_parallel_calls: int
    ragged: bool
    def __init__(self, batch_size: _Optional[int] = ..., drop_remainder: bool = ..., num_parallel_calls: _Optional[int] = ..., deterministic: _Optional[str] = ..., ragged: bool = ...) -> None: ...

class ChooseFastest(_message.Message):
    __slots__ = ["adaptive", "num_experiments", "verify"]
    ADAPTIVE_FIELD_NUMBER: _ClassVar[int]
    NUM_EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
    VERIFY_FIELD_NUMBER: _ClassVar[int]
    adaptive: bool
    num_experiments: int
    verify: bool
    def __init__(self, num_experiments: _Optional[int] = ..., verify: bool = ..., adaptive: bool = ...) -> None: ...

class Concatenate(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class FixedLengthRecords(_message.Message):
    __slots__ = ["compression", "files", "footer_bytes", "header_bytes", "record_bytes"]
    COMPRESSION_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    FOOTER_BYTES_FIELD_NUMBER: _ClassVar[int]
    HEADER_BYTES_FIELD_NUMBER: _ClassVar[int]
    RECORD_BYTES_FIELD_NUMBER: _ClassVar[int]
    compression: Compression
    files: _containers.RepeatedScalarFieldContainer[str]
    footer_bytes: int
    header_bytes: int
    record_bytes: int
    def __init__(self, files: _Optional[_Iterable[str]] = ..., record_bytes: _Optional[int] = ..., header_bytes: _Optional[int] = ..., footer_bytes: _Optional[int] = ..., compression: _Optional[_Union[Compression, str]] = ...) -> None: ...

class Map(_message.Message):
    __slots__ = ["deterministic", "function", "num_parallel_calls"]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    NUM_PARALLEL_CALLS_FIELD_NUMBER: _ClassVar[int]
    deterministic: str
    function: _function_pb2.Function
    num_parallel_calls: int
    def __init__(self, function: _Optional[_Union[_function_pb2.Function, _Mapping]] = ..., num_parallel_calls: _Optional[int] = ..., deterministic: _Optional[str] = ...) -> None: ...

class Node(_message.Message):
    __slots__ = ["array", "batch", "choose_fastest", "concatenate", "fixed_length_records", "inputs", "map", "name", "options", "output_shapes", "output_types", "prefetch", "range", "repeat", "shard", "shuffle", "shuffle_and_repeat", "skip", "take", "tensors", "tf_graph", "tfrecord", "zip"]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    CHOOSE_FASTEST_FIELD_NUMBER: _ClassVar[int]
    CONCATENATE_FIELD_NUMBER: _ClassVar[int]
    FIXED_LENGTH_RECORDS_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    MAP_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SHAPES_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TYPES_FIELD_NUMBER: _ClassVar[int]
    PREFETCH_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    SHARD_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_AND_REPEAT_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_FIELD_NUMBER: _ClassVar[int]
    SKIP_FIELD_NUMBER: _ClassVar[int]
    TAKE_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    TFRECORD_FIELD_NUMBER: _ClassVar[int]
    TF_GRAPH_FIELD_NUMBER: _ClassVar[int]
    ZIP_FIELD_NUMBER: _ClassVar[int]
    array: Array
    batch: Batch
    choose_fastest: ChooseFastest
    concatenate: Concatenate
    fixed_length_records: FixedLengthRecords
    inputs: _containers.RepeatedScalarFieldContainer[str]
    map: Map
    name: str
    options: Options
    output_shapes: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Shape]
    output_types: _containers.RepeatedScalarFieldContainer[_tensor_pb2.DType]
    prefetch: Prefetch
    range: Range
    repeat: Repeat
    shard: Shard
    shuffle: Shuffle
    shuffle_and_repeat: ShuffleAndRepeat
    skip: Skip
    take: Take
    tensors: Tensors
    tf_graph: TFGraph
    tfrecord: TFRecord
    zip: Zip
    def __init__(self, name: _Optional[str] = ..., inputs: _Optional[_Iterable[str]] = ..., output_types: _Optional[_Iterable[_Union[_tensor_pb2.DType, str]]] = ..., output_shapes: _Optional[_Iterable[_Union[_tensor_pb2.Shape, _Mapping]]] = ..., range: _Optional[_Union[Range, _Mapping]] = ..., tensors: _Optional[_Union[Tensors, _Mapping]] = ..., tfrecord: _Optional[_Union[TFRecord, _Mapping]] = ..., fixed_length_records: _Optional[_Union[FixedLengthRecords, _Mapping]] = ..., array: _Optional[_Union[Array, _Mapping]] = ..., tf_graph: _Optional[_Union[TFGraph, _Mapping]] = ..., shuffle: _Optional[_Union[Shuffle, _Mapping]] = ..., shuffle_and_repeat: _Optional[_Union[ShuffleAndRepeat, _Mapping]] = ..., repeat: _Optional[_Union[Repeat, _Mapping]] = ..., take: _Optional[_Union[Take, _Mapping]] = ..., skip: _Optional[_Union[Skip, _Mapping]] = ..., shard: _Optional[_Union[Shard, _Mapping]] = ..., zip: _Optional[_Union[Zip, _Mapping]] = ..., choose_fastest: _Optional[_Union[ChooseFastest, _Mapping]] = ..., concatenate: _Optional[_Union[Concatenate, _Mapping]] = ..., map: _Optional[_Union[Map, _Mapping]] = ..., batch: _Optional[_Union[Batch, _Mapping]] = ..., prefetch: _Optional[_Union[Prefetch, _Mapping]] = ..., options: _Optional[_Union[Options, _Mapping]] = ...) -> None: ...

class Options(_message.Message):
    __slots__ = ["metadata", "serialized_options", "values"]
    class Metadata(_message.Message):
        __slots__ = ["name"]
        NAME_FIELD_NUMBER: _ClassVar[int]
        name: str
        def __init__(self, name: _Optional[str] = ...) -> None: ...
    METADATA_FIELD_NUMBER: _ClassVar[int]
    SERIALIZED_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    metadata: Options.Metadata
    serialized_options: bytes
    values: _options_pb2.Options
    def __init__(self, serialized_options: _Optional[bytes] = ..., values: _Optional[_Union[_options_pb2.Options, _Mapping]] = ..., metadata: _Optional[_Union[Options.Metadata, _Mapping]] = ...) -> None: ...

class Pipeline(_message.Message):
    __slots__ = ["nodes", "seed", "version"]
    NODES_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    seed: int
    version: int
    def __init__(self, nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., seed: _Optional[int] = ..., version: _Optional[int] = ...) -> None: ...

class Prefetch(_message.Message):
    __slots__ = ["buffer_size"]
    BUFFER_SIZE_FIELD_NUMBER: _ClassVar[int]
    buffer_size: int
    def __init__(self, buffer_size: _Optional[int] = ...) -> None: ...

class Range(_message.Message):
    __slots__ = ["dtype", "start", "step", "stop"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.DType
    start: int
    step: int
    stop: int
    def __init__(self, start: _Optional[int] = ..., stop: _Optional[int] = ..., step: _Optional[int] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...

class Repeat(_message.Message):
    __slots__ = ["count"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class Shard(_message.Message):
    __slots__ = ["index", "num_shards"]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    NUM_SHARDS_FIELD_NUMBER: _ClassVar[int]
    index: int
    num_shards: int
    def __init__(self, num_shards: _Optional[int] = ..., index: _Optional[int] = ...) -> None: ...

class Shuffle(_message.Message):
    __slots__ = ["buffer_size", "reshuffle_each_iteration", "seed", "seed2", "seed_generator"]
    BUFFER_SIZE_FIELD_NUMBER: _ClassVar[int]
    RESHUFFLE_EACH_ITERATION_FIELD_NUMBER: _ClassVar[int]
    SEED2_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SEED_GENERATOR_FIELD_NUMBER: _ClassVar[int]
    buffer_size: int
    reshuffle_each_iteration: bool
    seed: int
    seed2: int
    seed_generator: str
    def __init__(self, buffer_size: _Optional[int] = ..., seed: _Optional[int] = ..., seed2: _Optional[int] = ..., reshuffle_each_iteration: bool = ..., seed_generator: _Optional[str] = ...) -> None: ...

class ShuffleAndRepeat(_message.Message):
    __slots__ = ["repeat", "shuffle"]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_FIELD_NUMBER: _ClassVar[int]
    repeat: Repeat
    shuffle: Shuffle
    def __init__(self, shuffle: _Optional[_Union[Shuffle, _Mapping]] = ..., repeat: _Optional[_Union[Repeat, _Mapping]] = ...) -> None: ...

class Skip(_message.Message):
    __slots__ = ["count"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class TFGraph(_message.Message):
    __slots__ = ["element_spec", "graph"]
    ELEMENT_SPEC_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    element_spec: bytes
    graph: bytes
    def __init__(self, graph: _Optional[bytes] = ..., element_spec: _Optional[bytes] = ...) -> None: ...

class TFRecord(_message.Message):
    __slots__ = ["compression", "files"]
    COMPRESSION_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    compression: Compression
    files: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, files: _Optional[_Iterable[str]] = ..., compression: _Optional[_Union[Compression, str]] = ...) -> None: ...

class Take(_message.Message):
    __slots__ = ["count"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class Tensors(_message.Message):
    __slots__ = ["leaves", "slices", "structure"]
    LEAVES_FIELD_NUMBER: _ClassVar[int]
    SLICES_FIELD_NUMBER: _ClassVar[int]
    STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    leaves: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Leaf]
    slices: bool
    structure: _tensor_pb2.Structure
    def __init__(self, leaves: _Optional[_Iterable[_Union[_tensor_pb2.Leaf, _Mapping]]] = ..., structure: _Optional[_Union[_tensor_pb2.Structure, _Mapping]] = ..., slices: bool = ...) -> None: ...

class Zip(_message.Message):
    __slots__ = ["structure"]
    STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    structure: _tensor_pb2.Structure
    def __init__(self, structure: _Optional[_Union[_tensor_pb2.Structure, _Mapping]] = ...) -> None: ...

class Role(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Compression(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
