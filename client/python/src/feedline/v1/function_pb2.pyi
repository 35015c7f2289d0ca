from feedline.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Binary(_message.Message):
    __slots__ = ["op"]
    class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ADD: Binary.Op
    DIVIDE: Binary.Op
    EQUAL: Binary.Op
    FLOOR_DIVIDE: Binary.Op
    GREATER: Binary.Op
    GREATER_EQUAL: Binary.Op
    LESS: Binary.Op
    LESS_EQUAL: Binary.Op
    LOGICAL_AND: Binary.Op
    LOGICAL_OR: Binary.Op
    MAXIMUM: Binary.Op
    MINIMUM: Binary.Op
    MODULO: Binary.Op
    MULTIPLY: Binary.Op
    NOT_EQUAL: Binary.Op
    OP_FIELD_NUMBER: _ClassVar[int]
    OP_UNSPECIFIED: Binary.Op
    SUBTRACT: Binary.Op
    op: Binary.Op
    def __init__(self, op: _Optional[_Union[Binary.Op, str]] = ...) -> None: ...

class Cast(_message.Message):
    __slots__ = ["dtype"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.DType
    def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...

class DecodeRaw(_message.Message):
    __slots__ = ["big_endian", "dtype", "fixed_length"]
    BIG_ENDIAN_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    FIXED_LENGTH_FIELD_NUMBER: _ClassVar[int]
    big_endian: bool
    dtype: _tensor_pb2.DType
    fixed_length: int
    def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., big_endian: bool = ..., fixed_length: _Optional[int] = ...) -> None: ...

class Function(_message.Message):
    __slots__ = ["outputs", "parameters", "steps", "structure"]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    parameters: _containers.RepeatedScalarFieldContainer[str]
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    structure: _tensor_pb2.Structure
    def __init__(self, parameters: _Optional[_Iterable[str]] = ..., steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., outputs: _Optional[_Iterable[str]] = ..., structure: _Optional[_Union[_tensor_pb2.Structure, _Mapping]] = ...) -> None: ...

class ParseExample(_message.Message):
    __slots__ = ["features"]
    class Feature(_message.Message):
        __slots__ = ["default_value", "dtype", "key", "kind", "row_splits_dtype", "shape"]
        class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = []
        DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
        DTYPE_FIELD_NUMBER: _ClassVar[int]
        FIXED_LEN: ParseExample.Feature.Kind
        KEY_FIELD_NUMBER: _ClassVar[int]
        KIND_FIELD_NUMBER: _ClassVar[int]
        RAGGED: ParseExample.Feature.Kind
        ROW_SPLITS_DTYPE_FIELD_NUMBER: _ClassVar[int]
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        VAR_LEN: ParseExample.Feature.Kind
        default_value: _tensor_pb2.Tensor
        dtype: _tensor_pb2.DType
        key: str
        kind: ParseExample.Feature.Kind
        row_splits_dtype: _tensor_pb2.DType
        shape: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, key: _Optional[str] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., kind: _Optional[_Union[ParseExample.Feature.Kind, str]] = ..., shape: _Optional[_Iterable[int]] = ..., default_value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., row_splits_dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedCompositeFieldContainer[ParseExample.Feature]
    def __init__(self, features: _Optional[_Iterable[_Union[ParseExample.Feature, _Mapping]]] = ...) -> None: ...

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

class Reshape(_message.Message):
    __slots__ = ["shape"]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, shape: _Optional[_Iterable[int]] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ["binary", "cast", "constant", "decode_raw", "inputs", "name", "parse_example", "random_uniform", "reshape", "unary"]
    BINARY_FIELD_NUMBER: _ClassVar[int]
    CAST_FIELD_NUMBER: _ClassVar[int]
    CONSTANT_FIELD_NUMBER: _ClassVar[int]
    DECODE_RAW_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PARSE_EXAMPLE_FIELD_NUMBER: _ClassVar[int]
    RANDOM_UNIFORM_FIELD_NUMBER: _ClassVar[int]
    RESHAPE_FIELD_NUMBER: _ClassVar[int]
    UNARY_FIELD_NUMBER: _ClassVar[int]
    binary: Binary
    cast: Cast
    constant: _tensor_pb2.Tensor
    decode_raw: DecodeRaw
    inputs: _containers.RepeatedScalarFieldContainer[str]
    name: str
    parse_example: ParseExample
    random_uniform: RandomUniform
    reshape: Reshape
    unary: Unary
    def __init__(self, name: _Optional[str] = ..., inputs: _Optional[_Iterable[str]] = ..., constant: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., parse_example: _Optional[_Union[ParseExample, _Mapping]] = ..., decode_raw: _Optional[_Union[DecodeRaw, _Mapping]] = ..., cast: _Optional[_Union[Cast, _Mapping]] = ..., reshape: _Optional[_Union[Reshape, _Mapping]] = ..., binary: _Optional[_Union[Binary, _Mapping]] = ..., unary: _Optional[_Union[Unary, _Mapping]] = ..., random_uniform: _Optional[_Union[RandomUniform, _Mapping]] = ...) -> None: ...

class Unary(_message.Message):
    __slots__ = ["op"]
    class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ABS: Unary.Op
    LOGICAL_NOT: Unary.Op
    NEGATE: Unary.Op
    OP_FIELD_NUMBER: _ClassVar[int]
    OP_UNSPECIFIED: Unary.Op
    op: Unary.Op
    def __init__(self, op: _Optional[_Union[Unary.Op, str]] = ...) -> None: ...
