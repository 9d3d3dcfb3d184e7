"""Runs `hone tune`, and builds the C program that calls the result."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cases import ROOT, Case
from harness import build_harness
from plain_c import translate
from turns import Command

DEFAULT_HONE = ROOT / "build/bin/hone"


@dataclass
class Tuned:
    job: dict[str, Any]
    harness: Path

    @property
    def task(self) -> dict[str, Any]:
        first: dict[str, Any] = self.job["tasks"][0]
        return first

    @property
    def timing(self) -> Command:
        return [self.harness, "time"]

    @property
    def failed(self) -> int:
        return int(sum(self.task["failed"].values()))

    @property
    def checked_trials_per_second(self) -> float:
        return float((self.task["trials"] - self.task["cut"]) / self.job["seconds"])

    def worst_error(self) -> float:
        return float(subprocess.check_output([self.harness, "check"]))


def tune(hone: Path, case: Case, options: list[str], folder: Path, state: Path | None = None) -> Tuned:
    """Exports to `folder`. The database is empty unless `state` is given."""
    command = [str(hone), "--state", str(state or folder / "state"), "--json", "-q"]
    sizes = [f"-D{name}={value}" for name, value in case.sizes.items()]
    try:
        job = json.loads(subprocess.check_output([*command, "tune", case.path, *sizes, *options, "-o", folder]))
    finally:
        subprocess.run([*command, "stop"], stdout=subprocess.DEVNULL, check=True)
    return Tuned(job, build_harness(job["tasks"][0]["name"], translate(case.path.read_text(), case.sizes), folder))
