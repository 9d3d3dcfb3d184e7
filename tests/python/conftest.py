import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def state(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    folder = tmp_path / ("s" * 120)
    monkeypatch.setenv("HONE_STATE", str(folder))
    # Plug-ins run on the first python3, and some examples need this one's numpy.
    for programs in (Path(sys.executable).parent, Path(__file__).parents[2] / "build/bin"):
        monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    yield folder
    subprocess.run(["hone", "stop"], check=True)
