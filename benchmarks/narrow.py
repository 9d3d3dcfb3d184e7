"""Measures int8 and half-float kernels, and the static model. It needs the package `hone`."""

import argparse
import contextlib
import random
import re
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy
from cases import ROOT, select
from peers import OneDnn, onednn_problems
from turns import HUGE_PAGES, PEAK_FLOP, Command, compile_c, time_in_turns

import hone
from hone.client import spec_of

PEERS = ROOT / "build/peers"
ROUNDS = 24
CONVOLUTION = {"N": 1, "R": 3, "S": 1, "P": 1}
LAYERS = [
    ("dense", {"M": 128, "N": 768, "K": 768}),
    ("dense", {"M": 384, "N": 3072, "K": 768}),
    ("dense", {"M": 100, "N": 1000, "K": 2049}),
    ("conv2d", CONVOLUTION | {"H": 56, "W": 56, "CI": 64, "CO": 64}),
    ("conv2d", CONVOLUTION | {"H": 14, "W": 14, "CI": 256, "CO": 256}),
    ("conv2d", CONVOLUTION | {"H": 28, "W": 28, "CI": 512, "CO": 128, "R": 1, "P": 0}),
    ("conv2d", CONVOLUTION | {"H": 224, "W": 224, "CI": 3, "CO": 64, "R": 7, "S": 2, "P": 3}),
]


@contextlib.contextmanager
def fresh_client() -> Iterator[hone.Client]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as state, hone.Client(state) as client:
        yield client
        client.call("stop")


def tuned(kernel: hone.Kernel, target: str, folder: Path) -> tuple[Command, float]:
    """The command that times it, and its operations."""
    with fresh_client() as client:
        flop = client.submit(kernel, target=target, time=10).wait()["tasks"][0]["flop"]
        reply = client.call("export", spec=spec_of(kernel, {"target": target}))
    name, arguments = reply["kernels"][0]["name"], reply["kernels"][0]["arguments"]
    (library := folder / f"lib{name}.so").write_bytes(reply["files"][library.name])
    harness = compile_c("prepared.c", folder / "prepared")
    return [harness, library, name, *(str(each["nbytes"]) for each in arguments)], flop


def int8(folder: Path, avx2: bool) -> None:
    onednn = OneDnn(PEERS).program
    machine = compile_c("machine.c", folder / "machine", *["-march=haswell"] * avx2)
    limit = ["env", "ONEDNN_MAX_CPU_ISA=AVX2"] * avx2
    print("     us  x f32 peak  x oneDNN  layer")
    for kind, sizes in LAYERS:
        kernel = hone.Kernel.read(ROOT / f"workloads/{kind}_int8.hone", **sizes)
        command, flop = tuned(kernel, "cpu:skylake" if avx2 else "cpu", folder)
        peer: Command = [*HUGE_PAGES, *limit, onednn, "int8", *map(str, onednn_problems(kind, sizes)[0])]
        seconds = time_in_turns({"hone": command, "onednn": peer, "peak": [machine, "peak"]}, ROUNDS)
        of_peer = seconds["onednn"] / seconds["hone"]
        of_peak = flop / seconds["hone"] * seconds["peak"] / PEAK_FLOP
        print(
            f"{1e6 * seconds['hone']:7.0f} {of_peak:11.2f} {of_peer:9.2f}  {kind} {sizes}",
            flush=True,
        )


def halves(folder: Path) -> None:
    text = (ROOT / "workloads/matvec_half.hone").read_text()
    kernels = {name: hone.Kernel(text.replace("f16[", f"{name}["), f"with_{name}.hone") for name in ("f16", "f32")}
    seconds = time_in_turns({name: tuned(kernel, "cpu", folder)[0] for name, kernel in kernels.items()}, ROUNDS)
    print(f"f16 takes {1e3 * seconds['f16']:.2f} ms, and is {seconds['f32'] / seconds['f16']:.2f}x as fast")


# What plug-ins see in place of the names in a trace. docs/search.md lists them.
NUMBERS = {
    "predicate": 0,
    "split": 1,
    "specialize": 2,
    "skip": 3,
    "hoisted": -1,
    "i8": 3,
    "u8": 4,
    "i16": 5,
    "bf16": 9,
}


class Replay(hone.SearchPolicy):
    def __init__(self, traces: list[str]) -> None:
        self.traces = traces

    def propose(self, count: int, rng: random.Random) -> Iterator[hone.Trace]:
        while self.traces:
            trace = hone.Trace(self.task)
            for line in self.traces.pop().splitlines():
                if line.startswith("sample"):
                    continue
                tensor, *args = (int(NUMBERS.get(word, word)) for word in re.findall(r"(?<=[=,])-?\w+", line))
                trace.steps.append(hone.Step(line.split()[0], tensor, args))
            yield trace


def model() -> None:
    """Times the schedules that a search by estimates has tried, with some random ones, and then searches on."""
    print("rank correlation  pick / best of those  pick / best of a search  case")
    kernels = {
        case.name: hone.Kernel.read(case.path, **case.sizes)
        for case in select(["GMM-2", "C2D-2", "DEP-0", "SFM-1"])
    }
    for name, kernel in (kernels | {"dense_int8": hone.Kernel.read(ROOT / "workloads/dense_int8.hone")}).items():
        with fresh_client() as client:
            estimates: list[dict[str, str | float]] = []
            for strategy in ("random", "evolutionary"):
                (job := client.submit(kernel, estimate=True, trials=40, strategy=strategy)).wait()
                estimates += job.trials()
            replay = Replay([str(each["trace"]) for each in estimates])
            (job := client.submit(kernel, plugins=[replay], trials=len(estimates))).wait()
            (search := client.submit(kernel, time=5)).wait()
            measured = {each["program"]: each["seconds"] for each in job.trials()}
            best = min(each["seconds"] for each in job.trials() + search.trials() if each["outcome"] == "ok")
        pairs = numpy.array(
            [(each["seconds"], measured[each["program"]]) for each in estimates if each["program"] in measured]
        )
        correlation = statistics.correlation(*pairs.argsort(axis=0).argsort(axis=0).T.tolist())
        pick = pairs[pairs[:, 0].argmin(), 1]
        print(f"{correlation:16.2f} {pick / pairs[:, 1].min():21.2f} {pick / best:24.2f}  {name}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["int8", "int8-avx2", "halves", "model"])
    what = parser.parse_args().what
    PEERS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        if what == "model":
            model()
        elif what == "halves":
            halves(Path(folder))
        else:
            int8(Path(folder), what == "int8-avx2")


if __name__ == "__main__":
    main()
