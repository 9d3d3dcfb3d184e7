"""Installs the peers, and gives the commands that time them on a case."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy
from cases import Case
from reference import Reference
from turns import HUGE_PAGES, Command, compile_c, library_options

# Later versions of apache-tvm-ffi crash when a tuning record is saved.
TVM_PACKAGES = [
    "apache-tvm[meta-schedule,popen-pool]==0.27.0.post1",
    "apache-tvm-ffi==0.1.14.post1",
    "xgboost==3.2.0",
]
ONEDNN_PACKAGE = "onednn=3.13.4=omp*"


@dataclass
class Peer:
    """A program that takes turns, and the file to which it first writes its output."""

    command: Command
    result: Path


class Tvm:
    def __init__(self, folder: Path, winners: Path, cpu: str | None) -> None:
        self.winners = winners
        self.cpu = cpu
        self.program: Command = [
            *HUGE_PAGES,
            folder / "tvm/bin/python",
            Path(__file__).with_name("tvm_peer.py"),
            cpu or "host",
        ]
        subprocess.run([sys.executable, "-m", "venv", folder / "tvm"], check=True)
        subprocess.run([folder / "tvm/bin/pip", "install", "--quiet", *TVM_PACKAGES], check=True)

    def winner(self, case: Case) -> Path:
        """Tunes the case, which takes minutes, unless its winner is kept already."""
        path = self.winners / f"{case.name}.json"
        if not path.exists():
            self.winners.mkdir(parents=True, exist_ok=True)
            subprocess.run([*self.program, "tune", case.name, path], check=True, stdout=sys.stderr)
        return path

    def peer(self, case: Case, reference: Reference, folder: Path) -> Peer:
        reference.save(folder)
        return Peer([*self.program, "time", self.winner(case), folder / "result"], folder / "result")


class OneDnn:
    def __init__(self, folder: Path) -> None:
        prefix = folder / "onednn"
        if not prefix.exists():
            if not shutil.which("micromamba"):
                raise SystemExit("oneDNN comes from conda-forge: put micromamba on the PATH")
            subprocess.run(
                ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", ONEDNN_PACKAGE], check=True
            )
        options = library_options("dnnl", prefix / "include", prefix / "lib")
        self.program = compile_c("onednn.c", folder / "onednn-peer", *options)

    def peers(self, case: Case, reference: Reference, folder: Path) -> dict[str, Peer]:
        """Every way in which it can do the case. There is none if it has no tuned kernel for it."""
        problems = onednn_problems(case.path.stem, case.plain().sizes)
        if problems:
            in_onednn_order(case.path.stem, reference).save(folder)
        results = [folder / f"result{number}" for number in range(len(problems))]
        return {
            f"onednn {number}": Peer([*HUGE_PAGES, self.program, folder, result, *map(str, words)], result)
            for number, (result, words) in enumerate(zip(results, problems, strict=True))
        }

    @staticmethod
    def implementations(peer: Peer) -> str:
        """What it chose for each step. A name with `ref` in it is a slow fallback."""
        return " + ".join(peer.result.with_suffix(".steps").read_text().splitlines())


def in_onednn_order(kernel: str, reference: Reference) -> Reference:
    """Does what a framework would do ahead of time, and so is not timed."""
    operands, expected = list(reference.operands), reference.expected
    if kernel == "conv_bn_relu":
        data, weights, bias, offset, scale = operands
        operands = [data, weights * scale, bias * scale + offset]
    if kernel == "capsule_conv2d":
        # With a capsule's rows as the batch and its columns among the channels, this is a plain convolution.
        data, weights = operands
        operands = [data.transpose(0, 3, 1, 2, 4, 5), weights.transpose(3, 5, 2, 4, 0, 1)]
        expected = expected.transpose(0, 3, 1, 2, 4, 5)
    elif kernel == "attention_scores":
        operands[1] = operands[1].transpose(0, 2, 3, 1)
    elif kernel == "attention":
        operands[1] = operands[1].transpose(0, 2, 1)
    elif kernel == "depthwise_conv2d":
        operands[1] = numpy.moveaxis(operands[1], -1, 0)
    elif "conv" in kernel and kernel != "conv2d_channels_first":
        operands[1] = numpy.moveaxis(operands[1], (-1, -2), (0, 1))
    return Reference(operands, expected)


def onednn_problems(kernel: str, n: dict[str, int]) -> list[list[str | int]]:
    def convolution(kind: str, axes: str, batch: int, groups: int, inner: int, outer: int) -> list[list[str | int]]:
        first = int(kernel == "conv2d_channels_first")
        windows = [number for axis in axes for number in (n[axis], n["R"], n["S"], n["P"], n.get("D", 1))]
        return [[kind, first, free, batch, groups, inner, outer, *windows] for free in (0, 1)]

    direct = {
        "matmul": "matmul B M N K",
        "dense": "dense M N K",
        "attention_scores": "scores S H D",
        "attention": "attention H S D",
        "softmax": "softmax M N",
        "layer_norm": "layernorm M N",
    }
    axes = {"conv1d": "L", "conv2d": "HW", "conv3d": "THW", "grouped_conv2d": "HW", "conv2d_channels_first": "HW"}
    if kernel in direct:
        return [[n.get(word, word) for word in direct[kernel].split()]]
    if kernel in axes:
        return convolution("conv", axes[kernel], n["N"], n.get("G", 1), n["CI"], n["CO"])
    if kernel == "conv_bn_relu":
        return convolution("conv-relu", "HW", n["N"], 1, n["CI"], n["CO"])
    if kernel == "depthwise_conv2d":
        return convolution("conv", "HW", n["N"], n["C"], n["C"], n["C"])
    if kernel == "transposed_conv2d":
        return convolution("deconv", "HW", n["N"], 1, n["CI"], n["CO"])
    if kernel == "capsule_conv2d":
        return convolution("conv", "HW", n["N"] * n["Q"], 1, n["Q"] * n["CI"], n["Q"] * n["CO"])
    return []
