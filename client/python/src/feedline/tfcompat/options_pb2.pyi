from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AutotuneOptions(_message.Message):
    __slots__ = ["autotune_algorithm", "cpu_budget", "enabled", "initial_parallelism", "ram_budget"]
    class Algorithm(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    AUTOTUNE_ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    CPU_BUDGET_FIELD_NUMBER: _ClassVar[int]
    DEFAULT: AutotuneOptions.Algorithm
    ENABLED_FIELD_NUMBER: _ClassVar[int]
    GRADIENT_DESCENT: AutotuneOptions.Algorithm
    HILL_CLIMB: AutotuneOptions.Algorithm
    INITIAL_PARALLELISM_FIELD_NUMBER: _ClassVar[int]
    MAX_PARALLELISM: AutotuneOptions.Algorithm
    RAM_BUDGET_FIELD_NUMBER: _ClassVar[int]
    STAGE_BASED: AutotuneOptions.Algorithm
    autotune_algorithm: AutotuneOptions.Algorithm
    cpu_budget: int
    enabled: bool
    initial_parallelism: int
    ram_budget: int
    def __init__(self, enabled: bool = ..., cpu_budget: _Optional[int] = ..., ram_budget: _Optional[int] = ..., autotune_algorithm: _Optional[_Union[AutotuneOptions.Algorithm, str]] = ..., initial_parallelism: _Optional[int] = ...) -> None: ...

class DistributeOptions(_message.Message):
    __slots__ = ["auto_shard_policy", "num_devices"]
    class AutoShardPolicy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    AUTO: DistributeOptions.AutoShardPolicy
    AUTO_SHARD_POLICY_FIELD_NUMBER: _ClassVar[int]
    DATA: DistributeOptions.AutoShardPolicy
    FILE: DistributeOptions.AutoShardPolicy
    HINT: DistributeOptions.AutoShardPolicy
    NUM_DEVICES_FIELD_NUMBER: _ClassVar[int]
    OFF: DistributeOptions.AutoShardPolicy
    auto_shard_policy: DistributeOptions.AutoShardPolicy
    num_devices: int
    def __init__(self, auto_shard_policy: _Optional[_Union[DistributeOptions.AutoShardPolicy, str]] = ..., num_devices: _Optional[int] = ...) -> None: ...

class OptimizationOptions(_message.Message):
    __slots__ = ["apply_default_optimizations", "filter_fusion", "filter_parallelization", "inject_prefetch", "map_and_batch_fusion", "map_and_filter_fusion", "map_fusion", "map_parallelization", "noop_elimination", "parallel_batch", "seq_interleave_prefetch", "shuffle_and_repeat_fusion"]
    APPLY_DEFAULT_OPTIMIZATIONS_FIELD_NUMBER: _ClassVar[int]
    FILTER_FUSION_FIELD_NUMBER: _ClassVar[int]
    FILTER_PARALLELIZATION_FIELD_NUMBER: _ClassVar[int]
    INJECT_PREFETCH_FIELD_NUMBER: _ClassVar[int]
    MAP_AND_BATCH_FUSION_FIELD_NUMBER: _ClassVar[int]
    MAP_AND_FILTER_FUSION_FIELD_NUMBER: _ClassVar[int]
    MAP_FUSION_FIELD_NUMBER: _ClassVar[int]
    MAP_PARALLELIZATION_FIELD_NUMBER: _ClassVar[int]
    NOOP_ELIMINATION_FIELD_NUMBER: _ClassVar[int]
    PARALLEL_BATCH_FIELD_NUMBER: _ClassVar[int]
    SEQ_INTERLEAVE_PREFETCH_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_AND_REPEAT_FUSION_FIELD_NUMBER: _ClassVar[int]
    apply_default_optimizations: bool
    filter_fusion: bool
    filter_parallelization: bool
    inject_prefetch: bool
    map_and_batch_fusion: bool
    map_and_filter_fusion: bool
    map_fusion: bool
    map_parallelization: bool
    noop_elimination: bool
    parallel_batch: bool
    seq_interleave_prefetch: bool
    shuffle_and_repeat_fusion: bool
    def __init__(self, apply_default_optimizations: bool = ..., filter_fusion: bool = ..., map_and_batch_fusion: bool = ..., map_and_filter_fusion: bool = ..., map_fusion: bool = ..., map_parallelization: bool = ..., noop_elimination: bool = ..., parallel_batch: bool = ..., shuffle_and_repeat_fusion: bool = ..., filter_parallelization: bool = ..., inject_prefetch: bool = ..., seq_interleave_prefetch: bool = ...) -> None: ...

class Options(_message.Message):
    __slots__ = ["autotune_options", "dataset_name", "deterministic", "distribute_options", "external_state_policy", "framework_type", "optimization_options", "service_options", "slack", "symbolic_checkpoint", "threading_options", "warm_start"]
    class ExternalStatePolicy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    AUTOTUNE_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    DATASET_NAME_FIELD_NUMBER: _ClassVar[int]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    DISTRIBUTE_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    EXTERNAL_STATE_POLICY_FIELD_NUMBER: _ClassVar[int]
    FAIL: Options.ExternalStatePolicy
    FRAMEWORK_TYPE_FIELD_NUMBER: _ClassVar[int]
    IGNORE: Options.ExternalStatePolicy
    OPTIMIZATION_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    SERVICE_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    SLACK_FIELD_NUMBER: _ClassVar[int]
    SYMBOLIC_CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    THREADING_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    WARM_START_FIELD_NUMBER: _ClassVar[int]
    WARN: Options.ExternalStatePolicy
    autotune_options: AutotuneOptions
    dataset_name: str
    deterministic: bool
    distribute_options: DistributeOptions
    external_state_policy: Options.ExternalStatePolicy
    framework_type: _containers.RepeatedScalarFieldContainer[str]
    optimization_options: OptimizationOptions
    service_options: ServiceOptions
    slack: bool
    symbolic_checkpoint: bool
    threading_options: ThreadingOptions
    warm_start: bool
    def __init__(self, deterministic: bool = ..., distribute_options: _Optional[_Union[DistributeOptions, _Mapping]] = ..., optimization_options: _Optional[_Union[OptimizationOptions, _Mapping]] = ..., slack: bool = ..., threading_options: _Optional[_Union[ThreadingOptions, _Mapping]] = ..., external_state_policy: _Optional[_Union[Options.ExternalStatePolicy, str]] = ..., autotune_options: _Optional[_Union[AutotuneOptions, _Mapping]] = ..., symbolic_checkpoint: bool = ..., warm_start: bool = ..., dataset_name: _Optional[str] = ..., framework_type: _Optional[_Iterable[str]] = ..., service_options: _Optional[_Union[ServiceOptions, _Mapping]] = ...) -> None: ...

class ServiceOptions(_message.Message):
    __slots__ = ["pinned"]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    pinned: bool
    def __init__(self, pinned: bool = ...) -> None: ...

class ThreadingOptions(_message.Message):
    __slots__ = ["max_intra_op_parallelism", "private_threadpool_size"]
    MAX_INTRA_OP_PARALLELISM_FIELD_NUMBER: _ClassVar[int]
    PRIVATE_THREADPOOL_SIZE_FIELD_NUMBER: _ClassVar[int]
    max_intra_op_parallelism: int
    private_threadpool_size: int
    def __init__(self, max_intra_op_parallelism: _Optional[int] = ..., private_threadpool_size: _Optional[int] = ...) -> None: ...
