"""Times language models with 4-bit weights against llama.cpp and ONNX Runtime GenAI, and compares perplexities."""

import argparse
import json
import os
import pydoc_data.topics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy
from cases import ROOT
from compare import Row
from libraries import Libraries, add_options
from model_peer import Array
from turns import HUGE_PAGES, Command, compile_c, time_in_turns

MODELS = {f"smollm2-{size.lower()}": f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")}
CONTEXT = 2304
THREADS = len(os.sched_getaffinity(0))
PERPLEXITY_TOKENS = 1024
SHORT_TURNS = 25


class Study(NamedTuple):
    past: int
    calls: int
    tokens: int
    """In each call."""


STUDIES = {
    "reading 512": Study(0, 1, 512),
    "generating 128": Study(8, 128, 1),
    "generating after 2048": Study(2048, 32, 1),
}
# Feeding tokens, and rewinding to a length.
Engine = tuple[Callable[[list[int]], object], Callable[[int], object]]


def load_hone(export: Path) -> Engine:
    import hone

    sequence = hone.load(export).open()
    return sequence.feed, sequence.rewind


def load_llama(folder: Path, has_flash_attention: bool) -> Engine:
    from llama_cpp import Llama

    threads = {"n_threads": THREADS, "n_threads_batch": THREADS}
    model = Llama(
        str(folder / "model.gguf"), n_ctx=CONTEXT, flash_attn=has_flash_attention, verbose=False, **threads
    )
    return model.eval, lambda length: setattr(model, "n_tokens", length)


def load_genai(folder: Path) -> Engine:
    import onnxruntime_genai as genai

    config = genai.Config(str(folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": THREADS}}}}))
    model = genai.Model(config)
    settings = genai.GeneratorParams(model)
    settings.set_search_options(max_length=CONTEXT)
    generator = genai.Generator(model, settings)
    return generator.append_tokens, generator.rewind_to


ENGINES: dict[str, Callable[[Path], Engine]] = {
    "Hone": load_hone,
    "GenAI": load_genai,
    "llama.cpp": lambda folder: load_llama(folder, False),
    "llama.cpp flash": lambda folder: load_llama(folder, True),
}


def take_turns(engine: Engine, study: Study) -> None:
    feed, rewind = engine
    tokens = numpy.random.default_rng(0).integers(100, 40_000, CONTEXT).tolist()
    feed(tokens[: study.past + 1])
    for _ in sys.stdin:
        rewind(study.past)
        start = time.perf_counter()
        for first in range(study.past, study.past + study.calls * study.tokens, study.tokens):
            feed(tokens[first : first + study.tokens])
        print((time.perf_counter() - start) / (study.calls * study.tokens), flush=True)


def take_turns_at_reading(reader: Command) -> None:
    """The memory's speed swings, so a turn is the mean of many short ones, as long as an engine's."""
    for _ in sys.stdin:
        times = subprocess.check_output(reader, input="\n" * SHORT_TURNS, text=True).split()
        print(numpy.mean([*map(float, times)]), flush=True)


def perplexity_of(logits: Array, tokens: list[int]) -> float:
    shifted = logits[:-1].astype(numpy.float64) - logits[:-1].max(1, keepdims=True)
    chosen = shifted[numpy.arange(len(shifted)), tokens[1:]]
    return float(numpy.exp(numpy.mean(numpy.log(numpy.exp(shifted).sum(1)) - chosen)))


def perplexities(name: str, folder: Path, export: Path) -> Row:
    """The text is a part of Python's own manual. Hone reads it a token at a time, and ONNX Runtime whole."""
    import onnxruntime
    from tokenizers import Tokenizer

    text = pydoc_data.topics.topics["execmodel"]
    tokens = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids[:PERPLEXITY_TOKENS]
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    width = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]["head_size"]
    inputs: dict[str, Any] = {
        each.name: numpy.zeros((1, each.shape[1], 0, width), numpy.float32)
        for each in session.get_inputs()
        if each.name.startswith("past")
    }
    inputs |= {"input_ids": numpy.array([tokens]), "attention_mask": numpy.ones((1, len(tokens)), numpy.int64)}
    theirs = perplexity_of(session.run(["logits"], inputs)[0][0], tokens)
    feed, _ = load_hone(export)
    ours = perplexity_of(numpy.array([feed([token]) for token in tokens]), tokens)
    return {
        "case": name,
        "group": "perplexity",
        "ONNX Runtime": theirs,
        "Hone": ours,
        "ratio": f"{ours / theirs:.4f}",
    }


def speeds(name: str, folder: Path, export: Path, options: argparse.Namespace) -> Iterator[Row]:
    # A call reads all of the weights that llama.cpp's file holds, in about as many bytes.
    reader: Command = [
        compile_c("machine.c", options.peers / "machine"),
        str((folder / "model.gguf").stat().st_size),
    ]
    for title in STUDIES:
        commands: dict[str, Command] = {
            engine: [
                *HUGE_PAGES,
                sys.executable,
                __file__,
                "--turns",
                engine,
                title,
                export if engine == "Hone" else folder,
            ]
            for engine in ENGINES
        }
        seconds = time_in_turns(
            commands | {"read": [*HUGE_PAGES, sys.executable, __file__, "--turns", "read", *reader]}, options.rounds
        )
        llama = min(seconds["llama.cpp"], seconds["llama.cpp flash"])
        yield {
            "case": f"{name} {title}",
            "group": title,
            "llama.cpp tokens/s": 1 / llama,
            "GenAI tokens/s": 1 / seconds["GenAI"],
            "Hone tokens/s": 1 / seconds["Hone"],
            "x the faster": min(llama, seconds["GenAI"]) / seconds["Hone"],
            "x a plain read of the weights": seconds["read"] / seconds["Hone"],
        }


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/benchmark decoders", description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"{', '.join(MODELS)} [all]")
    parser.add_argument("--seconds", type=float, default=150, help="to tune a model [150]")
    parser.add_argument("--peers", type=Path, default=ROOT / "build/peers", help="for the models [build/peers]")
    parser.add_argument("--turns", nargs=3, help=argparse.SUPPRESS)
    add_options(parser)
    options = parser.parse_args()
    if options.turns and options.turns[0] == "read":
        return take_turns_at_reading([options.turns[1], "read", options.turns[2]])
    if options.turns:
        engine, title, folder = options.turns
        return take_turns(ENGINES[engine](Path(folder)), STUDIES[title])
    if unknown := set(options.models) - MODELS.keys():
        parser.error(f"there is no model {', '.join(unknown)}")
    rows: list[Row] = []
    qualities = []
    with tempfile.TemporaryDirectory() as scratch:
        libraries = Libraries(options, scratch)
        for name in options.models:
            if not ((folder := options.peers / name) / "model.gguf").exists():
                subprocess.run(
                    [sys.executable, Path(__file__).with_name("decoder_files.py"), MODELS[name], folder], check=True
                )
            export = libraries.tune(name, folder / "model.onnx", {}, options.seconds, f"--context={CONTEXT}")
            qualities.append(perplexities(name, folder, export))
            rows += speeds(name, folder, export, options)
        libraries.report("decoders", rows)
        libraries.report("perplexity", qualities)


if __name__ == "__main__":
    main()
