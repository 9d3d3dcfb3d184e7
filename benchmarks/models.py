"""Tunes whole models from an empty database, and checks and times their libraries against ONNX Runtime."""

import argparse
import array
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmark import PASSES, table_lines
from cases import ROOT
from compare import Row
from turns import Command, compile_c, time_in_turns

from tuning import DEFAULT_HONE, peak_bytes_of

TEXT = ["batch_size=1", "sequence_length=128"]
IMAGE = ["batch_size=1"]
MODELS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", TEXT),
    "distilbert": ("distilbert/distilbert-base-uncased", TEXT),
    "resnet18": ("timm/resnet18.a1_in1k", IMAGE),
    "resnet50": ("timm/resnet50.a1_in1k", IMAGE),
    "vit": ("google/vit-base-patch16-224", IMAGE),
}
PACKAGES = [
    "onnx==1.24.0",
    "onnxruntime==1.32.0",
    "timm",
    "torch==2.5.1",
    "torchvision==0.20.1",
    "transformers==4.46.3",
]
MEMORY_POLL_SECONDS = 0.25


class Model:
    def __init__(self, given: str, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.path = Path(options.peers, f"{given}.onnx" if given in MODELS else Path(given).resolve())
        self.sizes = options.sizes or MODELS.get(given, ("", []))[1]
        self.folder = scratch / self.path.stem
        self.folder.mkdir()
        self.python = options.peers / "onnxruntime/bin/python"
        if not self.path.exists():
            subprocess.run(
                [self.python, Path(__file__).with_name("model_files.py"), MODELS[given][0], self.path], check=True
            )
        self.jobs = {scheduler: self.tune(scheduler) for scheduler in options.schedulers}
        subprocess.run(self.peer("answer"), check=True)
        self.seconds: dict[str, float] = {}

    def peer(self, task: str) -> Command:
        threads = str(self.jobs[self.options.schedulers[0]]["threads"])
        return [
            self.python,
            Path(__file__).with_name("onnxruntime_peer.py"),
            task,
            self.path,
            self.folder,
            threads,
            *self.sizes,
        ]

    def tune(self, scheduler: str) -> dict[str, Any]:
        print(f"tuning {self.path.stem} with {scheduler}", file=sys.stderr, flush=True)
        hone = [self.options.hone, "--state", self.folder / scheduler / "state", "--json", "-q"]
        model: Command = [self.path, *(f"-D{size}" for size in self.sizes), "-o", self.folder / scheduler]
        search = ["--time", f"{self.options.seconds}s", "--task-scheduler", scheduler]
        peak_bytes = 0
        try:
            with (
                tempfile.TemporaryFile() as out,
                subprocess.Popen([*hone, "tune", *model, *search], stdout=out) as tuning,
            ):
                daemon = json.loads(subprocess.check_output([*hone, "status"]))["pid"]
                while tuning.poll() is None:
                    peak_bytes = max(peak_bytes, peak_bytes_of(daemon))
                    time.sleep(MEMORY_POLL_SECONDS)
                out.seek(0)
                job: dict[str, Any] = json.load(out)
        finally:
            subprocess.run([*hone, "stop"], stdout=subprocess.DEVNULL, check=True)
        start = time.monotonic()
        subprocess.run([*hone, "export", *model], stdout=subprocess.DEVNULL, check=True)
        return job | {"peak_bytes": peak_bytes, "export_seconds": time.monotonic() - start}

    def library(self, scheduler: str) -> Command:
        name = self.jobs[scheduler]["model"]["name"]
        inputs = sorted(self.folder.glob("input*"))
        outputs = [self.folder / scheduler / path.name for path in sorted(self.folder.glob("expected*"))]
        for path in outputs:
            path.write_bytes(bytes((self.folder / path.name).stat().st_size))
        return [
            self.options.peers / "model",
            self.folder / scheduler / f"lib{name}.so",
            name,
            str(len(inputs)),
            *inputs,
            *outputs,
        ]

    def take_turns(self, rounds: int) -> None:
        commands = {name: self.library(name) for name in self.jobs} | {
            task: self.peer(task) for task in ("time", "time-pinned")
        }
        for name, seconds in time_in_turns(commands, rounds).items():
            self.seconds[name] = min(seconds, self.seconds.get(name, seconds))

    def worst_error(self, scheduler: str) -> float:
        errors = []
        for path in self.folder.glob("expected*"):
            expected, actual = (
                array.array("f", each.read_bytes()) for each in (path, self.folder / scheduler / path.name)
            )
            gaps = [abs(a - b) if a == a else float("inf") for a, b in zip(actual, expected, strict=True)]
            errors.append(max(gaps) / max(map(abs, expected)))
        return max(errors)

    def row(self) -> Row:
        first, *others = self.jobs
        job, seconds = self.jobs[first], self.seconds[first]
        peer = min(self.seconds["time"], self.seconds["time-pinned"])
        return {
            "case": self.path.stem,
            "group": "models",
            "tasks": len(job["tasks"]),
            "trials": sum(task["trials"] for task in job["tasks"]),
            "ONNX Runtime ms": 1e3 * peer,
            "Hone ms": 1e3 * seconds,
            "speedup": peer / seconds,
            **{f"with {name}": peer / self.seconds[name] for name in others},
            "reported / measured": job["model"]["seconds"] / seconds,
            "error": f"{max(map(self.worst_error, self.jobs)):.0e}",
            "export s": job["export_seconds"],
            "peak MiB": job["peak_bytes"] >> 20,
            "file MiB": self.path.stat().st_size >> 20,
            "details": self.jobs,
        }


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/benchmark models", description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"ONNX files, or {', '.join(MODELS)} [all]")
    parser.add_argument("-D", dest="sizes", action="append", metavar="NAME=VALUE", help="a dimension")
    parser.add_argument("--seconds", type=float, default=180, help="to tune a model [180]")
    parser.add_argument(
        "--schedulers", nargs="+", default=["gradient"], help="task schedulers to compare [gradient]"
    )
    parser.add_argument("--rounds", type=int, default=40, help="turns for each program [40]")
    parser.add_argument("--out", type=Path, default=ROOT / "build/benchmark", help="for results [build/benchmark]")
    parser.add_argument("--peers", type=Path, default=ROOT / "build/peers", help="to install in [build/peers]")
    parser.add_argument("--keep", type=Path, help="a new folder that keeps each model's database and library")
    parser.add_argument("--hone", type=Path, default=DEFAULT_HONE, help="the program [build/bin/hone]")
    options = parser.parse_args()
    options.peers = options.peers.resolve()
    for folder in filter(None, (options.out, options.peers, options.keep)):
        folder.mkdir(parents=True, exist_ok=True)
    subprocess.run([sys.executable, "-m", "venv", options.peers / "onnxruntime"], check=True)
    subprocess.run([options.peers / "onnxruntime/bin/pip", "install", "--quiet", *PACKAGES], check=True)
    compile_c("model.c", options.peers / "model")

    with contextlib.nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as scratch:
        models = []
        # A slow spell can outlast all the turns of a model, so they come in passes that lie far apart.
        for given in options.models:
            models.append(Model(given, options, Path(scratch).resolve()))
            models[-1].take_turns(-(-options.rounds // PASSES))
        for model in models * (PASSES - 1):
            model.take_turns(-(-options.rounds // PASSES))
        rows = [model.row() for model in models]
    table = "\n".join(table_lines(rows))
    print(table)
    (options.out / "models.md").write_text(table + "\n")
    (options.out / "models.json").write_text(json.dumps(rows) + "\n")


if __name__ == "__main__":
    main()
