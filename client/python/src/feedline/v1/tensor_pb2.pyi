from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

BFLOAT16: DType
BOOL: DType
DESCRIPTOR: _descriptor.FileDescriptor
DTYPE_UNSPECIFIED: DType
FLOAT16: DType
FLOAT32: DType
FLOAT64: DType
INT16: DType
INT32: DType
INT64: DType
INT8: DType
RAGGED_TENSOR: TensorClass
SPARSE_TENSOR: TensorClass
STRING: DType
TENSOR: TensorClass
UINT16: DType
UINT32: DType
UINT64: DType
UINT8: DType

class ElementSpec(_message.Message):
    __slots__ = ["leaves", "structure"]
    LEAVES_FIELD_NUMBER: _ClassVar[int]
    STRUCTURE_FIELD_NUMBER: _ClassVar[int]
    leaves: _containers.RepeatedCompositeFieldContainer[LeafSpec]
    structure: Structure
    def __init__(self, structure: _Optional[_Union[Structure, _Mapping]] = ..., leaves: _Optional[_Iterable[_Union[LeafSpec, _Mapping]]] = ...) -> None: ...

class Leaf(_message.Message):
    __slots__ = ["dense", "ragged", "sparse"]
    DENSE_FIELD_NUMBER: _ClassVar[int]
    RAGGED_FIELD_NUMBER: _ClassVar[int]
    SPARSE_FIELD_NUMBER: _ClassVar[int]
    dense: Tensor
    ragged: RaggedTensor
    sparse: SparseTensor
    def __init__(self, dense: _Optional[_Union[Tensor, _Mapping]] = ..., sparse: _Optional[_Union[SparseTensor, _Mapping]] = ..., ragged: _Optional[_Union[RaggedTensor, _Mapping]] = ...) -> None: ...

class LeafSpec(_message.Message):
    __slots__ = ["dtype", "ragged_rank", "role", "row_splits_dtype", "shape", "tensor_class", "window"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    RAGGED_RANK_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    ROW_SPLITS_DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    TENSOR_CLASS_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    dtype: DType
    ragged_rank: int
    role: TensorRole.Kind
    row_splits_dtype: DType
    shape: Shape
    tensor_class: TensorClass
    window: bool
    def __init__(self, tensor_class: _Optional[_Union[TensorClass, str]] = ..., dtype: _Optional[_Union[DType, str]] = ..., shape: _Optional[_Union[Shape, _Mapping]] = ..., ragged_rank: _Optional[int] = ..., row_splits_dtype: _Optional[_Union[DType, str]] = ..., window: bool = ..., role: _Optional[_Union[TensorRole.Kind, str]] = ...) -> None: ...

class RaggedTensor(_message.Message):
    __slots__ = ["flat_values", "row_splits"]
    FLAT_VALUES_FIELD_NUMBER: _ClassVar[int]
    ROW_SPLITS_FIELD_NUMBER: _ClassVar[int]
    flat_values: Tensor
    row_splits: _containers.RepeatedCompositeFieldContainer[Tensor]
    def __init__(self, flat_values: _Optional[_Union[Tensor, _Mapping]] = ..., row_splits: _Optional[_Iterable[_Union[Tensor, _Mapping]]] = ...) -> None: ...

class Shape(_message.Message):
    __slots__ = ["dims", "unknown_rank"]
    DIMS_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_RANK_FIELD_NUMBER: _ClassVar[int]
    dims: _containers.RepeatedScalarFieldContainer[int]
    unknown_rank: bool
    def __init__(self, dims: _Optional[_Iterable[int]] = ..., unknown_rank: bool = ...) -> None: ...

class SparseTensor(_message.Message):
    __slots__ = ["dense_shape", "indices", "values"]
    DENSE_SHAPE_FIELD_NUMBER: _ClassVar[int]
    INDICES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    dense_shape: _containers.RepeatedScalarFieldContainer[int]
    indices: Tensor
    values: Tensor
    def __init__(self, indices: _Optional[_Union[Tensor, _Mapping]] = ..., values: _Optional[_Union[Tensor, _Mapping]] = ..., dense_shape: _Optional[_Iterable[int]] = ...) -> None: ...

class Structure(_message.Message):
    __slots__ = ["items", "keys", "kind", "type_name"]
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    DICT: Structure.Kind
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    LEAF: Structure.Kind
    NAMED_TUPLE: Structure.Kind
    TUPLE: Structure.Kind
    TYPE_NAME_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[Structure]
    keys: _containers.RepeatedScalarFieldContainer[str]
    kind: Structure.Kind
    type_name: str
    def __init__(self, kind: _Optional[_Union[Structure.Kind, str]] = ..., items: _Optional[_Iterable[_Union[Structure, _Mapping]]] = ..., keys: _Optional[_Iterable[str]] = ..., type_name: _Optional[str] = ...) -> None: ...

class Tensor(_message.Message):
    __slots__ = ["content", "dtype", "floats", "ints", "shape", "strings"]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    FLOATS_FIELD_NUMBER: _ClassVar[int]
    INTS_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    STRINGS_FIELD_NUMBER: _ClassVar[int]
    content: bytes
    dtype: DType
    floats: _containers.RepeatedScalarFieldContainer[float]
    ints: _containers.RepeatedScalarFieldContainer[int]
    shape: _containers.RepeatedScalarFieldContainer[int]
    strings: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, dtype: _Optional[_Union[DType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., content: _Optional[bytes] = ..., ints: _Optional[_Iterable[int]] = ..., floats: _Optional[_Iterable[float]] = ..., strings: _Optional[_Iterable[bytes]] = ...) -> None: ...

class TensorRole(_message.Message):
    __slots__ = []
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BOXES: TensorRole.Kind
    CLIP: TensorRole.Kind
    KEYPOINTS: TensorRole.Kind
    LABELS: TensorRole.Kind
    MASK: TensorRole.Kind
    NONE: TensorRole.Kind
    def __init__(self) -> None: ...

class DType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class TensorClass(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
