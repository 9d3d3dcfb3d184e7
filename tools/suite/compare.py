"""Hone's exported libraries against TVM's winners and oneDNN. Each function yields a row for each case."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cases import Case
from peers import OneDnn, Tvm
from turns import PEAK_FLOP, Command, time_in_turns
from work import needed_flop

from tuning import Tuned, tune

Row = dict[str, Any]


@dataclass
class Setting:
    hone: Path
    machine: Path
    seconds: float
    rounds: int
    keep: Path | None

    def folder_for(self, case: Case, scratch: str) -> Path:
        folder = self.keep / case.name if self.keep else Path(scratch)
        folder.mkdir(parents=True, exist_ok=not self.keep)
        return folder

    def tune(self, case: Case, folder: Path, *options: str, seconds: float = 0, state: Path | None = None) -> Tuned:
        return tune(self.hone, case, ["--time", f"{seconds or self.seconds:.3f}s", *options], folder, state)


def limits(setting: Setting, case: Case) -> dict[str, Command]:
    """The peak, and a pass that only reads as many bytes as the case's arguments hold."""
    return {"peak": [setting.machine, "peak"], "read": [setting.machine, "read", str(case.argument_bytes())]}


def row_for(case: Case, tuned: Tuned, seconds: dict[str, float]) -> Row:
    return {
        "case": case.name,
        "group": case.groups[0] if case.groups else "files",
        "hone us": seconds["hone"] * 1e6,
        "of peak": needed_flop(case, tuned.task["flop"]) / seconds["hone"] * seconds["peak"] / PEAK_FLOP,
        "of bandwidth": seconds["read"] / seconds["hone"],
        "reported / timed": tuned.task["best_seconds"] / seconds["hone"],
        "trials/s": tuned.checked_trials_per_second,
        "MiB": tuned.peak_bytes / 2**20,
        "failed": tuned.failed,
        "details": {"seconds": seconds, "peak_flops": PEAK_FLOP / seconds["peak"], "job": tuned.job},
    }


def against_tvm(setting: Setting, cases: list[Case], tvm: Tvm) -> Iterator[Row]:
    for case in cases:
        winner = json.loads(tvm.winner(case).read_text())
        with tempfile.TemporaryDirectory() as scratch:
            folder = setting.folder_for(case, scratch)
            tuned = setting.tune(case, folder / "twentieth", seconds=winner["seconds"] / 20)
            hasty = setting.tune(case, folder / "hundredth", seconds=winner["seconds"] / 100)
            contestants = {"hone": tuned.timing, "hasty": hasty.timing, "tvm": tvm.timing(case)}
            seconds = time_in_turns(contestants | limits(setting, case), setting.rounds)
        row = row_for(case, tuned, seconds)
        row["details"]["tvm"] = {name: winner[name] for name in ("seconds", "trials", "best_after")}
        yield row | {
            "x TVM, 1/20": seconds["tvm"] / seconds["hone"],
            "x TVM, 1/100": seconds["tvm"] / seconds["hasty"],
        }


def against_onednn(setting: Setting, cases: list[Case], onednn: OneDnn) -> Iterator[Row]:
    for case in cases:
        ways = {f"onednn {number}": command for number, command in enumerate(onednn.timings(case))}
        with tempfile.TemporaryDirectory() as scratch:
            folder = setting.folder_for(case, scratch)
            tuned = setting.tune(case.with_packed_filter(folder), folder)
            seconds = time_in_turns({"hone": tuned.timing} | ways | limits(setting, case), setting.rounds)
        ratio = min(seconds[way] for way in ways) / seconds["hone"] if ways else None
        yield row_for(case, tuned, seconds) | {"x oneDNN": ratio}
