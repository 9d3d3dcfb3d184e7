"""Tunes kernels on this machine's GPU, and times their exported libraries in turns with cuBLAS and cuDNN."""

import argparse
import ctypes
import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from cases import ROOT

from tuning import DEFAULT_HONE

Tensor = Any
TOLERANCES = {torch.float32: 1e-4, torch.float16: 5e-3}


@dataclass
class Problem:
    workload: str
    sizes: dict[str, int]
    seconds: float
    inputs: list[Tensor]
    peer: Callable[[], Tensor]


def random(dtype: object, *shape: int) -> Tensor:
    return torch.randn(*shape, dtype=dtype, device="cuda")


def product(workload: str, dtype: object, size: int, seconds: float) -> Problem:
    x, y = random(dtype, size, size), random(dtype, size, size)
    return Problem(workload, {"M": size, "N": size, "K": size}, seconds, [x, y], lambda: x @ y)


def convolution(workload: str, dtype: object) -> Problem:
    x, f = random(dtype, 32, 56, 56, 64), random(dtype, 3, 3, 64, 128)
    packed = f.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    sizes = {"N": 32, "H": 56, "W": 56, "CI": 64, "CO": 128, "R": 3, "S": 1, "P": 1}

    def peer() -> Tensor:
        return torch.nn.functional.conv2d(x.permute(0, 3, 1, 2), packed, padding=1).permute(0, 2, 3, 1)

    return Problem(workload, sizes, 40, [x, f], peer)


def problems() -> Iterator[Problem]:
    yield product("matmul", torch.float32, 4096, 60)
    yield product("matmul_half", torch.float16, 4096, 60)
    rows = random(torch.float32, 16384, 4096)
    yield Problem("softmax", {"M": 16384, "N": 4096}, 30, [rows], lambda: torch.softmax(rows, 1))
    yield Problem("norm", {"M": 16384, "N": 4096}, 30, [rows], lambda: torch.linalg.vector_norm(rows))
    yield convolution("conv2d", torch.float32)
    yield convolution("conv2d_half", torch.float16)


def time_in_turns(calls: dict[str, Callable[[], object]]) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in calls}
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in range(15):
        for name, call in calls.items():
            call()
            start.record()
            for _ in range(10):
                call()
            end.record()
            end.synchronize()
            samples[name].append(start.elapsed_time(end) / 10_000)
    return {name: statistics.median(times) for name, times in samples.items()}


def measure(problem: Problem, options: argparse.Namespace, folder: Path) -> bool:
    """Prints the problem's line, and says whether everything was right."""
    sizes = [f"-D{name}={value}" for name, value in problem.sizes.items()]
    budget = ["--target", "cuda", "--time", f"{problem.seconds * options.scale}s", "-o", str(folder)]
    kernel = ROOT / "workloads" / f"{problem.workload}.hone"
    command = [options.hone, "--state", folder / "state", "--json", "-q", "tune", kernel, *sizes, *budget]
    job = json.loads(subprocess.check_output(command))
    task = job["tasks"][0]

    expected = problem.peer().contiguous()
    output = torch.full_like(expected, float("nan"))
    tensors = [*problem.inputs, output]
    function = getattr(ctypes.CDLL(str(folder / f"lib{task['name']}.so")), task["name"])
    pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors]
    if status := function(*pointers, None):
        raise SystemExit(f"{task['name']} returned {status}")
    error = float((output - expected).abs().max() / expected.abs().max())

    source, copy = (torch.zeros(1 << 28, dtype=torch.uint8, device="cuda") for _ in range(2))
    seconds = time_in_turns(
        {"hone": lambda: function(*pointers, None), "peer": problem.peer, "copy": lambda: copy.copy_(source)}
    )
    bandwidth = sum(tensor.nbytes for tensor in tensors) / seconds["hone"] / (2 * copy.nbytes / seconds["copy"])
    failed = sum(task["failed"].values())
    print(
        f"{problem.workload:<12} {seconds['hone'] * 1e6:9.1f} {seconds['peer'] / seconds['hone']:7.2f} "
        f"{bandwidth:12.2f} {task['best_seconds'] / seconds['hone']:16.2f} "
        f"{(task['trials'] - task['cut']) / job['seconds']:8.1f} {failed:6} {error:8.1e}",
        flush=True,
    )
    return bool(failed == 0 and error <= TOLERANCES[expected.dtype])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="only these [all]")
    parser.add_argument("--scale", type=float, default=1, help="of the tuning times [1]")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the database and the libraries")
    parser.add_argument("--hone", type=Path, default=DEFAULT_HONE, help="the program [build/bin/hone]")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False

    print(torch.cuda.get_device_name())
    print("workload       hone us  x peer of bandwidth reported / timed trials/s failed    error")
    with tempfile.TemporaryDirectory() as scratch:
        wanted = (each for each in problems() if each.workload in (options.workloads or [each.workload]))
        verdicts = [measure(problem, options, Path(options.keep or scratch).resolve()) for problem in wanted]
    if not all(verdicts):
        raise SystemExit("a candidate or a library was wrong")


if __name__ == "__main__":
    main()
