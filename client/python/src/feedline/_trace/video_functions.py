"""Video functions for traced values. A clip is [frames, height, width, 3]."""

from typing import Any

from feedline._base.error import choice
from feedline._trace.tracer import Value, add_step, integers
from feedline.v1 import video_pb2 as pb


def decode_video(
    data: Any,
    frames: int | None = 16,
    start: Any = None,
    stride: int = 1,
    *,
    if_short: str = "fail",
    ignore_rotation: bool = False,
    max_pixels: int | None = None,
    seed: int | None = None,
) -> Value:
    """A clip of an MP4, WebM or MKV with H.264, HEVC or VP9, as uint8 RGB with PyAV's pixels.

    Args:
        frames: How many frames the clip has. None takes them up to the video's end.
        start: The number of the first, from 0, which may be a traced value. None draws one so that
            the clip fits, from `seed` or else the stream's, or is 0 if `frames` is None.
        stride: 1 takes every frame, 2 every second one, and so on.
        if_short: If the video ends before the clip does: "fail", "repeat_last" or "loop".
        ignore_rotation: Gives the frames as they are stored, and not upright.
        max_pixels: Larger frames are refused from the header. 8192 x 4352 by default.
    """
    is_traced = isinstance(start, Value)
    spec = pb.DecodeVideo(
        frames=frames,
        start=None if is_traced else start,
        stride=stride,
        if_short=choice("if_short", if_short, pb.DecodeVideo.IfShort.keys()),
        ignore_rotation=ignore_rotation,
        max_pixels=max_pixels,
        seed=seed,
    )
    return add_step(data, *([integers(start)] if is_traced else []), decode_video=spec)


def video_info(data: Any, *, ignore_rotation: bool = False) -> dict[str, Value]:
    """The int64 "frames", "height" and "width", and the float64 "seconds". Nothing is decoded."""
    info = add_step(data, video_info=pb.VideoInfo(ignore_rotation=ignore_rotation))
    return {key: info.result(key) for key in ("frames", "height", "width", "seconds")}
