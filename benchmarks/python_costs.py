"""Measures what Python costs: a call of a tuned function, and each example plug-in. It needs the package `hone`."""

import statistics
import tempfile
import timeit
from pathlib import Path

import numpy
from cases import ROOT

import hone

ROUNDS = 3
SECONDS = 6


def call_overhead(client: hone.Client) -> None:
    a = numpy.ones((2, 2), "float32")
    product = client.tune(hone.einsum("ik,kj->ij", a, a), threads=1, trials=5)
    seconds = min(timeit.repeat(lambda: product(a, a), number=20_000, repeat=9)) / 20_000
    print(f"a call with two inputs and a new output: {1e6 * (seconds - product.seconds):.2f} us of overhead")


def tune(plugins: list[Path]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as state, hone.Client(state) as client:
        status = client.submit(ROOT / "examples/dense.hone", time=SECONDS, plugins=plugins).wait()
        client.call("stop")
    return status["tasks"][0]["trials"] / status["seconds"], status["tasks"][0]["best_seconds"]


def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as state, hone.Client(state) as client:
        call_overhead(client)
        client.call("stop")
    variants = {"none": [], **{path.stem: [path] for path in sorted((ROOT / "examples/plugins").glob("*.py"))}}
    rounds = [{name: tune(plugins) for name, plugins in variants.items()} for _ in range(ROUNDS)]
    print("plug-in           trials/s  of the usual rate  of the usual speed")
    for name in variants:
        rate = statistics.median(each[name][0] for each in rounds)
        share = statistics.median(each[name][0] / each["none"][0] for each in rounds)
        speed = statistics.median(each["none"][1] / each[name][1] for each in rounds)
        print(f"{name:17} {rate:8.1f} {share:18.0%} {speed:19.0%}")


if __name__ == "__main__":
    main()
