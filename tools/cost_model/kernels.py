"""Lists the kernels of a corpus, as lines of JSON: random ones, and the tasks of real models."""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from random import Random

import random_kernels
import timm
import torch
import transformers

# From timm, with the side of their images. Only shapes matter, so none has its trained weights.
IMAGE_MODELS = {
    "convnext_atto": 192,
    "dla34": 160,
    "edgenext_xx_small": 256,
    "ghostnet_100": 192,
    "hardcorenas_a": 256,
    "lcnet_100": 288,
    "mnasnet_100": 208,
    "mobilenetv2_140": 240,
    "mobilevit_xxs": 256,
    "poolformer_s12": 160,
    "regnety_004": 288,
    "repvgg_a0": 208,
    "rexnet_100": 176,
    "selecsls42b": 192,
    "vovnet39a": 144,
    "xception41": 160,
}
# Encoders in the form of BERT: width, heads and tokens.
TEXT_MODELS = [
    (128, 2, 384),
    (256, 4, 64),
    (320, 5, 200),
    (512, 8, 96),
    (640, 10, 32),
    (768, 12, 48),
    (192, 6, 256),
]
HELD_OUT_IMAGE_MODELS = {"resnet50": 224, "mobilenetv3_large_100": 224, "efficientnet_b0": 224}
MINILM = (384, 12, 128)
# An AVX2 target, so that the model meets other vectors and registers than the machine's own.
OTHER_PROCESSOR, OTHER_PROCESSOR_SHARE = "haswell", 0.3
ONE_THREAD_SHARE = 0.15
COLD_SHARE = 0.4
Entry = dict[str, object]


def export_image_model(name: str, side: int, path: Path) -> None:
    torch.onnx.export(timm.create_model(name).eval(), torch.zeros(1, 3, side, side), path, opset_version=17)


def export_text_model(width: int, heads: int, tokens: int, path: Path) -> None:
    config = transformers.BertConfig(1000, width, 1, heads, 4 * width, return_dict=False)
    ones = torch.ones(1, tokens, dtype=torch.int64)
    mask = torch.cat([ones[:, 1:], 0 * ones[:, :1]], 1)
    torch.onnx.export(transformers.BertModel(config).eval(), (ones, mask), path, opset_version=17)


def model_tasks(hone: Path, folder: Path) -> Iterator[Entry]:
    path = folder / "model.onnx"
    command: list[str | Path] = [hone, "--state", folder / "state", "--json"]

    def tasks(family: str, is_held_out: bool) -> Iterator[Entry]:
        print(family, file=sys.stderr)
        for processor in ("", OTHER_PROCESSOR):
            target = f"cpu:{processor}".removesuffix(":")
            shown = json.loads(subprocess.check_output([*command, "show", path, "--as=kernel", "--target", target]))
            for task in shown["tasks"]:
                yield {"family": family, "is_held_out": is_held_out, "text": task["text"], "processor": processor}

    try:
        for name, side in (IMAGE_MODELS | HELD_OUT_IMAGE_MODELS).items():
            export_image_model(name, side, path)
            yield from tasks(name, name in HELD_OUT_IMAGE_MODELS)
        for shape in [*TEXT_MODELS, MINILM]:
            export_text_model(*shape, path)
            yield from tasks("minilm" if shape == MINILM else "encoder", shape == MINILM)
    finally:
        subprocess.run([*command, "stop"], stdout=subprocess.DEVNULL, check=True)


def random_tasks(rng: Random, count: int) -> Iterator[Entry]:
    for _ in range(count):
        is_held_out = rng.random() < 0.04
        family, drawn = random_kernels.draw(
            rng, random_kernels.HELD_OUT if is_held_out else random_kernels.TRAINING
        )
        processor = OTHER_PROCESSOR if rng.random() < OTHER_PROCESSOR_SHARE else ""
        entry: Entry = {"family": family, "is_held_out": is_held_out, "text": drawn.text, "processor": processor}
        yield entry | {"sizes": dict(drawn.sizes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hone", type=Path, required=True, help="the program")
    parser.add_argument("--random", type=int, default=2000, help="how many kernels to draw [2000]")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rng = Random(options.seed)
    with tempfile.TemporaryDirectory() as folder:
        tasks = [*model_tasks(options.hone, Path(folder))]
    entries = [task for task in tasks if not task["processor"] or rng.random() < OTHER_PROCESSOR_SHARE]
    entries += random_tasks(rng, options.random)
    # A collection that is cut short then has some of everything.
    rng.shuffle(entries)
    for entry in entries:
        threads = 1 if rng.random() < ONE_THREAD_SHARE else 0
        print(json.dumps(entry | {"threads": threads, "cold_weights": rng.random() < COLD_SHARE}))


if __name__ == "__main__":
    main()
