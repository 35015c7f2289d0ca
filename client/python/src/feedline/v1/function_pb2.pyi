from feedline.v1 import annotations_pb2 as _annotations_pb2
from feedline.v1 import audio_pb2 as _audio_pb2
from feedline.v1 import image_pb2 as _image_pb2
from feedline.v1 import tensor_pb2 as _tensor_pb2
from feedline.v1 import video_pb2 as _video_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Arange(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Binary(_message.Message):
    __slots__ = ["compare_shapes", "numpy_rules", "op"]
    class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ADD: Binary.Op
    BITWISE_AND: Binary.Op
    BITWISE_OR: Binary.Op
    BITWISE_XOR: Binary.Op
    COMPARE_SHAPES_FIELD_NUMBER: _ClassVar[int]
    DIVIDE: Binary.Op
    EQUAL: Binary.Op
    FLOOR_DIVIDE: Binary.Op
    GREATER: Binary.Op
    GREATER_EQUAL: Binary.Op
    LEFT_SHIFT: Binary.Op
    LESS: Binary.Op
    LESS_EQUAL: Binary.Op
    LOGICAL_AND: Binary.Op
    LOGICAL_OR: Binary.Op
    MAXIMUM: Binary.Op
    MINIMUM: Binary.Op
    MODULO: Binary.Op
    MULTIPLY: Binary.Op
    NOT_EQUAL: Binary.Op
    NUMPY_RULES_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    OP_UNSPECIFIED: Binary.Op
    POWER: Binary.Op
    RIGHT_SHIFT: Binary.Op
    SUBTRACT: Binary.Op
    TRUNCATE_DIVIDE: Binary.Op
    TRUNCATE_MODULO: Binary.Op
    compare_shapes: bool
    numpy_rules: bool
    op: Binary.Op
    def __init__(self, op: _Optional[_Union[Binary.Op, str]] = ..., compare_shapes: bool = ..., numpy_rules: bool = ...) -> None: ...

class Bincount(_message.Message):
    __slots__ = ["binary_output"]
    BINARY_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    binary_output: bool
    def __init__(self, binary_output: bool = ...) -> None: ...

class Branch(_message.Message):
    __slots__ = ["branches"]
    BRANCHES_FIELD_NUMBER: _ClassVar[int]
    branches: _containers.RepeatedCompositeFieldContainer[Function]
    def __init__(self, branches: _Optional[_Iterable[_Union[Function, _Mapping]]] = ...) -> None: ...

class BroadcastTo(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class CallPython(_message.Message):
    __slots__ = ["arguments", "describes_result", "files", "function", "has_inferred_outputs", "input_structure", "may_vary", "output_shapes", "output_structure", "output_types", "pickle"]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    DESCRIBES_RESULT_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    HAS_INFERRED_OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    INPUT_STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    MAY_VARY_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SHAPES_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TYPES_FIELD_NUMBER: _ClassVar[int]
    PICKLE_FIELD_NUMBER: _ClassVar[int]
    arguments: str
    describes_result: bool
    files: _containers.RepeatedScalarFieldContainer[str]
    function: str
    has_inferred_outputs: bool
    input_structure: _tensor_pb2.Structure
    may_vary: bool
    output_shapes: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Shape]
    output_structure: _tensor_pb2.Structure
    output_types: _containers.RepeatedScalarFieldContainer[_tensor_pb2.DType]
    pickle: str
    def __init__(self, function: _Optional[str] = ..., arguments: _Optional[str] = ..., input_structure: _Optional[_Union[_tensor_pb2.Structure, _Mapping]] = ..., output_types: _Optional[_Iterable[_Union[_tensor_pb2.DType, str]]] = ..., output_shapes: _Optional[_Iterable[_Union[_tensor_pb2.Shape, _Mapping]]] = ..., output_structure: _Optional[_Union[_tensor_pb2.Structure, _Mapping]] = ..., files: _Optional[_Iterable[str]] = ..., may_vary: bool = ..., pickle: _Optional[str] = ..., describes_result: bool = ..., has_inferred_outputs: bool = ...) -> None: ...

class Cast(_message.Message):
    __slots__ = ["dtype", "truncate", "widen"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    TRUNCATE_FIELD_NUMBER: _ClassVar[int]
    WIDEN_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.DType
    truncate: bool
    widen: bool
    def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., truncate: bool = ..., widen: bool = ...) -> None: ...

class Chat(_message.Message):
    __slots__ = ["date", "ignore_id", "template_file", "tokenizer", "variables"]
    DATE_FIELD_NUMBER: _ClassVar[int]
    IGNORE_ID_FIELD_NUMBER: _ClassVar[int]
    TEMPLATE_FILE_FIELD_NUMBER: _ClassVar[int]
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    date: str
    ignore_id: int
    template_file: str
    tokenizer: Tokenize
    variables: str
    def __init__(self, tokenizer: _Optional[_Union[Tokenize, _Mapping]] = ..., variables: _Optional[str] = ..., ignore_id: _Optional[int] = ..., template_file: _Optional[str] = ..., date: _Optional[str] = ...) -> None: ...

class Check(_message.Message):
    __slots__ = ["message"]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    message: str
    def __init__(self, message: _Optional[str] = ...) -> None: ...

class Compose(_message.Message):
    __slots__ = ["row_splits_dtype", "tensor_class"]
    ROW_SPLITS_DTYPE_FIELD_NUMBER: _ClassVar[int]
    TENSOR_CLASS_FIELD_NUMBER: _ClassVar[int]
    row_splits_dtype: _tensor_pb2.DType
    tensor_class: _tensor_pb2.TensorClass
    def __init__(self, tensor_class: _Optional[_Union[_tensor_pb2.TensorClass, str]] = ..., row_splits_dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...

class Concat(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class CsvFormat(_message.Message):
    __slots__ = ["columns", "delimiter", "exclude_fields", "na_value", "no_quoting", "select_fields"]
    class Column(_message.Message):
        __slots__ = ["default_value", "dtype"]
        DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
        DTYPE_FIELD_NUMBER: _ClassVar[int]
        default_value: _tensor_pb2.Tensor
        dtype: _tensor_pb2.DType
        def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., default_value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    DELIMITER_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELDS_FIELD_NUMBER: _ClassVar[int]
    NA_VALUE_FIELD_NUMBER: _ClassVar[int]
    NO_QUOTING_FIELD_NUMBER: _ClassVar[int]
    SELECT_FIELDS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[CsvFormat.Column]
    delimiter: bytes
    exclude_fields: _containers.RepeatedScalarFieldContainer[int]
    na_value: bytes
    no_quoting: bool
    select_fields: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, columns: _Optional[_Iterable[_Union[CsvFormat.Column, _Mapping]]] = ..., delimiter: _Optional[bytes] = ..., no_quoting: bool = ..., na_value: _Optional[bytes] = ..., select_fields: _Optional[_Iterable[int]] = ..., exclude_fields: _Optional[_Iterable[int]] = ...) -> None: ...

class Cumsum(_message.Message):
    __slots__ = ["exclusive", "reverse"]
    EXCLUSIVE_FIELD_NUMBER: _ClassVar[int]
    REVERSE_FIELD_NUMBER: _ClassVar[int]
    exclusive: bool
    reverse: bool
    def __init__(self, exclusive: bool = ..., reverse: bool = ...) -> None: ...

class DecodeCsv(_message.Message):
    __slots__ = ["format"]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    format: CsvFormat
    def __init__(self, format: _Optional[_Union[CsvFormat, _Mapping]] = ...) -> None: ...

class DecodeImage(_message.Message):
    __slots__ = ["acceptable_fraction", "cache_bytes", "channels", "dtype", "exif_orientation", "fast_dct", "frames", "max_pixels", "plain_upscaling", "ratio", "recover_truncated", "tensorflow_rules"]
    class Frames(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ACCEPTABLE_FRACTION_FIELD_NUMBER: _ClassVar[int]
    ALL: DecodeImage.Frames
    ALL_OF_A_GIF: DecodeImage.Frames
    CACHE_BYTES_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    EXIF_ORIENTATION_FIELD_NUMBER: _ClassVar[int]
    FAST_DCT_FIELD_NUMBER: _ClassVar[int]
    FIRST: DecodeImage.Frames
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    MAX_PIXELS_FIELD_NUMBER: _ClassVar[int]
    ONLY: DecodeImage.Frames
    PLAIN_UPSCALING_FIELD_NUMBER: _ClassVar[int]
    RATIO_FIELD_NUMBER: _ClassVar[int]
    RECOVER_TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    TENSORFLOW_RULES_FIELD_NUMBER: _ClassVar[int]
    acceptable_fraction: float
    cache_bytes: int
    channels: int
    dtype: _tensor_pb2.DType
    exif_orientation: bool
    fast_dct: bool
    frames: DecodeImage.Frames
    max_pixels: int
    plain_upscaling: bool
    ratio: int
    recover_truncated: bool
    tensorflow_rules: bool
    def __init__(self, channels: _Optional[int] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., frames: _Optional[_Union[DecodeImage.Frames, str]] = ..., ratio: _Optional[int] = ..., fast_dct: bool = ..., plain_upscaling: bool = ..., recover_truncated: bool = ..., acceptable_fraction: _Optional[float] = ..., tensorflow_rules: bool = ..., exif_orientation: bool = ..., max_pixels: _Optional[int] = ..., cache_bytes: _Optional[int] = ...) -> None: ...

class DecodeMask(_message.Message):
    __slots__ = ["dtype", "exif_orientation", "max_pixels"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    EXIF_ORIENTATION_FIELD_NUMBER: _ClassVar[int]
    MAX_PIXELS_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.DType
    exif_orientation: bool
    max_pixels: int
    def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., exif_orientation: bool = ..., max_pixels: _Optional[int] = ...) -> None: ...

class DecodeNpy(_message.Message):
    __slots__ = ["converts", "dtype", "shape"]
    CONVERTS_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    converts: bool
    dtype: _tensor_pb2.DType
    shape: _tensor_pb2.Shape
    def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., shape: _Optional[_Union[_tensor_pb2.Shape, _Mapping]] = ..., converts: bool = ...) -> None: ...

class DecodeRaw(_message.Message):
    __slots__ = ["big_endian", "dtype", "fixed_length"]
    BIG_ENDIAN_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    FIXED_LENGTH_FIELD_NUMBER: _ClassVar[int]
    big_endian: bool
    dtype: _tensor_pb2.DType
    fixed_length: int
    def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., big_endian: bool = ..., fixed_length: _Optional[int] = ...) -> None: ...

class Decompose(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Detokenize(_message.Message):
    __slots__ = ["tokenizer"]
    TOKENIZER_FIELD_NUMBER: _ClassVar[int]
    tokenizer: Tokenize
    def __init__(self, tokenizer: _Optional[_Union[Tokenize, _Mapping]] = ...) -> None: ...

class DistortedBox(_message.Message):
    __slots__ = ["area_range", "aspect_ratio_range", "max_attempts", "use_image_if_no_boxes"]
    AREA_RANGE_FIELD_NUMBER: _ClassVar[int]
    ASPECT_RATIO_RANGE_FIELD_NUMBER: _ClassVar[int]
    MAX_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    USE_IMAGE_IF_NO_BOXES_FIELD_NUMBER: _ClassVar[int]
    area_range: _containers.RepeatedScalarFieldContainer[float]
    aspect_ratio_range: _containers.RepeatedScalarFieldContainer[float]
    max_attempts: int
    use_image_if_no_boxes: bool
    def __init__(self, aspect_ratio_range: _Optional[_Iterable[float]] = ..., area_range: _Optional[_Iterable[float]] = ..., max_attempts: _Optional[int] = ..., use_image_if_no_boxes: bool = ...) -> None: ...

class EditString(_message.Message):
    __slots__ = ["op"]
    class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    LOWER: EditString.Op
    OP_FIELD_NUMBER: _ClassVar[int]
    OP_UNSPECIFIED: EditString.Op
    STRIP: EditString.Op
    UPPER: EditString.Op
    op: EditString.Op
    def __init__(self, op: _Optional[_Union[EditString.Op, str]] = ...) -> None: ...

class EnsureShape(_message.Message):
    __slots__ = ["replace", "row_splits_dtype", "shape"]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    ROW_SPLITS_DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    replace: bool
    row_splits_dtype: _tensor_pb2.DType
    shape: _tensor_pb2.Shape
    def __init__(self, shape: _Optional[_Union[_tensor_pb2.Shape, _Mapping]] = ..., replace: bool = ..., row_splits_dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...

class ExpandDims(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class FitLength(_message.Message):
    __slots__ = ["length", "no_padding", "pad_id", "pad_start", "truncate_start"]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    NO_PADDING_FIELD_NUMBER: _ClassVar[int]
    PAD_ID_FIELD_NUMBER: _ClassVar[int]
    PAD_START_FIELD_NUMBER: _ClassVar[int]
    TRUNCATE_START_FIELD_NUMBER: _ClassVar[int]
    length: int
    no_padding: bool
    pad_id: int
    pad_start: bool
    truncate_start: bool
    def __init__(self, length: _Optional[int] = ..., pad_id: _Optional[int] = ..., pad_start: bool = ..., truncate_start: bool = ..., no_padding: bool = ...) -> None: ...

class Function(_message.Message):
    __slots__ = ["captures", "leaves", "outputs", "parameters", "steps", "structure"]
    CAPTURES_FIELD_NUMBER: _ClassVar[int]
    LEAVES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    captures: _containers.RepeatedScalarFieldContainer[int]
    leaves: _containers.RepeatedScalarFieldContainer[str]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    parameters: _containers.RepeatedScalarFieldContainer[str]
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    structure: _tensor_pb2.Structure
    def __init__(self, parameters: _Optional[_Iterable[str]] = ..., steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., outputs: _Optional[_Iterable[str]] = ..., structure: _Optional[_Union[_tensor_pb2.Structure, _Mapping]] = ..., captures: _Optional[_Iterable[int]] = ..., leaves: _Optional[_Iterable[str]] = ...) -> None: ...

class Gather(_message.Message):
    __slots__ = ["batch_dims"]
    BATCH_DIMS_FIELD_NUMBER: _ClassVar[int]
    batch_dims: int
    def __init__(self, batch_dims: _Optional[int] = ...) -> None: ...

class GatherNd(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class HashString(_message.Message):
    __slots__ = ["buckets", "seed"]
    BUCKETS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    buckets: int
    seed: int
    def __init__(self, buckets: _Optional[int] = ..., seed: _Optional[int] = ...) -> None: ...

class ImageShape(_message.Message):
    __slots__ = ["exif_orientation"]
    EXIF_ORIENTATION_FIELD_NUMBER: _ClassVar[int]
    exif_orientation: bool
    def __init__(self, exif_orientation: bool = ...) -> None: ...

class Lookup(_message.Message):
    __slots__ = ["keys", "values"]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    keys: _tensor_pb2.Tensor
    values: _tensor_pb2.Tensor
    def __init__(self, keys: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., values: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Measure(_message.Message):
    __slots__ = ["dtype", "what"]
    class What(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    RANK: Measure.What
    SHAPE: Measure.What
    SIZE: Measure.What
    WHAT_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.DType
    what: Measure.What
    def __init__(self, what: _Optional[_Union[Measure.What, str]] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...

class Multinomial(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class NonZero(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class OneHot(_message.Message):
    __slots__ = ["axis"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    axis: int
    def __init__(self, axis: _Optional[int] = ...) -> None: ...

class Pad(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ParseExample(_message.Message):
    __slots__ = ["features", "is_context"]
    class Feature(_message.Message):
        __slots__ = ["allow_missing", "default_value", "dtype", "key", "kind", "row_splits_dtype", "shape"]
        class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = []
        ALLOW_MISSING_FIELD_NUMBER: _ClassVar[int]
        DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
        DTYPE_FIELD_NUMBER: _ClassVar[int]
        FIXED_LEN: ParseExample.Feature.Kind
        KEY_FIELD_NUMBER: _ClassVar[int]
        KIND_FIELD_NUMBER: _ClassVar[int]
        RAGGED: ParseExample.Feature.Kind
        ROW_SPLITS_DTYPE_FIELD_NUMBER: _ClassVar[int]
        SEQUENCE: ParseExample.Feature.Kind
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        VAR_LEN: ParseExample.Feature.Kind
        allow_missing: bool
        default_value: _tensor_pb2.Tensor
        dtype: _tensor_pb2.DType
        key: str
        kind: ParseExample.Feature.Kind
        row_splits_dtype: _tensor_pb2.DType
        shape: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, key: _Optional[str] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., kind: _Optional[_Union[ParseExample.Feature.Kind, str]] = ..., shape: _Optional[_Iterable[int]] = ..., default_value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., row_splits_dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., allow_missing: bool = ...) -> None: ...
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    IS_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedCompositeFieldContainer[ParseExample.Feature]
    is_context: bool
    def __init__(self, features: _Optional[_Iterable[_Union[ParseExample.Feature, _Mapping]]] = ..., is_context: bool = ...) -> None: ...

class ParseFeatureLists(_message.Message):
    __slots__ = ["features", "gives_ragged_parts"]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    GIVES_RAGGED_PARTS_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedCompositeFieldContainer[ParseExample.Feature]
    gives_ragged_parts: bool
    def __init__(self, features: _Optional[_Iterable[_Union[ParseExample.Feature, _Mapping]]] = ..., gives_ragged_parts: bool = ...) -> None: ...

class ParseJson(_message.Message):
    __slots__ = ["fields"]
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
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    fields: _containers.RepeatedCompositeFieldContainer[ParseJson.Field]
    def __init__(self, fields: _Optional[_Iterable[_Union[ParseJson.Field, _Mapping]]] = ...) -> None: ...

class RandomKey(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class RandomSeed(_message.Message):
    __slots__ = ["seed"]
    SEED_FIELD_NUMBER: _ClassVar[int]
    seed: int
    def __init__(self, seed: _Optional[int] = ...) -> None: ...

class RandomUniform(_message.Message):
    __slots__ = ["dtype", "maxval", "minval", "seed", "shape"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    MAXVAL_FIELD_NUMBER: _ClassVar[int]
    MINVAL_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.DType
    maxval: float
    minval: float
    seed: int
    shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., minval: _Optional[float] = ..., maxval: _Optional[float] = ..., seed: _Optional[int] = ...) -> None: ...

class ReadFile(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Reduce(_message.Message):
    __slots__ = ["keep_dims", "numpy_rules", "op"]
    class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ALL: Reduce.Op
    ANY: Reduce.Op
    ARG_MAX: Reduce.Op
    ARG_MIN: Reduce.Op
    KEEP_DIMS_FIELD_NUMBER: _ClassVar[int]
    MAX: Reduce.Op
    MEAN: Reduce.Op
    MIN: Reduce.Op
    NUMPY_RULES_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    OP_UNSPECIFIED: Reduce.Op
    PRODUCT: Reduce.Op
    SUM: Reduce.Op
    keep_dims: bool
    numpy_rules: bool
    op: Reduce.Op
    def __init__(self, op: _Optional[_Union[Reduce.Op, str]] = ..., keep_dims: bool = ..., numpy_rules: bool = ...) -> None: ...

class Regex(_message.Message):
    __slots__ = ["op", "pattern", "rewrite"]
    class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    FULL_MATCH: Regex.Op
    OP_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    REPLACE_ALL: Regex.Op
    REPLACE_FIRST: Regex.Op
    REWRITE_FIELD_NUMBER: _ClassVar[int]
    op: Regex.Op
    pattern: bytes
    rewrite: bytes
    def __init__(self, op: _Optional[_Union[Regex.Op, str]] = ..., pattern: _Optional[bytes] = ..., rewrite: _Optional[bytes] = ...) -> None: ...

class Reshape(_message.Message):
    __slots__ = ["shape"]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, shape: _Optional[_Iterable[int]] = ...) -> None: ...

class Resize(_message.Message):
    __slots__ = ["grid", "method"]
    class Grid(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Method(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ALIGN_CORNERS: Resize.Grid
    ALIGN_ORIGINS: Resize.Grid
    BILINEAR: Resize.Method
    GRID_FIELD_NUMBER: _ClassVar[int]
    HALF_PIXEL_CENTERS: Resize.Grid
    METHOD_FIELD_NUMBER: _ClassVar[int]
    NEAREST: Resize.Method
    grid: Resize.Grid
    method: Resize.Method
    def __init__(self, method: _Optional[_Union[Resize.Method, str]] = ..., grid: _Optional[_Union[Resize.Grid, str]] = ...) -> None: ...

class Reverse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ScaleAndTranslate(_message.Message):
    __slots__ = ["antialias", "filter"]
    class Filter(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ANTIALIAS_FIELD_NUMBER: _ClassVar[int]
    BOX: ScaleAndTranslate.Filter
    FILTER_FIELD_NUMBER: _ClassVar[int]
    GAUSSIAN: ScaleAndTranslate.Filter
    KEYS_CUBIC: ScaleAndTranslate.Filter
    LANCZOS1: ScaleAndTranslate.Filter
    LANCZOS3: ScaleAndTranslate.Filter
    LANCZOS5: ScaleAndTranslate.Filter
    MITCHELL_CUBIC: ScaleAndTranslate.Filter
    TRIANGLE: ScaleAndTranslate.Filter
    antialias: bool
    filter: ScaleAndTranslate.Filter
    def __init__(self, filter: _Optional[_Union[ScaleAndTranslate.Filter, str]] = ..., antialias: bool = ...) -> None: ...

class SegmentBounds(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Select(_message.Message):
    __slots__ = ["by_rows"]
    BY_ROWS_FIELD_NUMBER: _ClassVar[int]
    by_rows: bool
    def __init__(self, by_rows: bool = ...) -> None: ...

class ShiftTargets(_message.Message):
    __slots__ = ["ignore_id"]
    IGNORE_ID_FIELD_NUMBER: _ClassVar[int]
    ignore_id: int
    def __init__(self, ignore_id: _Optional[int] = ...) -> None: ...

class Slice(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Split(_message.Message):
    __slots__ = ["count"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    count: int
    def __init__(self, count: _Optional[int] = ...) -> None: ...

class Squeeze(_message.Message):
    __slots__ = ["axes"]
    AXES_FIELD_NUMBER: _ClassVar[int]
    axes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, axes: _Optional[_Iterable[int]] = ...) -> None: ...

class Stack(_message.Message):
    __slots__ = ["axis"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    axis: int
    def __init__(self, axis: _Optional[int] = ...) -> None: ...

class StatelessRandom(_message.Message):
    __slots__ = ["distribution", "dtype"]
    class Distribution(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    DISTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    NORMAL: StatelessRandom.Distribution
    TRUNCATED_NORMAL: StatelessRandom.Distribution
    UNIFORM: StatelessRandom.Distribution
    distribution: StatelessRandom.Distribution
    dtype: _tensor_pb2.DType
    def __init__(self, distribution: _Optional[_Union[StatelessRandom.Distribution, str]] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ["adjust_image", "arange", "aspect_bucket", "audio_gain", "audio_info", "audio_speed", "aug_mix", "auto_augment", "binary", "bincount", "branch", "broadcast_to", "call_python", "cast", "center_crop", "chat", "check", "color_jitter", "compose", "concat", "constant", "convert_targets", "cumsum", "decode_audio", "decode_csv", "decode_image", "decode_mask", "decode_npy", "decode_raw", "decode_video", "decompose", "detokenize", "distorted_box", "edit_string", "ensure_shape", "expand_dims", "fit_length", "gather", "gather_nd", "gaussian_blur", "hash_string", "image_shape", "inputs", "lookup", "mark", "measure", "mel_spectrogram", "mix_images", "move_channels", "multinomial", "name", "non_zero", "normalize", "one_hot", "pad", "pad_and_crop", "pad_image", "parse_example", "parse_feature_lists", "parse_json", "paths", "photometric_distort", "rand_augment", "random_affine", "random_erasing", "random_flip", "random_iou_crop", "random_key", "random_resize", "random_resized_crop", "random_seed", "random_uniform", "random_zoom_out", "read_file", "reduce", "regex", "resample_audio", "reshape", "resize", "resize_image", "resize_to_bucket", "reverse", "sanitize_boxes", "scale_and_translate", "segment_bounds", "select", "shift_targets", "slice", "spec_augment", "split", "squeeze", "stack", "stateless_random", "strided_slice", "string_join", "string_length", "string_split", "substr", "tile", "to_dense", "to_number", "tokenize", "transpose", "trivial_augment", "unary", "video_info"]
    ADJUST_IMAGE_FIELD_NUMBER: _ClassVar[int]
    ARANGE_FIELD_NUMBER: _ClassVar[int]
    ASPECT_BUCKET_FIELD_NUMBER: _ClassVar[int]
    AUDIO_GAIN_FIELD_NUMBER: _ClassVar[int]
    AUDIO_INFO_FIELD_NUMBER: _ClassVar[int]
    AUDIO_SPEED_FIELD_NUMBER: _ClassVar[int]
    AUG_MIX_FIELD_NUMBER: _ClassVar[int]
    AUTO_AUGMENT_FIELD_NUMBER: _ClassVar[int]
    BINARY_FIELD_NUMBER: _ClassVar[int]
    BINCOUNT_FIELD_NUMBER: _ClassVar[int]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    BROADCAST_TO_FIELD_NUMBER: _ClassVar[int]
    CALL_PYTHON_FIELD_NUMBER: _ClassVar[int]
    CAST_FIELD_NUMBER: _ClassVar[int]
    CENTER_CROP_FIELD_NUMBER: _ClassVar[int]
    CHAT_FIELD_NUMBER: _ClassVar[int]
    CHECK_FIELD_NUMBER: _ClassVar[int]
    COLOR_JITTER_FIELD_NUMBER: _ClassVar[int]
    COMPOSE_FIELD_NUMBER: _ClassVar[int]
    CONCAT_FIELD_NUMBER: _ClassVar[int]
    CONSTANT_FIELD_NUMBER: _ClassVar[int]
    CONVERT_TARGETS_FIELD_NUMBER: _ClassVar[int]
    CUMSUM_FIELD_NUMBER: _ClassVar[int]
    DECODE_AUDIO_FIELD_NUMBER: _ClassVar[int]
    DECODE_CSV_FIELD_NUMBER: _ClassVar[int]
    DECODE_IMAGE_FIELD_NUMBER: _ClassVar[int]
    DECODE_MASK_FIELD_NUMBER: _ClassVar[int]
    DECODE_NPY_FIELD_NUMBER: _ClassVar[int]
    DECODE_RAW_FIELD_NUMBER: _ClassVar[int]
    DECODE_VIDEO_FIELD_NUMBER: _ClassVar[int]
    DECOMPOSE_FIELD_NUMBER: _ClassVar[int]
    DETOKENIZE_FIELD_NUMBER: _ClassVar[int]
    DISTORTED_BOX_FIELD_NUMBER: _ClassVar[int]
    EDIT_STRING_FIELD_NUMBER: _ClassVar[int]
    ENSURE_SHAPE_FIELD_NUMBER: _ClassVar[int]
    EXPAND_DIMS_FIELD_NUMBER: _ClassVar[int]
    FIT_LENGTH_FIELD_NUMBER: _ClassVar[int]
    GATHER_FIELD_NUMBER: _ClassVar[int]
    GATHER_ND_FIELD_NUMBER: _ClassVar[int]
    GAUSSIAN_BLUR_FIELD_NUMBER: _ClassVar[int]
    HASH_STRING_FIELD_NUMBER: _ClassVar[int]
    IMAGE_SHAPE_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    LOOKUP_FIELD_NUMBER: _ClassVar[int]
    MARK_FIELD_NUMBER: _ClassVar[int]
    MEASURE_FIELD_NUMBER: _ClassVar[int]
    MEL_SPECTROGRAM_FIELD_NUMBER: _ClassVar[int]
    MIX_IMAGES_FIELD_NUMBER: _ClassVar[int]
    MOVE_CHANNELS_FIELD_NUMBER: _ClassVar[int]
    MULTINOMIAL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NON_ZERO_FIELD_NUMBER: _ClassVar[int]
    NORMALIZE_FIELD_NUMBER: _ClassVar[int]
    ONE_HOT_FIELD_NUMBER: _ClassVar[int]
    PAD_AND_CROP_FIELD_NUMBER: _ClassVar[int]
    PAD_FIELD_NUMBER: _ClassVar[int]
    PAD_IMAGE_FIELD_NUMBER: _ClassVar[int]
    PARSE_EXAMPLE_FIELD_NUMBER: _ClassVar[int]
    PARSE_FEATURE_LISTS_FIELD_NUMBER: _ClassVar[int]
    PARSE_JSON_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    PHOTOMETRIC_DISTORT_FIELD_NUMBER: _ClassVar[int]
    RANDOM_AFFINE_FIELD_NUMBER: _ClassVar[int]
    RANDOM_ERASING_FIELD_NUMBER: _ClassVar[int]
    RANDOM_FLIP_FIELD_NUMBER: _ClassVar[int]
    RANDOM_IOU_CROP_FIELD_NUMBER: _ClassVar[int]
    RANDOM_KEY_FIELD_NUMBER: _ClassVar[int]
    RANDOM_RESIZED_CROP_FIELD_NUMBER: _ClassVar[int]
    RANDOM_RESIZE_FIELD_NUMBER: _ClassVar[int]
    RANDOM_SEED_FIELD_NUMBER: _ClassVar[int]
    RANDOM_UNIFORM_FIELD_NUMBER: _ClassVar[int]
    RANDOM_ZOOM_OUT_FIELD_NUMBER: _ClassVar[int]
    RAND_AUGMENT_FIELD_NUMBER: _ClassVar[int]
    READ_FILE_FIELD_NUMBER: _ClassVar[int]
    REDUCE_FIELD_NUMBER: _ClassVar[int]
    REGEX_FIELD_NUMBER: _ClassVar[int]
    RESAMPLE_AUDIO_FIELD_NUMBER: _ClassVar[int]
    RESHAPE_FIELD_NUMBER: _ClassVar[int]
    RESIZE_FIELD_NUMBER: _ClassVar[int]
    RESIZE_IMAGE_FIELD_NUMBER: _ClassVar[int]
    RESIZE_TO_BUCKET_FIELD_NUMBER: _ClassVar[int]
    REVERSE_FIELD_NUMBER: _ClassVar[int]
    SANITIZE_BOXES_FIELD_NUMBER: _ClassVar[int]
    SCALE_AND_TRANSLATE_FIELD_NUMBER: _ClassVar[int]
    SEGMENT_BOUNDS_FIELD_NUMBER: _ClassVar[int]
    SELECT_FIELD_NUMBER: _ClassVar[int]
    SHIFT_TARGETS_FIELD_NUMBER: _ClassVar[int]
    SLICE_FIELD_NUMBER: _ClassVar[int]
    SPEC_AUGMENT_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    SQUEEZE_FIELD_NUMBER: _ClassVar[int]
    STACK_FIELD_NUMBER: _ClassVar[int]
    STATELESS_RANDOM_FIELD_NUMBER: _ClassVar[int]
    STRIDED_SLICE_FIELD_NUMBER: _ClassVar[int]
    STRING_JOIN_FIELD_NUMBER: _ClassVar[int]
    STRING_LENGTH_FIELD_NUMBER: _ClassVar[int]
    STRING_SPLIT_FIELD_NUMBER: _ClassVar[int]
    SUBSTR_FIELD_NUMBER: _ClassVar[int]
    TILE_FIELD_NUMBER: _ClassVar[int]
    TOKENIZE_FIELD_NUMBER: _ClassVar[int]
    TO_DENSE_FIELD_NUMBER: _ClassVar[int]
    TO_NUMBER_FIELD_NUMBER: _ClassVar[int]
    TRANSPOSE_FIELD_NUMBER: _ClassVar[int]
    TRIVIAL_AUGMENT_FIELD_NUMBER: _ClassVar[int]
    UNARY_FIELD_NUMBER: _ClassVar[int]
    VIDEO_INFO_FIELD_NUMBER: _ClassVar[int]
    adjust_image: _image_pb2.AdjustImage
    arange: Arange
    aspect_bucket: _image_pb2.AspectBucket
    audio_gain: _audio_pb2.AudioGain
    audio_info: _audio_pb2.AudioInfo
    audio_speed: _audio_pb2.AudioSpeed
    aug_mix: _image_pb2.AugMix
    auto_augment: _image_pb2.AutoAugment
    binary: Binary
    bincount: Bincount
    branch: Branch
    broadcast_to: BroadcastTo
    call_python: CallPython
    cast: Cast
    center_crop: _image_pb2.CenterCrop
    chat: Chat
    check: Check
    color_jitter: _image_pb2.ColorJitter
    compose: Compose
    concat: Concat
    constant: _tensor_pb2.Tensor
    convert_targets: _image_pb2.ConvertTargets
    cumsum: Cumsum
    decode_audio: _audio_pb2.DecodeAudio
    decode_csv: DecodeCsv
    decode_image: DecodeImage
    decode_mask: DecodeMask
    decode_npy: DecodeNpy
    decode_raw: DecodeRaw
    decode_video: _video_pb2.DecodeVideo
    decompose: Decompose
    detokenize: Detokenize
    distorted_box: DistortedBox
    edit_string: EditString
    ensure_shape: EnsureShape
    expand_dims: ExpandDims
    fit_length: FitLength
    gather: Gather
    gather_nd: GatherNd
    gaussian_blur: _image_pb2.GaussianBlur
    hash_string: HashString
    image_shape: ImageShape
    inputs: _containers.RepeatedScalarFieldContainer[str]
    lookup: Lookup
    mark: _image_pb2.Mark
    measure: Measure
    mel_spectrogram: _audio_pb2.MelSpectrogram
    mix_images: _image_pb2.MixImages
    move_channels: _image_pb2.MoveChannels
    multinomial: Multinomial
    name: str
    non_zero: NonZero
    normalize: _image_pb2.Normalize
    one_hot: OneHot
    pad: Pad
    pad_and_crop: _image_pb2.PadAndCrop
    pad_image: _image_pb2.PadImage
    parse_example: ParseExample
    parse_feature_lists: ParseFeatureLists
    parse_json: ParseJson
    paths: _containers.RepeatedScalarFieldContainer[str]
    photometric_distort: _image_pb2.PhotometricDistort
    rand_augment: _image_pb2.RandAugment
    random_affine: _image_pb2.RandomAffine
    random_erasing: _image_pb2.RandomErasing
    random_flip: _image_pb2.RandomFlip
    random_iou_crop: _image_pb2.RandomIouCrop
    random_key: RandomKey
    random_resize: _image_pb2.RandomResize
    random_resized_crop: _image_pb2.RandomResizedCrop
    random_seed: RandomSeed
    random_uniform: RandomUniform
    random_zoom_out: _image_pb2.RandomZoomOut
    read_file: ReadFile
    reduce: Reduce
    regex: Regex
    resample_audio: _audio_pb2.ResampleAudio
    reshape: Reshape
    resize: Resize
    resize_image: _image_pb2.ResizeImage
    resize_to_bucket: _image_pb2.ResizeToBucket
    reverse: Reverse
    sanitize_boxes: _image_pb2.SanitizeBoxes
    scale_and_translate: ScaleAndTranslate
    segment_bounds: SegmentBounds
    select: Select
    shift_targets: ShiftTargets
    slice: Slice
    spec_augment: _audio_pb2.SpecAugment
    split: Split
    squeeze: Squeeze
    stack: Stack
    stateless_random: StatelessRandom
    strided_slice: StridedSlice
    string_join: StringJoin
    string_length: StringLength
    string_split: StringSplit
    substr: Substr
    tile: Tile
    to_dense: ToDense
    to_number: ToNumber
    tokenize: Tokenize
    transpose: Transpose
    trivial_augment: _image_pb2.TrivialAugment
    unary: Unary
    video_info: _video_pb2.VideoInfo
    def __init__(self, name: _Optional[str] = ..., inputs: _Optional[_Iterable[str]] = ..., paths: _Optional[_Iterable[str]] = ..., constant: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., parse_example: _Optional[_Union[ParseExample, _Mapping]] = ..., decode_raw: _Optional[_Union[DecodeRaw, _Mapping]] = ..., cast: _Optional[_Union[Cast, _Mapping]] = ..., reshape: _Optional[_Union[Reshape, _Mapping]] = ..., binary: _Optional[_Union[Binary, _Mapping]] = ..., unary: _Optional[_Union[Unary, _Mapping]] = ..., random_uniform: _Optional[_Union[RandomUniform, _Mapping]] = ..., ensure_shape: _Optional[_Union[EnsureShape, _Mapping]] = ..., decompose: _Optional[_Union[Decompose, _Mapping]] = ..., compose: _Optional[_Union[Compose, _Mapping]] = ..., to_dense: _Optional[_Union[ToDense, _Mapping]] = ..., check: _Optional[_Union[Check, _Mapping]] = ..., branch: _Optional[_Union[Branch, _Mapping]] = ..., measure: _Optional[_Union[Measure, _Mapping]] = ..., expand_dims: _Optional[_Union[ExpandDims, _Mapping]] = ..., squeeze: _Optional[_Union[Squeeze, _Mapping]] = ..., broadcast_to: _Optional[_Union[BroadcastTo, _Mapping]] = ..., tile: _Optional[_Union[Tile, _Mapping]] = ..., transpose: _Optional[_Union[Transpose, _Mapping]] = ..., reverse: _Optional[_Union[Reverse, _Mapping]] = ..., slice: _Optional[_Union[Slice, _Mapping]] = ..., strided_slice: _Optional[_Union[StridedSlice, _Mapping]] = ..., concat: _Optional[_Union[Concat, _Mapping]] = ..., stack: _Optional[_Union[Stack, _Mapping]] = ..., split: _Optional[_Union[Split, _Mapping]] = ..., pad: _Optional[_Union[Pad, _Mapping]] = ..., arange: _Optional[_Union[Arange, _Mapping]] = ..., one_hot: _Optional[_Union[OneHot, _Mapping]] = ..., gather: _Optional[_Union[Gather, _Mapping]] = ..., gather_nd: _Optional[_Union[GatherNd, _Mapping]] = ..., non_zero: _Optional[_Union[NonZero, _Mapping]] = ..., select: _Optional[_Union[Select, _Mapping]] = ..., lookup: _Optional[_Union[Lookup, _Mapping]] = ..., reduce: _Optional[_Union[Reduce, _Mapping]] = ..., cumsum: _Optional[_Union[Cumsum, _Mapping]] = ..., bincount: _Optional[_Union[Bincount, _Mapping]] = ..., string_split: _Optional[_Union[StringSplit, _Mapping]] = ..., to_number: _Optional[_Union[ToNumber, _Mapping]] = ..., substr: _Optional[_Union[Substr, _Mapping]] = ..., string_length: _Optional[_Union[StringLength, _Mapping]] = ..., string_join: _Optional[_Union[StringJoin, _Mapping]] = ..., edit_string: _Optional[_Union[EditString, _Mapping]] = ..., regex: _Optional[_Union[Regex, _Mapping]] = ..., decode_csv: _Optional[_Union[DecodeCsv, _Mapping]] = ..., read_file: _Optional[_Union[ReadFile, _Mapping]] = ..., decode_image: _Optional[_Union[DecodeImage, _Mapping]] = ..., image_shape: _Optional[_Union[ImageShape, _Mapping]] = ..., resize: _Optional[_Union[Resize, _Mapping]] = ..., distorted_box: _Optional[_Union[DistortedBox, _Mapping]] = ..., random_seed: _Optional[_Union[RandomSeed, _Mapping]] = ..., random_key: _Optional[_Union[RandomKey, _Mapping]] = ..., stateless_random: _Optional[_Union[StatelessRandom, _Mapping]] = ..., multinomial: _Optional[_Union[Multinomial, _Mapping]] = ..., resize_image: _Optional[_Union[_image_pb2.ResizeImage, _Mapping]] = ..., center_crop: _Optional[_Union[_image_pb2.CenterCrop, _Mapping]] = ..., random_resized_crop: _Optional[_Union[_image_pb2.RandomResizedCrop, _Mapping]] = ..., pad_and_crop: _Optional[_Union[_image_pb2.PadAndCrop, _Mapping]] = ..., random_flip: _Optional[_Union[_image_pb2.RandomFlip, _Mapping]] = ..., color_jitter: _Optional[_Union[_image_pb2.ColorJitter, _Mapping]] = ..., rand_augment: _Optional[_Union[_image_pb2.RandAugment, _Mapping]] = ..., random_erasing: _Optional[_Union[_image_pb2.RandomErasing, _Mapping]] = ..., mix_images: _Optional[_Union[_image_pb2.MixImages, _Mapping]] = ..., normalize: _Optional[_Union[_image_pb2.Normalize, _Mapping]] = ..., move_channels: _Optional[_Union[_image_pb2.MoveChannels, _Mapping]] = ..., tokenize: _Optional[_Union[Tokenize, _Mapping]] = ..., fit_length: _Optional[_Union[FitLength, _Mapping]] = ..., shift_targets: _Optional[_Union[ShiftTargets, _Mapping]] = ..., call_python: _Optional[_Union[CallPython, _Mapping]] = ..., scale_and_translate: _Optional[_Union[ScaleAndTranslate, _Mapping]] = ..., detokenize: _Optional[_Union[Detokenize, _Mapping]] = ..., chat: _Optional[_Union[Chat, _Mapping]] = ..., segment_bounds: _Optional[_Union[SegmentBounds, _Mapping]] = ..., parse_json: _Optional[_Union[ParseJson, _Mapping]] = ..., hash_string: _Optional[_Union[HashString, _Mapping]] = ..., parse_feature_lists: _Optional[_Union[ParseFeatureLists, _Mapping]] = ..., decode_npy: _Optional[_Union[DecodeNpy, _Mapping]] = ..., decode_mask: _Optional[_Union[DecodeMask, _Mapping]] = ..., mark: _Optional[_Union[_image_pb2.Mark, _Mapping]] = ..., random_resize: _Optional[_Union[_image_pb2.RandomResize, _Mapping]] = ..., pad_image: _Optional[_Union[_image_pb2.PadImage, _Mapping]] = ..., random_zoom_out: _Optional[_Union[_image_pb2.RandomZoomOut, _Mapping]] = ..., random_iou_crop: _Optional[_Union[_image_pb2.RandomIouCrop, _Mapping]] = ..., resize_to_bucket: _Optional[_Union[_image_pb2.ResizeToBucket, _Mapping]] = ..., aspect_bucket: _Optional[_Union[_image_pb2.AspectBucket, _Mapping]] = ..., random_affine: _Optional[_Union[_image_pb2.RandomAffine, _Mapping]] = ..., sanitize_boxes: _Optional[_Union[_image_pb2.SanitizeBoxes, _Mapping]] = ..., convert_targets: _Optional[_Union[_image_pb2.ConvertTargets, _Mapping]] = ..., adjust_image: _Optional[_Union[_image_pb2.AdjustImage, _Mapping]] = ..., gaussian_blur: _Optional[_Union[_image_pb2.GaussianBlur, _Mapping]] = ..., photometric_distort: _Optional[_Union[_image_pb2.PhotometricDistort, _Mapping]] = ..., trivial_augment: _Optional[_Union[_image_pb2.TrivialAugment, _Mapping]] = ..., auto_augment: _Optional[_Union[_image_pb2.AutoAugment, _Mapping]] = ..., aug_mix: _Optional[_Union[_image_pb2.AugMix, _Mapping]] = ..., decode_audio: _Optional[_Union[_audio_pb2.DecodeAudio, _Mapping]] = ..., audio_info: _Optional[_Union[_audio_pb2.AudioInfo, _Mapping]] = ..., resample_audio: _Optional[_Union[_audio_pb2.ResampleAudio, _Mapping]] = ..., mel_spectrogram: _Optional[_Union[_audio_pb2.MelSpectrogram, _Mapping]] = ..., spec_augment: _Optional[_Union[_audio_pb2.SpecAugment, _Mapping]] = ..., audio_gain: _Optional[_Union[_audio_pb2.AudioGain, _Mapping]] = ..., audio_speed: _Optional[_Union[_audio_pb2.AudioSpeed, _Mapping]] = ..., decode_video: _Optional[_Union[_video_pb2.DecodeVideo, _Mapping]] = ..., video_info: _Optional[_Union[_video_pb2.VideoInfo, _Mapping]] = ...) -> None: ...

class StridedSlice(_message.Message):
    __slots__ = ["begin_mask", "ellipsis_mask", "end_mask", "new_axis_mask", "shrink_axis_mask"]
    BEGIN_MASK_FIELD_NUMBER: _ClassVar[int]
    ELLIPSIS_MASK_FIELD_NUMBER: _ClassVar[int]
    END_MASK_FIELD_NUMBER: _ClassVar[int]
    NEW_AXIS_MASK_FIELD_NUMBER: _ClassVar[int]
    SHRINK_AXIS_MASK_FIELD_NUMBER: _ClassVar[int]
    begin_mask: int
    ellipsis_mask: int
    end_mask: int
    new_axis_mask: int
    shrink_axis_mask: int
    def __init__(self, begin_mask: _Optional[int] = ..., end_mask: _Optional[int] = ..., ellipsis_mask: _Optional[int] = ..., new_axis_mask: _Optional[int] = ..., shrink_axis_mask: _Optional[int] = ...) -> None: ...

class StringJoin(_message.Message):
    __slots__ = ["separator"]
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    separator: bytes
    def __init__(self, separator: _Optional[bytes] = ...) -> None: ...

class StringLength(_message.Message):
    __slots__ = ["characters"]
    CHARACTERS_FIELD_NUMBER: _ClassVar[int]
    characters: bool
    def __init__(self, characters: bool = ...) -> None: ...

class StringSplit(_message.Message):
    __slots__ = ["max_splits", "sparse"]
    MAX_SPLITS_FIELD_NUMBER: _ClassVar[int]
    SPARSE_FIELD_NUMBER: _ClassVar[int]
    max_splits: int
    sparse: bool
    def __init__(self, max_splits: _Optional[int] = ..., sparse: bool = ...) -> None: ...

class Substr(_message.Message):
    __slots__ = ["characters"]
    CHARACTERS_FIELD_NUMBER: _ClassVar[int]
    characters: bool
    def __init__(self, characters: bool = ...) -> None: ...

class Tile(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ToDense(_message.Message):
    __slots__ = ["any_order"]
    ANY_ORDER_FIELD_NUMBER: _ClassVar[int]
    any_order: bool
    def __init__(self, any_order: bool = ...) -> None: ...

class ToNumber(_message.Message):
    __slots__ = ["dtype"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.DType
    def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...

class Tokenize(_message.Message):
    __slots__ = ["add_bos", "add_eos", "bos_token", "eos_token", "model"]
    ADD_BOS_FIELD_NUMBER: _ClassVar[int]
    ADD_EOS_FIELD_NUMBER: _ClassVar[int]
    BOS_TOKEN_FIELD_NUMBER: _ClassVar[int]
    EOS_TOKEN_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    add_bos: bool
    add_eos: bool
    bos_token: str
    eos_token: str
    model: str
    def __init__(self, model: _Optional[str] = ..., add_bos: bool = ..., add_eos: bool = ..., bos_token: _Optional[str] = ..., eos_token: _Optional[str] = ...) -> None: ...

class Transpose(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Unary(_message.Message):
    __slots__ = ["op"]
    class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ABS: Unary.Op
    CEIL: Unary.Op
    COS: Unary.Op
    EXP: Unary.Op
    FLOOR: Unary.Op
    IS_FINITE: Unary.Op
    IS_INF: Unary.Op
    IS_NAN: Unary.Op
    LOG: Unary.Op
    LOG1P: Unary.Op
    LOGICAL_NOT: Unary.Op
    NEGATE: Unary.Op
    OP_FIELD_NUMBER: _ClassVar[int]
    OP_UNSPECIFIED: Unary.Op
    RECIPROCAL: Unary.Op
    ROUND: Unary.Op
    RSQRT: Unary.Op
    SIGMOID: Unary.Op
    SIGN: Unary.Op
    SIN: Unary.Op
    SQRT: Unary.Op
    SQUARE: Unary.Op
    TANH: Unary.Op
    op: Unary.Op
    def __init__(self, op: _Optional[_Union[Unary.Op, str]] = ...) -> None: ...
