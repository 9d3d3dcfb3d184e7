"""Tunes whole models from an empty database, and checks and times their libraries against two runtimes."""

import argparse
import contextlib
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy
from benchmark import PASSES, table_lines
from cases import ROOT
from compare import Row
from turns import HUGE_PAGES, Command, compile_c, time_in_turns

from tuning import DEFAULT_HONE, peak_bytes_of

TEXT = ["batch_size=1", "sequence_length=128"]
IMAGE = ["batch_size=1"]
MODELS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", TEXT),
    "minilm-512": ("Xenova/all-MiniLM-L6-v2", ["batch_size=1", "sequence_length=512"]),
    "distilbert": ("distilbert/distilbert-base-uncased", TEXT),
    "resnet18": ("timm/resnet18.a1_in1k", IMAGE),
    "resnet50": ("timm/resnet50.a1_in1k", IMAGE),
    "mobilenetv3": ("timm/mobilenetv3_large_100.ra_in1k", IMAGE),
    "efficientnet": ("timm/efficientnet_b0.ra_in1k", IMAGE),
    "convnext": ("timm/convnext_atto.d2_in1k", IMAGE),
    "vit": ("google/vit-base-patch16-224", IMAGE),
    "minilm-int8": ("Xenova/all-MiniLM-L6-v2:int8", TEXT),
    "resnet50-int8": ("timm/resnet50.a1_in1k:int8", IMAGE),
}
RUNTIMES = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
PINNINGS = ("pinned", "unpinned")
PEER = Path(__file__).with_name("model_peer.py")
# Sums in another order differ by about 1e-6, and a peer that rounded to bf16 would differ by about 1e-2.
TOLERANCE = 1e-4
# In a quantised model one rounding that goes the other way sets off more, so results are compared by angle.
LEAST_COSINE = 0.995
MEMORY_POLL_SECONDS = 0.25


class Model:
    def __init__(self, given: str, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.path = Path(options.peers, f"{given}.onnx" if given in MODELS else Path(given).resolve())
        self.sizes = options.sizes or MODELS.get(given, ("", []))[1]
        self.folder = scratch / self.path.stem
        self.folder.mkdir()
        self.python = options.peers / "runtimes/bin/python"
        if not self.path.exists():
            subprocess.run(
                [self.python, Path(__file__).with_name("model_files.py"), MODELS[given][0], self.path], check=True
            )
        self.jobs = {scheduler: self.tune(scheduler) for scheduler in options.schedulers}
        subprocess.run([self.python, PEER, "inputs", self.path, self.folder, *self.sizes], check=True)
        self.seconds: dict[str, float] = {}
        self.error = 0.0

    def peer(self, runtime: str, pinning: str) -> Command:
        threads = str(self.jobs[self.options.schedulers[0]]["threads"])
        (out := self.folder / f"{runtime} {pinning}").mkdir(exist_ok=True)
        return [*HUGE_PAGES, self.python, PEER, runtime, pinning, threads, self.path, self.folder, out, *self.sizes]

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
        outputs = [self.folder / scheduler / path.name for path in sorted(self.folder.glob("output*"))]
        for path in outputs:
            shutil.copyfile(self.folder / path.name, path)
        return [
            self.options.peers / "model",
            self.folder / scheduler / f"lib{name}.so",
            name,
            str(len(inputs)),
            *inputs,
            *outputs,
        ]

    def take_turns(self, rounds: int) -> None:
        peers = {
            f"{runtime} {pinning}": self.peer(runtime, pinning) for runtime in RUNTIMES for pinning in PINNINGS
        }
        commands = {name: self.library(name) for name in self.jobs} | peers
        for name, seconds in time_in_turns(commands, rounds).items():
            self.seconds[name] = min(seconds, self.seconds.get(name, seconds))
        for scheduler, peer in itertools.product(self.jobs, peers):
            for output in self.folder.glob("output*"):
                self.compare(self.folder / scheduler / output.name, self.folder / peer / output.name)

    def compare(self, ours: Path, theirs: Path) -> None:
        actual, expected = (numpy.fromfile(path, numpy.float32) for path in (ours, theirs))
        error = float(abs(actual - expected).max() / abs(expected).max())
        cosine = actual @ expected / numpy.linalg.norm(actual) / numpy.linalg.norm(expected)
        if not (cosine >= LEAST_COSINE if self.path.stem.endswith("-int8") else error <= TOLERANCE):
            raise SystemExit(
                f"{self.path.stem}: Hone's {ours.name} is {error:.1e} from that of {theirs.parent.name}"
            )
        self.error = max(self.error, error)

    def row(self) -> Row:
        first, *others = self.jobs
        job, seconds = self.jobs[first], self.seconds[first]
        peers = {title: min(self.seconds[f"{name} {way}"] for way in PINNINGS) for name, title in RUNTIMES.items()}
        faster = min(peers.values())
        return {
            "case": self.path.stem,
            "group": "models",
            "tasks": len(job["tasks"]),
            "trials": sum(task["trials"] for task in job["tasks"]),
            **{f"{title} ms": 1e3 * peer for title, peer in peers.items()},
            "Hone ms": 1e3 * seconds,
            **{f"x {title}": peer / seconds for title, peer in peers.items()},
            "x the faster": faster / seconds,
            **{f"with {name}": faster / self.seconds[name] for name in others},
            "reported / measured": job["model"]["seconds"] / seconds,
            "error": f"{self.error:.0e}",
            "export s": job["export_seconds"],
            "peak MiB": job["peak_bytes"] >> 20,
            "file MiB": self.path.stat().st_size >> 20,
            "details": {"seconds": self.seconds, "jobs": self.jobs},
        }


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/benchmark models", description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"ONNX files, or {', '.join(MODELS)} [all]")
    parser.add_argument("-D", dest="sizes", action="append", metavar="NAME=VALUE", help="a dimension")
    parser.add_argument("--seconds", type=float, default=45, help="to tune a model [45]")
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
    subprocess.run([sys.executable, "-m", "venv", options.peers / "runtimes"], check=True)
    subprocess.run(
        [options.peers / "runtimes/bin/pip", "install", "--quiet", "-r", PEER.with_name("runtimes.txt")], check=True
    )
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
