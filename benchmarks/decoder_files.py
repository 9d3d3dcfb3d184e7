"""Makes a language model's 4-bit files for both peers: `decoder_files.py NAME FOLDER`. Hone takes GenAI's."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import transformers


def in_llamas_order(name: str, weights: Any, config: Any) -> Any:  # noqa: ANN401
    """Rotary positions pair neighbours in llama.cpp, and the two halves of a head in PyTorch."""
    if not name.endswith(("q_proj.weight", "k_proj.weight")):
        return weights
    halves = weights.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
    return halves.transpose(0, 2, 1, 3).reshape(weights.shape)


def write_gguf(name: str, path: Path) -> None:
    """It has no tokenizer, since the benchmark gives it numbers."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for own, tensor in model.named_parameters():
        weights = in_llamas_order(own, tensor.detach().float().numpy(), config)
        writer.add_tensor(names.get_name(own, try_suffixes=[".weight"]), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    name, folder = sys.argv[1], Path(sys.argv[2])
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", name, "-p", "int4", "-e", "cpu"]
    subprocess.run(
        [*builder, "-o", folder, "-c", folder / "cache", "--extra_options", "hf_token=false"], check=True
    )
    write_gguf(name, whole := folder / "f32.gguf")
    settings = llama_cpp.llama_model_quantize_default_params()
    # Like GenAI's file, it then has 4 bits for every matrix, the head included.
    settings.ftype, settings.pure = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0, True
    if llama_cpp.llama_model_quantize(
        os.fsencode(whole), os.fsencode(folder / "model.gguf"), ctypes.byref(settings)
    ):
        raise SystemExit("llama.cpp could not quantise the model")
    whole.unlink()


if __name__ == "__main__":
    main()
