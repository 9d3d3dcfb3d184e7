"""Draws kernel speed against tuning time, from the rows of the comparison with TVM."""

import statistics
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
from compare import Row

Curve = list[tuple[float, float]]


def curves_of(row: Row) -> tuple[Curve, Curve]:
    """Each tuner's own record of its progress, scaled to end at the speed that was timed in turns."""
    history = row["details"]["job"]["tasks"][0]["history"]
    hone = [(at, row["x TVM, 1/20"] * history[-1][1] / best) for at, best in history]
    tvm = row["details"]["tvm"]
    final = min(tvm["best_after"].values())
    rounds = [(min(int(trials) / tvm["trials"], 1), best) for trials, best in tvm["best_after"].items()]
    return [*hone, (row["details"]["job"]["seconds"], hone[-1][1])], [
        (tvm["seconds"] * part, final / best) for part, best in rounds
    ]


def summarise(curves: list[Curve], summary: Callable[[list[float]], float]) -> Curve:
    start = max(curve[0][0] for curve in curves)
    times = sorted({at for curve in curves for at, _ in curve if at >= start})
    return [(now, summary([max(speed for at, speed in curve if at <= now) for curve in curves])) for now in times]


def draw(rows: list[Row], path: Path) -> None:
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    for side, (name, colour) in enumerate([("Hone", "#0b7285"), ("TVM MetaSchedule, 256 trials", "#c2410c")]):
        curves = [curves_of(row)[side] for row in rows]
        for curve in curves:
            axes.step(*zip(*curve, strict=True), where="post", color=colour, alpha=0.2, linewidth=0.8)
        mean, median = (summarise(curves, summary) for summary in (statistics.geometric_mean, statistics.median))
        axes.step(*zip(*mean, strict=True), where="post", color=colour, linewidth=2.5, label=name)
        axes.step(*zip(*median, strict=True), where="post", color=colour, linewidth=1.5, linestyle=":")
    axes.set(
        xscale="log", yscale="log", xlabel="Tuning time (s)", ylabel="Speed over TVM's winner", ylim=(0.35, 10)
    )
    axes.set_yticks([0.5, 1, 2, 4, 8], ["0.5x", "1x", "2x", "4x", "8x"])
    axes.tick_params(axis="y", which="minor", left=False, labelleft=False)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_title(f"{len(rows)} kernels, their geometric mean (bold) and their median (dotted)", fontsize=10)
    axes.grid(alpha=0.25)
    axes.legend(loc="upper right", frameon=False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
