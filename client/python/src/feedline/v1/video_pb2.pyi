from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DecodeVideo(_message.Message):
    __slots__ = ["frames", "if_short", "ignore_rotation", "max_pixels", "seed", "start", "stride"]
    class IfShort(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    FAIL: DecodeVideo.IfShort
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    IF_SHORT_FIELD_NUMBER: _ClassVar[int]
    IGNORE_ROTATION_FIELD_NUMBER: _ClassVar[int]
    LOOP: DecodeVideo.IfShort
    MAX_PIXELS_FIELD_NUMBER: _ClassVar[int]
    REPEAT_LAST: DecodeVideo.IfShort
    SEED_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    frames: int
    if_short: DecodeVideo.IfShort
    ignore_rotation: bool
    max_pixels: int
    seed: int
    start: int
    stride: int
    def __init__(self, frames: _Optional[int] = ..., start: _Optional[int] = ..., stride: _Optional[int] = ..., if_short: _Optional[_Union[DecodeVideo.IfShort, str]] = ..., ignore_rotation: bool = ..., max_pixels: _Optional[int] = ..., seed: _Optional[int] = ...) -> None: ...

class VideoInfo(_message.Message):
    __slots__ = ["ignore_rotation"]
    IGNORE_ROTATION_FIELD_NUMBER: _ClassVar[int]
    ignore_rotation: bool
    def __init__(self, ignore_rotation: bool = ...) -> None: ...
