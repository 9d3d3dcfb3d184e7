"""Downloads a model by name, or exports it from its PyTorch weights: `model_files.py NAME FILE.onnx`."""

import shutil
import sys
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download

READY_MADE = {"Xenova/all-MiniLM-L6-v2": "onnx/model.onnx"}
OPSET = 17


def export(name: str, path: Path) -> None:
    if name.startswith("timm/"):
        model = timm.create_model(name.removeprefix("timm/"), pretrained=True)
    elif hasattr(transformers.AutoConfig.from_pretrained(name), "num_channels"):
        model = transformers.AutoModelForImageClassification.from_pretrained(name, return_dict=False)
    else:
        model = transformers.AutoModel.from_pretrained(name, return_dict=False)
    if getattr(model, "main_input_name", "") == "input_ids":
        inputs = {each: torch.ones(2, 16, dtype=torch.int64) for each in ("input_ids", "attention_mask")}
        # With no zero in the mask, the tracer would leave the masking out.
        inputs["attention_mask"][1, -1] = 0
        axes = {0: "batch_size", 1: "sequence_length"}
    else:
        inputs = {"pixel_values": torch.zeros(2, 3, 224, 224)}
        axes = {0: "batch_size"}
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        dynamic_axes=dict.fromkeys(inputs, axes),
        opset_version=OPSET,
    )


def main() -> None:
    name, path = sys.argv[1], Path(sys.argv[2])
    partial = path.with_suffix(".partial")
    if name in READY_MADE:
        shutil.copyfile(hf_hub_download(name, READY_MADE[name]), partial)
    else:
        export(name, partial)
    partial.replace(path)


if __name__ == "__main__":
    main()
