"""Recordings for the tests."""

import io
import struct

import av
import numpy as np
import soundfile

import feedline as fl

# The arguments of soundfile.write.
FORMATS = {
    "wav": {"format": "WAV"},
    "flac": {"format": "FLAC"},
    "mp3": {"format": "MP3"},
    "vorbis": {"format": "OGG", "subtype": "VORBIS"},
    "opus": {"format": "OGG", "subtype": "OPUS"},
}


def voice(seconds, rate=16000, channels=1, seed=0):
    """Bursts of a gliding, buzzing tone over faint noise, as float32 [samples, channels]."""
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate))[:, None] / rate
    phase = 2 * np.pi * (random.uniform(100, 200) * time + 3 * np.sin(5 * time))
    buzz = sum(np.sin(k * phase) / k for k in (1, 2, 5, 11)) * np.maximum(np.sin(9 * time), 0)
    noise = random.normal(0, 0.003, (len(time), channels))
    return (buzz * random.uniform(0.1, 0.3, channels) + noise).astype(np.float32)


def encoded(samples, rate=16000, form="flac", **options):
    content = io.BytesIO()
    with soundfile.SoundFile(
        content, "w", rate, samples.shape[1], **FORMATS[form] | options
    ) as out:
        # libvorbis puts all that it is given on the stack.
        for start in range(0, len(samples), 1 << 15):
            out.write(samples[start : start + (1 << 15)])
    return content.getvalue()


class _Pipe(io.BytesIO):
    def seekable(self):
        return False


def encoded_by_ffmpeg(samples, rate, container, codec, *, piped=False, muxer=None, **options):
    """Written to a pipe, a file can't state its length."""
    content = _Pipe() if piped else io.BytesIO()
    layout = "mono" if samples.shape[1] == 1 else "stereo"
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples.T), "fltp", layout)
    frame.sample_rate = rate
    with av.open(content, "w", container, options=muxer) as out:
        stream = out.add_stream(codec, rate, {k: str(v) for k, v in options.items()}, layout=layout)
        out.mux([*stream.encode(frame), *stream.encode()])
    return content.getvalue()


def decoded_by_soundfile(content):
    """As [channels, samples]."""
    return soundfile.read(io.BytesIO(content), dtype="float32", always_2d=True)[0].T


def crc(content, polynomial, bits):
    value = 0
    for byte in content:
        value ^= byte << (bits - 8)
        for _ in range(8):
            value = (value << 1 ^ (polynomial if value >> (bits - 1) else 0)) % (1 << bits)
    return value


def ogg_pages(content):
    pages = []
    while content:
        size = 27 + content[26] + sum(content[27 : 27 + content[26]])
        pages.append(content[:size])
        content = content[size:]
    return pages


def patched(content, at, replacement):
    return content[:at] + replacement + content[at + len(replacement) :]


def patched_page(page, at, replacement):
    """With a checksum that fits."""
    page = patched(patched(page, at, replacement), 22, bytes(4))
    return patched(page, 22, struct.pack("<I", crc(page, 0x04C11DB7, 32)))


def applied(client, function, value):
    """The function's result for one element."""
    [result] = client.stream(fl.from_tensors(value).map(function))
    return result


def decode(client, content, *arguments, **options):
    return applied(client, lambda x: fl.decode_audio(x, *arguments, **options), content)
