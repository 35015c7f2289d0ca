"""Decoding and resampling, against soundfile and soxr."""

import functools

import numpy as np
import pyarrow as pa
import pytest
import soxr

import feedline as fl
from tests.support import audio, tables
from tests.support.archives import tar_bytes
from tests.support.audio import FORMATS, decode, decoded_by_soundfile, encoded, voice
from tests.support.values import plain, raises

ID3 = b"ID3\3\0\0\0\0\1\0" + bytes(128)
ID3_V1 = b"TAG" + bytes(125)


def check(client, content, like=None, tolerance=0.0):
    theirs = decoded_by_soundfile(like or content)
    ours = decode(client, content, mono=False)
    assert ours.dtype == np.float32
    assert ours.shape == theirs.shape
    assert ours.any()
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)
    header = plain(audio.applied(client, fl.audio.info, content))
    assert (header["channels"], header["samples"]) == theirs.shape
    assert header["duration"] == header["samples"] / header["sample_rate"]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (24000, 2), (48000, 1), (48000, 2)])
def test_each_format(client, form, rate, channels):
    content = encoded(voice(0.73, rate, channels), rate, form)
    # soundfile brings its own libopus, and releases of that round differently.
    check(client, content, tolerance={"wav": 0, "flac": 0, "opus": 1e-4}.get(form, 1e-5))
    mean = decode(client, content, mono=False).mean(0)
    np.testing.assert_array_equal(decode(client, content), mean)


@pytest.mark.parametrize(
    "options",
    [
        *({"subtype": s} for s in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")),
        *({"subtype": s} for s in ("ALAW", "IMA_ADPCM", "MS_ADPCM", "GSM610")),
        {"format": "WAVEX"},
        {"format": "RF64"},
        {"endian": "BIG"},
    ],
    ids=str,
)
def test_kinds_of_wav(client, options):
    content = encoded(voice(0.5), 16000, "wav", **options)
    whole = decode(client, content)
    np.testing.assert_allclose(whole[:8000], voice(0.5)[:, 0], atol=0.3)
    if options.get("subtype") != "GSM610":  # soundfile can't read that whole.
        check(client, content)
    np.testing.assert_array_equal(decode(client, content, offset=0.3), whole[4800:])


@pytest.mark.parametrize("subtype", ["PCM_S8", "PCM_16", "PCM_24"])
@pytest.mark.parametrize("channels", [1, 2, 3, 8])
@pytest.mark.parametrize("level", [0, 1])
def test_flac_with_every_kind_of_subframe(client, subtype, channels, level):
    random, speech = np.random.default_rng(1), voice(0.6, channels=channels)
    alike = np.repeat(speech[:, :1], channels, 1)
    nudge = random.normal(0, 0.02, alike.shape)
    parts = [
        speech,
        np.full_like(speech, -0.25),
        random.uniform(-1, 1, speech.shape),
        np.round(speech * 32) / 32,
        *(alike + nudge * np.resize(signs, channels) for signs in ([0, 1], [1, 0], [1, -1])),
        np.sign(alike) * np.resize([1, -1], channels),
        np.where(random.random(speech.shape) < 0.002, 0.9, 0),
    ]
    check(client, encoded(np.concatenate(parts), subtype=subtype, compression_level=level))


@pytest.mark.parametrize(
    "options",
    [
        {"compression_level": 12},
        {"frame_size": 17},
        {"frame_size": 32768, "min_prediction_order": 32, "max_prediction_order": 32},
        *({"ch_mode": mode} for mode in ("left_side", "right_side", "mid_side")),
    ],
    ids=str,
)
def test_flac_that_ffmpeg_writes(client, options):
    check(client, audio.encoded_by_ffmpeg(voice(1.6, 44100, 2), 44100, "flac", "flac", **options))


@pytest.mark.parametrize(("container", "codec"), [("flac", "flac"), ("wav", "pcm_s16le")])
def test_a_file_that_was_written_to_a_pipe(client, container, codec):
    write = functools.partial(audio.encoded_by_ffmpeg, voice(1), 16000, container, codec)
    assert write(piped=True) != write()
    check(client, write(piped=True), like=write())


@pytest.mark.parametrize("size", [0x7FFFF000, 0x7FFFFFFF, 0x80000000])
def test_a_wav_whose_size_stands_for_unknown(client, size):
    content = encoded(voice(0.1), form="wav")
    check(client, audio.patched(content, 40, size.to_bytes(4, "little")), like=content)


def test_an_mp3_that_does_not_state_its_length(client):
    samples = voice(3, 44100) * np.linspace(0, 1, 3 * 44100, dtype=np.float32)[:, None] ** 4
    write = functools.partial(audio.encoded_by_ffmpeg, samples, 44100, "mp3", "libmp3lame")
    variable = {"flags": "+qscale", "global_quality": 472}
    check(client, write(**variable), tolerance=1e-5)
    bare = decode(client, write(muxer={"write_xing": "0"}, **variable))
    # Nothing says how much silence the encoder added.
    np.testing.assert_array_equal(bare[1105:][: len(samples)], decode(client, write(**variable)))


def test_mp3s_that_were_joined(client):
    bare = {"muxer": {"write_xing": "0"}}
    content = audio.encoded_by_ffmpeg(voice(0.5), 16000, "mp3", "libmp3lame", **bare)
    one, both = decode(client, content), decode(client, content + ID3_V1 + content)
    assert len(both) == 2 * len(one)
    np.testing.assert_allclose(both[len(one) + 1152 :], one[1152:], atol=1e-6)


@pytest.mark.parametrize("form", FORMATS)
def test_tags_around_a_recording(client, form):
    content = encoded(voice(0.4), form=form)
    tagged = ID3 + bytes(5) + content + ID3_V1
    np.testing.assert_array_equal(decode(client, tagged), decode(client, content))


@pytest.mark.parametrize(
    ("own", "rate", "seconds"),
    [
        *((own, 16000, 2) for own in (8000, 11025, 22050, 24000, 44100, 48000)),
        (16000, 44100, 2),
        (44100, 48000, 2),
        (22051, 16000, 9),
        (8000, 44000, 4),
        (96000, 1000, 6),
        (999_983, 1000, 1),
        (1000, 1_000_000, 1),
    ],
)
def test_resampling_is_soxrs(client, own, rate, seconds):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (seconds * own + 7, 2)).astype(np.float32)
    content = encoded(noise, own, "wav", subtype="FLOAT")
    ours, theirs = decode(client, content, rate, mono=False), soxr.resample(noise, own, rate).T
    assert ours.shape == (2, -(-len(noise) * rate // own))
    # For some ratios, soxr's first few samples lack a part of its filter.
    errors = np.abs(ours[:, : theirs.shape[1]] - theirs)
    assert errors[:, 20:].max() < 1e-5
    assert errors.max() < 0.03
    later = audio.applied(
        client, lambda x: fl.audio.resample(fl.decode_audio(x), own, rate), content
    )
    np.testing.assert_array_equal(later, decode(client, content, rate))


@functools.cache
def long_recording(form, rate, channels, seconds):
    samples = np.tile(voice(seconds / 8, rate, channels), (8, 1))
    samples[rate : 3 * rate] = 0
    # At a low bit rate, an MP3 frame's data lies many frames back.
    options = {"compression_level": 0.95, "bitrate_mode": "VARIABLE"} if form == "mp3" else {}
    return encoded(samples, rate, form, **options)


@pytest.mark.parametrize("rate", [None, 22050, 22000])
@pytest.mark.parametrize(
    "recording",
    [*((form, 8000, 1, 20) for form in FORMATS), ("mp3", 48000, 2, 7)],
    ids=str,
)
def test_a_segment_is_that_slice_of_the_whole(client, recording, rate):
    content, (_, own, _, seconds) = long_recording(*recording), recording
    whole = decode(client, content, rate)
    offsets = [0, *np.random.default_rng(2).uniform(0, seconds, 12), seconds - 0.05, seconds]
    segments = fl.from_tensor_slices(np.array(offsets)).map(
        lambda at: (at, fl.decode_audio(content, rate, offset=at, duration=0.25))
    )
    for offset, segment in client.stream(segments):
        start = round(offset * (rate or own))
        np.testing.assert_array_equal(segment, whole[start : start + (rate or own) // 4])


def test_a_long_opus_file_has_no_seams(client):
    content = long_recording("opus", 8000, 1, 62)
    check(client, content, tolerance=1e-3)
    whole = decode(client, content)
    for offset in (29, 31, 61):
        segment = decode(client, content, offset=offset, duration=2)
        np.testing.assert_array_equal(segment, whole[offset * 8000 :][:16000])


@pytest.mark.parametrize("form", ["vorbis", "opus"])
def test_an_ogg_stream_that_does_not_count_its_time_from_0(client, form):
    def later(page):
        granule = int.from_bytes(page[6:14], "little")
        return audio.patched_page(page, 6, (granule and granule + 60_000).to_bytes(8, "little"))

    content = long_recording(form, 8000, 1, 20)
    moved = b"".join(map(later, audio.ogg_pages(content)))
    whole = decode(client, content)
    np.testing.assert_array_equal(decode(client, moved), whole)
    np.testing.assert_array_equal(decode(client, moved, offset=5), whole[40_000:])


def test_a_random_segment(client):
    ramp = np.arange(16, dtype=np.float32)[:, None]
    content = fl.from_tensors(encoded(ramp, 1000, "wav", subtype="FLOAT")).repeat(200)

    def starts(**options):
        segments = content.map(lambda x: fl.decode_audio(x, random_offset=True, **options))
        found = np.array(list(client.stream(segments, seed=1)))
        assert (np.diff(found) == 1).all()
        return set(found[:, 0])

    assert starts(duration=0.01) == set(range(7))
    assert starts(duration=0.01, offset=0.004) == {4, 5, 6}
    assert starts(duration=5) == {0}


def test_wrong_segments(client):
    content = encoded(voice(1))
    with raises("INVALID_ARGUMENT", "the offset is 2 seconds, and the recording has only 1"):
        decode(client, content, offset=2)
    with raises("INVALID_ARGUMENT", "duration is -1"):
        decode(client, content, duration=-1)
    with raises("INVALID_ARGUMENT", "the offset is nan"):
        audio.applied(client, lambda at: fl.decode_audio(content, offset=at), np.nan)


def test_a_recording_of_no_samples(client):
    assert decode(client, encoded(voice(0), form="wav"), 8000).shape == (0,)


def test_a_batch_is_padded_to_the_longest(client):
    contents = [encoded(voice(0.2, 8000, 2), 8000), encoded(voice(0.3, channels=2), form="mp3")]
    batch = decode(client, contents, 16000, mono=False)
    assert batch.shape == (2, 2, 4800)
    assert not batch[0, :, 3200:].any()
    np.testing.assert_array_equal(
        batch[0, :, :3200], decode(client, contents[0], 16000, mono=False)
    )
    np.testing.assert_array_equal(batch[1], decode(client, contents[1], mono=False))
    with raises("INVALID_ARGUMENT", "recordings of 2 and 1 channels"):
        decode(client, [contents[0], encoded(voice(0.1))], mono=False)


def test_files_shards_and_parquet(client, data):
    contents = [encoded(voice(0.2, seed=n), form=form) for n, form in enumerate(FORMATS)]
    for number, content in enumerate(contents):
        (data / f"{number}.audio").write_bytes(content)
    (data / "a.tar").write_bytes(tar_bytes([(f"{n}.audio", c) for n, c in enumerate(contents)]))
    column = pa.array([{"bytes": content, "path": None} for content in contents], tables.IMAGE)
    tables.write_parquet(data / "a.parquet", pa.table({"audio": column}))
    for dataset in (
        fl.files(data / "*.audio").map(lambda file: fl.decode_audio(file["bytes"])),
        fl.webdataset(data / "a.tar").map(lambda row: fl.decode_audio(row["audio"])),
        fl.parquet(data / "a.parquet").map(lambda row: fl.decode_audio(row["audio"]["bytes"])),
    ):
        for ours, content in zip(client.stream(dataset), contents, strict=True):
            np.testing.assert_array_equal(ours, decode(client, content))


def test_the_libraries_load_on_first_use(start_daemon):
    daemon = start_daemon()

    def is_loaded():
        with open(f"/proc/{daemon.process.pid}/maps") as maps:
            return "libsndfile" in maps.read()

    with fl.connect(daemon.address) as client:
        decode(client, encoded(voice(0.1)))
        assert not is_loaded()
        decode(client, encoded(voice(0.1), form="wav"))
        assert is_loaded()
