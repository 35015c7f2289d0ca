"""Decoding audio in traced functions."""

import math
from typing import Any

from feedline._base.error import invalid
from feedline._trace.basic_functions import constant
from feedline._trace.tracer import Value, add_step
from feedline.v1 import audio_pb2 as pb

# A waveform's sample rate, or else the step that decodes it at the recording's own.
Rate = int | pb.DecodeAudio


class Waveform(Value):
    """Remembers its sample rate, so that later steps can't assume another."""

    def __init__(self, value: Value, rate: Rate) -> None:
        super().__init__(value._scope, value._name)
        self._rate = rate

    def __getitem__(self, key: Any) -> Value:
        keys = key if isinstance(key, tuple) else (key,)
        skips = any(isinstance(index, slice) and index.step is not None for index in keys)
        part = super().__getitem__(key)
        return part if skips else Waveform(part, self._rate)


def with_rate_of(waveform: Any, result: Value) -> Value:
    return Waveform(result, waveform._rate) if isinstance(waveform, Waveform) else result


def known_rate(waveform: Any) -> int | None:
    is_known = isinstance(waveform, Waveform) and isinstance(waveform._rate, int)
    return waveform._rate if is_known else None


def require_rate(waveform: Any, rate: int, user: str) -> None:
    """Checks it now if it is known, and otherwise has the daemon check each recording."""
    if not isinstance(waveform, Waveform):
        return
    own = waveform._rate
    if not isinstance(own, int):
        own.required_rate = own.required_rate or rate
        own = own.required_rate
    if own != rate:
        raise invalid(
            f"{user} needs {rate} samples a second, and the waveform has {own}. "
            f"Give decode_audio sample_rate={rate}"
        )


def decode_audio(
    data: Any,
    sample_rate: int | None = None,
    *,
    mono: bool = True,
    offset: Any = 0,
    duration: Any = None,
    random_offset: bool = False,
    max_duration: float | None = None,
    seed: int | None = None,
) -> Value:
    """WAV, FLAC, MP3, Ogg Vorbis or Ogg Opus, as float32 [samples].

    Args:
        data: The file's bytes. A batch of them gives waveforms that are padded to the longest.
        sample_rate: Resamples to this rate. By default, the recording keeps its own.
        mono: Takes the mean of the channels. With False, the result is [channels, samples].
        offset, duration: In seconds, the segment to decode. They may be traced values.
        random_offset: Moves the segment to a random later place at which it still fits.
        max_duration: A recording that declares more seconds, by default 86,400, is refused.
    """
    if sample_rate is not None and sample_rate <= 0:
        raise invalid(f"sample_rate is {sample_rate}; leave it out to keep the recording's own")
    if random_offset and duration is None:
        raise invalid("random_offset needs a duration")
    spec = pb.DecodeAudio(
        sample_rate=sample_rate,
        keeps_channels=not mono,
        random_offset=random_offset,
        max_duration=max_duration,
        seed=seed,
    )
    segment = [
        seconds.astype("float64") if isinstance(seconds, Value) else constant(seconds, "float64")
        for seconds in (offset, math.inf if duration is None else duration)
    ]
    value = add_step(data, *segment, decode_audio=spec)
    return Waveform(value, spec.sample_rate or value._scope.function.steps[-1].decode_audio)
