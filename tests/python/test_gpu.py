"""Calls on a GPU's tensors, through the stand-in driver."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize("what", ["kernel", "model"])
def test_dlpack_tensors_on_any_gpu_and_stream(what: str) -> None:
    environment = os.environ | {"LD_LIBRARY_PATH": str(HERE.parents[1] / "build/stand-in"), "STAND_IN_GPUS": "2"}
    environment["PYTHONPATH"] = os.pathsep.join([str(HERE), *sys.path])
    code = f"import stand_in_tensors; stand_in_tensors.{what}()"
    finished = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
