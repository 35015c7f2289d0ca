"""Against torchaudio and Whisper, on synthesized speech. scripts/check-audio runs this."""

import io
import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
import soundfile
import soxr
import torch
import transformers
from torchaudio import transforms

import feedline as fl
from tests.support import tables
from tests.support.daemon import REPOSITORY

MODEL = REPOSITORY / ".cache/models/whisper-tiny"
SENTENCES = [
    "The weather is very cold today, and the children are playing in the snow.",
    "Please open the window before you leave the room.",
    "My sister works at a hospital in the city.",
    "We need three more people to finish the project on time.",
]

pytestmark = pytest.mark.filterwarnings("ignore:At least one mel filterbank")


def spoken(text):
    """eSpeak's own WAV file, which does not state its length."""
    return subprocess.check_output(["espeak-ng", "-v", "en-us", "-s", "150", "--stdout", text])


def waveform(content):
    samples, rate = soundfile.read(io.BytesIO(content), dtype="float32")
    return soxr.resample(samples, rate, 16000)


def applied(client, function, value):
    [result] = client.stream(fl.from_tensors(value).map(function))
    return np.array(result)


@pytest.fixture(scope="module")
def speech():
    return waveform(spoken(SENTENCES[0]))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_mels": 80, "hop_length": 160, "norm": "slaney", "mel_scale": "slaney"},
        {"sample_rate": 22050, "n_fft": 1024, "hop_length": 256, "f_max": 8000, "power": 1},
        {"sample_rate": 11025, "n_fft": 551, "f_min": 20, "n_mels": 23, "pad": 33},
        {"n_fft": 512, "win_length": 400, "window_fn": torch.hamming_window, "normalized": True},
        {"window_fn": torch.hann_window, "wkwargs": {"periodic": False}, "center": False},
        {"normalized": "frame_length", "pad_mode": "constant", "power": 1.5},
        *({"pad_mode": mode, "n_fft": 480} for mode in ("replicate", "circular")),
    ],
)
@pytest.mark.parametrize("top_db", [None, 80])
def test_torchaudios_features(client, speech, options, top_db):
    # Without some noise, the faintest bands would hold nothing but each side's rounding.
    wave = speech + np.random.default_rng(0).normal(0, 1e-3, len(speech)).astype(np.float32)
    energies = transforms.MelSpectrogram(**options)(torch.from_numpy(wave))
    ours = applied(client, lambda x: fl.audio.mel_spectrogram(x, **options), wave)
    np.testing.assert_allclose(ours, energies, rtol=1e-3, atol=1e-9 * float(energies.max()))
    kind = "magnitude" if options.get("power") == 1 else "power"
    ours = applied(client, lambda x: fl.audio.log_mel(x, top_db=top_db, **options), wave)
    np.testing.assert_allclose(ours, transforms.AmplitudeToDB(kind, top_db)(energies), atol=0.02)


def test_torchaudios_masks_are_as_frequent(client):
    arguments, count = (2, 30, 2, 12), 4000
    ones = np.ones((16, 60), np.float32)
    masked = fl.from_tensors(ones).repeat(count).batch(count)
    masked = masked.map(lambda x: fl.audio.spec_augment(x, *arguments, p=0.4, zero_masking=True))
    [ours] = client.stream(masked, seed=1)
    torch.manual_seed(1)
    theirs = transforms.SpecAugment(*arguments, p=0.4, zero_masking=True)(torch.ones(count, 16, 60))
    np.testing.assert_allclose(ours.mean(0), theirs.mean(0), atol=0.05)
    assert ours.mean() == pytest.approx(float(theirs.mean()), abs=0.01)


def test_torchaudios_gain_and_speed(client, speech):
    louder = applied(client, lambda x: fl.audio.gain(x, 9, clip=True), speech)
    np.testing.assert_allclose(louder, transforms.Vol(9, "db")(torch.from_numpy(speech)), atol=1e-6)
    for factor in (0.9, 1.1):
        ours = applied(client, lambda x, factor=factor: fl.audio.speed(x, factor), speech)
        theirs = transforms.Speed(16000, factor)(torch.from_numpy(speech))[0].numpy()
        assert ours.shape == theirs.shape
        # Its filter is much shorter than soxr's, so the highest frequencies differ.
        assert np.linalg.norm(ours - theirs) < 0.03 * np.linalg.norm(theirs)


def whisper_features(client, content, n_mels=80):
    def features(data):
        wave = fl.decode_audio(data, sample_rate=16000)
        return fl.audio.log_mel(wave, preset="whisper", n_mels=n_mels, length=480_000)

    return applied(client, features, content)


@pytest.mark.parametrize("n_mels", [80, 128])
def test_whispers_features(client, n_mels):
    content = spoken(" ".join(SENTENCES * 3))
    wave = waveform(content)
    assert len(wave) > 480_000
    extractor = transformers.WhisperFeatureExtractor(n_mels)
    [theirs] = extractor(wave, sampling_rate=16000).input_features
    np.testing.assert_allclose(whisper_features(client, content, n_mels), theirs, atol=1e-3)
    [theirs] = extractor(wave, sampling_rate=16000, padding=False, truncation=False).input_features
    ours = applied(client, lambda x: fl.audio.log_mel(x, preset="whisper", n_mels=n_mels), wave)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_the_example_hears_what_whisper_does_and_trains(tmp_path):
    contents = [spoken(sentence) for sentence in SENTENCES]
    column = pa.array([{"bytes": content} for content in contents], tables.IMAGE)
    texts = [sentence.upper() for sentence in SENTENCES]
    tables.write_parquet(tmp_path / "speech.parquet", pa.table({"audio": column, "text": texts}))
    script = REPOSITORY / "examples/finetune_whisper.py"
    output = subprocess.check_output(
        [sys.executable, script, MODEL, "speech.parquet", "--batch-size=4"], cwd=tmp_path, text=True
    )

    processor = transformers.WhisperProcessor.from_pretrained(MODEL)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(MODEL)
    inputs = processor(list(map(waveform, contents)), sampling_rate=16000, return_tensors="pt")
    tokens = model.generate(inputs.input_features, language="en", task="transcribe")
    theirs = processor.batch_decode(tokens, skip_special_tokens=True)
    assert re.findall("heard:(.*)", output) == theirs
    assert any(heard.strip() in SENTENCES for heard in theirs)
    losses = [float(loss) for loss in re.findall("loss (.*)", output)]
    assert len(losses) == 3
    assert losses[-1] < 0.7 * losses[0]
