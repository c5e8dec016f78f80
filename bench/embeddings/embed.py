"""Writes the embeddings of some WordNet entries to a file, as little-endian float32.

Usage: embed.py FILE COUNT
"""

import random
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
WORDNET = Path("/usr/share/wordnet")
AT_ONCE = 64
PADDING = 0


def entries() -> list[str]:
    """Each entry's first word and its gloss."""
    lines = [line for file in sorted(WORDNET.glob("data.*")) for line in file.read_text().splitlines()]
    parts = [line.split("|", 1) for line in lines if not line.startswith(" ")]
    return [f"{head.split()[4].replace('_', ' ')}: {gloss.strip()}" for head, gloss in parts]


def main(file: Path, count: int) -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    model = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    texts = [
        [token for token in tokenizer.encode(text).ids if token != PADDING]
        for text in random.Random(1).sample(entries(), count)
    ]
    vectors = np.zeros((count, 384), dtype="<f4")
    # Texts of one length need no padding.
    for length in {len(text) for text in texts}:
        alike = [at for at, text in enumerate(texts) if len(text) == length]
        for start in range(0, len(alike), AT_ONCE):
            places = alike[start : start + AT_ONCE]
            ids = np.array([texts[at] for at in places], dtype=np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            sums = model.run(None, inputs)[0].sum(axis=1)
            vectors[places] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    vectors.tofile(file)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
