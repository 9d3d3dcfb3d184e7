"""Hone's exported libraries against TVM's winners, oneDNN, and an earlier Hone's."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cases import Case
from peers import OneDnn, Tvm
from reference import check_hone, check_peer, reference_of
from turns import PEAK_FLOP, Command, time_in_turns
from work import needed_flop

from tuning import Tuned, tune

Row = dict[str, Any]


@dataclass
class Contest:
    """Programs to time in turns, and how their seconds become a row of the table."""

    programs: dict[str, Command]
    row: Callable[[dict[str, float]], Row]
    peer_results: list[Path] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)

    def take_turns(self, rounds: int) -> None:
        for name, seconds in time_in_turns(self.programs, rounds).items():
            self.seconds[name] = min(seconds, self.seconds.get(name, seconds))
        for result in self.peer_results:
            check_peer(result)


@dataclass
class Setting:
    hone: Path
    machine: Path
    seconds: float
    folder: Path

    def folder_for(self, case: Case) -> Path:
        (self.folder / case.name).mkdir(exist_ok=True)
        return self.folder / case.name

    def tune(self, case: Case, name: str, *options: str, seconds: float = 0, after: str = "") -> Tuned:
        """The database is empty, or that of the run named `after`."""
        folder = self.folder_for(case)
        budget = ["--time", f"{seconds or self.seconds:.3f}s"]
        return tune(self.hone, case, [*budget, *options], folder / name, folder / (after or name) / "state")


def limits(setting: Setting, case: Case) -> dict[str, Command]:
    """The peak, and a pass that only reads as many bytes as the case's arguments hold."""
    return {"peak": [setting.machine, "peak"], "read": [setting.machine, "read", str(case.argument_bytes())]}


def row_for(case: Case, tuned: Tuned, seconds: dict[str, float]) -> Row:
    return {
        "hone us": seconds["hone"] * 1e6,
        "of peak": needed_flop(case, tuned.task["flop"]) / seconds["hone"] * seconds["peak"] / PEAK_FLOP,
        "of bandwidth": seconds["read"] / seconds["hone"],
        "reported / timed": tuned.task["best_seconds"] / seconds["hone"],
        "trials/s": tuned.checked_trials_per_second,
        "MiB": tuned.peak_bytes / 2**20,
        "failed": tuned.failed,
        "details": {"seconds": seconds, "peak_flops": PEAK_FLOP / seconds["peak"], "job": tuned.job},
    }


def against_tvm(setting: Setting, case: Case, tvm: Tvm) -> Contest:
    winner = json.loads(tvm.winner(case).read_text())
    target = ["--target", f"cpu:{tvm.cpu}"] if tvm.cpu else []
    tuned = setting.tune(case, "twentieth", *target, seconds=winner["seconds"] / 20)
    hasty = setting.tune(case, "hundredth", *target, seconds=winner["seconds"] / 100)
    error = max(check_hone(case, each) for each in (tuned, hasty))
    peer = tvm.peer(case, reference_of(case, tuned), setting.folder_for(case) / "tvm")

    def row(seconds: dict[str, float]) -> Row:
        figures = row_for(case, tuned, seconds)
        figures["details"]["tvm"] = {name: winner[name] for name in ("seconds", "trials", "best_after")}
        return figures | {
            "x TVM, 1/20": seconds["tvm"] / seconds["hone"],
            "x TVM, 1/100": seconds["tvm"] / seconds["hasty"],
            "error": f"{error:.0e}",
            "TVM's error": f"{check_peer(peer.result):.0e}",
        }

    programs = {"hone": tuned.timing, "hasty": hasty.timing, "tvm": peer.command}
    return Contest(programs | limits(setting, case), row, [peer.result])


def against_tvm_briefly(setting: Setting, case: Case, tvm: Tvm) -> Contest:
    """Hone has the same time for every case, however long TVM took."""
    tuned = setting.tune(case, "hone", *(["--target", f"cpu:{tvm.cpu}"] if tvm.cpu else []))
    error = check_hone(case, tuned)
    peer = tvm.peer(case, reference_of(case, tuned), setting.folder_for(case) / "tvm")

    def row(seconds: dict[str, float]) -> Row:
        return {"trials": tuned.task["trials"], "x TVM": seconds["tvm"] / seconds["hone"], "error": f"{error:.0e}"}

    return Contest({"hone": tuned.timing, "tvm": peer.command}, row, [peer.result])


def against_onednn(setting: Setting, case: Case, onednn: OneDnn) -> Contest:
    tuned = setting.tune(case.with_packed_filter(setting.folder_for(case)), "hone")
    error = check_hone(case, tuned)
    ways = onednn.peers(case, reference_of(case, tuned), setting.folder_for(case) / "onednn")

    def row(seconds: dict[str, float]) -> Row:
        figures = row_for(case, tuned, seconds)
        chosen = {name: onednn.implementations(way) for name, way in ways.items()}
        figures["details"]["implementations"] = chosen
        best = min(ways, key=seconds.__getitem__, default=None)
        return figures | {
            "x oneDNN": best and seconds[best] / seconds["hone"],
            "error": f"{error:.0e}",
            "oneDNN's error": best and f"{check_peer(ways[best].result):.0e}",
            "oneDNN's implementations": best and chosen[best],
        }

    programs = {"hone": tuned.timing} | {name: way.command for name, way in ways.items()}
    return Contest(programs | limits(setting, case), row, [way.result for way in ways.values()])


def against_earlier(setting: Setting, case: Case, earlier: Path) -> Contest:
    """One run starts from the earlier winner, and so shows the change in the code with no luck of the search."""
    before = replace(setting, hone=earlier).tune(case, "before")
    same = setting.tune(case, "same", "--trials", "1", after="before")
    tuned = setting.tune(case, "hone")
    error = max(each.worst_error() for each in (same, tuned))

    def row(seconds: dict[str, float]) -> Row:
        return {
            "earlier us": seconds["before"] * 1e6,
            "x earlier": seconds["before"] / seconds["hone"],
            "x earlier, from its winner": seconds["before"] / seconds["same"],
            "trials / earlier": tuned.checked_trials_per_second / before.checked_trials_per_second,
            "error": f"{error:.0e}",
        }

    return Contest({"before": before.timing, "same": same.timing, "hone": tuned.timing}, row)
