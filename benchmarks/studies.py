"""Hone against itself."""

from dataclasses import replace

from cases import Case
from compare import Contest, Row, Setting
from turns import Command

NEAR_THE_BEST = 1.03
VARIANTS = {
    "random": ["--strategy", "random"],
    "replay-trace": ["--strategy", "replay-trace"],
    "screening": ["--strategy", "screening"],
    "random model": ["--cost-model", "random"],
    "trained alone": ["--cost-model", "trained"],
    "prior alone": ["--cost-model", "prior"],
    "no prior": ["--cost-model", "xgboost-alone"],
}


def tune_variants(setting: Setting, case: Case, variants: dict[str, list[str]]) -> dict[str, Command]:
    return {name: setting.tune(case, name, *options).timing for name, options in variants.items()}


def parts(setting: Setting, case: Case) -> Contest:
    """How many times as fast the defaults' winner is as each variant's, at equal time."""
    return Contest(
        tune_variants(setting, case, {"default": []} | VARIANTS),
        lambda seconds: {f"x {name}": seconds[name] / seconds["default"] for name in VARIANTS},
    )


def first_trials(setting: Setting, case: Case) -> Contest:
    """The share of a full search's speed that its first trials reach, with the default model and with the prior."""
    models = {"": [], " by prior": ["--cost-model", "prior"]}
    full = {label: setting.tune(case, f"full{label}", *options) for label, options in models.items()}
    programs = {f"full{label}": tuned.timing for label, tuned in full.items()}
    programs |= tune_variants(
        setting, case, {f"two trials{label}": [*each, "--trials", "2"] for label, each in models.items()}
    )

    def row(seconds: dict[str, float]) -> Row:
        best = min(seconds[f"full{label}"] for label in models)
        figures: Row = {name: seconds["full"] / seconds[name] for name in programs if name != "full"}
        for label, tuned in full.items():
            # Each search's own times are scaled by how its winner does beside the other's.
            wanted = NEAR_THE_BEST * best * tuned.task["best_seconds"] / seconds[f"full{label}"]
            reached = next((at for at, then in tuned.task["history"] if then <= wanted), tuned.job["seconds"])
            figures[f"trials to 3%{label}"] = float(max(1, sum(ended <= reached for ended in tuned.trial_ends)))
        return figures

    return Contest(programs, row)


def seeds(setting: Setting, case: Case) -> Contest:
    def row(seconds: dict[str, float]) -> Row:
        best = min(seconds.values())
        return {"best us": best * 1e6, "worst / best": max(seconds.values()) / best}

    return Contest(tune_variants(setting, case, {str(seed): ["--seed", str(seed)] for seed in range(1, 6)}), row)


def transfer(setting: Setting, case: Case) -> Contest:
    """The share of a full run's speed that 2 s reach, after a shape with a quarter more rows and columns."""
    grown = {name: size + size // 4 for name, size in case.sizes.items() if name in ("M", "N", "L", "W", "CO")}
    setting.tune(replace(case, sizes=case.sizes | grown), "similar")
    programs = {
        "seeded": setting.tune(case, "seeded", seconds=2, after="similar").timing,
        "unseeded": setting.tune(case, "unseeded", seconds=2).timing,
        "full": setting.tune(case, "full").timing,
    }
    return Contest(
        programs, lambda seconds: {way: seconds["full"] / seconds[way] for way in ("seeded", "unseeded")}
    )


def scaling(setting: Setting, case: Case) -> Contest:
    """How much each figure grows for the same number of trials, when the first size is ten times as large."""
    name, size = next(iter(case.plain().sizes.items()))
    grown = replace(case, sizes=case.sizes | {name: 10 * size})
    small = setting.tune(case, "small", "--trials", "100", seconds=3600)
    large = setting.tune(grown, "large", "--trials", "100", seconds=3600)
    return Contest(
        {"small": small.timing, "large": large.timing},
        lambda seconds: {
            "x run time": seconds["large"] / seconds["small"],
            "x tuning time": large.job["seconds"] / small.job["seconds"],
            "x tensors": grown.argument_bytes() / case.argument_bytes(),
            "x memory": large.peak_bytes / small.peak_bytes,
        },
    )
