"""Test videos, which PyAV writes and also decodes for reference."""

import fractions
import functools
import io
import struct
import tempfile

import av
import numpy as np

from tests.support.images import photo

ENCODERS = {"h264": "libx264", "hevc": "libx265", "vp9": "libvpx-vp9"}
TICK = fractions.Fraction(1, 3000)


def scenes(count, height, width):
    """A pan over a picture, so that no two frames are alike, yet each is coded from others."""
    wide = photo(height + count, width + 2 * count)
    return [wide[n : n + height, 2 * n : 2 * n + width].copy() for n in range(count)]


def _encoder_options(codec, parameters):
    if codec == "vp9":
        settings = {"g": "12", "cpu-used": "5", "lag-in-frames": "16", "auto-alt-ref": "1"}
        return settings | dict(setting.split("=") for setting in parameters.split(":") if setting)
    common = "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0"
    if codec == "h264":
        return {"x264-params": f"{common}:{parameters}"}
    quiet = "log-level=none:pools=none:frame-threads=1:info=0"
    return {"x265-params": f"{common}:{quiet}:{parameters}", "preset": "ultrafast"}


@functools.cache
def encode(
    codec="h264",
    container="mp4",
    parameters="",
    *,
    count=40,
    size=(48, 72),
    pixels="yuv420p",
    steps=(100,),
    has_sound=False,
    rotation=None,
    muxing=(),
    encoder=None,
    **tags,
):
    """There is a key frame every 12. The frames last `steps` ticks in turn.

    x265 crashes on frames that are narrower than 64 pixels, and mistimes fewer than 3 frames.
    """
    file = tempfile.NamedTemporaryFile()  # noqa: SIM115 (some muxers open it again by name)
    with av.open(file.name, "w", container, options=dict(muxing)) as output:
        sound = has_sound and output.add_stream("libopus" if container == "webm" else "aac", 48000)
        options = _encoder_options(codec, parameters) if codec in ENCODERS else {}
        track = output.add_stream(encoder or ENCODERS.get(codec, codec), 30, options=options)
        track.height, track.width = size
        track.pix_fmt, track.time_base = pixels, TICK
        track.codec_context.time_base = TICK
        track.codec_context.thread_count = 1
        for name, value in tags.items():
            setattr(track.codec_context, name, value)
        if rotation:
            track.set_display_rotation(rotation[0], hflip=rotation[1])
        times = np.cumsum([0, *np.resize(steps, count - 1)]).tolist()
        for time, scene in zip(times, scenes(count, *size), strict=True):
            frame = av.VideoFrame.from_ndarray(scene, "rgb24")
            frame.pts, frame.time_base = time, TICK
            output.mux(track.encode(frame))
            if sound:
                silence = av.AudioFrame.from_ndarray(np.zeros((2, 1600), np.float32), "fltp")
                silence.sample_rate, silence.pts = 48000, time * 16
                output.mux(sound.encode(silence))
        output.mux(track.encode())
    with file:
        return file.read()


@functools.cache
def decode(content):
    """All frames as they are stored, decoded from the start."""
    with av.open(io.BytesIO(content)) as video:
        video.streams.video[0].thread_count = 1
        return np.stack([f.to_ndarray(format="rgb24", threads=1) for f in video.decode(video=0)])


def remux(content, container, edit):
    """`edit` is given the list of packets, and returns those to write."""
    file = io.BytesIO()
    with av.open(io.BytesIO(content)) as source, av.open(file, "w", container) as output:
        track = output.add_stream_from_template(source.streams.video[0])
        for packet in edit([packet for packet in source.demux(video=0) if packet.size]):
            packet.stream = track
            output.mux(packet)
    return file.getvalue()


def packets(content):
    with av.open(io.BytesIO(content)) as video:
        return [packet for packet in video.demux(video=0) if packet.size]


def patched(content, box, offset, form, *values):
    """Overwrites fields of the last MP4 box of that type. `offset` counts from its body."""
    changed = bytearray(content)
    struct.pack_into(f">{form}", changed, content.rindex(box) + 4 + offset, *values)
    return bytes(changed)


def with_box(content, path, body):
    """Gives a new body to the last box in `path`. The MP4's header must come after its frames."""
    starts = [content.rindex(path[0]) - 4]
    for box in path[1:]:
        starts.append(content.index(box, starts[-1]) - 4)
    end = starts[-1] + int.from_bytes(content[starts[-1] :][:4], "big")
    changed = bytearray(content[: starts[-1] + 8] + body + content[end:])
    for start in starts:
        size = int.from_bytes(content[start : start + 4], "big")
        struct.pack_into(">I", changed, start, size + len(changed) - len(content))
    return bytes(changed)


def with_edits(content, *edits):
    """Each edit is the first frame to show and their number, in an MP4 of 30 frames a second."""

    def field(box, offset):
        return struct.unpack_from(">I", content, content.rindex(box) + 4 + offset)[0]

    movie_rate, rate, delay = field(b"mvhd", 12), field(b"mdhd", 12), field(b"elst", 12)
    entries = [
        struct.pack(">III", count * movie_rate // 30, delay + first * rate // 30, 1 << 16)
        for first, count in edits
    ]
    body = struct.pack(">II", 0, len(edits)) + b"".join(entries)
    return with_box(content, [b"moov", b"trak", b"edts", b"elst"], body)
