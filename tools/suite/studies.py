"""Hone against itself. Each function yields a row for each case."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cases import Case
from compare import Row, Setting
from turns import time_in_turns

from tuning import tune

VARIANTS = {
    "random": ["--strategy", "random"],
    "replay-trace": ["--strategy", "replay-trace"],
    "random model": ["--cost-model", "random"],
    "prior alone": ["--cost-model", "prior"],
    "no prior": ["--cost-model", "xgboost-alone"],
}


def time_variants(setting: Setting, case: Case, variants: dict[str, list[str]]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = setting.folder_for(case, scratch)
        tuned = {name: setting.tune(case, folder / name, *options).timing for name, options in variants.items()}
        return time_in_turns(tuned, setting.rounds)


def parts(setting: Setting, cases: list[Case]) -> Iterator[Row]:
    """How many times as fast the defaults' winner is as each variant's, at equal time."""
    for case in cases:
        seconds = time_variants(setting, case, {"default": []} | VARIANTS)
        yield {"case": case.name} | {f"x {name}": seconds[name] / seconds["default"] for name in VARIANTS}


def seeds(setting: Setting, cases: list[Case]) -> Iterator[Row]:
    for case in cases:
        seconds = time_variants(setting, case, {str(seed): ["--seed", str(seed)] for seed in range(1, 6)}).values()
        yield {"case": case.name, "best us": min(seconds) * 1e6, "worst / best": max(seconds) / min(seconds)}


def transfer(setting: Setting, cases: list[Case]) -> Iterator[Row]:
    """The share of a full run's speed that 2 s reach, after a shape with a quarter more rows and columns."""
    for case in cases:
        grown = {name: size + size // 4 for name, size in case.sizes.items() if name in ("M", "N", "L", "W", "CO")}
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            setting.tune(replace(case, sizes=case.sizes | grown), folder / "similar", state=folder / "state")
            tuned = {
                "seeded": setting.tune(case, folder / "seeded", seconds=2, state=folder / "state"),
                "unseeded": setting.tune(case, folder / "unseeded", seconds=2),
                "full": setting.tune(case, folder / "full"),
            }
            seconds = time_in_turns({name: each.timing for name, each in tuned.items()}, setting.rounds)
        yield {"case": case.name} | {name: seconds["full"] / seconds[name] for name in ("seeded", "unseeded")}


def scaling(setting: Setting, cases: list[Case]) -> Iterator[Row]:
    """How much each figure grows for the same number of trials, when the first size is ten times as large."""

    def figures(case: Case) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as scratch:
            tuned = tune(setting.hone, case, ["--trials", "100"], Path(scratch))
        return {
            "run time": tuned.task["best_seconds"],
            "tuning time": tuned.job["seconds"],
            "tensors": case.argument_bytes(),
            "memory": tuned.peak_bytes,
        }

    for case in cases:
        name, size = next(iter(case.plain().sizes.items()))
        small, large = figures(case), figures(replace(case, sizes=case.sizes | {name: 10 * size}))
        yield {"case": case.name} | {f"x {figure}": large[figure] / small[figure] for figure in small}
