from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AudioGain(_message.Message):
    __slots__ = ["clips", "max_db", "min_db", "probability", "seed"]
    CLIPS_FIELD_NUMBER: _ClassVar[int]
    MAX_DB_FIELD_NUMBER: _ClassVar[int]
    MIN_DB_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    clips: bool
    max_db: float
    min_db: float
    probability: float
    seed: int
    def __init__(self, min_db: _Optional[float] = ..., max_db: _Optional[float] = ..., clips: bool = ..., probability: _Optional[float] = ..., seed: _Optional[int] = ...) -> None: ...

class AudioInfo(_message.Message):
    __slots__ = ["max_duration"]
    MAX_DURATION_FIELD_NUMBER: _ClassVar[int]
    max_duration: float
    def __init__(self, max_duration: _Optional[float] = ...) -> None: ...

class AudioSpeed(_message.Message):
    __slots__ = ["factors", "seed"]
    FACTORS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    factors: _containers.RepeatedScalarFieldContainer[float]
    seed: int
    def __init__(self, factors: _Optional[_Iterable[float]] = ..., seed: _Optional[int] = ...) -> None: ...

class DecodeAudio(_message.Message):
    __slots__ = ["keeps_channels", "max_duration", "random_offset", "required_rate", "sample_rate", "seed"]
    KEEPS_CHANNELS_FIELD_NUMBER: _ClassVar[int]
    MAX_DURATION_FIELD_NUMBER: _ClassVar[int]
    RANDOM_OFFSET_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_RATE_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_RATE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    keeps_channels: bool
    max_duration: float
    random_offset: bool
    required_rate: int
    sample_rate: int
    seed: int
    def __init__(self, sample_rate: _Optional[int] = ..., keeps_channels: bool = ..., random_offset: bool = ..., seed: _Optional[int] = ..., max_duration: _Optional[float] = ..., required_rate: _Optional[int] = ...) -> None: ...

class MelSpectrogram(_message.Message):
    __slots__ = ["center", "f_max", "f_min", "hop_length", "htk_scale", "length", "log_floor", "log_offset", "n_fft", "n_mels", "normalized", "pad", "pad_mode", "power", "sample_rate", "scale", "slaney_norm", "time_first", "top_db", "win_length", "window"]
    class Normalization(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class PadMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Scale(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    CENTER_FIELD_NUMBER: _ClassVar[int]
    CIRCULAR: MelSpectrogram.PadMode
    CONSTANT: MelSpectrogram.PadMode
    DECIBELS: MelSpectrogram.Scale
    FRAME_LENGTH: MelSpectrogram.Normalization
    F_MAX_FIELD_NUMBER: _ClassVar[int]
    F_MIN_FIELD_NUMBER: _ClassVar[int]
    HOP_LENGTH_FIELD_NUMBER: _ClassVar[int]
    HTK_SCALE_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    LINEAR: MelSpectrogram.Scale
    LOG: MelSpectrogram.Scale
    LOG10: MelSpectrogram.Scale
    LOG_FLOOR_FIELD_NUMBER: _ClassVar[int]
    LOG_OFFSET_FIELD_NUMBER: _ClassVar[int]
    NONE: MelSpectrogram.Normalization
    NORMALIZED_FIELD_NUMBER: _ClassVar[int]
    N_FFT_FIELD_NUMBER: _ClassVar[int]
    N_MELS_FIELD_NUMBER: _ClassVar[int]
    PAD_FIELD_NUMBER: _ClassVar[int]
    PAD_MODE_FIELD_NUMBER: _ClassVar[int]
    POWER_FIELD_NUMBER: _ClassVar[int]
    REFLECT: MelSpectrogram.PadMode
    REPLICATE: MelSpectrogram.PadMode
    SAMPLE_RATE_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SLANEY_NORM_FIELD_NUMBER: _ClassVar[int]
    TIME_FIRST_FIELD_NUMBER: _ClassVar[int]
    TOP_DB_FIELD_NUMBER: _ClassVar[int]
    WHISPER: MelSpectrogram.Scale
    WINDOW: MelSpectrogram.Normalization
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    WIN_LENGTH_FIELD_NUMBER: _ClassVar[int]
    center: bool
    f_max: float
    f_min: float
    hop_length: int
    htk_scale: bool
    length: int
    log_floor: float
    log_offset: float
    n_fft: int
    n_mels: int
    normalized: MelSpectrogram.Normalization
    pad: int
    pad_mode: MelSpectrogram.PadMode
    power: float
    sample_rate: int
    scale: MelSpectrogram.Scale
    slaney_norm: bool
    time_first: bool
    top_db: float
    win_length: int
    window: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, sample_rate: _Optional[int] = ..., n_fft: _Optional[int] = ..., win_length: _Optional[int] = ..., hop_length: _Optional[int] = ..., f_min: _Optional[float] = ..., f_max: _Optional[float] = ..., pad: _Optional[int] = ..., n_mels: _Optional[int] = ..., window: _Optional[_Iterable[float]] = ..., power: _Optional[float] = ..., normalized: _Optional[_Union[MelSpectrogram.Normalization, str]] = ..., center: bool = ..., pad_mode: _Optional[_Union[MelSpectrogram.PadMode, str]] = ..., slaney_norm: bool = ..., htk_scale: bool = ..., scale: _Optional[_Union[MelSpectrogram.Scale, str]] = ..., log_offset: _Optional[float] = ..., log_floor: _Optional[float] = ..., top_db: _Optional[float] = ..., length: _Optional[int] = ..., time_first: bool = ...) -> None: ...

class ResampleAudio(_message.Message):
    __slots__ = ["from_rate", "to_rate"]
    FROM_RATE_FIELD_NUMBER: _ClassVar[int]
    TO_RATE_FIELD_NUMBER: _ClassVar[int]
    from_rate: int
    to_rate: int
    def __init__(self, from_rate: _Optional[int] = ..., to_rate: _Optional[int] = ...) -> None: ...

class SpecAugment(_message.Message):
    __slots__ = ["freq_mask_param", "mask_value", "n_freq_masks", "n_time_masks", "p", "probability", "seed", "time_first", "time_mask_param", "time_warp"]
    FREQ_MASK_PARAM_FIELD_NUMBER: _ClassVar[int]
    MASK_VALUE_FIELD_NUMBER: _ClassVar[int]
    N_FREQ_MASKS_FIELD_NUMBER: _ClassVar[int]
    N_TIME_MASKS_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    P_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    TIME_FIRST_FIELD_NUMBER: _ClassVar[int]
    TIME_MASK_PARAM_FIELD_NUMBER: _ClassVar[int]
    TIME_WARP_FIELD_NUMBER: _ClassVar[int]
    freq_mask_param: int
    mask_value: float
    n_freq_masks: int
    n_time_masks: int
    p: float
    probability: float
    seed: int
    time_first: bool
    time_mask_param: int
    time_warp: int
    def __init__(self, n_time_masks: _Optional[int] = ..., time_mask_param: _Optional[int] = ..., n_freq_masks: _Optional[int] = ..., freq_mask_param: _Optional[int] = ..., p: _Optional[float] = ..., mask_value: _Optional[float] = ..., time_warp: _Optional[int] = ..., time_first: bool = ..., probability: _Optional[float] = ..., seed: _Optional[int] = ...) -> None: ...
