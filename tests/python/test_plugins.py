"""Each kind of plug-in changes a job in a way that nothing else would."""

import random
import subprocess
from concurrent.futures import Future
from pathlib import Path

import numpy
import pytest

import hone
from support import DENSE, PRODUCT, ROOT, cli, examples_in, finished

RESULT = 2


def marked(trace: hone.Trace, rows: int) -> hone.Trace:
    """A schedule that the rules never make."""
    trace.steps = [hone.Step("tile", RESULT, [0, rows, 1]), hone.Step("tile", RESULT, [2, 37, 1])]
    return trace


def is_marked(trial: dict) -> bool:
    return "axis=2 sizes=37,1" in trial["trace"]


def test_a_mutator_edits_steps() -> None:
    class Marker(hone.Mutator):
        probability = 1

        def apply(self, trace: hone.Trace, rng: random.Random) -> hone.Trace:
            return marked(trace, rng.randrange(2, 50))

    status, trials = finished(plugins=[Marker()], cost_model="random")
    assert any(is_marked(trial) and trial["outcome"] in ("ok", "cut") for trial in trials)
    assert status["plugins"][0]["name"] == "Marker"
    assert status["plugins"][0]["calls"] > 100


def test_a_mutator_changes_decisions_and_calls_the_built_in_ones(tmp_path: Path) -> None:
    class Reorder(hone.Mutator):
        def apply(self, trace: hone.Trace, rng: random.Random) -> hone.Trace:
            child = self.task.mutate([trace], rng, "loop-order")[0] or trace
            parent_tiles, tiles = ([d for d in t.decisions if d.kind == "register_tile"] for t in (trace, child))
            assert parent_tiles == tiles
            trace.choose(0, 77, [numpy.int64(5)], rng)
            return trace

    class Descendants(hone.CostModel):
        def predict(self, candidates: list[hone.Candidate]) -> list[float]:
            return [9 * any(each.slot == 77 for each in candidate.trace.decisions) for candidate in candidates]

    class Unroll(hone.Mutator):
        probability = 0.5

        def apply(self, trace: hone.Trace, rng: random.Random) -> hone.Trace:
            trace.decisions = [hone.Decision("custom", 0, 77, 5), hone.Decision("border", RESULT, 0, 0)]
            return trace

    trials = finished(plugins=[Reorder(), Unroll(), Descendants()])[1]
    assert sum("custom tensor=0 slot=77 value=5" in trial["trace"] for trial in trials) >= 6


def test_a_schedule_rule_shapes_every_candidate_and_its_choices_are_searched() -> None:
    class Rows(hone.ScheduleRule):
        def apply(self, trace: hone.Trace, rng: random.Random) -> hone.Trace:
            return marked(trace, trace.choose(RESULT, 0, [5, 7, 11], rng))

    status, (_safe, *trials) = finished(plugins=[Rows()])
    assert status["stop_reason"] == "exhausted"
    assert sorted(trial["trace"].split("axis=0 sizes=")[1].split(",")[0] for trial in trials) == ["11", "5", "7"]


def test_a_postprocessor_rejects_and_rewrites() -> None:
    class Serial(hone.Postprocessor):
        def apply(self, trace: hone.Trace) -> bool | hone.Trace:
            trace.steps = [step for step in trace.steps if step.kind != "parallel"]
            return all(axis.tile != 6 for nest in trace.loops() for axis in nest.axes) and trace

    status, trials = finished(DENSE, plugins=[Serial()], threads=2)
    assert not any("\nparallel" in trial["trace"] for trial in trials)
    assert status["tasks"][0]["rejected"]["Serial"] > 0


def test_an_extractors_features_reach_the_cost_model_whose_scores_choose() -> None:
    class TileRows(hone.FeatureExtractor):
        def extract(self, traces: list[hone.Trace]) -> list[list[int]]:
            wide, usual = self.task.features(traces[:1], buffers_per_store=6), self.task.features(traces[:1])
            assert wide[0].shape[1] == usual[0].shape[1] + 18
            return [[next(n for n in nests if not n.is_copy).axes[0].tile, 7] for nests in self.task.loops(traces)]

    class ThreeRows(hone.CostModel):
        def predict(self, candidates: list[hone.Candidate]) -> numpy.ndarray:
            return 9.0 * numpy.array([each.features.tolist() == [[3, 7]] for each in candidates])

    trials = finished(plugins=[TileRows(), ThreeRows()])[1]
    assert all("register_tile tensor=2 slot=0 value=3\n" in trial["trace"] for trial in trials[1:3])
    assert sum("register_tile tensor=2 slot=0 value=3\n" in trial["trace"] for trial in trials) >= 9


def test_a_policy_proposes_and_observes() -> None:
    class Counting(hone.SearchPolicy):
        seen = 0

        def propose(self, count: int, rng: random.Random) -> list[hone.Trace]:
            assert self.seen > 0
            return [marked(hone.Trace(self.task), rows) for rows in (2, 3, 3, 0, 4)]

        def observe(self, trials: list[hone.Trial]) -> None:
            self.seen += len(trials)

    status, trials = finished(plugins=[Counting()])
    assert (status["stop_reason"], sum(map(is_marked, trials)), len(trials)) == ("exhausted", 3, 4)


def test_callbacks_open_and_end_a_search_and_see_every_trial(tmp_path: Path) -> None:
    class First(hone.SearchCallback):
        def before_search(self) -> list[hone.Trace]:
            return [marked(hone.Trace(self.task), int(self.task.params["rows"]))] * (self.task.name == "einsum")

    class Five(hone.MeasureCallback):
        seen = 0

        def after_trials(self, trials: list[hone.Trial]) -> bool:
            self.seen += len(trials)
            Path(self.task.name).write_text(str(self.seen))
            return self.seen >= 5

    status, trials = finished([PRODUCT, DENSE], plugins=[First(), Five()], params={"rows": 9}, trials=1000)
    assert is_marked(next(trial for trial in trials if trial["kernel"] == "einsum"))
    assert status["stop_reason"] == "converged"
    for task in status["tasks"]:
        assert 5 <= task["trials"] == int((tmp_path / task["name"]).read_text()) < 50


def test_a_builders_code_is_checked_and_never_stands_for_hones_own() -> None:
    class Flaky(hone.Builder):
        built = 0

        def build(self, trace: hone.Trace) -> bytes:
            self.built += 1
            if self.built == 2:
                raise hone.TrialError("no licence")
            if self.built != 3:
                return self.task.build(trace)
            nothing = "void hone_prepare() {} void hone_run() {}"
            subprocess.run(["cc", "-c", "-xc", "-", "-o", "empty.o"], input=nothing, text=True, check=True)
            return Path("empty.o").read_bytes()

    status, trials = finished(plugins=[Flaky()], trials=5)
    assert status["tasks"][0]["failed"] == {"build": 1, "crash": 0, "timeout": 0, "wrong": 1}
    assert "no licence" in [trial["message"] for trial in trials]
    hone.load(PRODUCT)
    assert {trial["codegen"] for trial in hone.Client().jobs()[1].trials()}.isdisjoint(t["codegen"] for t in trials)


def test_a_runners_times_are_unchecked_and_kept_apart() -> None:
    class Board(hone.Runner):
        def run(self, artifact: hone.Artifact, device: str, arguments: list[hone.Argument]) -> Future:
            assert (device, [each.shape for each in arguments]) == ("cpu", [[50, 70], [70, 90], [50, 90]])
            future = Future()
            future.set_result([len(artifact.object) * 1e-12, 1])
            return future

    function = hone.tune(PRODUCT, plugins=[Board()], trials=6)
    job = hone.Client().jobs()[0]
    assert function.seconds == min(trial["seconds"] for trial in job.trials()) < 1e-6
    assert {(trial["checked"], trial["device"]) for trial in job.trials()} == {(False, "Board")}
    assert job.status()["tasks"][0]["unchecked"] == 6
    with pytest.raises(hone.DaemonError, match="has not been tuned"):
        hone.load(PRODUCT)
    assert finished(trials=1)[0]["tasks"][0]["preloaded"] == 0
    assert hone.load(PRODUCT, runner="Board").seconds == function.seconds


def test_a_runners_outputs_are_checked() -> None:
    class Numpy(hone.Runner):
        calls = 0

        def run(self, artifact: hone.Artifact, device: str, arguments: list[hone.Argument]) -> hone.Timing:
            self.calls += 1
            if self.calls == 3:
                raise hone.TrialError("it rebooted")
            a, b = (numpy.frombuffer(each.data(), "float32").reshape(each.shape) for each in arguments[:2])
            return hone.Timing([1e-9 if self.calls == 2 else 1e-3], [a @ b + (self.calls == 2)])

    status, trials = finished(plugins=[Numpy()], trials=5)
    assert [trial["outcome"] for trial in trials] == ["ok", "wrong", "crash", "ok", "ok"]
    assert (status["tasks"][0]["best_seconds"], status["tasks"][0]["unchecked"]) == (1e-3, 0)


@pytest.mark.parametrize("path", sorted((ROOT / "examples/plugins").glob("*.py")), ids=lambda path: path.stem)
def test_an_example_works_alone(path: Path) -> None:
    status = cli("tune", DENSE, "-D", "M=33", "-D", "K=40", "--trials", 20, "--plugin", path, "-o", "out")
    assert status["plugins"][0]["calls"] > 0
    assert sum(status["tasks"][0]["failed"].values()) == status["tasks"][0]["unchecked"] == 0
    assert Path("out/libdense.so").exists()


def test_every_kind_works_in_cpp_beside_python() -> None:
    script = ROOT / "examples/plugins/trade_tiles.py"
    status, trials = finished(plugins=[ROOT / "build/lib/libevery-kind.so", script], trials=1000)
    assert len([plugin for plugin in status["plugins"] if plugin["calls"] > 0]) == 10
    assert status["stop_reason"] == "converged"
    assert (status["tasks"][0]["best_seconds"], status["tasks"][0]["unchecked"]) == (0.5, 0)
    assert status["tasks"][0]["failed"] == {"build": 1, "crash": 0, "timeout": 0, "wrong": 0}
    assert is_marked(trials[0])
    assert not any("\nparallel" in trial["trace"] for trial in trials)
    assert all(cause in trials[2]["trace"] for cause in ("slot=77", "register_tile tensor=2 slot=0 value=3\n"))
    assert sum(map(is_marked, finished(plugins=[ROOT / "build/lib/libpolicy.so"])[1])) == 2


def test_the_manuals_examples_run(tmp_path: Path) -> None:
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    examples = examples_in("extending.md")
    assert len(examples) >= 2
    exec("".join(examples), {"__name__": "__main__"})
