"""Videos that are damaged, that lie about their size, or that point to other files."""

import os
import pathlib
import socket
import struct

import numpy as np
import pytest

import feedline as fl
from tests.support import videos
from tests.support.values import raises, read
from tests.support.videos import encode, patched

STREAMABLE = (("movflags", "faststart"),)
FRAGMENTS = (("movflags", "frag_keyframe+empty_moov"),)


def whole(content):
    return fl.decode_video(content, None, stride=1)


def check_is_damage(client, content, phrase):
    clips = fl.from_tensor_slices([content, encode()]).map(whole)
    with raises("INVALID_ARGUMENT", phrase):
        list(client.stream(clips))
    for policy, count in [("skip", 1), ("replace", 2)]:
        kept = list(client.stream(clips.on_damage(policy)))
        np.testing.assert_array_equal(kept, [videos.decode(encode())] * count)


def scrambled(content, number, start, filler=b"\xff"):
    packet = bytes(videos.packets(content)[number])
    return content.replace(packet, packet[:start] + filler * len(packet[start:]))


def cut_before_packet(content, number):
    return content[: content.index(bytes(videos.packets(content)[number]))]


def with_a_broken_cluster():
    content = encode("vp9", "webm", muxing=(("cluster_time_limit", "100"),))
    block = content.index(bytes(videos.packets(content)[15]))
    return content[: block - 8] + bytes(8) + content[block:]


def with_a_billion_frames():
    content = patched(encode(), b"stsz", 4, "II", 1, 10**9)
    return patched(content, b"stsc", 12, "I", 10**9)


def with_a_huge_frame():
    """The container still says 48 x 72. The key frame's header says 16,000 x 16,000."""
    content = encode("vp9")
    packet = bytes(videos.packets(content)[0])
    header = int.from_bytes(packet[:9], "big") & ~(0xFFFFFFFF << 4) | (15999 << 16 | 15999) << 4
    return content.replace(packet, header.to_bytes(9, "big") + packet[9:])


DAMAGE = {
    "empty": (lambda: b"", "not an MP4, WebM or MKV"),
    "a web page": (lambda: b"<html>404</html>", "not an MP4, WebM or MKV"),
    "no header": (lambda: encode()[: encode().rindex(b"moov") - 4], "moov atom not found"),
    "no video": (
        lambda: encode(has_sound=True).replace(b"vide", b"meta").replace(b"avc1", b"none"),
        "no video track",
    ),
    "cut mp4": (lambda: encode(muxing=STREAMABLE)[:-20], "cut short"),
    "cut fragment": (lambda: cut_before_packet(encode(muxing=FRAGMENTS), 30), "cut short"),
    "cut webm": (lambda: cut_before_packet(encode("vp9", "webm"), 30), "ended prematurely"),
    "broken cluster": (with_a_broken_cluster, "damaged"),
    "zeroed packet": (lambda: scrambled(encode(), 12, 0, b"\0"), "malformed"),
    "h264 slice": (lambda: scrambled(encode(), 12, 40), "does not decode"),
    "hevc slice": (lambda: scrambled(encode("hevc", parameters="hash=1"), 1, 6, b"\0"), "damaged"),
    "vp9 frame": (lambda: scrambled(encode("vp9"), 12, 1), "damaged"),
    "absurd size": (lambda: patched(encode(), b"stsd", 40, "HH", 60000, 60000), "max_pixels"),
    "absurd coded size": (with_a_huge_frame, "16000 x 16000"),
    "absurd length": (with_a_billion_frames, "declares 1000000000 frames"),
    "absurd fragment": (
        lambda: patched(encode(muxing=FRAGMENTS), b"trun", 0, "II", 1, 10**8),
        "can't hold",
    ),
    "absurd edits": (lambda: videos.with_edits(encode(), *[(0, 39)] * 20_000), "more edits"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage(client, name):
    make, phrase = DAMAGE[name]
    check_is_damage(client, make(), phrase)


def test_a_change_of_size_within_the_clip(client):
    def join(packets):
        later = videos.packets(encode("vp9", size=(32, 40)))[12:]
        return packets[:12] + later

    content = videos.remux(encode("vp9"), "webm", join)
    check_is_damage(client, content, "from 48 x 72 to 32 x 40")
    [clip] = client.stream(fl.from_tensors(content).map(lambda x: fl.decode_video(x, 2, 20, 1)))
    np.testing.assert_array_equal(clip, videos.decode(encode("vp9", size=(32, 40)))[20:22])


@pytest.mark.parametrize("codec", videos.ENCODERS)
def test_max_pixels_holds_whatever_the_container_says(client, codec):
    def count(content, limit):
        clips = fl.from_tensors(content).map(lambda x: fl.decode_video(x, 1, 0, max_pixels=limit))
        return len(read(client, clips))

    for content in (encode(codec), patched(encode(codec), b"stsd", 40, "HH", 8, 8)):
        assert count(content, 48 * 72) == 1
        with raises("INVALID_ARGUMENT", "max_pixels"):
            count(content, 48 * 72 - 1)


@pytest.mark.parametrize(
    ("make", "phrase"),
    [
        (lambda: encode("mpeg4", count=2), "codec is mpeg4"),
        (lambda: encode("h264", "avi", count=2), "is AVI"),
        (lambda: encode("h264", "mpegts", count=9), "MPEG stream"),
        (lambda: encode(count=2, parameters="colormatrix=YCgCo"), "ycgco"),
        (lambda: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=range(5),
)
def test_a_sound_video_of_another_kind_is_no_damage(client, make, phrase):
    with raises("INVALID_ARGUMENT", phrase):
        read(client, fl.from_tensor_slices([encode(), make()]).map(whole).on_damage("skip"))


@pytest.mark.parametrize(("codec", "form"), [("h264", "mp4"), ("hevc", "mp4"), ("vp9", "webm")])
def test_random_damage_has_the_same_outcome_on_any_daemon(client, one_thread, codec, form):
    random, contents = np.random.default_rng(1), [encode(codec, form, count=14)]
    for _ in range(60):
        content = np.frombuffer(contents[0], np.uint8).copy()
        content[random.integers(len(content), size=3)] = random.integers(256, size=3)
        contents.append(content.tobytes())
    clips = fl.from_tensor_slices(contents).map(lambda x: fl.decode_video(x, 3, 7))
    first, second = (
        [clip.tobytes() for clip in own.stream(clips.on_damage("skip"))]
        for own in (client, one_thread)
    )
    assert first == second
    assert 1 < len(first) < len(contents)


def test_the_decoders_frames_count_against_the_limit(start_daemon):
    """The clip itself is tiny either way, but one video makes the decoder hold 16 frames."""

    def thumbnails(parameters):
        content = encode(parameters=f"keyint=99:bframes=0:{parameters}", count=18, size=(480, 640))
        return fl.from_tensors(content).map(
            lambda x: fl.image.resize(fl.decode_video(x, 1, 17), (8, 8))
        )

    quick = "me=dia:subme=0:partitions=none:trellis=0:qp=45"
    with fl.connect(start_daemon("--stream-memory-limit=10MiB").address, retry_timeout=0) as client:
        with raises("RESOURCE_EXHAUSTED", "stream-memory-limit"):
            read(client, thumbnails(f"{quick}:ref=16").on_damage("skip"))
        assert len(read(client, thumbnails(f"{quick}:ref=1"))) == 1


def test_ffmpeg_loads_on_first_use(start_daemon):
    daemon = start_daemon()
    maps = pathlib.Path(f"/proc/{daemon.process.pid}/maps")
    with fl.connect(daemon.address) as client:
        read(client, fl.range(3))
        assert "libavcodec" not in maps.read_text()
        read(client, fl.from_tensors(encode()).map(fl.video_info))
        assert "libavcodec" in maps.read_text()


def with_frames_in(path):
    """A QuickTime reference movie, whose data reference is an alias of that file."""
    absolute = os.fsencode(path) + b"\0" * (len(os.fsencode(path)) % 2)
    name = bytes([len(path.name)]) + os.fsencode(path.name).ljust(63, b"\0")
    record = bytes(10 + 28 + 12) + name + bytes(16) + struct.pack(">hh16x", 1, 1)
    record += struct.pack(">hh", 2, len(absolute)) + absolute + struct.pack(">hh", -1, 0)
    alias = struct.pack(">I4sI", 12 + len(record), b"alis", 0) + record
    boxes = [b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"]
    return videos.with_box(encode(), boxes, struct.pack(">II", 0, 1) + alias)


def test_ffmpeg_reads_only_the_bytes_that_it_is_given(start_daemon, data):
    """Each input names a sound video or a server of the test's own, which FFmpeg could follow."""
    (data / "other.mp4").write_bytes(encode())
    os.mkfifo(pipe := data / "pipe.mp4")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/other.mp4"
        texts = [
            form.format(target)
            for target in (data / "other.mp4", pipe, url)
            for form in (
                "{}",
                "concat:{0}|{0}",
                "ffconcat version 1.0\nfile '{}'\n",
                "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1.3,\n{}\n#EXT-X-ENDLIST\n",
                '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><BaseURL>{}</BaseURL>',
            )
        ]
        # Opening the pipe would block for ever.
        with fl.connect(start_daemon().address, retry_timeout=0) as client:
            for text in texts:
                with raises("INVALID_ARGUMENT", "not an MP4, WebM or MKV"):
                    read(client, fl.from_tensors(text).map(whole))
                for start in (b"\0\0\0\x08free\n", b"\x1a\x45\xdf\xa3\n"):
                    with raises("INVALID_ARGUMENT", "damaged"):
                        read(client, fl.from_tensors(start + text.encode()).map(whole))
            for target in (data / "other.mp4", pipe):
                check_is_damage(client, with_frames_in(target), "another file")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
