"""Writes the files that job.py reads beside Fashion-MNIST."""

import pathlib
import sys

import pyarrow as pa
import pyarrow.parquet
from PIL import Image

from tests.support import audio, videos
from tests.support.tokenizers import model_bytes

folder = pathlib.Path(sys.argv[1])
pyarrow.parquet.write_table(pa.table({"text": ["kato ré"] * 3}), folder / "table.parquet")
(folder / "tokenizer.model").write_bytes(model_bytes("bpe", 40, normalization_rule_name="identity"))
for suffix in ("png", "tiff", "avif"):
    Image.new("RGB", (16, 8), (200, 100, 50)).save(folder / f"orange.{suffix}")
(folder / "voice.mp3").write_bytes(audio.encoded(audio.voice(0.5), form="mp3"))
(folder / "film.mp4").write_bytes(videos.encode())
