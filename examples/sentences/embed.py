"""Embeds sentences of mixed lengths with one library, and finds each one's nearest neighbour.

    pip install huggingface_hub tokenizers
    python examples/sentences/embed.py out

The first run tunes the model and exports it into the folder, where `embed.c` can use it too.
"""

import shutil
import sys
from pathlib import Path

import numpy
from huggingface_hub import hf_hub_download
from tokenizers import BertWordPieceTokenizer

import hone

MODEL = "Xenova/all-MiniLM-L6-v2"
LONGEST = 512
SIZES: dict[str, int | tuple[int, int]] = {"batch_size": 1, "sequence_length": (1, LONGEST)}


def export(folder: Path) -> None:
    model = hf_hub_download(MODEL, "onnx/model.onnx")
    client = hone.Client()
    client.tune(model, sizes=SIZES, time=60)
    client.export(model, folder, sizes=SIZES, name="minilm")
    shutil.copyfile(hf_hub_download(MODEL, "vocab.txt"), folder / "vocab.txt")


def main() -> None:
    folder = Path(sys.argv[1])
    if not (folder / "vocab.txt").exists():
        export(folder)
    minilm = hone.load(folder)
    tokenizer = BertWordPieceTokenizer(str(folder / "vocab.txt"))
    tokenizer.enable_truncation(LONGEST)

    sentences = Path(__file__).with_name("sentences.txt").read_text().splitlines()
    tokens = [numpy.array([tokenizer.encode(sentence).ids]) for sentence in sentences]
    embeddings = []
    for ids in tokens:
        states = minilm(input_ids=ids, attention_mask=numpy.ones_like(ids), token_type_ids=numpy.zeros_like(ids))
        mean = states[0].mean(axis=0)
        embeddings.append(mean / numpy.linalg.norm(mean))

    similarities = numpy.array(embeddings) @ numpy.array(embeddings).T
    numpy.fill_diagonal(similarities, -1)
    for line, (ids, row) in enumerate(zip(tokens, similarities, strict=True), 1):
        print(f"line {line} has {ids.size} tokens, and is nearest to line {row.argmax() + 1} ({row.max():.3f})")


if __name__ == "__main__":
    main()
