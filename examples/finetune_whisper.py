"""Transcribes speech with Whisper, and fine-tunes it. docs/audio.md explains the pipeline.

hf download openai/whisper-tiny --local-dir model
python examples/finetune_whisper.py model 'speech/*.parquet'

Both paths are under the current folder. Each row has an `audio` column, as Hugging Face stores it,
and its English `text`.
"""

import argparse
from typing import Any

import torch
import transformers

import feedline as fl
from feedline.torch import DataLoader

RATE, SECONDS, IGNORED = 16000, 30, -100
SPEEDS = (0.9, 1, 1.1)
# The model puts <|startoftranscript|> before the labels itself.
PROMPT = "<|en|><|transcribe|><|notimestamps|> "


def utterances(files: str) -> fl.Dataset:
    """Those that Whisper hears to their end, even when they are slowed down."""
    rows = fl.parquet(files, ["audio.bytes", "text"])
    return rows.filter(
        lambda row: fl.audio.duration(row["audio"]["bytes"]) <= SECONDS * min(SPEEDS)
    )


def features(waveform: fl.Value) -> fl.Value:
    return fl.audio.log_mel(waveform, preset="whisper", length=SECONDS * RATE)


def training_examples(files: str, model: str) -> fl.Dataset:
    def prepare(row: dict[str, Any]) -> dict[str, fl.Value]:
        waveform = fl.audio.speed(fl.decode_audio(row["audio"]["bytes"], RATE), SPEEDS)
        waveform = fl.audio.gain(waveform, (-6, 6))
        text = fl.strings.join([PROMPT, row["text"]])
        labels = fl.text.tokenize(text, f"{model}/tokenizer.json", add_eos="<|endoftext|>")
        return {
            "input_features": fl.audio.spec_augment(features(waveform), 2, 20, 2, 10),
            "labels": labels.astype("int64"),
        }

    return utterances(files).shuffle(1000).map(prepare)


def transcribe(model: Any, tokenizer: Any, files: str, batch_size: int) -> None:
    inputs = utterances(files).map(
        lambda row: features(fl.decode_audio(row["audio"]["bytes"], RATE))
    )
    with DataLoader(inputs.take(batch_size), batch_size) as loader:
        for batch in loader:
            tokens = model.eval().generate(batch, language="en", task="transcribe")
            for text in tokenizer.batch_decode(tokens, skip_special_tokens=True):
                print(f"heard:{text}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder with the weights and the tokenizer")
    parser.add_argument("files", help="Parquet files")
    parser.add_argument("--batch-size", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--output", default="tuned")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(arguments.model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    transcribe(model, tokenizer, arguments.files, arguments.batch_size)

    model.train().freeze_encoder()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-5)
    batches = training_examples(arguments.files, arguments.model).padded_batch(
        arguments.batch_size, padding_values={"input_features": 0, "labels": IGNORED}
    )
    with DataLoader(batches, None) as loader:
        for epoch in range(arguments.epochs):
            for batch in loader:
                loss = model(**batch, use_cache=False).loss
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                print(f"epoch {epoch}: loss {loss.item():.3f}", flush=True)
    model.save_pretrained(arguments.output)


if __name__ == "__main__":
    main()
