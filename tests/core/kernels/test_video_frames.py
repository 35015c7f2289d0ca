"""That decode_video and video_info give PyAV's frames, whatever the file."""

import struct

import av
import numpy as np
import pytest

import feedline as fl
from tests.support import videos
from tests.support.values import raises, read
from tests.support.videos import encode, remux


def without_times(packets):
    """As a muxer writes a raw stream: each frame is said to be shown when it is decoded."""
    step = packets[1].dts - packets[0].dts
    for number, packet in enumerate(packets):
        packet.pts = packet.dts = number * step
    return packets


def with_two_times_swapped(packets):
    packets[3].pts, packets[2].pts = packets[2].pts, packets[3].pts
    return packets


def from_second_key(packets):
    return packets[[n for n, packet in enumerate(packets) if packet.is_keyframe][1] :]


def hidden_start(packets):
    """As `ffmpeg -ss ... -c copy` cuts: the frames before time 0 are stored, but not shown."""
    step = packets[1].dts - packets[0].dts
    for packet in packets:
        packet.pts, packet.dts = packet.pts - 5 * step, packet.dts - 5 * step
    return packets


def with_parameters_changed():
    """The second half has other parameter sets, which only its first packet carries."""
    second = encode(parameters="cabac=0:ref=1:qp=30")
    record = second[second.rindex(b"avcC") + 4 :]
    sequence_set = record[8:][: int.from_bytes(record[6:8], "big")]
    rest = record[9 + len(sequence_set) :]
    picture_set = rest[2:][: int.from_bytes(rest[:2], "big")]
    sets = b"".join(struct.pack(">I", len(unit)) + unit for unit in (sequence_set, picture_set))

    def join(packets):
        shift = len(packets) * (packets[1].dts - packets[0].dts)
        for number, old in enumerate(videos.packets(second)):
            packets.append(new := av.Packet(sets * (number == 0) + bytes(old)))
            new.pts, new.dts, new.time_base = old.pts + shift, old.dts + shift, old.time_base
            new.is_keyframe = old.is_keyframe
        return packets

    return remux(encode(count=12), "mp4", join)


def fragments(flags):
    return encode(muxing=(("movflags", f"frag_keyframe+empty_moov{flags}"),), has_sound=True)


OPEN = "open-gop=1:keyint=10:min-keyint=10"
UNEVEN = (100, 33, 400, 70, 900)
FILES = {
    "h264": encode,
    "h264 in mkv": lambda: encode("h264", "matroska", has_sound=True),
    "h264 in mov": lambda: encode("h264", "mov", has_sound=True),
    "h264 without B-frames": lambda: encode(parameters="bframes=0"),
    "h264 with open GOPs": lambda: encode(parameters=OPEN),
    "h264 with long open GOPs": lambda: encode(parameters="open-gop=1:bframes=7:ref=6"),
    "h264 with intra refresh": lambda: encode(parameters="intra-refresh=1:bframes=0"),
    "h264 interlaced, in slices": lambda: encode(parameters="tff=1:slices=2", size=(64, 72)),
    "h264 with new parameters": with_parameters_changed,
    "hevc": lambda: encode("hevc", parameters=f"{OPEN}:hash=1"),
    "hevc in mkv": lambda: encode("hevc", "matroska", OPEN),
    "hevc with closed GOPs": lambda: encode("hevc", parameters="open-gop=0:radl=2:hash=1"),
    "hevc with layers": lambda: encode("hevc", parameters="temporal-layers=3"),
    "hevc without B-frames": lambda: encode("hevc", parameters="bframes=0:repeat-headers=1"),
    "vp9": lambda: encode("vp9", "webm", has_sound=True),
    "vp9 in mp4": lambda: encode("vp9"),
    "vp9 recorded live": lambda: encode("vp9", "webm", muxing=(("live", "1"),)),
    "a variable rate": lambda: encode(steps=UNEVEN),
    "a variable rate in webm": lambda: encode("vp9", "webm", steps=UNEVEN),
    "fragments": lambda: fragments(""),
    "indexed fragments": lambda: fragments("+default_base_moof+global_sidx"),
    "negative offsets": lambda: encode(muxing=(("movflags", "negative_cts_offsets+faststart"),)),
    "no table of key frames": lambda: encode().replace(b"stss", b"skip"),
    "a camera's trailer": lambda: encode() + b"\xff\xff\xff\xf0 and more",
    "a hidden start": lambda: remux(encode(), "mp4", hidden_start),
    "a hidden start and end": lambda: videos.with_edits(encode("hevc", parameters=OPEN), (9, 24)),
    "two edits": lambda: videos.with_edits(encode(), (3, 12), (27, 9)),
    "h264 cut at an open GOP": lambda: remux(encode(parameters=OPEN), "matroska", from_second_key),
    "hevc cut at an open GOP": lambda: remux(
        encode("hevc", parameters=OPEN), "matroska", from_second_key
    ),
    "cut between key frames": lambda: remux(encode(), "matroska", lambda packets: packets[5:]),
    "h264 without times": lambda: remux(encode(), "mp4", without_times),
    "open GOPs without times": lambda: remux(encode(parameters=OPEN), "matroska", without_times),
    "hevc without times": lambda: remux(encode("hevc", parameters=OPEN), "mp4", without_times),
}


def clip(client, content, *arguments, **options):
    dataset = fl.from_tensors(content).map(lambda x: fl.decode_video(x, *arguments, **options))
    return np.array(next(iter(client.stream(dataset, seed=1))))


def info(client, content, **options):
    return read(client, fl.from_tensors(content).map(lambda x: fl.video_info(x, **options)))[0]


@pytest.mark.parametrize("name", FILES)
def test_a_clip_from_every_start(client, name):
    content = FILES[name]()
    theirs = videos.decode(content)
    assert len({frame.tobytes() for frame in theirs}) == len(theirs) >= 20
    assert info(client, content)["frames"] == len(theirs)
    np.testing.assert_array_equal(clip(client, content, None, stride=1), theirs)
    for frames, stride in [(1, 1), (4, 2), (2, 17)]:
        span = (frames - 1) * stride + 1
        starts = fl.range(len(theirs) - span + 1)
        ours = starts.map(lambda n, f=frames, s=stride: fl.decode_video(content, f, n, s))
        expected = [theirs[n : n + span : stride] for n in range(len(theirs) - span + 1)]
        np.testing.assert_array_equal(next(iter(client.stream(ours.batch(99)))), expected)


def test_times_that_the_decoder_contradicts(client):
    content = remux(encode(), "matroska", with_two_times_swapped)
    np.testing.assert_array_equal(clip(client, content, 8, 0, 1), videos.decode(encode())[:8])


@pytest.mark.parametrize(
    "name", ["h264", "h264 with open GOPs", "h264 without B-frames", "hevc", "vp9"]
)
def test_decoding_starts_at_a_key_frame(client, name):
    """Damage before the clip's key frame is never met."""
    content = FILES[name]()
    first = bytes(videos.packets(content)[0])
    at, size = {"vp9": (1, 3), "hevc": (40, 40)}.get(name, (len(first) - 200, 200))
    damaged = content.replace(first, first[:at] + b"\xff" * size + first[at + size :])
    with raises("INVALID_ARGUMENT", "the video is damaged"):
        clip(client, damaged, 4, 2)
    np.testing.assert_array_equal(clip(client, damaged, 4, 25), videos.decode(content)[25:29])


@pytest.mark.parametrize(
    ("codec", "pixels", "size"),
    [
        ("h264", "yuv420p", (34, 102)),
        ("h264", "yuv422p", (34, 70)),
        ("h264", "yuv444p", (33, 69)),
        ("h264", "yuv420p10le", (34, 70)),
        ("h264", "yuv422p10le", (34, 70)),
        ("hevc", "yuv420p10le", (34, 70)),
        ("hevc", "yuv444p12le", (34, 70)),
        ("vp9", "yuv420p", (34, 69)),
        ("vp9", "yuv420p", (33, 70)),
    ],
    ids=str,
)
@pytest.mark.parametrize(("space", "span"), [(2, 0), (1, 1), (1, 2), (6, 2), (9, 1)], ids=str)
def test_colours(client, codec, pixels, size, space, span):
    """The spaces are untagged, BT.709, BT.601 and BT.2020, and a span of 2 is the full range."""
    tags = {"colorspace": space, "color_range": span}
    content = encode(codec, "matroska", count=4, size=size, pixels=pixels, **tags)
    np.testing.assert_array_equal(clip(client, content, 4, 0, 1), videos.decode(content))


@pytest.mark.parametrize(
    ("codec", "options", "tolerance"),
    [
        ("hevc", {"pixels": "gray"}, 0),
        ("h264", {"pixels": "gray"}, 0),
        ("h264", {"pixels": "rgb24", "encoder": "libx264rgb"}, 0),
        ("h264", {"pixels": "yuv420p10le", "parameters": "tff=1"}, 0),
        ("vp9", {"size": (33, 69)}, 1),
        ("hevc", {"pixels": "gbrp10le"}, 2),
    ],
    ids=range(6),
)
def test_rarer_pixels(client, codec, options, tolerance):
    content = encode(codec, count=4, **options)
    ours = clip(client, content, 4, 0, 1).astype(int)
    np.testing.assert_allclose(ours, videos.decode(content), rtol=0, atol=tolerance)


@pytest.mark.parametrize("container", ["mp4", "matroska"])
@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotation(client, container, degrees, is_mirrored):
    """PyAV's tag turns the frames anticlockwise, and then mirrors them."""
    content = encode("h264", container, count=4, rotation=(degrees, is_mirrored))
    stored = videos.decode(content)
    upright = np.rot90(stored, degrees // 90, (1, 2))[:, :, :: -1 if is_mirrored else 1]
    for frames, ignores in [(upright, False), (stored, True)]:
        ours = clip(client, content, 4, 0, 1, ignore_rotation=ignores)
        np.testing.assert_array_equal(ours, frames)
        described = info(client, content, ignore_rotation=ignores)
        assert (described["height"], described["width"]) == frames.shape[1:3]


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("h264", 40 / 30),
        ("hevc in mkv", 40 / 30),
        ("vp9 recorded live", 40 / 30),
        ("fragments", 40 / 30),
        ("a hidden start", 35 / 30),
        ("a variable rate", (8 * sum(UNEVEN) - 900 + 70) / 3000),
    ],
)
def test_info(client, name, seconds):
    described = info(client, FILES[name]())
    assert (described["height"], described["width"]) == (48, 72)
    assert described["seconds"] == pytest.approx(seconds, abs=0.002)


@pytest.mark.parametrize("codec", videos.ENCODERS)
def test_the_coded_size_counts_and_not_the_containers(client, codec):
    content = videos.patched(encode(codec), b"stsd", 40, "HH", 300, 200)
    described = info(client, content)
    assert (described["height"], described["width"]) == (48, 72)
    np.testing.assert_array_equal(clip(client, content, 3, 0, 1), videos.decode(encode(codec))[:3])
