from feedline.tfcompat import options_pb2 as _options_pb2
from feedline.v1 import annotations_pb2 as _annotations_pb2
from feedline.v1 import function_pb2 as _function_pb2
from feedline.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf import descriptor_pb2 as _descriptor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

BZIP2: Compression
CALLER: Role
CARRIED_OVER_FIELD_NUMBER: _ClassVar[int]
CHOOSER: Role
COMBINER: Role
DESCRIPTOR: _descriptor.FileDescriptor
DETECT: LineEnds
GZIP: Compression
LZ4: Compression
NEWLINE: LineEnds
NONE: Compression
OUTSIDE_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
ROLE_FIELD_NUMBER: _ClassVar[int]
SOURCE: Role
TRANSFORM: Role
TUNING: Role
UNIVERSAL: LineEnds
VALUES_ONLY_FIELD_NUMBER: _ClassVar[int]
XZ: Compression
ZLIB: Compression
ZSTD: Compression
carried_over: _descriptor.FieldDescriptor
outside_fingerprint: _descriptor.FieldDescriptor
role: _descriptor.FieldDescriptor
values_only: _descriptor.FieldDescriptor

class Argument(_message.Message):
    __slots__ = ["numbers", "slices", "structure"]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    SLICES_FIELD_NUMBER: _ClassVar[int]
    STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    numbers: _containers.RepeatedScalarFieldContainer[int]
    slices: bool
    structure: _tensor_pb2.Structure
    def __init__(self, numbers: _Optional[_Iterable[int]] = ..., structure: _Optional[_Union[_tensor_pb2.Structure, _Mapping]] = ..., slices: bool = ...) -> None: ...

class Array(_message.Message):
    __slots__ = ["files"]
    FILES_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, files: _Optional[_Iterable[str]] = ...) -> None: ...

class ArrowIpc(_message.Message):
    __slots__ = ["columns", "files", "part"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[TableColumn]
    files: _containers.RepeatedScalarFieldContainer[str]
    part: DatasetPart
    def __init__(self, files: _Optional[_Iterable[str]] = ..., columns: _Optional[_Iterable[_Union[TableColumn, _Mapping]]] = ..., part: _Optional[_Union[DatasetPart, _Mapping]] = ...) -> None: ...

class AssertCardinality(_message.Message):
    __slots__ = ["cardinality"]
    CARDINALITY_FIELD_NUMBER: _ClassVar[int]
    cardinality: int
    def __init__(self, cardinality: _Optional[int] = ...) -> None: ...

class Batch(_message.Message):
    __slots__ = ["batch_size", "deterministic", "drop_remainder", "min_size", "num_parallel_calls", "ragged"]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    DROP_REMAINDER_FIELD_NUMBER: _ClassVar[int]
    MIN_SIZE_FIELD_NUMBER: _ClassVar[int]
    NUM_PARALLEL_CALLS_FIELD_NUMBER: _ClassVar[int]
    RAGGED_FIELD_NUMBER: _ClassVar[int]
    batch_size: int
    deterministic: str
    drop_remainder: bool
    min_size: int
    num_parallel_calls: int
    ragged: bool
    def __init__(self, batch_size: _Optional[int] = ..., drop_remainder: bool = ..., num_parallel_calls: _Optional[int] = ..., deterministic: _Optional[str] = ..., ragged: bool = ..., min_size: _Optional[int] = ...) -> None: ...

class BatchBySize(_message.Message):
    __slots__ = ["budget", "drop_remainder", "ignores_padding", "padding_values", "size"]
    BUDGET_FIELD_NUMBER: _ClassVar[int]
    DROP_REMAINDER_FIELD_NUMBER: _ClassVar[int]
    IGNORES_PADDING_FIELD_NUMBER: _ClassVar[int]
    PADDING_VALUES_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    budget: float
    drop_remainder: bool
    ignores_padding: bool
    padding_values: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    size: _function_pb2.Function
    def __init__(self, size: _Optional[_Union[_function_pb2.Function, _Mapping]] = ..., budget: _Optional[float] = ..., ignores_padding: bool = ..., drop_remainder: bool = ..., padding_values: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ...) -> None: ...

class Cache(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Captured(_message.Message):
    __slots__ = ["input"]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    input: int
    def __init__(self, input: _Optional[int] = ...) -> None: ...

class ChooseFastest(_message.Message):
    __slots__ = ["adaptive", "num_experiments", "verify"]
    ADAPTIVE_FIELD_NUMBER: _ClassVar[int]
    NUM_EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
    VERIFY_FIELD_NUMBER: _ClassVar[int]
    adaptive: bool
    num_experiments: int
    verify: bool
    def __init__(self, num_experiments: _Optional[int] = ..., verify: bool = ..., adaptive: bool = ...) -> None: ...

class ChooseFastestBranch(_message.Message):
    __slots__ = ["branches", "num_elements_per_branch", "ratio_denominator", "ratio_numerator"]
    BRANCHES_FIELD_NUMBER: _ClassVar[int]
    NUM_ELEMENTS_PER_BRANCH_FIELD_NUMBER: _ClassVar[int]
    RATIO_DENOMINATOR_FIELD_NUMBER: _ClassVar[int]
    RATIO_NUMERATOR_FIELD_NUMBER: _ClassVar[int]
    branches: _containers.RepeatedCompositeFieldContainer[DatasetFunction]
    num_elements_per_branch: int
    ratio_denominator: int
    ratio_numerator: int
    def __init__(self, branches: _Optional[_Iterable[_Union[DatasetFunction, _Mapping]]] = ..., num_elements_per_branch: _Optional[int] = ..., ratio_numerator: _Optional[int] = ..., ratio_denominator: _Optional[int] = ...) -> None: ...

class ChooseFrom(_message.Message):
    __slots__ = ["stop_on_empty_dataset"]
    STOP_ON_EMPTY_DATASET_FIELD_NUMBER: _ClassVar[int]
    stop_on_empty_dataset: bool
    def __init__(self, stop_on_empty_dataset: bool = ...) -> None: ...

class Coco(_message.Message):
    __slots__ = ["annotations", "background", "classes", "first_label", "images", "overlap", "semantic_mask", "skips_crowds", "skips_empty"]
    ANNOTATIONS_FIELD_NUMBER: _ClassVar[int]
    BACKGROUND_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    FIRST_LABEL_FIELD_NUMBER: _ClassVar[int]
    IMAGES_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_FIELD_NUMBER: _ClassVar[int]
    SEMANTIC_MASK_FIELD_NUMBER: _ClassVar[int]
    SKIPS_CROWDS_FIELD_NUMBER: _ClassVar[int]
    SKIPS_EMPTY_FIELD_NUMBER: _ClassVar[int]
    annotations: str
    background: int
    classes: _containers.RepeatedScalarFieldContainer[str]
    first_label: int
    images: str
    overlap: int
    semantic_mask: bool
    skips_crowds: bool
    skips_empty: bool
    def __init__(self, images: _Optional[str] = ..., annotations: _Optional[str] = ..., skips_crowds: bool = ..., skips_empty: bool = ..., classes: _Optional[_Iterable[str]] = ..., first_label: _Optional[int] = ..., semantic_mask: bool = ..., background: _Optional[int] = ..., overlap: _Optional[int] = ...) -> None: ...

class Concatenate(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Csv(_message.Message):
    __slots__ = ["compression", "encoding", "files", "format", "header", "line_ends", "names", "part", "skip_lines", "tensorflow_rules", "trusts_quotes"]
    COMPRESSION_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    LINE_ENDS_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    SKIP_LINES_FIELD_NUMBER: _ClassVar[int]
    TENSORFLOW_RULES_FIELD_NUMBER: _ClassVar[int]
    TRUSTS_QUOTES_FIELD_NUMBER: _ClassVar[int]
    compression: Compression
    encoding: str
    files: _containers.RepeatedScalarFieldContainer[str]
    format: _function_pb2.CsvFormat
    header: bool
    line_ends: LineEnds
    names: _containers.RepeatedScalarFieldContainer[str]
    part: DatasetPart
    skip_lines: int
    tensorflow_rules: bool
    trusts_quotes: bool
    def __init__(self, files: _Optional[_Iterable[str]] = ..., compression: _Optional[_Union[Compression, str]] = ..., format: _Optional[_Union[_function_pb2.CsvFormat, _Mapping]] = ..., header: bool = ..., tensorflow_rules: bool = ..., names: _Optional[_Iterable[str]] = ..., skip_lines: _Optional[int] = ..., line_ends: _Optional[_Union[LineEnds, str]] = ..., trusts_quotes: bool = ..., encoding: _Optional[str] = ..., part: _Optional[_Union[DatasetPart, _Mapping]] = ...) -> None: ...

class DatasetFunction(_message.Message):
    __slots__ = ["arguments", "nodes", "promised_element"]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    PROMISED_ELEMENT_FIELD_NUMBER: _ClassVar[int]
    arguments: _function_pb2.Function
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    promised_element: _tensor_pb2.ElementSpec
    def __init__(self, arguments: _Optional[_Union[_function_pb2.Function, _Mapping]] = ..., nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., promised_element: _Optional[_Union[_tensor_pb2.ElementSpec, _Mapping]] = ...) -> None: ...

class DatasetPart(_message.Message):
    __slots__ = ["config", "split"]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    config: str
    split: str
    def __init__(self, split: _Optional[str] = ..., config: _Optional[str] = ...) -> None: ...

class Files(_message.Message):
    __slots__ = ["files"]
    FILES_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, files: _Optional[_Iterable[str]] = ...) -> None: ...

class Filter(_message.Message):
    __slots__ = ["function"]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    function: _function_pb2.Function
    def __init__(self, function: _Optional[_Union[_function_pb2.Function, _Mapping]] = ...) -> None: ...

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

class FlatMap(_message.Message):
    __slots__ = ["function"]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    function: DatasetFunction
    def __init__(self, function: _Optional[_Union[DatasetFunction, _Mapping]] = ...) -> None: ...

class Force(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GlobalShuffle(_message.Message):
    __slots__ = ["reshuffle_each_iteration", "seed", "seed2", "window_bytes"]
    RESHUFFLE_EACH_ITERATION_FIELD_NUMBER: _ClassVar[int]
    SEED2_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    WINDOW_BYTES_FIELD_NUMBER: _ClassVar[int]
    reshuffle_each_iteration: bool
    seed: int
    seed2: int
    window_bytes: int
    def __init__(self, seed: _Optional[int] = ..., seed2: _Optional[int] = ..., reshuffle_each_iteration: bool = ..., window_bytes: _Optional[int] = ...) -> None: ...

class GroupByWindow(_message.Message):
    __slots__ = ["key", "reduce", "window_size"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    REDUCE_FIELD_NUMBER: _ClassVar[int]
    WINDOW_SIZE_FIELD_NUMBER: _ClassVar[int]
    key: _function_pb2.Function
    reduce: DatasetFunction
    window_size: _function_pb2.Function
    def __init__(self, key: _Optional[_Union[_function_pb2.Function, _Mapping]] = ..., window_size: _Optional[_Union[_function_pb2.Function, _Mapping]] = ..., reduce: _Optional[_Union[DatasetFunction, _Mapping]] = ...) -> None: ...

class IgnoreErrors(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ImageFolder(_message.Message):
    __slots__ = ["classes", "directory", "extensions"]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    EXTENSIONS_FIELD_NUMBER: _ClassVar[int]
    classes: _containers.RepeatedScalarFieldContainer[str]
    directory: str
    extensions: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, directory: _Optional[str] = ..., classes: _Optional[_Iterable[str]] = ..., extensions: _Optional[_Iterable[str]] = ...) -> None: ...

class Interleave(_message.Message):
    __slots__ = ["block_length", "cycle_length", "deterministic", "function", "num_parallel_calls"]
    BLOCK_LENGTH_FIELD_NUMBER: _ClassVar[int]
    CYCLE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    NUM_PARALLEL_CALLS_FIELD_NUMBER: _ClassVar[int]
    block_length: int
    cycle_length: int
    deterministic: str
    function: DatasetFunction
    num_parallel_calls: int
    def __init__(self, function: _Optional[_Union[DatasetFunction, _Mapping]] = ..., cycle_length: _Optional[int] = ..., block_length: _Optional[int] = ..., num_parallel_calls: _Optional[int] = ..., deterministic: _Optional[str] = ...) -> None: ...

class JsonLines(_message.Message):
    __slots__ = ["compression", "encoding", "fields", "files", "line_ends", "part", "ragged"]
    class Field(_message.Message):
        __slots__ = ["default_value", "dtype", "is_raw", "name", "rank"]
        DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
        DTYPE_FIELD_NUMBER: _ClassVar[int]
        IS_RAW_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        RANK_FIELD_NUMBER: _ClassVar[int]
        default_value: _tensor_pb2.Tensor
        dtype: _tensor_pb2.DType
        is_raw: bool
        name: str
        rank: int
        def __init__(self, name: _Optional[str] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., rank: _Optional[int] = ..., default_value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., is_raw: bool = ...) -> None: ...
    COMPRESSION_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    LINE_ENDS_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    RAGGED_FIELD_NUMBER: _ClassVar[int]
    compression: Compression
    encoding: str
    fields: _containers.RepeatedCompositeFieldContainer[JsonLines.Field]
    files: _containers.RepeatedScalarFieldContainer[str]
    line_ends: LineEnds
    part: DatasetPart
    ragged: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, files: _Optional[_Iterable[str]] = ..., compression: _Optional[_Union[Compression, str]] = ..., fields: _Optional[_Iterable[_Union[JsonLines.Field, _Mapping]]] = ..., line_ends: _Optional[_Union[LineEnds, str]] = ..., encoding: _Optional[str] = ..., part: _Optional[_Union[DatasetPart, _Mapping]] = ..., ragged: _Optional[_Iterable[str]] = ...) -> None: ...

class ListFiles(_message.Message):
    __slots__ = ["files"]
    FILES_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, files: _Optional[_Iterable[str]] = ...) -> None: ...

class Map(_message.Message):
    __slots__ = ["deterministic", "function", "num_parallel_calls", "per_rank"]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    NUM_PARALLEL_CALLS_FIELD_NUMBER: _ClassVar[int]
    PER_RANK_FIELD_NUMBER: _ClassVar[int]
    deterministic: str
    function: _function_pb2.Function
    num_parallel_calls: int
    per_rank: bool
    def __init__(self, function: _Optional[_Union[_function_pb2.Function, _Mapping]] = ..., num_parallel_calls: _Optional[int] = ..., deterministic: _Optional[str] = ..., per_rank: bool = ...) -> None: ...

class Mds(_message.Message):
    __slots__ = ["columns", "files"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    files: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, files: _Optional[_Iterable[str]] = ..., columns: _Optional[_Iterable[str]] = ...) -> None: ...

class Megatron(_message.Message):
    __slots__ = ["files"]
    FILES_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, files: _Optional[_Iterable[str]] = ...) -> None: ...

class Mixture(_message.Message):
    __slots__ = ["same_in_lanes", "schedule", "seed", "seed2", "size", "until", "weights"]
    class Until(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Phase(_message.Message):
        __slots__ = ["first_element", "weights"]
        FIRST_ELEMENT_FIELD_NUMBER: _ClassVar[int]
        WEIGHTS_FIELD_NUMBER: _ClassVar[int]
        first_element: int
        weights: _containers.RepeatedScalarFieldContainer[float]
        def __init__(self, first_element: _Optional[int] = ..., weights: _Optional[_Iterable[float]] = ...) -> None: ...
    ALL_RUN_OUT: Mixture.Until
    ONE_RUNS_OUT: Mixture.Until
    SAME_IN_LANES_FIELD_NUMBER: _ClassVar[int]
    SCHEDULE_FIELD_NUMBER: _ClassVar[int]
    SEED2_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    same_in_lanes: bool
    schedule: _containers.RepeatedCompositeFieldContainer[Mixture.Phase]
    seed: int
    seed2: int
    size: _function_pb2.Function
    until: Mixture.Until
    weights: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, weights: _Optional[_Iterable[float]] = ..., until: _Optional[_Union[Mixture.Until, str]] = ..., seed: _Optional[int] = ..., seed2: _Optional[int] = ..., same_in_lanes: bool = ..., schedule: _Optional[_Iterable[_Union[Mixture.Phase, _Mapping]]] = ..., size: _Optional[_Union[_function_pb2.Function, _Mapping]] = ...) -> None: ...

class Node(_message.Message):
    __slots__ = ["argument", "array", "arrow", "assert_cardinality", "batch", "batch_by_size", "bindings", "cache", "captured", "choose_fastest", "choose_fastest_branch", "choose_from", "coco", "concatenate", "csv", "files", "filter", "fixed_length_records", "flat_map", "force", "global_shuffle", "group_by_window", "ignore_errors", "image_folder", "imported", "inputs", "interleave", "jsonl", "list_files", "map", "mds", "megatron", "mix", "name", "on_damage", "options", "output_shapes", "output_types", "pack", "pad_remainder", "padded_batch", "parquet", "prefetch", "random", "range", "rebatch", "repeat", "repeat_each", "sample", "scan", "shard", "shuffle", "shuffle_and_repeat", "shuffle_files", "skip", "split_batches", "subset", "take", "take_while", "tensors", "text_lines", "tf_graph", "tfrecord", "token_file", "unbatch", "webdataset", "window", "zip"]
    class Binding(_message.Message):
        __slots__ = ["argument", "field"]
        ARGUMENT_FIELD_NUMBER: _ClassVar[int]
        FIELD_FIELD_NUMBER: _ClassVar[int]
        argument: int
        field: str
        def __init__(self, field: _Optional[str] = ..., argument: _Optional[int] = ...) -> None: ...
    ARGUMENT_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    ARROW_FIELD_NUMBER: _ClassVar[int]
    ASSERT_CARDINALITY_FIELD_NUMBER: _ClassVar[int]
    BATCH_BY_SIZE_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    CACHE_FIELD_NUMBER: _ClassVar[int]
    CAPTURED_FIELD_NUMBER: _ClassVar[int]
    CHOOSE_FASTEST_BRANCH_FIELD_NUMBER: _ClassVar[int]
    CHOOSE_FASTEST_FIELD_NUMBER: _ClassVar[int]
    CHOOSE_FROM_FIELD_NUMBER: _ClassVar[int]
    COCO_FIELD_NUMBER: _ClassVar[int]
    CONCATENATE_FIELD_NUMBER: _ClassVar[int]
    CSV_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    FIXED_LENGTH_RECORDS_FIELD_NUMBER: _ClassVar[int]
    FLAT_MAP_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    GLOBAL_SHUFFLE_FIELD_NUMBER: _ClassVar[int]
    GROUP_BY_WINDOW_FIELD_NUMBER: _ClassVar[int]
    IGNORE_ERRORS_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FOLDER_FIELD_NUMBER: _ClassVar[int]
    IMPORTED_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    INTERLEAVE_FIELD_NUMBER: _ClassVar[int]
    JSONL_FIELD_NUMBER: _ClassVar[int]
    LIST_FILES_FIELD_NUMBER: _ClassVar[int]
    MAP_FIELD_NUMBER: _ClassVar[int]
    MDS_FIELD_NUMBER: _ClassVar[int]
    MEGATRON_FIELD_NUMBER: _ClassVar[int]
    MIX_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ON_DAMAGE_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SHAPES_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TYPES_FIELD_NUMBER: _ClassVar[int]
    PACK_FIELD_NUMBER: _ClassVar[int]
    PADDED_BATCH_FIELD_NUMBER: _ClassVar[int]
    PAD_REMAINDER_FIELD_NUMBER: _ClassVar[int]
    PARQUET_FIELD_NUMBER: _ClassVar[int]
    PREFETCH_FIELD_NUMBER: _ClassVar[int]
    RANDOM_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    REBATCH_FIELD_NUMBER: _ClassVar[int]
    REPEAT_EACH_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    SCAN_FIELD_NUMBER: _ClassVar[int]
    SHARD_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_AND_REPEAT_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_FILES_FIELD_NUMBER: _ClassVar[int]
    SKIP_FIELD_NUMBER: _ClassVar[int]
    SPLIT_BATCHES_FIELD_NUMBER: _ClassVar[int]
    SUBSET_FIELD_NUMBER: _ClassVar[int]
    TAKE_FIELD_NUMBER: _ClassVar[int]
    TAKE_WHILE_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    TEXT_LINES_FIELD_NUMBER: _ClassVar[int]
    TFRECORD_FIELD_NUMBER: _ClassVar[int]
    TF_GRAPH_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FILE_FIELD_NUMBER: _ClassVar[int]
    UNBATCH_FIELD_NUMBER: _ClassVar[int]
    WEBDATASET_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    ZIP_FIELD_NUMBER: _ClassVar[int]
    argument: Argument
    array: Array
    arrow: ArrowIpc
    assert_cardinality: AssertCardinality
    batch: Batch
    batch_by_size: BatchBySize
    bindings: _containers.RepeatedCompositeFieldContainer[Node.Binding]
    cache: Cache
    captured: Captured
    choose_fastest: ChooseFastest
    choose_fastest_branch: ChooseFastestBranch
    choose_from: ChooseFrom
    coco: Coco
    concatenate: Concatenate
    csv: Csv
    files: Files
    filter: Filter
    fixed_length_records: FixedLengthRecords
    flat_map: FlatMap
    force: Force
    global_shuffle: GlobalShuffle
    group_by_window: GroupByWindow
    ignore_errors: IgnoreErrors
    image_folder: ImageFolder
    imported: bool
    inputs: _containers.RepeatedScalarFieldContainer[str]
    interleave: Interleave
    jsonl: JsonLines
    list_files: ListFiles
    map: Map
    mds: Mds
    megatron: Megatron
    mix: Mixture
    name: str
    on_damage: OnDamage
    options: Options
    output_shapes: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Shape]
    output_types: _containers.RepeatedScalarFieldContainer[_tensor_pb2.DType]
    pack: Pack
    pad_remainder: PadRemainder
    padded_batch: PaddedBatch
    parquet: Parquet
    prefetch: Prefetch
    random: Random
    range: Range
    rebatch: Rebatch
    repeat: Repeat
    repeat_each: RepeatEach
    sample: Sample
    scan: Scan
    shard: Shard
    shuffle: Shuffle
    shuffle_and_repeat: ShuffleAndRepeat
    shuffle_files: ShuffleFiles
    skip: Skip
    split_batches: SplitBatches
    subset: Subset
    take: Take
    take_while: TakeWhile
    tensors: Tensors
    text_lines: TextLines
    tf_graph: TFGraph
    tfrecord: TFRecord
    token_file: TokenFile
    unbatch: Unbatch
    webdataset: WebDataset
    window: Window
    zip: Zip
    def __init__(self, name: _Optional[str] = ..., inputs: _Optional[_Iterable[str]] = ..., output_types: _Optional[_Iterable[_Union[_tensor_pb2.DType, str]]] = ..., output_shapes: _Optional[_Iterable[_Union[_tensor_pb2.Shape, _Mapping]]] = ..., bindings: _Optional[_Iterable[_Union[Node.Binding, _Mapping]]] = ..., imported: bool = ..., range: _Optional[_Union[Range, _Mapping]] = ..., tensors: _Optional[_Union[Tensors, _Mapping]] = ..., tfrecord: _Optional[_Union[TFRecord, _Mapping]] = ..., fixed_length_records: _Optional[_Union[FixedLengthRecords, _Mapping]] = ..., array: _Optional[_Union[Array, _Mapping]] = ..., tf_graph: _Optional[_Union[TFGraph, _Mapping]] = ..., text_lines: _Optional[_Union[TextLines, _Mapping]] = ..., csv: _Optional[_Union[Csv, _Mapping]] = ..., list_files: _Optional[_Union[ListFiles, _Mapping]] = ..., random: _Optional[_Union[Random, _Mapping]] = ..., argument: _Optional[_Union[Argument, _Mapping]] = ..., captured: _Optional[_Union[Captured, _Mapping]] = ..., files: _Optional[_Union[Files, _Mapping]] = ..., image_folder: _Optional[_Union[ImageFolder, _Mapping]] = ..., webdataset: _Optional[_Union[WebDataset, _Mapping]] = ..., jsonl: _Optional[_Union[JsonLines, _Mapping]] = ..., parquet: _Optional[_Union[Parquet, _Mapping]] = ..., arrow: _Optional[_Union[ArrowIpc, _Mapping]] = ..., token_file: _Optional[_Union[TokenFile, _Mapping]] = ..., megatron: _Optional[_Union[Megatron, _Mapping]] = ..., mds: _Optional[_Union[Mds, _Mapping]] = ..., coco: _Optional[_Union[Coco, _Mapping]] = ..., shuffle: _Optional[_Union[Shuffle, _Mapping]] = ..., shuffle_and_repeat: _Optional[_Union[ShuffleAndRepeat, _Mapping]] = ..., repeat: _Optional[_Union[Repeat, _Mapping]] = ..., take: _Optional[_Union[Take, _Mapping]] = ..., skip: _Optional[_Union[Skip, _Mapping]] = ..., shard: _Optional[_Union[Shard, _Mapping]] = ..., zip: _Optional[_Union[Zip, _Mapping]] = ..., choose_fastest: _Optional[_Union[ChooseFastest, _Mapping]] = ..., concatenate: _Optional[_Union[Concatenate, _Mapping]] = ..., filter: _Optional[_Union[Filter, _Mapping]] = ..., take_while: _Optional[_Union[TakeWhile, _Mapping]] = ..., flat_map: _Optional[_Union[FlatMap, _Mapping]] = ..., interleave: _Optional[_Union[Interleave, _Mapping]] = ..., choose_from: _Optional[_Union[ChooseFrom, _Mapping]] = ..., choose_fastest_branch: _Optional[_Union[ChooseFastestBranch, _Mapping]] = ..., cache: _Optional[_Union[Cache, _Mapping]] = ..., ignore_errors: _Optional[_Union[IgnoreErrors, _Mapping]] = ..., force: _Optional[_Union[Force, _Mapping]] = ..., assert_cardinality: _Optional[_Union[AssertCardinality, _Mapping]] = ..., global_shuffle: _Optional[_Union[GlobalShuffle, _Mapping]] = ..., shuffle_files: _Optional[_Union[ShuffleFiles, _Mapping]] = ..., mix: _Optional[_Union[Mixture, _Mapping]] = ..., subset: _Optional[_Union[Subset, _Mapping]] = ..., on_damage: _Optional[_Union[OnDamage, _Mapping]] = ..., sample: _Optional[_Union[Sample, _Mapping]] = ..., repeat_each: _Optional[_Union[RepeatEach, _Mapping]] = ..., map: _Optional[_Union[Map, _Mapping]] = ..., batch: _Optional[_Union[Batch, _Mapping]] = ..., padded_batch: _Optional[_Union[PaddedBatch, _Mapping]] = ..., unbatch: _Optional[_Union[Unbatch, _Mapping]] = ..., rebatch: _Optional[_Union[Rebatch, _Mapping]] = ..., window: _Optional[_Union[Window, _Mapping]] = ..., group_by_window: _Optional[_Union[GroupByWindow, _Mapping]] = ..., scan: _Optional[_Union[Scan, _Mapping]] = ..., pad_remainder: _Optional[_Union[PadRemainder, _Mapping]] = ..., split_batches: _Optional[_Union[SplitBatches, _Mapping]] = ..., pack: _Optional[_Union[Pack, _Mapping]] = ..., batch_by_size: _Optional[_Union[BatchBySize, _Mapping]] = ..., prefetch: _Optional[_Union[Prefetch, _Mapping]] = ..., options: _Optional[_Union[Options, _Mapping]] = ...) -> None: ...

class OnDamage(_message.Message):
    __slots__ = ["budget", "budget_fraction", "policy"]
    class Policy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BUDGET_FIELD_NUMBER: _ClassVar[int]
    BUDGET_FRACTION_FIELD_NUMBER: _ClassVar[int]
    FAIL: OnDamage.Policy
    POLICY_FIELD_NUMBER: _ClassVar[int]
    REPLACE: OnDamage.Policy
    SKIP: OnDamage.Policy
    budget: int
    budget_fraction: float
    policy: OnDamage.Policy
    def __init__(self, policy: _Optional[_Union[OnDamage.Policy, str]] = ..., budget: _Optional[int] = ..., budget_fraction: _Optional[float] = ...) -> None: ...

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

class Pack(_message.Message):
    __slots__ = ["drop_remainder", "fields", "length", "open_rows", "pad_id", "strategy", "truncate"]
    class Strategy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Field(_message.Message):
        __slots__ = ["key", "padding"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        PADDING_FIELD_NUMBER: _ClassVar[int]
        key: str
        padding: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., padding: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    BEST_FIT: Pack.Strategy
    CONCATENATE: Pack.Strategy
    DROP_REMAINDER_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIT: Pack.Strategy
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    OPEN_ROWS_FIELD_NUMBER: _ClassVar[int]
    PAD_ID_FIELD_NUMBER: _ClassVar[int]
    STRATEGY_FIELD_NUMBER: _ClassVar[int]
    TRUNCATE_FIELD_NUMBER: _ClassVar[int]
    drop_remainder: bool
    fields: _containers.RepeatedCompositeFieldContainer[Pack.Field]
    length: int
    open_rows: int
    pad_id: int
    strategy: Pack.Strategy
    truncate: bool
    def __init__(self, length: _Optional[int] = ..., strategy: _Optional[_Union[Pack.Strategy, str]] = ..., open_rows: _Optional[int] = ..., pad_id: _Optional[int] = ..., drop_remainder: bool = ..., truncate: bool = ..., fields: _Optional[_Iterable[_Union[Pack.Field, _Mapping]]] = ...) -> None: ...

class PadRemainder(_message.Message):
    __slots__ = ["multiple"]
    MULTIPLE_FIELD_NUMBER: _ClassVar[int]
    multiple: int
    def __init__(self, multiple: _Optional[int] = ...) -> None: ...

class PaddedBatch(_message.Message):
    __slots__ = ["batch_size", "drop_remainder", "padded_shapes", "padding_values", "unknown_size"]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    DROP_REMAINDER_FIELD_NUMBER: _ClassVar[int]
    PADDED_SHAPES_FIELD_NUMBER: _ClassVar[int]
    PADDING_VALUES_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_SIZE_FIELD_NUMBER: _ClassVar[int]
    batch_size: int
    drop_remainder: bool
    padded_shapes: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Shape]
    padding_values: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    unknown_size: int
    def __init__(self, batch_size: _Optional[int] = ..., drop_remainder: bool = ..., padded_shapes: _Optional[_Iterable[_Union[_tensor_pb2.Shape, _Mapping]]] = ..., padding_values: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ..., unknown_size: _Optional[int] = ...) -> None: ...

class Parquet(_message.Message):
    __slots__ = ["columns", "files", "int96_unit", "part"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    INT96_UNIT_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[TableColumn]
    files: _containers.RepeatedScalarFieldContainer[str]
    int96_unit: str
    part: DatasetPart
    def __init__(self, files: _Optional[_Iterable[str]] = ..., columns: _Optional[_Iterable[_Union[TableColumn, _Mapping]]] = ..., int96_unit: _Optional[str] = ..., part: _Optional[_Union[DatasetPart, _Mapping]] = ...) -> None: ...

class Pipeline(_message.Message):
    __slots__ = ["lane_merge", "lanes", "nodes", "seed", "version"]
    class LaneMerge(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    LANES_FIELD_NUMBER: _ClassVar[int]
    LANE_MERGE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SIDE_BY_SIDE: Pipeline.LaneMerge
    TURNS: Pipeline.LaneMerge
    VERSION_FIELD_NUMBER: _ClassVar[int]
    lane_merge: Pipeline.LaneMerge
    lanes: int
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    seed: int
    version: int
    def __init__(self, nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., seed: _Optional[int] = ..., version: _Optional[int] = ..., lanes: _Optional[int] = ..., lane_merge: _Optional[_Union[Pipeline.LaneMerge, str]] = ...) -> None: ...

class Prefetch(_message.Message):
    __slots__ = ["buffer_size"]
    BUFFER_SIZE_FIELD_NUMBER: _ClassVar[int]
    buffer_size: int
    def __init__(self, buffer_size: _Optional[int] = ...) -> None: ...

class Random(_message.Message):
    __slots__ = ["rerandomize_each_iteration", "same_in_lanes", "seed", "seed2", "seed_generator"]
    RERANDOMIZE_EACH_ITERATION_FIELD_NUMBER: _ClassVar[int]
    SAME_IN_LANES_FIELD_NUMBER: _ClassVar[int]
    SEED2_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SEED_GENERATOR_FIELD_NUMBER: _ClassVar[int]
    rerandomize_each_iteration: bool
    same_in_lanes: bool
    seed: int
    seed2: int
    seed_generator: str
    def __init__(self, seed: _Optional[int] = ..., seed2: _Optional[int] = ..., rerandomize_each_iteration: bool = ..., seed_generator: _Optional[str] = ..., same_in_lanes: bool = ...) -> None: ...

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

class Rebatch(_message.Message):
    __slots__ = ["batch_sizes", "drop_remainder"]
    BATCH_SIZES_FIELD_NUMBER: _ClassVar[int]
    DROP_REMAINDER_FIELD_NUMBER: _ClassVar[int]
    batch_sizes: _containers.RepeatedScalarFieldContainer[int]
    drop_remainder: bool
    def __init__(self, batch_sizes: _Optional[_Iterable[int]] = ..., drop_remainder: bool = ...) -> None: ...

class Repeat(_message.Message):
    __slots__ = ["count"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class RepeatEach(_message.Message):
    __slots__ = ["count"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class Sample(_message.Message):
    __slots__ = ["count", "reshuffle_each_iteration", "seed", "seed2", "weights"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    RESHUFFLE_EACH_ITERATION_FIELD_NUMBER: _ClassVar[int]
    SEED2_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    count: int
    reshuffle_each_iteration: bool
    seed: int
    seed2: int
    weights: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, seed: _Optional[int] = ..., seed2: _Optional[int] = ..., reshuffle_each_iteration: bool = ..., weights: _Optional[_Iterable[float]] = ..., count: _Optional[int] = ...) -> None: ...

class Scan(_message.Message):
    __slots__ = ["function", "initial_state"]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    INITIAL_STATE_FIELD_NUMBER: _ClassVar[int]
    function: _function_pb2.Function
    initial_state: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    def __init__(self, initial_state: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ..., function: _Optional[_Union[_function_pb2.Function, _Mapping]] = ...) -> None: ...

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

class ShuffleFiles(_message.Message):
    __slots__ = ["cycle_length", "reshuffle_each_iteration", "seed", "seed2"]
    CYCLE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    RESHUFFLE_EACH_ITERATION_FIELD_NUMBER: _ClassVar[int]
    SEED2_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    cycle_length: int
    reshuffle_each_iteration: bool
    seed: int
    seed2: int
    def __init__(self, seed: _Optional[int] = ..., seed2: _Optional[int] = ..., reshuffle_each_iteration: bool = ..., cycle_length: _Optional[int] = ...) -> None: ...

class Skip(_message.Message):
    __slots__ = ["count"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class SplitBatches(_message.Message):
    __slots__ = ["pieces"]
    PIECES_FIELD_NUMBER: _ClassVar[int]
    pieces: int
    def __init__(self, pieces: _Optional[int] = ...) -> None: ...

class Subset(_message.Message):
    __slots__ = ["begin", "end", "relative_to", "seed"]
    BEGIN_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    RELATIVE_TO_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    begin: float
    end: float
    relative_to: str
    seed: int
    def __init__(self, begin: _Optional[float] = ..., end: _Optional[float] = ..., seed: _Optional[int] = ..., relative_to: _Optional[str] = ...) -> None: ...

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

class TableColumn(_message.Message):
    __slots__ = ["default_value", "dtype", "name"]
    DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    default_value: _tensor_pb2.Tensor
    dtype: _tensor_pb2.DType
    name: str
    def __init__(self, name: _Optional[str] = ..., default_value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...

class Take(_message.Message):
    __slots__ = ["count"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class TakeWhile(_message.Message):
    __slots__ = ["function"]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    function: _function_pb2.Function
    def __init__(self, function: _Optional[_Union[_function_pb2.Function, _Mapping]] = ...) -> None: ...

class Tensors(_message.Message):
    __slots__ = ["leaves", "slices", "structure"]
    LEAVES_FIELD_NUMBER: _ClassVar[int]
    SLICES_FIELD_NUMBER: _ClassVar[int]
    STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    leaves: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Leaf]
    slices: bool
    structure: _tensor_pb2.Structure
    def __init__(self, leaves: _Optional[_Iterable[_Union[_tensor_pb2.Leaf, _Mapping]]] = ..., structure: _Optional[_Union[_tensor_pb2.Structure, _Mapping]] = ..., slices: bool = ...) -> None: ...

class TextLines(_message.Message):
    __slots__ = ["compression", "encoding", "files", "line_ends", "tensorflow_rules"]
    COMPRESSION_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    LINE_ENDS_FIELD_NUMBER: _ClassVar[int]
    TENSORFLOW_RULES_FIELD_NUMBER: _ClassVar[int]
    compression: Compression
    encoding: str
    files: _containers.RepeatedScalarFieldContainer[str]
    line_ends: LineEnds
    tensorflow_rules: bool
    def __init__(self, files: _Optional[_Iterable[str]] = ..., compression: _Optional[_Union[Compression, str]] = ..., tensorflow_rules: bool = ..., line_ends: _Optional[_Union[LineEnds, str]] = ..., encoding: _Optional[str] = ...) -> None: ...

class TokenFile(_message.Message):
    __slots__ = ["dtype", "files", "header_bytes", "length", "stride"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    HEADER_BYTES_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.DType
    files: _containers.RepeatedScalarFieldContainer[str]
    header_bytes: int
    length: int
    stride: int
    def __init__(self, files: _Optional[_Iterable[str]] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., length: _Optional[int] = ..., stride: _Optional[int] = ..., header_bytes: _Optional[int] = ...) -> None: ...

class Unbatch(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class WebDataset(_message.Message):
    __slots__ = ["fields", "files", "max_member_bytes"]
    class Field(_message.Message):
        __slots__ = ["extensions", "is_optional", "name"]
        EXTENSIONS_FIELD_NUMBER: _ClassVar[int]
        IS_OPTIONAL_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        extensions: _containers.RepeatedScalarFieldContainer[str]
        is_optional: bool
        name: str
        def __init__(self, name: _Optional[str] = ..., extensions: _Optional[_Iterable[str]] = ..., is_optional: bool = ...) -> None: ...
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    MAX_MEMBER_BYTES_FIELD_NUMBER: _ClassVar[int]
    fields: _containers.RepeatedCompositeFieldContainer[WebDataset.Field]
    files: _containers.RepeatedScalarFieldContainer[str]
    max_member_bytes: int
    def __init__(self, files: _Optional[_Iterable[str]] = ..., fields: _Optional[_Iterable[_Union[WebDataset.Field, _Mapping]]] = ..., max_member_bytes: _Optional[int] = ...) -> None: ...

class Window(_message.Message):
    __slots__ = ["drop_remainder", "shift", "size", "stride"]
    DROP_REMAINDER_FIELD_NUMBER: _ClassVar[int]
    SHIFT_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    drop_remainder: bool
    shift: int
    size: int
    stride: int
    def __init__(self, size: _Optional[int] = ..., shift: _Optional[int] = ..., stride: _Optional[int] = ..., drop_remainder: bool = ...) -> None: ...

class Zip(_message.Message):
    __slots__ = ["allow_unequal", "structure"]
    ALLOW_UNEQUAL_FIELD_NUMBER: _ClassVar[int]
    STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    allow_unequal: bool
    structure: _tensor_pb2.Structure
    def __init__(self, structure: _Optional[_Union[_tensor_pb2.Structure, _Mapping]] = ..., allow_unequal: bool = ...) -> None: ...

class Role(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Compression(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class LineEnds(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
