import json
import re
import subprocess
from pathlib import Path
from typing import Any

import hone

ROOT = Path(__file__).parents[2]
PRODUCT = hone.einsum("ik,kj->ij", (50, 70), (70, 90))
DENSE = ROOT / "examples/dense.hone"


def operators_in(page: str) -> set[str]:
    """Those of its first table of operators."""
    return set(
        re.findall(r"`([A-Z]\w+)`", (ROOT / "docs" / page).read_text().split("## Operators")[1].split("\n\n")[1])
    )


OPERATORS = operators_in("models.md")
QUANTIZED_OPERATORS = operators_in("quantisation.md")


def finished(kernel: object = PRODUCT, **options: object) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    job = hone.submit(kernel, **{"trials": 12, "seed": 1} | options)
    return job.wait(), job.trials()


def cli(*arguments: object, status: int = 0) -> dict[str, Any]:
    result = subprocess.run(["hone", *map(str, arguments), "--json"], capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def examples_in(page: str) -> list[str]:
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def output_of(*command: object) -> str:
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False, timeout=120)
    assert result.returncode == 0, (command, result.stdout, result.stderr)
    return result.stdout
