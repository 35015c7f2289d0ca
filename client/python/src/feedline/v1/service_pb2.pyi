from feedline.v1 import pipeline_pb2 as _pipeline_pb2
from feedline.v1 import annotations_pb2 as _annotations_pb2
from feedline.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class BatchHeader(_message.Message):
    __slots__ = ["cursor", "cursor_pieces", "epoch", "index", "index_in_epoch", "lane", "on_data_socket", "parts"]
    class Part(_message.Message):
        __slots__ = ["lent_offset", "lent_size", "narrowed", "padding", "shape", "size"]
        LENT_OFFSET_FIELD_NUMBER: _ClassVar[int]
        LENT_SIZE_FIELD_NUMBER: _ClassVar[int]
        NARROWED_FIELD_NUMBER: _ClassVar[int]
        PADDING_FIELD_NUMBER: _ClassVar[int]
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        SIZE_FIELD_NUMBER: _ClassVar[int]
        lent_offset: int
        lent_size: int
        narrowed: _tensor_pb2.DType
        padding: bytes
        shape: _containers.RepeatedScalarFieldContainer[int]
        size: int
        def __init__(self, shape: _Optional[_Iterable[int]] = ..., size: _Optional[int] = ..., lent_size: _Optional[int] = ..., lent_offset: _Optional[int] = ..., narrowed: _Optional[_Union[_tensor_pb2.DType, str]] = ..., padding: _Optional[bytes] = ...) -> None: ...
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    CURSOR_PIECES_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    INDEX_IN_EPOCH_FIELD_NUMBER: _ClassVar[int]
    LANE_FIELD_NUMBER: _ClassVar[int]
    ON_DATA_SOCKET_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    cursor: bytes
    cursor_pieces: _containers.RepeatedScalarFieldContainer[bytes]
    epoch: int
    index: int
    index_in_epoch: int
    lane: int
    on_data_socket: bool
    parts: _containers.RepeatedCompositeFieldContainer[BatchHeader.Part]
    def __init__(self, lane: _Optional[int] = ..., index: _Optional[int] = ..., epoch: _Optional[int] = ..., cursor: _Optional[bytes] = ..., parts: _Optional[_Iterable[_Union[BatchHeader.Part, _Mapping]]] = ..., index_in_epoch: _Optional[int] = ..., on_data_socket: bool = ..., cursor_pieces: _Optional[_Iterable[bytes]] = ...) -> None: ...

class ChoiceReport(_message.Message):
    __slots__ = ["inputs", "node", "switches", "winner"]
    class Input(_message.Message):
        __slots__ = ["error", "experiments", "name", "p90_seconds"]
        ERROR_FIELD_NUMBER: _ClassVar[int]
        EXPERIMENTS_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        P90_SECONDS_FIELD_NUMBER: _ClassVar[int]
        error: str
        experiments: int
        name: str
        p90_seconds: float
        def __init__(self, name: _Optional[str] = ..., experiments: _Optional[int] = ..., p90_seconds: _Optional[float] = ..., error: _Optional[str] = ...) -> None: ...
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    SWITCHES_FIELD_NUMBER: _ClassVar[int]
    WINNER_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.RepeatedCompositeFieldContainer[ChoiceReport.Input]
    node: str
    switches: int
    winner: int
    def __init__(self, node: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[ChoiceReport.Input, _Mapping]]] = ..., winner: _Optional[int] = ..., switches: _Optional[int] = ...) -> None: ...

class DaemonStatus(_message.Message):
    __slots__ = ["draining", "memory_bytes", "streams", "threads", "version"]
    class OpenStream(_message.Message):
        __slots__ = ["bottleneck", "dataset", "element_spec", "peer", "report", "stream_id", "token"]
        BOTTLENECK_FIELD_NUMBER: _ClassVar[int]
        DATASET_FIELD_NUMBER: _ClassVar[int]
        ELEMENT_SPEC_FIELD_NUMBER: _ClassVar[int]
        PEER_FIELD_NUMBER: _ClassVar[int]
        REPORT_FIELD_NUMBER: _ClassVar[int]
        STREAM_ID_FIELD_NUMBER: _ClassVar[int]
        TOKEN_FIELD_NUMBER: _ClassVar[int]
        bottleneck: str
        dataset: str
        element_spec: _tensor_pb2.ElementSpec
        peer: str
        report: StreamReport
        stream_id: int
        token: str
        def __init__(self, stream_id: _Optional[int] = ..., peer: _Optional[str] = ..., element_spec: _Optional[_Union[_tensor_pb2.ElementSpec, _Mapping]] = ..., report: _Optional[_Union[StreamReport, _Mapping]] = ..., token: _Optional[str] = ..., dataset: _Optional[str] = ..., bottleneck: _Optional[str] = ...) -> None: ...
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    STREAMS_FIELD_NUMBER: _ClassVar[int]
    THREADS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    draining: bool
    memory_bytes: int
    streams: _containers.RepeatedCompositeFieldContainer[DaemonStatus.OpenStream]
    threads: int
    version: str
    def __init__(self, version: _Optional[str] = ..., threads: _Optional[int] = ..., memory_bytes: _Optional[int] = ..., draining: bool = ..., streams: _Optional[_Iterable[_Union[DaemonStatus.OpenStream, _Mapping]]] = ...) -> None: ...

class DescribeRequest(_message.Message):
    __slots__ = ["pipeline", "stream_id"]
    PIPELINE_FIELD_NUMBER: _ClassVar[int]
    STREAM_ID_FIELD_NUMBER: _ClassVar[int]
    pipeline: _pipeline_pb2.Pipeline
    stream_id: int
    def __init__(self, pipeline: _Optional[_Union[_pipeline_pb2.Pipeline, _Mapping]] = ..., stream_id: _Optional[int] = ...) -> None: ...

class Description(_message.Message):
    __slots__ = ["cardinality", "element_spec", "execution", "option_names", "options", "plan", "rewrites", "tokenizers"]
    CARDINALITY_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_SPEC_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    OPTION_NAMES_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    REWRITES_FIELD_NUMBER: _ClassVar[int]
    TOKENIZERS_FIELD_NUMBER: _ClassVar[int]
    cardinality: int
    element_spec: _tensor_pb2.ElementSpec
    execution: Execution
    option_names: _containers.RepeatedScalarFieldContainer[str]
    options: _containers.RepeatedCompositeFieldContainer[OptionFate]
    plan: _containers.RepeatedCompositeFieldContainer[PlanNode]
    rewrites: _containers.RepeatedScalarFieldContainer[str]
    tokenizers: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, element_spec: _Optional[_Union[_tensor_pb2.ElementSpec, _Mapping]] = ..., cardinality: _Optional[int] = ..., plan: _Optional[_Iterable[_Union[PlanNode, _Mapping]]] = ..., rewrites: _Optional[_Iterable[str]] = ..., options: _Optional[_Iterable[_Union[OptionFate, _Mapping]]] = ..., execution: _Optional[_Union[Execution, _Mapping]] = ..., option_names: _Optional[_Iterable[str]] = ..., tokenizers: _Optional[_Iterable[str]] = ...) -> None: ...

class Envelope(_message.Message):
    __slots__ = ["batches", "header", "receipt", "report"]
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    batches: _containers.RepeatedCompositeFieldContainer[BatchHeader]
    header: StreamHeader
    receipt: int
    report: StreamReport
    def __init__(self, header: _Optional[_Union[StreamHeader, _Mapping]] = ..., batches: _Optional[_Iterable[_Union[BatchHeader, _Mapping]]] = ..., report: _Optional[_Union[StreamReport, _Mapping]] = ..., receipt: _Optional[int] = ...) -> None: ...

class Execution(_message.Message):
    __slots__ = ["auto_parallel", "auto_prefetch", "deterministic", "fixed_length", "never_ends", "parallel_calls", "prefetch", "rank_slicing", "read_ahead_bytes", "repeated_work", "resume_cost", "threads"]
    AUTO_PARALLEL_FIELD_NUMBER: _ClassVar[int]
    AUTO_PREFETCH_FIELD_NUMBER: _ClassVar[int]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    FIXED_LENGTH_FIELD_NUMBER: _ClassVar[int]
    NEVER_ENDS_FIELD_NUMBER: _ClassVar[int]
    PARALLEL_CALLS_FIELD_NUMBER: _ClassVar[int]
    PREFETCH_FIELD_NUMBER: _ClassVar[int]
    RANK_SLICING_FIELD_NUMBER: _ClassVar[int]
    READ_AHEAD_BYTES_FIELD_NUMBER: _ClassVar[int]
    REPEATED_WORK_FIELD_NUMBER: _ClassVar[int]
    RESUME_COST_FIELD_NUMBER: _ClassVar[int]
    THREADS_FIELD_NUMBER: _ClassVar[int]
    auto_parallel: bool
    auto_prefetch: bool
    deterministic: bool
    fixed_length: bool
    never_ends: bool
    parallel_calls: int
    prefetch: int
    rank_slicing: str
    read_ahead_bytes: int
    repeated_work: str
    resume_cost: str
    threads: int
    def __init__(self, deterministic: bool = ..., threads: _Optional[int] = ..., parallel_calls: _Optional[int] = ..., auto_parallel: bool = ..., prefetch: _Optional[int] = ..., auto_prefetch: bool = ..., read_ahead_bytes: _Optional[int] = ..., rank_slicing: _Optional[str] = ..., resume_cost: _Optional[str] = ..., fixed_length: bool = ..., never_ends: bool = ..., repeated_work: _Optional[str] = ...) -> None: ...

class FetchRequest(_message.Message):
    __slots__ = ["indices", "open"]
    INDICES_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    indices: _containers.RepeatedScalarFieldContainer[int]
    open: StreamRequest
    def __init__(self, open: _Optional[_Union[StreamRequest, _Mapping]] = ..., indices: _Optional[_Iterable[int]] = ...) -> None: ...

class LaneCursors(_message.Message):
    __slots__ = ["lanes", "next_index", "side_by_side_version"]
    LANES_FIELD_NUMBER: _ClassVar[int]
    NEXT_INDEX_FIELD_NUMBER: _ClassVar[int]
    SIDE_BY_SIDE_VERSION_FIELD_NUMBER: _ClassVar[int]
    lanes: _containers.RepeatedScalarFieldContainer[bytes]
    next_index: int
    side_by_side_version: int
    def __init__(self, lanes: _Optional[_Iterable[bytes]] = ..., side_by_side_version: _Optional[int] = ..., next_index: _Optional[int] = ...) -> None: ...

class MixReport(_message.Message):
    __slots__ = ["details", "elements", "node", "passes", "share", "size", "source"]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    ELEMENTS_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    PASSES_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    details: str
    elements: int
    node: str
    passes: int
    share: float
    size: int
    source: str
    def __init__(self, node: _Optional[str] = ..., source: _Optional[str] = ..., details: _Optional[str] = ..., elements: _Optional[int] = ..., size: _Optional[int] = ..., share: _Optional[float] = ..., passes: _Optional[int] = ...) -> None: ...

class NodeReport(_message.Message):
    __slots__ = ["damage", "name", "rows_evaluated", "rows_replaced", "rows_skipped", "seconds"]
    DAMAGE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ROWS_EVALUATED_FIELD_NUMBER: _ClassVar[int]
    ROWS_REPLACED_FIELD_NUMBER: _ClassVar[int]
    ROWS_SKIPPED_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    damage: _containers.RepeatedScalarFieldContainer[str]
    name: str
    rows_evaluated: int
    rows_replaced: int
    rows_skipped: int
    seconds: float
    def __init__(self, name: _Optional[str] = ..., rows_evaluated: _Optional[int] = ..., seconds: _Optional[float] = ..., rows_skipped: _Optional[int] = ..., rows_replaced: _Optional[int] = ..., damage: _Optional[_Iterable[str]] = ...) -> None: ...

class OptionFate(_message.Message):
    __slots__ = ["explanation", "fate", "field", "value"]
    class Fate(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    APPLIED: OptionFate.Fate
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    FATE_FIELD_NUMBER: _ClassVar[int]
    FATE_UNSPECIFIED: OptionFate.Fate
    FIELD_FIELD_NUMBER: _ClassVar[int]
    NOT_APPLICABLE: OptionFate.Fate
    UNKNOWN_FIELD: OptionFate.Fate
    VALUE_FIELD_NUMBER: _ClassVar[int]
    explanation: str
    fate: OptionFate.Fate
    field: str
    value: str
    def __init__(self, field: _Optional[str] = ..., value: _Optional[str] = ..., fate: _Optional[_Union[OptionFate.Fate, str]] = ..., explanation: _Optional[str] = ...) -> None: ...

class Origins(_message.Message):
    __slots__ = ["origins"]
    class Origin(_message.Message):
        __slots__ = ["path", "row", "source"]
        PATH_FIELD_NUMBER: _ClassVar[int]
        ROW_FIELD_NUMBER: _ClassVar[int]
        SOURCE_FIELD_NUMBER: _ClassVar[int]
        path: bytes
        row: int
        source: str
        def __init__(self, source: _Optional[str] = ..., path: _Optional[bytes] = ..., row: _Optional[int] = ...) -> None: ...
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    origins: _containers.RepeatedCompositeFieldContainer[Origins.Origin]
    def __init__(self, origins: _Optional[_Iterable[_Union[Origins.Origin, _Mapping]]] = ...) -> None: ...

class PlanNode(_message.Message):
    __slots__ = ["cardinality", "classes", "details", "element_spec", "inputs", "name", "op"]
    CARDINALITY_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_SPEC_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    cardinality: int
    classes: _containers.RepeatedScalarFieldContainer[bytes]
    details: str
    element_spec: _tensor_pb2.ElementSpec
    inputs: _containers.RepeatedScalarFieldContainer[int]
    name: str
    op: str
    def __init__(self, name: _Optional[str] = ..., op: _Optional[str] = ..., details: _Optional[str] = ..., inputs: _Optional[_Iterable[int]] = ..., element_spec: _Optional[_Union[_tensor_pb2.ElementSpec, _Mapping]] = ..., cardinality: _Optional[int] = ..., classes: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Rendezvous(_message.Message):
    __slots__ = ["answer", "greeting", "name", "wants_response_socket"]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    GREETING_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    WANTS_RESPONSE_SOCKET_FIELD_NUMBER: _ClassVar[int]
    answer: bytes
    greeting: bytes
    name: bytes
    wants_response_socket: bool
    def __init__(self, name: _Optional[bytes] = ..., greeting: _Optional[bytes] = ..., answer: _Optional[bytes] = ..., wants_response_socket: bool = ...) -> None: ...

class StatusRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class StreamHeader(_message.Message):
    __slots__ = ["changes", "consumed_ahead", "content_fingerprint", "cursor", "data_fingerprint", "data_socket_ticket", "description", "ignores_seed", "next_index", "seed", "shared_memory_bytes", "spec_fingerprint", "stream_id"]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    CONSUMED_AHEAD_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    DATA_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    DATA_SOCKET_TICKET_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    IGNORES_SEED_FIELD_NUMBER: _ClassVar[int]
    NEXT_INDEX_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SHARED_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    SPEC_FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    STREAM_ID_FIELD_NUMBER: _ClassVar[int]
    changes: _containers.RepeatedScalarFieldContainer[str]
    consumed_ahead: _containers.RepeatedScalarFieldContainer[int]
    content_fingerprint: int
    cursor: bytes
    data_fingerprint: int
    data_socket_ticket: bytes
    description: Description
    ignores_seed: bool
    next_index: int
    seed: int
    shared_memory_bytes: int
    spec_fingerprint: int
    stream_id: int
    def __init__(self, stream_id: _Optional[int] = ..., description: _Optional[_Union[Description, _Mapping]] = ..., cursor: _Optional[bytes] = ..., seed: _Optional[int] = ..., next_index: _Optional[int] = ..., consumed_ahead: _Optional[_Iterable[int]] = ..., data_fingerprint: _Optional[int] = ..., shared_memory_bytes: _Optional[int] = ..., content_fingerprint: _Optional[int] = ..., spec_fingerprint: _Optional[int] = ..., ignores_seed: bool = ..., data_socket_ticket: _Optional[bytes] = ..., changes: _Optional[_Iterable[str]] = ...) -> None: ...

class StreamReport(_message.Message):
    __slots__ = ["batches_ahead", "batches_sent", "batches_shared", "bytes_copied", "bytes_lent", "bytes_on_data_socket", "bytes_sent", "choices", "empty_seconds", "memory_bytes", "mixes", "nodes", "order_seconds", "packing_seconds", "parallel_calls", "peak_memory_bytes", "peak_threads", "prefetch_bytes", "progress", "seconds", "storage_seconds", "writer_seconds"]
    BATCHES_AHEAD_FIELD_NUMBER: _ClassVar[int]
    BATCHES_SENT_FIELD_NUMBER: _ClassVar[int]
    BATCHES_SHARED_FIELD_NUMBER: _ClassVar[int]
    BYTES_COPIED_FIELD_NUMBER: _ClassVar[int]
    BYTES_LENT_FIELD_NUMBER: _ClassVar[int]
    BYTES_ON_DATA_SOCKET_FIELD_NUMBER: _ClassVar[int]
    BYTES_SENT_FIELD_NUMBER: _ClassVar[int]
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    EMPTY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    MIXES_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    ORDER_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PACKING_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PARALLEL_CALLS_FIELD_NUMBER: _ClassVar[int]
    PEAK_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    PEAK_THREADS_FIELD_NUMBER: _ClassVar[int]
    PREFETCH_BYTES_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    STORAGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    WRITER_SECONDS_FIELD_NUMBER: _ClassVar[int]
    batches_ahead: int
    batches_sent: int
    batches_shared: int
    bytes_copied: int
    bytes_lent: int
    bytes_on_data_socket: int
    bytes_sent: int
    choices: _containers.RepeatedCompositeFieldContainer[ChoiceReport]
    empty_seconds: float
    memory_bytes: int
    mixes: _containers.RepeatedCompositeFieldContainer[MixReport]
    nodes: _containers.RepeatedCompositeFieldContainer[NodeReport]
    order_seconds: float
    packing_seconds: float
    parallel_calls: int
    peak_memory_bytes: int
    peak_threads: int
    prefetch_bytes: int
    progress: str
    seconds: float
    storage_seconds: float
    writer_seconds: float
    def __init__(self, batches_sent: _Optional[int] = ..., batches_ahead: _Optional[int] = ..., memory_bytes: _Optional[int] = ..., peak_memory_bytes: _Optional[int] = ..., peak_threads: _Optional[int] = ..., nodes: _Optional[_Iterable[_Union[NodeReport, _Mapping]]] = ..., choices: _Optional[_Iterable[_Union[ChoiceReport, _Mapping]]] = ..., batches_shared: _Optional[int] = ..., bytes_sent: _Optional[int] = ..., bytes_lent: _Optional[int] = ..., bytes_copied: _Optional[int] = ..., bytes_on_data_socket: _Optional[int] = ..., seconds: _Optional[float] = ..., empty_seconds: _Optional[float] = ..., order_seconds: _Optional[float] = ..., storage_seconds: _Optional[float] = ..., packing_seconds: _Optional[float] = ..., writer_seconds: _Optional[float] = ..., parallel_calls: _Optional[int] = ..., prefetch_bytes: _Optional[int] = ..., progress: _Optional[str] = ..., mixes: _Optional[_Iterable[_Union[MixReport, _Mapping]]] = ...) -> None: ...

class StreamRequest(_message.Message):
    __slots__ = ["accepts_compact_parts", "accepts_cursor_pieces", "allow_changes", "cursor", "epochs", "first_epoch", "first_step", "lane", "offset", "origins_only", "pipeline", "rank", "refuses_empty_slices", "rendezvous", "seed", "sizes_only", "stride", "wants_data_socket", "world_size"]
    ACCEPTS_COMPACT_PARTS_FIELD_NUMBER: _ClassVar[int]
    ACCEPTS_CURSOR_PIECES_FIELD_NUMBER: _ClassVar[int]
    ALLOW_CHANGES_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    EPOCHS_FIELD_NUMBER: _ClassVar[int]
    FIRST_EPOCH_FIELD_NUMBER: _ClassVar[int]
    FIRST_STEP_FIELD_NUMBER: _ClassVar[int]
    LANE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    ORIGINS_ONLY_FIELD_NUMBER: _ClassVar[int]
    PIPELINE_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    REFUSES_EMPTY_SLICES_FIELD_NUMBER: _ClassVar[int]
    RENDEZVOUS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SIZES_ONLY_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    WANTS_DATA_SOCKET_FIELD_NUMBER: _ClassVar[int]
    WORLD_SIZE_FIELD_NUMBER: _ClassVar[int]
    accepts_compact_parts: bool
    accepts_cursor_pieces: bool
    allow_changes: bool
    cursor: bytes
    epochs: int
    first_epoch: int
    first_step: int
    lane: int
    offset: int
    origins_only: bool
    pipeline: _pipeline_pb2.Pipeline
    rank: int
    refuses_empty_slices: bool
    rendezvous: Rendezvous
    seed: int
    sizes_only: bool
    stride: int
    wants_data_socket: bool
    world_size: int
    def __init__(self, pipeline: _Optional[_Union[_pipeline_pb2.Pipeline, _Mapping]] = ..., epochs: _Optional[int] = ..., cursor: _Optional[bytes] = ..., rank: _Optional[int] = ..., world_size: _Optional[int] = ..., stride: _Optional[int] = ..., offset: _Optional[int] = ..., seed: _Optional[int] = ..., lane: _Optional[int] = ..., accepts_compact_parts: bool = ..., rendezvous: _Optional[_Union[Rendezvous, _Mapping]] = ..., first_epoch: _Optional[int] = ..., allow_changes: bool = ..., sizes_only: bool = ..., refuses_empty_slices: bool = ..., wants_data_socket: bool = ..., first_step: _Optional[int] = ..., origins_only: bool = ..., accepts_cursor_pieces: bool = ...) -> None: ...

class StreamResponse(_message.Message):
    __slots__ = ["envelope", "payload"]
    ENVELOPE_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    envelope: Envelope
    payload: bytes
    def __init__(self, envelope: _Optional[_Union[Envelope, _Mapping]] = ..., payload: _Optional[bytes] = ...) -> None: ...
