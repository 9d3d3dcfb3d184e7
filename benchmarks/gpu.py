"""Tunes kernels on this machine's GPU, and times their libraries in turns with cuBLAS and cuDNN.

It goes on past a failure. Each case's job, records, library and timings stay in a folder of its own.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch
from gpu_cases import CASES, Problem

import hone
from tuning import DEFAULT_HONE

CALLS_IN_A_GRAPH = 10
ROUNDS = 15
# For the daemon's start, the last checks and the export.
SPARE_SECONDS = 60


def time_in_turns(calls: dict[str, Callable[[], object]]) -> dict[str, list[float]]:
    """Each is replayed from a graph, which leaves out the host's time."""
    graphs = {name: torch.cuda.CUDAGraph() for name in calls}
    for name, call in calls.items():
        call()
        with torch.cuda.graph(graphs[name]):
            for _ in range(CALLS_IN_A_GRAPH):
                call()
    samples: dict[str, list[float]] = {name: [] for name in calls}
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in range(ROUNDS):
        for name, graph in graphs.items():
            graph.replay()
            start.record()
            graph.replay()
            end.record()
            end.synchronize()
            samples[name].append(start.elapsed_time(end) / 1000 / CALLS_IN_A_GRAPH)
    return samples


def tune(problem: Problem, seconds: float, program: Path, folder: Path) -> dict[str, Any]:
    state = folder / "state"
    state.mkdir(exist_ok=True)
    (state / "honed.toml").write_text(problem.settings)
    command = [str(program), "--state", str(state)]
    sizes = [f"-D{name}={value}" for name, value in problem.sizes.items()]
    budget = ["--target", "cuda", "--time", f"{seconds}s", "-o", str(folder / "library")]
    with open(folder / "job.json", "w") as status, open(folder / "tune.log", "w") as log:
        try:
            tuning = [*command, "--json", "-v", "tune", str(problem.source), *sizes, *budget]
            subprocess.run(tuning, stdout=status, stderr=log, timeout=seconds + SPARE_SECONDS, check=True)
        finally:
            for words in (["db", "export", str(folder / "records.jsonl")], ["stop"]):
                subprocess.run([*command, *words], stdout=log, stderr=log, timeout=SPARE_SECONDS)
    job: dict[str, Any] = json.loads((folder / "job.json").read_text())
    return job


def measure(name: str, options: argparse.Namespace) -> bool:
    """Prints the case's line, and says whether everything was right."""
    folder = options.keep.resolve() / name
    folder.mkdir(parents=True, exist_ok=True)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    make, seconds = CASES[name]
    problem = make(folder)
    job = tune(problem, seconds * options.scale, options.hone, folder)

    function = hone.load(folder / "library")
    if problem.weights:
        function = function.prepare(*problem.weights)
    expected = next(iter(problem.peers.values()))().double()
    output = function(*problem.inputs)
    error = float((output.double() - expected).abs().max() / expected.abs().max())
    samples = time_in_turns({"hone": lambda: function(*problem.inputs, out=output), **problem.peers})
    (folder / "timings.json").write_text(json.dumps({"device": torch.cuda.get_device_name(), "seconds": samples}))

    medians = {each: statistics.median(times) for each, times in samples.items()}
    reported = job["model"]["seconds"] if job.get("model") else job["tasks"][0]["best_seconds"]
    trials = sum(task["trials"] - task["cut"] for task in job["tasks"])
    failed = sum(sum(task["failed"].values()) for task in job["tasks"])
    ratios = ", ".join(f"{medians[peer] / medians['hone']:.2f} {peer}" for peer in problem.peers)
    print(
        f"{name:<14} {medians['hone'] * 1e6:8.1f} {reported / medians['hone']:8.2f} "
        f"{trials / job['seconds']:8.1f} {failed:6} {error:8.1e}  {ratios}",
        flush=True,
    )
    return failed == 0 and error <= problem.tolerance


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"only these, of {', '.join(CASES)} [all]")
    parser.add_argument("--scale", type=float, default=1, help="of the tuning times [1]")
    parser.add_argument("--keep", type=Path, default=Path("gpu-results"), help="the results' folder [gpu-results]")
    parser.add_argument("--hone", type=Path, default=DEFAULT_HONE, help="the program [build/bin/hone]")
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"there is no case {unknown.pop()}")
    # So that this process starts no driver, and can still fork.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU")

    print("case            hone us reported trials/s failed    error  speed, over each peer's", flush=True)
    faulty = []
    pool = None
    for name in options.cases or CASES:
        pool = pool or ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
        try:
            if not pool.submit(measure, name, options).result():
                faulty.append(name)
        except Exception:
            print(f"{name:<14} {traceback.format_exc()}", flush=True)
            faulty.append(name)
            # A fault on the device sticks to its process.
            pool.shutdown()
            pool = None
    if faulty:
        raise SystemExit(f"a candidate or a library was wrong, or failed: {', '.join(faulty)}")


if __name__ == "__main__":
    main()
