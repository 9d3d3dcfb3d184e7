"""Runs a model in one way, and times it in turns: `pytorch_peer.py eager|inductor|hone MODEL SECONDS FOLDER`."""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pytorch_models
import torch

import hone
from hone.pytorch.backend import backend
from hone.pytorch.calls import Call

CALLS_IN_A_TURN = 5


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def library_seconds(call: Callable[[], object]) -> tuple[float, float, int]:
    """The time of a call, how much of it the libraries take, and how many there are."""
    inside: list[float] = []
    run = Call.run

    def timed_run(self: Call, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        def entry(*arguments: int) -> int:
            start = time.perf_counter()
            status = self.entry(*arguments)
            inside.append(time.perf_counter() - start)
            return status

        return run(self._replace(entry=entry), inputs)

    Call.run = timed_run  # type: ignore[method-assign,assignment]
    whole = sum(seconds_of(call) for _ in range(CALLS_IN_A_TURN))
    Call.run = run  # type: ignore[method-assign]
    return whole, sum(inside), len(inside) // CALLS_IN_A_TURN


def main() -> None:
    way, name, seconds, folder = sys.argv[1], sys.argv[2], float(sys.argv[3]), Path(sys.argv[4])
    model, call = pytorch_models.load(name)
    function, facts = model, {}
    if way == "inductor":
        function = torch.compile(model, options={"freezing": True})
        facts["first result"] = seconds_of(lambda: call(function))
    if way == "hone":
        for budget in (0, seconds):
            os.environ["HONE_STATE"] = str(folder / f"state {budget}")
            torch.compiler.reset()
            function = torch.compile(model, backend=backend, options={"time": budget})
            facts.setdefault("first result", seconds_of(lambda: call(function)))  # noqa: B023
            hone.Client().call("stop")
        expected = call(model)
        facts["error"] = float((call(function) - expected).abs().max() / expected.abs().max())
        whole, inside, facts["parts"] = library_seconds(lambda: call(function))
        facts["share"] = inside / whole
    (folder / f"{way}.json").write_text(json.dumps(facts))
    for _ in sys.stdin:
        call(function)
        print(statistics.median(seconds_of(lambda: call(function)) for _ in range(CALLS_IN_A_TURN)), flush=True)


if __name__ == "__main__":
    with torch.no_grad():
        main()
