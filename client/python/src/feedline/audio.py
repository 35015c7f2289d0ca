"""Audio features and augmentations for traced values, with the results of Whisper and torchaudio.

A waveform is float32 [..., samples], and a spectrogram is float32 [..., bands, frames]. A random
transform draws anew for each element, from `seed` or else the stream's.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feedline._base.error import choice, invalid
from feedline._trace import audio_functions
from feedline._trace.tracer import Value, add_step
from feedline.v1 import audio_pb2 as pb

_DEFAULT_RATE = 16000
_WHISPER = {
    "n_fft": 400,
    "hop_length": 160,
    "n_mels": 80,
    "norm": "slaney",
    "mel_scale": "slaney",
    "scale": "whisper",
    "top_db": 80,
}
_BESIDE_A_PRESET = ("n_mels", "length", "time_first")


def info(data: Any, *, max_duration: float | None = None) -> dict[str, Value]:
    """A recording's "sample_rate", "channels", "samples" and "duration", without decoding it."""
    spec = pb.AudioInfo(max_duration=max_duration)
    header = add_step(data, audio_info=spec)
    return {key: header.result(key) for key in ("sample_rate", "channels", "samples", "duration")}


def duration(data: Any, *, max_duration: float | None = None) -> Value:
    """A recording's seconds as float64, without decoding it."""
    return info(data, max_duration=max_duration)["duration"]


def resample(waveform: Any, orig_freq: int, new_freq: int) -> Value:
    """With soxr's high quality, as `decode_audio` does."""
    audio_functions.require_rate(waveform, orig_freq, "resample")
    spec = pb.ResampleAudio(from_rate=orig_freq, to_rate=new_freq)
    return add_step(waveform, resample_audio=spec)


def log_mel(
    waveform: Any, sample_rate: int | None = None, *, preset: str | None = None, **options: Any
) -> Value:
    """`mel_spectrogram` in decibels, or with preset="whisper" the features that Whisper takes.

    It takes all of that function's options, or with a preset only `n_mels`, `length` and
    `time_first`. A Whisper model needs 30 seconds, which is length=480_000.
    """
    if preset is None:
        return mel_spectrogram(waveform, sample_rate, **{"scale": "decibels", **options})
    choice("preset", preset, ["WHISPER"])
    if fixed := sorted(options.keys() - _BESIDE_A_PRESET):
        raise invalid(f"a preset takes only {', '.join(_BESIDE_A_PRESET)}, not {', '.join(fixed)}")
    if sample_rate not in (None, _DEFAULT_RATE):
        raise invalid(f"Whisper takes {_DEFAULT_RATE} samples a second, not {sample_rate}")
    audio_functions.require_rate(waveform, _DEFAULT_RATE, "Whisper", is_assumed=not sample_rate)
    return mel_spectrogram(waveform, _DEFAULT_RATE, **{**_WHISPER, **options})


def mel_spectrogram(
    waveform: Any,
    sample_rate: int | None = None,
    n_fft: int = 400,
    win_length: int | None = None,
    hop_length: int | None = None,
    f_min: float = 0,
    f_max: float | None = None,
    pad: int = 0,
    n_mels: int = 128,
    window_fn: Callable[..., Any] | None = None,
    power: float = 2,
    normalized: bool | str = False,
    wkwargs: dict[str, Any] | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    *,
    norm: str | None = None,
    mel_scale: str = "htk",
    scale: str = "linear",
    log_offset: float = 0,
    log_floor: float = 1e-10,
    top_db: float | None = None,
    length: int | None = None,
    time_first: bool = False,
) -> Value:
    """The arguments up to `mel_scale` are those of torchaudio's MelSpectrogram.

    Args:
        sample_rate: By default the one that `decode_audio` was given, or else 16,000.
        scale: "linear", or "log", "log10" or "decibels" of max(energy + log_offset, log_floor).
        top_db: Raises whatever is more decibels than this below the waveform's greatest energy.
        length: First cuts the waveform, or pads it with zeros, to this many samples.
        time_first: Gives [..., frames, n_mels].
    """
    is_assumed = sample_rate is None
    if sample_rate is None:
        sample_rate = audio_functions.known_rate(waveform) or _DEFAULT_RATE
    audio_functions.require_rate(waveform, sample_rate, "the spectrogram", is_assumed=is_assumed)
    if norm not in (None, "slaney"):
        raise invalid(f'norm is {norm!r}; use None or "slaney"')
    if length is not None and length <= 0:
        raise invalid(f"length is {length}; use 1 or more")
    if not isinstance(normalized, str):
        normalized = "window" if normalized else "none"
    win_length = n_fft if win_length is None else win_length
    spec = pb.MelSpectrogram(
        sample_rate=sample_rate,
        n_fft=n_fft,
        win_length=win_length,
        hop_length=win_length // 2 if hop_length is None else hop_length,
        f_min=f_min,
        f_max=f_max or sample_rate // 2,
        pad=pad,
        n_mels=n_mels,
        window=np.asarray(window_fn(win_length, **wkwargs or {})).tolist() if window_fn else None,
        power=power,
        normalized=choice("normalized", normalized, pb.MelSpectrogram.Normalization.keys()),
        center=center,
        pad_mode=choice("pad_mode", pad_mode, pb.MelSpectrogram.PadMode.keys()),
        slaney_norm=norm is not None,
        htk_scale=choice("mel_scale", mel_scale, ["HTK", "SLANEY"]) == "HTK",
        scale=choice("scale", scale, pb.MelSpectrogram.Scale.keys()),
        log_offset=log_offset,
        log_floor=log_floor,
        top_db=top_db,
        length=length,
        time_first=time_first,
    )
    return add_step(waveform, mel_spectrogram=spec)


def spec_augment(
    spectrogram: Any,
    n_time_masks: int = 2,
    time_mask_param: int = 100,
    n_freq_masks: int = 2,
    freq_mask_param: int = 27,
    *,
    p: float = 1,
    zero_masking: bool = False,
    mask_value: float | None = None,
    time_warp: int = 0,
    time_first: bool | None = None,
    probability: float = 1,
    seed: int | None = None,
) -> Value:
    """Masks runs of frames and of bands with the mean, as torchaudio's SpecAugment does.

    Args:
        time_mask_param, freq_mask_param: A mask is narrower than this.
        p: The greatest fraction of an axis that one mask may cover.
        zero_masking, mask_value: Masks with 0, or with that value.
        time_warp: First moves a random frame by up to this many, and stretches both sides to fit.
        time_first: Takes [..., frames, bands]. By default, it follows `mel_spectrogram`'s.
        probability: The chance that a spectrogram is changed.
    """
    if zero_masking and mask_value is not None:
        raise invalid("give zero_masking or mask_value, not both")
    if time_first is None:
        time_first = audio_functions.has_time_first(spectrogram)
    spec = pb.SpecAugment(
        n_time_masks=n_time_masks,
        time_mask_param=time_mask_param,
        n_freq_masks=n_freq_masks,
        freq_mask_param=freq_mask_param,
        p=p,
        mask_value=0 if zero_masking else mask_value,
        time_warp=time_warp,
        time_first=time_first,
        probability=probability,
        seed=seed,
    )
    return add_step(spectrogram, spec_augment=spec)


def gain(
    waveform: Any,
    db: float | Sequence[float],
    *,
    clip: bool = False,
    probability: float = 1,
    seed: int | None = None,
) -> Value:
    """Changes the volume by `db` decibels, or by an amount that is drawn from a range of them.

    `clip` limits the result to the range from -1 to 1.
    """
    ends = np.ravel(db).tolist()
    if len(ends) not in (1, 2):
        raise invalid("db is one number, or the least and the greatest")
    spec = pb.AudioGain(
        min_db=ends[0], max_db=ends[-1], clips=clip, probability=probability, seed=seed
    )
    return add_step(waveform, audio_gain=spec)


def speed(
    waveform: Any, factors: float | Sequence[float] = (0.9, 1, 1.1), *, seed: int | None = None
) -> Value:
    """Plays it faster by one of the `factors`, which changes its length and its pitch."""
    spec = pb.AudioSpeed(factors=np.ravel(factors).tolist(), seed=seed)
    return add_step(waveform, audio_speed=spec)
