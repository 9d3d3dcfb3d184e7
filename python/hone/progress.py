from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm


def speed_of(task: dict[str, Any]) -> str:
    if not (seconds := task["best_seconds"]):
        return f"{task['name']}: no result yet"
    return f"{task['name']}: {seconds * 1e6:.1f} us, {task['flop'] / seconds / 1e9:.1f} GFLOP/s"


def speeds_of(status: dict[str, Any]) -> str:
    if not (model := status.get("model")):
        return "; ".join(map(speed_of, status["tasks"]))
    if not all(task["best_seconds"] for task in status["tasks"]):
        return f"{model['name']}: no result yet"
    return f"{model['name']}: {(model['seconds'] or model['tasks_seconds']) * 1e3:.2f} ms"


def show_progress(statuses: Iterable[dict[str, Any]], shown: bool | None) -> None:
    """With `shown` None, there is a bar only in a terminal or a notebook."""
    with tqdm(total=1, bar_format="{bar:20} {elapsed} {desc}", disable=None if shown is None else not shown) as bar:
        for status in statuses:
            trials = sum(task["trials"] for task in status["tasks"])
            budgets = [(status["seconds"], status["time_budget"]), (trials, status["trial_budget"])]
            done = max((used / budget for used, budget in budgets if budget), default=0)
            label = " (estimated)" if status["estimated"] else ""
            bar.n = 1 if status["stop_reason"] else min(done, 1)
            bar.set_description_str(status["waiting"] or f"{trials} trials{label}; {speeds_of(status)}")
