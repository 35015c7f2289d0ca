"""Recordings that are damaged, cut short, absurd or of other formats."""

import struct

import numpy as np
import pytest

import feedline as fl
from tests.support import audio
from tests.support.audio import FORMATS, decode, encoded, ogg_pages, patched, patched_page, voice
from tests.support.values import raises, read

SOUND = {form: encoded(voice(3), form=form) for form in FORMATS}


def lengths(contents, **options):
    return fl.from_tensor_slices(contents).map(lambda x: fl.size(fl.decode_audio(x, **options)))


def check_is_damage(client, content, phrase, *, from_the_header=True):
    with pytest.raises(fl.Error, match=phrase):
        decode(client, content)
    contents = [SOUND["wav"], content, SOUND["flac"]]
    assert read(client, lengths(contents).on_damage("skip")) == [48000] * 2
    if from_the_header:
        with pytest.raises(fl.Error, match=phrase):
            audio.applied(client, fl.audio.duration, content)


def flipped(content, at):
    return patched(content, at, bytes([content[at] ^ 0x10]))


@pytest.mark.parametrize("form", FORMATS)
def test_a_file_that_is_cut_short(client, form):
    content = SOUND[form]
    check_is_damage(client, content[: len(content) * 2 // 3], "cut short")
    sizes = {*range(90), *range(90, len(content), len(content) // 41), len(content) - 1}
    cuts = [content[:size] for size in sorted(sizes)]
    if form in ("vorbis", "opus"):
        ends = np.cumsum([len(page) for page in ogg_pages(content)])
        cuts = [cut for cut in cuts if len(cut) not in ends[2:]]
    assert read(client, lengths([*cuts, content]).on_damage("skip", len(cuts))) == [48000]


def test_an_mp3_that_is_cut_between_frames(client):
    content = encoded(voice(1), form="mp3", bitrate_mode="CONSTANT", compression_level=0.5)
    check_is_damage(client, content[: content.index(content[:3], len(content) // 2)], "declares")


def test_what_may_follow_an_mp3_that_does_not_state_its_length(client):
    bare = audio.encoded_by_ffmpeg(voice(1), 16000, "mp3", "libmp3lame", muxer={"write_xing": "0"})
    for trailer in (bytes(99), b"APETAGEX" + bytes(3000), b"LYRICSBEGIN"):
        np.testing.assert_array_equal(decode(client, bare + trailer), decode(client, bare))
    for junk in (bytes(3000), np.random.default_rng(0).bytes(300), b"\xff"):
        check_is_damage(client, bare + junk, "damaged or cut short")


@pytest.mark.parametrize("form", ["flac", "vorbis", "opus"])
def test_checksums_find_any_wrong_bit(client, form):
    content = SOUND[form]
    places = np.random.default_rng(0).integers(200, len(content), 90)
    damaged = [flipped(content, at) for at in [*places, len(content) - 1]]
    assert read(client, lengths([*damaged, content]).on_damage("skip")) == [48000]


def test_damage_to_a_flac_frame_spares_segments_elsewhere(client):
    content = flipped(SOUND["flac"], len(SOUND["flac"]) // 2)
    check_is_damage(client, content, "FLAC file is damaged", from_the_header=False)
    for segment in ({"duration": 1}, {"offset": 2}):
        np.testing.assert_array_equal(
            decode(client, content, **segment), decode(client, SOUND["flac"], **segment)
        )


@pytest.mark.parametrize("form", ["flac", "mp3", "vorbis", "opus"])
def test_a_missing_stretch(client, form):
    content, half = SOUND[form], len(SOUND[form]) // 2
    gapped = content[:half] + content[half + 333 :]
    check_is_damage(client, gapped, "damaged|cut short", from_the_header=form != "flac")


def test_a_missing_page(client):
    pages = ogg_pages(SOUND["opus"])
    check_is_damage(client, b"".join(pages[:2] + pages[3:]), "a page is missing")


@pytest.mark.parametrize("form", FORMATS)
def test_random_damage_gives_samples_or_is_skipped(client, form):
    random, content = np.random.default_rng(3), encoded(voice(0.3), form=form)
    places = [*random.integers(4, 80, 60), *random.integers(4, len(content), 30)]
    damaged = [patched(content, at, random.bytes(2)) for at in places]
    sizes = read(client, lengths([*damaged, content], sample_rate=8000).on_damage("skip"))
    assert sizes[-1] == 2400
    assert len(sizes) < len(damaged)


def test_a_flac_frame_of_nonsense_with_the_right_checksum(client):
    """Its predictor may run away, to far more than a sample can hold."""
    random, content = np.random.default_rng(4), encoded(voice(0.01, channels=2))
    start = content.index(b"\xff\xf8")
    frames = [patched(content[start:-2], at, random.bytes(1)) for at in random.integers(8, 40, 100)]
    forged = [content[:start] + f + struct.pack(">H", audio.crc(f, 0x8005, 16)) for f in frames]
    peaks = fl.from_tensor_slices(forged).map(lambda x: abs(fl.decode_audio(x)).max())
    peaks = read(client, peaks.on_damage("skip"))
    assert 0 < len(peaks) < len(forged)
    assert max(peaks) <= 2


def with_last_granule(content, granule):
    *pages, last = ogg_pages(content)
    return b"".join([*pages, patched_page(last, 6, struct.pack("<q", granule))])


def with_huge_codebook(content):
    first, second, *rest = ogg_pages(content)
    at = second.index(b"\5vorbis") + 11
    return b"".join([first, patched_page(second, at, b"\1\0\xff\xff\x7f"), *rest])


ABSURD = {
    "wav size": (patched(SOUND["wav"], 40, struct.pack("<I", 4 * 10**9)), "declares 4000000000"),
    "wav unfinished": (patched(patched(SOUND["wav"], 40, bytes(4)), 4, b"$\0\0\0"), "finished"),
    "wav rate 1": (patched(SOUND["wav"], 24, struct.pack("<I", 1)), "a sample rate of 1,"),
    "wav rate 0": (patched(SOUND["wav"], 24, bytes(4)), "header can't be read"),
    "wav rate": (patched(SOUND["wav"], 24, struct.pack("<I", 2**31 - 1)), "a sample rate of 2147"),
    "wav channels": (patched(SOUND["wav"], 22, struct.pack("<H", 1000)), "1000 channels"),
    "flac samples": (patched(SOUND["flac"], 21, b"\xff" * 5), "declares 68719476735 samples"),
    "flac rate": (patched(SOUND["flac"], 18, bytes(2)), "a sample rate of 0"),
    "flac block": (patched(SOUND["flac"], 8, bytes(4)), "header can't be read"),
    "mp3 frames": (
        patched(SOUND["mp3"], SOUND["mp3"].index(b"Xing") + 8, b"\xff" * 4),
        "declares 4294967295 frames",
    ),
    "mp3 bit rate": (b"\xff\xfb" + bytes(999), "in its first frame"),
    "vorbis samples": (with_last_granule(SOUND["vorbis"], 2**40), "can't hold"),
    "vorbis codebook": (with_huge_codebook(SOUND["vorbis"]), "codebooks of more than 32 MiB"),
    "opus samples": (with_last_granule(SOUND["opus"], 2**40), "can't hold"),
    "empty": (b"", "is empty"),
    "text": (b"<html>Not found</html>", "not a WAV, FLAC, MP3 or Ogg recording"),
}


@pytest.mark.parametrize("name", ABSURD)
def test_an_absurd_header(client, name):
    check_is_damage(client, *ABSURD[name])


def test_samples_that_are_not_numbers(client):
    content = encoded(np.array([[0], [np.nan]]), form="wav", subtype="FLOAT")
    check_is_damage(client, content, "not a number", from_the_header=False)


def test_max_duration(client):
    assert read(client, lengths([SOUND["flac"]], max_duration=3)) == [48000]
    with raises("INVALID_ARGUMENT", "declares 3 seconds", "max_duration of 2.9"):
        decode(client, SOUND["flac"], max_duration=2.9)


OTHERS = {
    "an AIFF file": lambda: encoded(voice(0.1), form="wav", format="AIFF"),
    "a NIST SPHERE file": lambda: encoded(voice(0.1), form="wav", format="NIST"),
    "an MP4 or M4A file": lambda: audio.encoded_by_ffmpeg(voice(0.1), 16000, "mp4", "aac"),
    "an AAC file": lambda: audio.encoded_by_ffmpeg(voice(0.1), 16000, "adts", "aac"),
    "an MP2 file": lambda: audio.encoded_by_ffmpeg(voice(0.1), 16000, "mp2", "mp2", b=64000),
    "neither Vorbis nor Opus": lambda: patched_page(ogg_pages(SOUND["opus"])[0], 28, b"Speex   "),
    "several streams": lambda: SOUND["opus"] * 2,
    "Git LFS": lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
}


@pytest.mark.parametrize("name", OTHERS)
def test_a_sound_file_of_another_format_is_not_skipped(client, name):
    with pytest.raises(fl.Error, match=name):
        read(client, lengths([OTHERS[name]()]).on_damage("skip"))


def test_memory_counts_against_the_limit(start_daemon):
    silence = encoded(np.zeros((6_000_000, 1), np.int16))
    crowd = encoded(np.zeros((9, 200), np.int16), form="wav")
    with fl.connect(start_daemon("--stream-memory-limit=16MB").address, retry_timeout=0) as client:
        with raises("RESOURCE_EXHAUSTED"):
            read(client, lengths([silence]).on_damage("skip"))
        assert read(client, lengths([silence], sample_rate=8000, offset=300, duration=1)) == [8000]
        # The result is small, but each channel needs a resampler.
        assert read(client, lengths([crowd], mono=False)) == [1800]
        with raises("RESOURCE_EXHAUSTED"):
            read(client, lengths([crowd], sample_rate=11000, mono=False))
