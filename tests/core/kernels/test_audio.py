"""Features and augmentations. scripts/check-audio compares them with torchaudio too."""

import itertools

import numpy as np
import pytest
import soxr

import feedline as fl
from tests.support.archives import tar_bytes
from tests.support.audio import FORMATS, applied, decode, encoded, voice
from tests.support.values import raises, read, rows_evaluated

WAVE = voice(0.77)[:, 0]


def plain_mel(wave, n_fft=400, win_length=None, hop_length=None, pad=0, **options):
    """The definition, in NumPy with doubles."""
    get, win_length = options.get, win_length or n_fft
    window = (
        np.hanning(win_length + 1)[:-1] if "window_fn" not in options else np.hamming(win_length)
    )
    window /= np.sqrt(
        {False: 1, True: sum(window**2), "frame_length": n_fft}[get("normalized", False)]
    )
    before = (n_fft - win_length) // 2
    window = np.pad(window, (before, n_fft - win_length - before))
    mode = {"replicate": "edge", "circular": "wrap"}.get(
        get("pad_mode"), get("pad_mode", "reflect")
    )
    wave = np.pad(np.pad(wave, pad), n_fft // 2 if get("center", True) else 0, mode)
    frames = np.lib.stride_tricks.sliding_window_view(wave, n_fft)[:: hop_length or win_length // 2]
    ends = 2595 * np.log10(1 + np.array([get("f_min", 0), get("f_max", 8000)]) / 700)
    corners = 700 * (10 ** (np.linspace(*ends, get("n_mels", 128) + 2) / 2595) - 1)
    hertz = np.linspace(0, 8000, n_fft // 2 + 1)
    bands = [np.interp(hertz, corners[i : i + 3], [0, 1, 0]) for i in range(len(corners) - 2)]
    heights = 2 / (corners[2:] - corners[:-2])[:, None] if get("norm") else 1
    return heights * bands @ np.abs(np.fft.rfft(frames * window)).T ** get("power", 2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        *({"n_fft": size, "n_mels": 9} for size in (2, 4, 6, 14, 22, 90, 401, 551, 882, 1024)),
        {"n_fft": 512, "win_length": 401, "hop_length": 160, "window_fn": np.hamming},
        {"f_min": 100, "f_max": 7000, "n_mels": 40, "norm": "slaney"},
        *({"power": power} for power in (1, 1.5)),
        *({"normalized": kind} for kind in (True, "frame_length")),
        *({"pad_mode": mode} for mode in ("constant", "replicate", "circular")),
        {"center": False, "hop_length": 999},
        *({"pad": pad} for pad in (7, 5000)),
    ],
    ids=lambda options: " ".join(f"{k}={getattr(v, '__name__', v)}" for k, v in options.items()),
)
def test_mel_spectrogram(client, options):
    ours = applied(client, lambda x: fl.audio.mel_spectrogram(x, **options), WAVE)
    theirs = plain_mel(WAVE, **options)
    assert ours.dtype == np.float32
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-9 * theirs.max() + 1e-12)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, lambda x: 10 * np.log10(np.maximum(x, 1e-10))),
        ({"top_db": 30}, lambda x: 10 * np.log10(np.maximum(x, x.max() / 1000))),
        ({"power": 1, "top_db": 40}, lambda x: 20 * np.log10(np.maximum(x, x.max() / 100))),
        ({"scale": "log", "log_offset": 1e-6}, lambda x: np.log(x + 1e-6)),
        ({"scale": "log10", "log_floor": 0.01}, lambda x: np.log10(np.maximum(x, 0.01))),
    ],
)
def test_scales(client, options, expected):
    power = options.get("power", 2)
    energies = applied(client, lambda x: fl.audio.mel_spectrogram(x, power=power), WAVE)
    ours = applied(client, lambda x: fl.audio.log_mel(x, **options), WAVE)
    np.testing.assert_allclose(ours, expected(energies.astype(np.float64)), rtol=3e-7, atol=2e-6)


@pytest.mark.parametrize(("n_mels", "length"), [(80, None), (128, 480_000), (80, 8000)])
def test_whispers_features(client, n_mels, length):
    from transformers import audio_utils

    wave = np.pad(WAVE, (0, 480_000))[: length or len(WAVE)]
    bands = audio_utils.mel_filter_bank(201, n_mels, 0, 8000, 16000, "slaney", "slaney")
    window = audio_utils.window_function(400, "hann")
    logs = audio_utils.spectrogram(
        wave, window, 400, 160, power=2, mel_filters=bands, log_mel="log10"
    )
    theirs = (np.maximum(logs[:, :-1], logs[:, :-1].max() - 8) + 4) / 4
    options = {"preset": "whisper", "n_mels": n_mels, "length": length}
    ours = applied(client, lambda x: fl.audio.log_mel(x, **options), WAVE)
    assert ours.shape == (n_mels, len(wave) // 160)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_each_waveform_of_a_batch_is_treated_alone(client):
    def features(x, **options):
        return fl.audio.log_mel(x, preset="whisper", **options)

    waves = np.stack([WAVE, WAVE[::-1] / 1000, 0 * WAVE])
    alone = np.array([applied(client, features, wave) for wave in waves])
    np.testing.assert_array_equal(applied(client, features, waves), alone)
    turned = applied(client, lambda x: features(x, time_first=True), waves)
    np.testing.assert_array_equal(turned, alone.transpose(0, 2, 1))
    np.testing.assert_allclose(alone[2], -1.5, rtol=1e-6)


def test_a_waveform_that_is_too_short_is_damage(client):
    waves = fl.range(199, 202).map(lambda n: fl.fill([n], np.float32(1)))
    shapes = waves.map(lambda x: fl.shape(fl.audio.log_mel(x)))
    with raises("INVALID_ARGUMENT", "has 199 samples, and this n_fft needs 201"):
        read(client, shapes)
    assert read(client, shapes.on_damage("skip")) == [[128, 2]]


def test_the_rate_is_followed_through_arithmetic_branches_and_maps(client):
    def whisper(wave, rate=None):
        return fl.audio.log_mel(wave, rate, preset="whisper")

    files = fl.from_tensors(encoded(voice(0.5, 8000), 8000, "wav"))
    own, slow, fast = (files.map(lambda x, r=r: fl.decode_audio(x, r)) for r in (None, 8000, 16000))
    for function in (
        lambda x: whisper((wave := fl.decode_audio(x)) / abs(wave).max()),
        lambda x: whisper(fl.decode_audio(x, mono=False).mean(0)),
        lambda x: fl.image.random_apply(fl.decode_audio(x), lambda w: whisper(w * 2)[0], 1),
    ):
        with raises("INVALID_ARGUMENT", "the recording has 8000"):
            next(client.stream(files.map(function), seed=1))
    with raises("INVALID_ARGUMENT", "the waveform has 8000"):
        slow.map(lambda wave: {"a": 1, "b": wave / 2}).batch(1).map(lambda row: whisper(row["b"]))
    with raises("INVALID_ARGUMENT", "an earlier map", "sample_rate=16000"):
        own.map(whisper)
    for dataset, frames in [
        (fast.map(whisper), 50),
        (own.map(lambda wave: whisper(wave, 16000)), 25),
        (files.map(lambda x: whisper(fl.decode_audio(x, 32000)[::2])), 50),
    ]:
        assert next(client.stream(dataset)).shape == (80, frames)


def test_spec_augment_follows_the_layout_of_its_spectrogram(client):
    waves = fl.from_tensors(voice(1).astype("float32").ravel())
    features = waves.map(lambda x: fl.audio.log_mel(x, preset="whisper", time_first=True) + 0)
    masked = features.map(lambda x: fl.audio.spec_augment(x, 0, 0, 4, 27, mask_value=99))
    is_masked = next(client.stream(masked, seed=1)) == 99
    assert is_masked.all(axis=0).any()
    assert not is_masked.all(axis=1).any()


def test_features_are_never_computed_at_another_rate(client):
    def features(content, rate=None, **options):
        wave = fl.audio.speed(fl.audio.gain(fl.decode_audio(content, rate)[:4000], 0), 1)
        return fl.audio.log_mel(wave, **options)

    content = encoded(voice(0.5, 8000), 8000)
    with raises("INVALID_ARGUMENT", "the waveform has 8000", "sample_rate=16000"):
        applied(client, lambda x: features(x, 8000, preset="whisper"), content)
    with raises("INVALID_ARGUMENT", "the recording has 8000", "sample_rate=16000"):
        read(client, fl.from_tensors(content).map(features).on_damage("skip"))
    np.testing.assert_array_equal(
        applied(client, lambda x: features(x, 8000), content),
        applied(client, lambda x: features(x, sample_rate=8000), content),
    )


@pytest.mark.parametrize(
    ("function", "phrase"),
    [
        (lambda x: fl.audio.log_mel(x, preset="whisper", n_fft=512), "not n_fft"),
        (lambda x: fl.audio.log_mel(x, 8000, preset="whisper"), "Whisper takes 16000"),
        (lambda x: fl.audio.log_mel(x, preset="kaldi"), "use one of whisper"),
        (lambda x: fl.audio.log_mel(x, win_length=401), "win_length is 401"),
        (lambda x: fl.audio.log_mel(x, log_floor=0), "log_floor or log_offset"),
        (lambda x: fl.audio.log_mel(x.astype("int16")), "the waveform"),
        (fl.audio.spec_augment, "too few axes for a spectrogram"),
        (lambda x: fl.audio.gain(x, (3, -3)), "min_db is 3"),
        (lambda x: fl.audio.speed(x, []), "factors is empty"),
        (lambda x: fl.audio.speed(x, 0), "one of the factors is 0"),
    ],
)
def test_wrong_settings(client, function, phrase):
    with raises("INVALID_ARGUMENT", phrase):
        applied(client, function, WAVE)


def drawn(client, function, value, count=300):
    return list(client.stream(fl.from_tensors(value).repeat(count).map(function), seed=1))


RAMPS = np.arange(20 * 50, dtype=np.float32).reshape(20, 50)


@pytest.mark.parametrize("time_first", [False, True])
def test_masks(client, time_first):
    def masked(**options):
        def augment(x):
            return fl.audio.spec_augment(x, 1, 9, 1, 4, time_first=time_first, **options)

        results = np.array(drawn(client, augment, RAMPS.T if time_first else RAMPS))
        return results.transpose(0, 2, 1) if time_first else results

    def widths(results, value):
        frames, bands = (results == value).all(1), (results == value).all(2)
        expected = np.where(frames[:, None] | bands[:, :, None], value, RAMPS)
        np.testing.assert_array_equal(results, expected)
        assert (np.abs(np.diff(frames, prepend=0, append=0)).sum(1) <= 2).all()
        return set(frames.sum(1)), set(bands.sum(1))

    assert widths(masked(), RAMPS.mean()) == (set(range(9)), set(range(4)))
    assert widths(masked(p=0.1, mask_value=-1), -1) == (set(range(5)), {0, 1})
    assert widths(masked(zero_masking=True), 0)[1] == set(range(4))
    assert 0.65 < (masked(probability=0.25) == RAMPS).all((1, 2)).mean() < 0.85


def test_each_spectrogram_of_a_batch_has_its_own_masks(client):
    [batch] = drawn(client, lambda x: fl.audio.spec_augment(x, 1, 20, 1, 9), [RAMPS] * 6, 1)
    assert len({item.tobytes() for item in batch}) == 6


def test_time_warp(client):
    shifts = set()
    for warped in drawn(client, lambda x: fl.audio.spec_augment(x, 0, 0, 0, 0, time_warp=3), RAMPS):
        moved = warped[0] - RAMPS[0]
        peak = np.abs(moved).argmax()
        shifts.add(moved[peak])
        tent = np.interp(RAMPS[0], [0, peak, 49], [0, moved[peak], 0])
        np.testing.assert_allclose(warped, RAMPS + tent, atol=1e-3)
    assert shifts == set(range(-3, 4))


def test_gain(client):
    pair = np.array([[0.5], [-0.25]], np.float32)
    np.testing.assert_allclose(applied(client, lambda x: fl.audio.gain(x, 20), pair), 10 * pair)
    assert applied(client, lambda x: fl.audio.gain(x, 20, clip=True), pair).tolist() == [[1], [-1]]
    results = drawn(client, lambda x: fl.audio.gain(x, (-6, 3), probability=0.7), pair)
    left, right = 20 * np.log10(np.array(results) / pair)[..., 0].T
    assert (left == right).all()
    assert 0.2 < (left == 0).mean() < 0.4
    assert -6 <= left.min() < -5.7
    assert 2.7 < left.max() <= 3


def test_speed(client):
    results = {len(wave): wave for wave in drawn(client, fl.audio.speed, WAVE[:9900], 30)}
    assert results.keys() == {9000, 9900, 11000}
    np.testing.assert_array_equal(results[9900], WAVE[:9900])
    for size in (9000, 11000):
        np.testing.assert_allclose(results[size], soxr.resample(WAVE[:9900], 9900, size), atol=1e-4)


@pytest.fixture(scope="module")
def corpus(root):
    """Twenty recordings, of 0.2 to 1.15 seconds, and one that is cut short."""
    folder = root / "speech"
    folder.mkdir()
    for number, form in zip(range(20), itertools.cycle(FORMATS)):
        rate = (8000, 16000, 48000)[number % 3]
        content = encoded(voice(0.2 + number * 0.05, rate, seed=number), rate, form)
        (folder / f"{number:02}").write_bytes(content)
    (folder / "99").write_bytes(content[:-9])
    return folder


def contents(pattern):
    return fl.files(pattern).map(lambda file: file["bytes"])


def test_batches_fill_a_budget_of_seconds_without_decoding(client, corpus):
    batches = contents(corpus / "[01]*").batch_by_size(fl.audio.duration, 2.45)
    waves = batches.map(lambda files: fl.decode_audio(files, 16000), name="decode")
    whole = list(client.stream(waves))
    assert [len(batch) for batch in whole] == [5, 4, 3, 2, 2, 2, 2]
    np.testing.assert_array_equal(whole[-1][1], decode(client, (corpus / "19").read_bytes(), 16000))
    stream = client.stream(waves, first_step=6)
    assert len(list(stream)) == rows_evaluated(stream)["decode"] == 1


def test_a_shards_recordings_are_decoded_only_for_delivered_batches(client, corpus, data):
    members = [(f"{n}.audio", (corpus / f"{n:02}").read_bytes()) for n in range(20)]
    # Only decoding the first recording would show that a sample is not a number.
    members[0] = ("0.audio", encoded(np.full((3200, 1), np.nan), form="wav", subtype="FLOAT"))
    (data / "a.tar").write_bytes(tar_bytes(members))
    examples = fl.webdataset(data / "a.tar").map(
        lambda row: (fl.decode_audio(row["audio"], 8000), fl.audio.duration(row["audio"]))
    )
    batches = examples.batch_by_size(lambda _, seconds: seconds, 2.45)
    assert [len(waves) for waves, _ in client.stream(batches, first_step=1)] == [4, 3, 2, 2, 2, 2]
    with raises("INVALID_ARGUMENT", "not a number"):
        read(client, batches)


def training(corpus):
    def prepare(file):
        wave = fl.decode_audio(file, 16000, duration=0.9, random_offset=True)
        features = fl.audio.log_mel(fl.audio.gain(fl.audio.speed(wave), (-9, 9)), preset="whisper")
        return fl.audio.spec_augment(features, 1, 9, time_warp=2), fl.audio.duration(file)

    examples = contents(corpus / "*").global_shuffle().map(prepare).on_damage("skip")
    return examples.batch_by_size(lambda _, seconds: seconds, 5)


def bits(stream):
    return [[item.tobytes() for item in features] for features, _ in stream]


def test_the_same_bits_on_any_threads_and_ranks(client, one_thread, corpus):
    dataset = training(corpus)
    whole = bits(client.stream(dataset, 2, seed=4))
    assert len(set(itertools.chain(*whole))) == 40
    assert bits(one_thread.stream(dataset, 2, seed=4)) == whole
    assert bits(client.stream(dataset, 2, seed=5)) != whole
    ranks = [bits(client.stream(dataset, 2, rank, 2, seed=4)) for rank in range(2)]
    assert [first + second for first, second in zip(*ranks, strict=True)] == whole


def test_resuming_at_every_step(client, one_thread, corpus):
    stream = client.stream(training(corpus), 2, seed=4)
    steps = [(bits([batch])[0], stream.cursor) for batch in stream]
    for number, (_, cursor) in enumerate(steps, 1):
        rest = bits(one_thread.stream(training(corpus), 2, cursor=cursor))
        assert rest == [batch for batch, _ in steps[number:]]
