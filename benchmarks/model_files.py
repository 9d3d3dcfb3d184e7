"""Downloads a model by name, or exports it from its PyTorch weights: `model_files.py NAME FILE.onnx`.

A name that ends in ":int8" is the published file with 8-bit weights, or else is quantised here, in the QDQ form.
"""

import shutil
import sys
from pathlib import Path

import numpy
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime import quantization

READY_MADE = {
    "Xenova/all-MiniLM-L6-v2": "onnx/model.onnx",
    "Xenova/all-MiniLM-L6-v2:int8": "onnx/model_quantized.onnx",
}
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


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    """Noise, like the images that the benchmark times."""

    def __init__(self) -> None:
        self.images = iter(numpy.random.default_rng(0).standard_normal((8, 1, 3, 224, 224), numpy.float32))

    def get_next(self) -> dict[str, object] | None:
        image = next(self.images, None)
        return None if image is None else {"pixel_values": image}


def quantize(path: Path) -> None:
    """Unsigned activations and signed weights of 7 bits are the peers' fastest form that cannot saturate."""
    quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
    quantization.quantize_static(
        path,
        path,
        Calibration(),
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def main() -> None:
    name, path = sys.argv[1], Path(sys.argv[2])
    partial = path.with_suffix(".partial.onnx")
    repository = name.removesuffix(":int8")
    if name in READY_MADE:
        shutil.copyfile(hf_hub_download(repository, READY_MADE[name]), partial)
    else:
        export(repository, partial)
        if name != repository:
            quantize(partial)
    partial.replace(path)


if __name__ == "__main__":
    main()
