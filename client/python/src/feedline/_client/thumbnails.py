"""Recognises images among values, and puts them in a form that a browser shows."""

import base64
import re
import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline._base.tensors import Array
from feedline._client import overlays
from feedline.v1.tensor_pb2 import TensorRole

# The longest side, in pixels.
SIZE = 192
# That of an image with masks, boxes or keypoints, and that of a clip's frame.
_ANNOTATED_SIZE = 320
_FRAME_SIZE = 128

_MAX_FRAMES = 8
_GAP = 2
_MIN_SIDE = 8
_MAX_FILE_BYTES = 8 << 20
_SIGNATURES = {
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG\r\n",
    "gif": rb"GIF8[79]a.{0,8}\0",
    "webp": rb"RIFF....WEBPVP8",
    "bmp": rb"BM....\0\0\0\0",
    "avif": rb"\0\0..ftypavif",
}
# By the number of channels.
_PNG_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}


def data_address(value: Any) -> str | None:
    """None if the value is no image."""
    if kind := kind_of_file(value):
        return _address(kind, value)
    pixels = pixels_of(value)
    return None if pixels is None else png_address(_shrunk(pixels, SIZE)[0])


def png_address(pixels: Array) -> str:
    return _address("png", _png(pixels))


def kind_of_file(value: Any) -> str | None:
    """Such as "jpeg", if the value is the bytes of an image that a browser shows."""
    if not isinstance(value, bytes) or len(value) > _MAX_FILE_BYTES:
        return None
    kinds = (kind for kind, start in _SIGNATURES.items() if re.match(start, value, re.DOTALL))
    return next(kinds, None)


def annotated(pixels: Array, targets: Sequence[overlays.Target]) -> Array:
    thumbnail, step = _shrunk(pixels, _ANNOTATED_SIZE)
    return overlays.draw(thumbnail, pixels.shape[:2], step, targets)


def of_mask(mask: Array) -> Array | None:
    """The mask in colours, over black."""
    if (size := overlays.size_of_mask(mask)) is None:
        return None
    black, step = _shrunk(np.zeros((*size, 1), np.uint8), SIZE)
    return overlays.draw(black, size, step, [(TensorRole.MASK, mask)])


def of_clip(clip: Array) -> Array | None:
    """Frames at even distances from the first to the last, side by side."""
    if clip.ndim != 4 or not len(clip):
        return None
    if pixels_of(clip[0]) is None:
        # Many video models take [channels, frames, height, width].
        clip = clip.swapaxes(0, 1)
    shown = min(len(clip), _MAX_FRAMES)
    frames = [pixels_of(clip[i * (len(clip) - 1) // max(shown - 1, 1)]) for i in range(shown)]
    if not (known := [frame for frame in frames if frame is not None]):
        return None
    small = _shrunk(np.stack(known), _FRAME_SIZE)[0]
    apart = np.pad(small, ((0, 0), (0, 0), (0, _GAP), (0, 0)), constant_values=255)
    strip: Array = np.concatenate(list(apart), axis=1)[:, :-_GAP]
    return strip


def pixels_of(value: Any) -> Array | None:
    """With the channels last, if it is an array that looks like an image."""
    if not isinstance(value, np.ndarray) or not (
        value.dtype == np.uint8 or "float" in value.dtype.name
    ):
        return None
    if value.ndim == 2:
        value = value[..., None]
    elif value.ndim == 3 and value.shape[2] not in _PNG_COLOUR_TYPES:
        value = value.transpose(1, 2, 0)
    is_image = value.ndim == 3 and value.shape[2] in _PNG_COLOUR_TYPES
    return value if is_image and min(value.shape[:2]) >= _MIN_SIDE else None


def _address(kind: str, file: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file).decode()}"


def _shrunk(pixels: Array, size: int) -> tuple[Array, int]:
    """Keeps every n-th line and column, as uint8. Returns n too."""
    step = -(-max(pixels.shape[-3:-1]) // size)
    return _as_bytes(pixels[..., ::step, ::step, :]), step


def _as_bytes(pixels: Array) -> Array:
    """Floats outside 0 to 1, as after normalizing, are stretched over that range."""
    if pixels.dtype == np.uint8:
        return pixels
    floats = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0)
    low, high = min(floats.min(), 0), max(floats.max(), 1)
    scaled: Array = np.rint((floats - low) / (high - low) * 255).astype(np.uint8)
    return scaled


def _png(pixels: Array) -> bytes:
    height, width, channels = pixels.shape
    # Each row begins with its filter, which is none.
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, _PNG_COLOUR_TYPES[channels], 0, 0, 0),
        b"IDAT" + zlib.compress(rows.tobytes()),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
