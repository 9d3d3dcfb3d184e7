"""Runs `hone tune`, and builds the C program that calls the result."""

import contextlib
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cases import ROOT, Case
from harness import build_harness
from turns import Command

DEFAULT_HONE = ROOT / "build/bin/hone"
TOLERANCE = 1e-4


@dataclass
class Tuned:
    job: dict[str, Any]
    harness: Path
    peak_bytes: int
    trial_ends: list[float]
    """How long the job had run when each of its trials ended."""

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
        return float(subprocess.check_output([self.harness, "check"], cwd=self.harness.parent))


def peak_bytes_of(process: int) -> int:
    """The most memory that a process has held, plus the same for each of its children."""
    total = 0
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
            if process in (int(fields["Pid"]), int(fields["PPid"])):
                total += 1024 * int(fields.get("VmHWM", "0").split()[0])
    return total


def tune(hone: Path, case: Case, options: list[str], folder: Path, state: Path | None = None) -> Tuned:
    """Exports to `folder`. The database is empty unless `state` is given."""
    command = [str(hone), "--state", str(state or folder / "state"), "--json", "-q"]
    sizes = [f"-D{name}={value}" for name, value in case.sizes.items()]
    try:
        job = json.loads(subprocess.check_output([*command, "tune", case.path, *sizes, *options, "-o", folder]))
        peak_bytes = peak_bytes_of(json.loads(subprocess.check_output([*command, "status"]))["pid"])
        trials = json.loads(subprocess.check_output([*command, "trials", str(job["job"])]))["trials"]
    finally:
        subprocess.run([*command, "stop"], stdout=subprocess.DEVNULL, check=True)
    return Tuned(
        job,
        build_harness(job["tasks"][0]["name"], case.plain(), folder),
        peak_bytes,
        [each["job_seconds"] for each in trials],
    )
