import os
import re
import signal
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

import pytest

import hone
from support import DENSE, PRODUCT, ROOT, cli, finished

METHODS = {
    hone.Mutator: "apply",
    hone.ScheduleRule: "apply",
    hone.Postprocessor: "apply",
    hone.FeatureExtractor: "extract",
    hone.CostModel: "predict",
    hone.SearchPolicy: "propose",
    hone.SearchCallback: "before_search",
    hone.MeasureCallback: "after_trials",
    hone.Builder: "build",
    hone.Runner: "run",
}
FAULTS = {
    "raises": (lambda *_: 1 / 0, r"failed:\nTraceback(?s:.*test_plugin_faults.py.*)ZeroDivisionError"),
    "hangs": (lambda *_: time.sleep(1000), "gave no answer in"),
    "crashes": (lambda *_: signal.raise_signal(signal.SIGSEGV), "crashed: Segmentation fault"),
    "babbles": (lambda *_: "yes", "failed: it must return .*, not 'yes'"),
}


def faulty(kind: type, method: Callable[..., object]) -> hone.Plugin:
    return type("Faulty", (kind,), {METHODS[kind]: method})()


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(pid: int) -> bool:
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("kind", METHODS, ids=lambda kind: kind.__name__)
def test_a_fault_fails_that_job_alone(kind: type) -> None:
    client = hone.Client()
    for fault, (method, report) in FAULTS.items():
        timeout = 0.2 if fault == "hangs" else 30
        job = client.submit(PRODUCT, trials=20, plugins=[faulty(kind, method)], plugin_timeout=timeout)
        with pytest.raises(hone.JobFailed, match=f"the {kind.kind} 'Faulty' {report}"):
            job.wait()
    assert client.call("status")["credits_in_use"] == 0
    assert client.submit(PRODUCT, trials=2).wait()["state"] == "finished"


def with_step(trace: hone.Trace, *fields: object) -> hone.Trace:
    trace.steps.append(hone.Step(*fields))
    return trace


def test_nonsense_of_the_right_type_is_named() -> None:
    for kind, method, cause in [
        (hone.Postprocessor, lambda *_: False, "was left to try"),
        (hone.Mutator, lambda _, trace, rng: with_step(trace, "warp", 0), "there is no step 'warp'"),
        (hone.Mutator, lambda _, trace, rng: with_step(trace, "tile", 2, [0, 1.5]), "1.5 is no 64-bit integer"),
        (hone.Mutator, lambda _, trace, rng: with_step(trace, "vectorize", 2), "does not take 0 argument"),
        (hone.Mutator, lambda self, trace, rng: self.task.mutate([trace], rng, "x"), "unknown mutator: x"),
        (hone.FeatureExtractor, lambda _, traces: [[1]], "1 item(s) for"),
        (hone.FeatureExtractor, lambda _, traces: [[] for _ in traces], "has no features"),
        (hone.FeatureExtractor, lambda _, traces: [[1] * (1 + at) for at in range(len(traces))], "and another 2"),
        (hone.FeatureExtractor, lambda _, traces: [[float("nan")] for _ in traces], "not a finite number"),
        (hone.FeatureExtractor, lambda self, traces: self.task.predict(traces), "not available to this kind"),
        (hone.CostModel, lambda _, candidates: [float("inf")] * len(candidates), "a finite score"),
        (hone.Builder, lambda *_: b"junk", "cannot load the code"),
        (hone.Builder, lambda *_: hone.Artifact(b"", -1), "plan_bytes is out of range"),
        (hone.Runner, lambda *_: [0], "not a positive number"),
        (hone.Runner, lambda *_: [], "has no times"),
        (hone.Runner, lambda *_: hone.Timing([1], [b"short"]), "Result has 5 bytes, not 18000"),
    ]:
        with pytest.raises(hone.JobFailed, match=re.escape(cause)):
            finished(plugins=[faulty(kind, method)], trials=3)


def test_a_file_that_does_not_load_is_refused_before_there_is_a_job() -> None:
    runner = "import hone\nclass {}(hone.Runner):\n  def run(self, *_): pass\n"
    for name, text, cause in [
        ("a.py", "def f(:", 'a.py", line 1'),
        ("a.py", "import missing", "No module named 'missing'"),
        ("a.py", "import sys; sys.exit(3)", "SystemExit: 3"),
        ("a.py", "", "has no plug-in"),
        ("a.py", "PLUGINS = [1]", "1 is no instance"),
        ("a.py", "import hone\nclass A(hone.Mutator): pass", "abstract method"),
        ("a.py", "import hone\nclass A(hone.Mutator): apply = print; probability = 2", "at most 1"),
        ("a.py", runner.format("A") + runner.format("B"), "one runner at most"),
        ("a.so", "text", "a.so"),
        ("a.txt", "", "a Python file (.py) or a shared library"),
    ]:
        Path(name).write_text(text)
        assert cause in cli("tune", DENSE, "--plugin", name, status=2)["error"]
    assert "no such file" in cli("tune", DENSE, "--plugin", "gone.py", status=2)["error"]
    assert "has no plug-in" in cli("tune", DENSE, "--plugin", ROOT / "build/lib/libhone.so", status=2)["error"]
    assert cli("jobs") == {"jobs": []}


def test_a_file_needs_only_a_bare_python_however_it_was_saved(monkeypatch: pytest.MonkeyPatch) -> None:
    source = (ROOT / "examples/plugins/loop_features.py").read_bytes()
    Path("it's saved.py").write_bytes(b"\xef\xbb\xbf" + source.replace(b"    ", b"\t").replace(b"\n", b"\r\n"))
    monkeypatch.setenv("PATH", f"{ROOT}/build/bin:/usr/bin:/bin")
    assert cli("tune", DENSE, "--trials", 3, "--plugin", "it's saved.py")["plugins"][0]["calls"] > 0


@pytest.mark.parametrize(("fault", "cause"), [("throw", "failed: planted"), ("abort", "crashed: Aborted")])
def test_a_fault_in_cpp_fails_the_job(fault: str, cause: str) -> None:
    with pytest.raises(hone.JobFailed, match=f"the mutator 'mutator' {cause}"):
        finished(plugins=[ROOT / "build/lib/libevery-kind.so"], params={"fault": fault})


class Stuck(hone.SearchPolicy):
    def propose(self, count: int, rng: object) -> list[hone.Trace]:
        child = os.spawnlp(os.P_NOWAIT, "sleep", "sleep", "1000")
        Path("partial").write_text(f"{os.getpid()} {child} {os.environ.get('SECRET', '')}")
        Path("partial").replace("stuck")
        time.sleep(1000)
        return []


def stuck_processes() -> tuple[list[int], list[str]]:
    eventually(Path("stuck").exists)
    words = Path("stuck").read_text().split()
    Path("stuck").unlink()
    return [int(word) for word in words[:2]], words[2:]


def test_a_stuck_plugin_holds_up_nothing_and_dies_with_its_daemon(
    state: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    client = hone.Client()
    daemon = client.call("status")["pid"]
    monkeypatch.setenv("SECRET", "swordfish")
    job = client.submit(PRODUCT, trials=9, plugins=[Stuck()], plugin_timeout=1000)
    monkeypatch.delenv("SECRET")
    first, seen = stuck_processes()
    assert seen == ["swordfish"]
    assert "swordfish" not in sqlite3.connect(state / "hone.db").execute("SELECT spec FROM jobs").fetchone()[0]
    assert finished(DENSE, trials=2)[0]["state"] == "finished"

    os.kill(daemon, signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, [daemon, *first])))
    job = hone.Job(hone.Client(), job.id)
    job.status()
    second = stuck_processes()[0]
    job.pause()
    job.resume()
    third = stuck_processes()[0]
    job.cancel()
    assert (job.status()["state"], job.status()["error"]) == ("cancelled", None)
    eventually(lambda: not any(map(is_alive, second + third)))
