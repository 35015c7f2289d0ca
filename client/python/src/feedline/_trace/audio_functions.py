"""Decoding audio in traced functions."""

import math
from typing import Any

import numpy as np

from feedline._base.error import invalid
from feedline._trace import lineage
from feedline._trace.basic_functions import constant
from feedline._trace.tracer import Value, add_step
from feedline.v1 import audio_pb2 as pb
from feedline.v1.function_pb2 import Step


def _keeps_axes(step: Step, steps: dict[str, Step]) -> bool:
    """Whether what was true of its inputs' time axis may still be."""
    if step.HasField("strided_slice"):
        strides = steps[step.inputs[3]].constant
        return bool(strides.shape) and {*strides.ints, *np.frombuffer(strides.content, "<i8")} == {
            1
        }
    is_summary = step.HasField("reduce") and len(step.inputs) == 1
    return not is_summary and step.WhichOneof("kernel") not in ("measure", "call_python", "gather")


def _sources(waveform: Any) -> list[lineage.Found]:
    return lineage.find(waveform, ("decode_audio", "resample_audio"), _keeps_axes)


def _stated_rate(step: Step) -> int:
    """0 if each recording keeps its own."""
    return step.resample_audio.to_rate or step.decode_audio.sample_rate


def known_rate(waveform: Any) -> int | None:
    return next(filter(None, (_stated_rate(source.step) for source in _sources(waveform))), None)


def require_rate(waveform: Any, rate: int, user: str, *, is_assumed: bool = False) -> None:
    """Checks it now if it is known, and otherwise has the daemon check each recording."""
    for step, is_final in _sources(waveform):
        own = _stated_rate(step) or step.decode_audio.required_rate
        if not own and not is_final:
            step.decode_audio.required_rate = rate
        elif own != rate and (own or is_assumed):
            found = own or "the rate of each recording, from an earlier map"
            raise invalid(
                f"{user} needs {rate} samples a second, and the waveform has {found}. "
                f"Give decode_audio sample_rate={rate}"
            )


def has_time_first(spectrogram: Any) -> bool:
    """Whether it comes from `mel_spectrogram` with that option, with its axes as they were."""

    def passes(step: Step, steps: dict[str, Step]) -> bool:
        return step.WhichOneof("kernel") not in ("transpose", "reshape") and _keeps_axes(
            step, steps
        )

    found = lineage.find(spectrogram, ("mel_spectrogram",), passes)
    return any(source.step.mel_spectrogram.time_first for source in found)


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
    return add_step(data, *segment, decode_audio=spec)
