"""PyTorch is large, so these tests have an environment of their own, which tools/test makes."""

import copy
import logging
import multiprocessing
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pytest
import torch
from torch import nn

import hone
from hone.pytorch import backend as hone_backend
from hone.pytorch import tuning
from hone.pytorch.calls import Call
from hone.pytorch.weights import Watch
from support import ROOT, examples_in

pytestmark = pytest.mark.filterwarnings("error:Hone leaves")


@pytest.fixture(autouse=True)
def fresh() -> Iterator[None]:
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def calls(monkeypatch: pytest.MonkeyPatch) -> list[Call]:
    """Each call of a library."""
    made: list[Call] = []
    run = Call.run
    monkeypatch.setattr(Call, "run", lambda self, inputs: made.append(self) or run(self, inputs))
    return made


def compiled(function: Callable[..., object], **settings: object) -> Callable[..., torch.Tensor]:
    return torch.compile(function, backend=hone_backend.backend, **{"options": {"time": 0}} | settings)


def same(actual: object, expected: object) -> None:
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4, check_stride=True)


def perceptron() -> nn.Module:
    return nn.Sequential(nn.Linear(24, 40), nn.GELU(), nn.Linear(40, 8)).eval()


def jobs() -> list[dict[str, object]]:
    return [job.status() for job in hone.Client().jobs()]


def test_hone_does_not_import_pytorch() -> None:
    code = "import sys; from hone import *; import hone.client; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "python", check=True)


def test_tensors_come_and_go_in_any_layout(calls: list[Call]) -> None:
    model = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU()).eval()
    model[1].running_mean.normal_()

    def masked(image: torch.Tensor, keep: torch.Tensor) -> object:
        result = model(image) * keep
        return result, result > 0.1, image[:, 0], result[0, :, :1].expand(-1, 9, -1)

    function = compiled(masked, dynamic=False)
    image, keep = torch.randn(2, 3, 9, 22), torch.rand(9, 11) > 0.5
    for each in (image[..., :11].contiguous(memory_format=torch.channels_last), image[..., ::2]):
        results = function(each, keep)
        calls.clear()
        same(function(each, keep), masked(each, keep))
        assert len(calls) == 1
        assert results[2].data_ptr() == each.data_ptr()


def test_a_graph_break_gives_a_library_for_each_side(calls: list[Call]) -> None:
    model = perceptron()

    def branching(x: torch.Tensor) -> torch.Tensor:
        y = model(x)
        return (y if y.sum() > 0 else -y).softmax(-1) * 2

    function, x = compiled(branching), torch.randn(5, 24)
    function(x)
    calls.clear()
    same(function(x), branching(x))
    assert len(calls) == 2


def test_what_hone_cannot_take_stays_in_pytorch(calls: list[Call], caplog: pytest.LogCaptureFixture) -> None:
    first, second = nn.Linear(16, 16), nn.Linear(16, 4)

    def mixed(x: torch.Tensor) -> torch.Tensor:
        y = first(x).relu()
        # One is complex, one has no form in ONNX, and one has a form that Hone lacks. None waits for another.
        return second(torch.fft.fft(y).abs() + torch.lgamma(y + 1) + torch.linalg.det(y))

    x = torch.randn(16, 16)
    with caplog.at_level(logging.INFO, "hone"):
        same((function := compiled(mixed))(x), mixed(x))
    calls.clear()
    function(x)
    assert len(calls) == 2
    (explanation,) = hone.explain(mixed, x)
    reasons = {name.split(".")[1]: why for name, why in explanation.in_pytorch}
    assert explanation.parts == 2
    assert reasons.keys() == {"_fft_r2c", "abs", "lgamma", "_linalg_det"}
    assert "complex" in reasons["_fft_r2c"] and "ONNX" in reasons["lgamma"]
    assert "lgamma.default stays in PyTorch" in caplog.text


def test_splits_stay_in_one_part() -> None:
    def gated(x: torch.Tensor) -> torch.Tensor:
        a, b = x.exp().chunk(2, -1)
        first, rest = a.split([1, 3], 1)
        return (first * rest).sum(1) + b.unbind(1)[2]

    x = torch.randn(3, 4, 10)
    tuned = hone.tune(type("Gated", (nn.Module,), {"forward": staticmethod(gated)})(), x, time=0)
    same(tuned(x), gated(x))
    for explanation in (tuned.explanation, *hone.explain(gated, x)):
        assert (explanation.parts, explanation.in_pytorch) == (1, {})


def test_pytorchs_own_transformer_layers_run_in_hone(calls: list[Call]) -> None:
    first = nn.TransformerEncoderLayer(16, 2, 24, batch_first=True).eval()
    second = nn.TransformerEncoderLayer(16, 2, 24, activation="gelu", norm_first=True, batch_first=True).eval()
    attention = nn.MultiheadAttention(16, 4, batch_first=True).eval()
    later = torch.ones(5, 5, dtype=torch.bool).triu(1)

    def layers(x: torch.Tensor, padding: torch.Tensor) -> object:
        y = second(first(x, src_key_padding_mask=padding), src_mask=later)
        return attention(y, y, y), attention(y, y, y, key_padding_mask=padding, need_weights=False)[0]

    inputs = torch.randn(2, 5, 16), torch.arange(5) >= torch.tensor([[3], [5]])
    torch.testing.assert_close(compiled(layers)(*inputs), layers(*inputs), rtol=1e-4, atol=1e-4)
    assert calls
    assert all(not explanation.in_pytorch for explanation in hone.explain(layers, *inputs))


def test_random_numbers_are_drawn_as_pytorch_draws_them() -> None:
    def noisy(x: torch.Tensor) -> torch.Tensor:
        return torch.rand_like(x.exp()) * x + torch.rand(7)

    x = torch.ones(7)
    function = compiled(noisy)
    torch.manual_seed(1)
    actual = function(x)
    torch.manual_seed(1)
    same(actual, noisy(x))


def test_a_graph_that_needs_gradients_runs_in_pytorch(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(hone_backend, "has_warned_of_gradients", False)
    model = perceptron()
    with torch.enable_grad(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for rows in (3, 4):
            compiled(model)(torch.randn(rows, 24)).sum().backward()
    assert sum("no gradients" in str(each.message) for each in caught) == 1
    assert model[0].weight.grad is not None


def assign(layer: nn.Linear) -> None:
    layer.weight.data = torch.randn_like(layer.weight)


def replace(layer: nn.Linear) -> None:
    layer.weight = nn.Parameter(torch.randn_like(layer.weight))


CHANGES: dict[str, Callable[[nn.Linear], object]] = {
    "in place": lambda layer: layer.weight.mul_(2),
    "one element, through data": lambda layer: layer.weight.data[3, 5].add_(4),
    "loaded": lambda layer: layer.load_state_dict(nn.Linear(24, 40).state_dict()),
    "assigned": assign,
    "replaced": replace,
    "through numpy": lambda layer: layer.weight.detach().numpy().__iadd__(1),
}


@pytest.mark.parametrize("ahead_of_time", [False, True])
def test_a_stale_weight_is_never_used(ahead_of_time: bool, calls: list[Call]) -> None:
    model, x = perceptron(), torch.randn(5, 24)
    function = hone.tune(model, (x,), time=0) if ahead_of_time else compiled(model)
    function(x)
    for name, change in CHANGES.items():
        change(model[0])
        same(function(x), model(x))
        same(function(x), model(x))
        calls.clear()
        same(function(x), model(x))
        assert len(calls) == 1, name
    assert len(jobs()) == 1


def test_a_watch_sees_each_kind_of_write() -> None:
    with torch.inference_mode():
        made_in_inference = torch.ones(100)
    array = numpy.ones(1000, numpy.float32)
    weights = [torch.ones(100), made_in_inference, torch.from_numpy(array), torch.ones(0)]
    watch, other = Watch(weights), Watch(weights)
    assert other.is_untouched(weights)

    def in_inference() -> None:
        with torch.inference_mode():
            made_in_inference[17] = 2

    for write in (
        lambda: weights[0].data[17].add_(1),
        in_inference,
        lambda: weights[2][17].add_(1),
        lambda: array.fill(3),
    ):
        write()
        # The other one marks it again first.
        assert other.has_changed(weights)
        assert not watch.is_untouched(weights)
        assert watch.has_changed(weights)
        assert watch.is_untouched(weights)
    weights[0].data_ptr()
    assert not watch.has_changed(weights)


def test_one_graph_serves_layers_with_weights_of_their_own(calls: list[Call]) -> None:
    layers, x = [perceptron() for _ in range(3)], torch.randn(5, 24)
    function = compiled(lambda layer, x: layer(x))
    for _ in range(3):
        calls.clear()
        for layer in layers:
            same(function(layer, x), layer(x))
    assert len(set(map(id, calls))) == 3


class Counting(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(6, 6)
        self.register_buffer("total", torch.zeros(6))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x.mul_(2)
        self.total += self.layer(x).sum(0)
        return x + self.total


@pytest.mark.parametrize("ahead_of_time", [False, True])
def test_inputs_and_buffers_are_updated_in_place(ahead_of_time: bool) -> None:
    model, x = Counting(), torch.randn(4, 6)
    twin, twins_x = copy.deepcopy(model), x.clone()
    function = hone.tune(model, (x,), time=0) if ahead_of_time else compiled(model)
    for _ in range(3):
        same(function(x), twin(twins_x))
        same((x, model.total), (twins_x, twin.total))


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.mix = nn.Embedding(50, 32), nn.Linear(32, 96)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        q, k, v = self.mix(self.words(ids)).view(1, -1, 3, 2, 16).permute(2, 0, 3, 1, 4)
        return nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True).sum(1) / ids.shape[1]


def test_a_second_length_gives_a_range(calls: list[Call]) -> None:
    function = compiled(model := Attention())
    for length in (5, 9, 2, 33, 200):
        ids = torch.randint(50, (1, length))
        calls.clear()
        same(function(ids), model(ids))
        assert calls
    assert len(jobs()) == 2
    ids = torch.randint(50, (1, 600))
    same(function(ids), model(ids))
    assert len(jobs()) == 3


def test_threads_share_a_compiled_model() -> None:
    model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 64))
    function, batches = compiled(model), torch.randn(6, 64, 256).unbind()
    function(batches[0].clone())

    def serve(x: torch.Tensor) -> None:
        with torch.no_grad():
            for _ in range(50):
                same(function(x.clone()), model(x))

    with ThreadPoolExecutor(len(batches)) as pool:
        list(pool.map(serve, batches))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_goes_on_with_the_library() -> None:
    model, x = nn.Sequential(nn.Linear(256, 512), nn.ReLU()), torch.randn(64, 256)
    function, expected = compiled(model), model(x).numpy()
    function(x)

    def work() -> None:
        # PyTorch's own threads do not survive a fork, so numpy compares.
        numpy.testing.assert_allclose(function(x).numpy(), expected, atol=1e-4)

    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(60)
    assert worker.exitcode == 0
    same(function(x), model(x))


def test_the_daemon_tunes_on_and_its_library_is_swapped_in(
    calls: list[Call], monkeypatch: pytest.MonkeyPatch, state: Path
) -> None:
    monkeypatch.setattr(tuning, "BACKGROUND_TRIALS_PER_TASK", 4)
    # The machine of a test may never be free.
    submit = hone.Client.submit

    def submit_at_once(client: hone.Client, model: Path, *, when_free: bool, **options: object) -> hone.Job:
        assert when_free
        return submit(client, model, **options)

    monkeypatch.setattr(hone.Client, "submit", submit_at_once)
    model, x = perceptron(), torch.randn(5, 24)
    function = compiled(model, options={})
    same(function(x), model(x))
    first = calls[-1]
    guess, search = jobs()
    assert all(task["trials"] == 1 for task in guess["tasks"])
    assert search["priority"] < 0
    while calls[-1] is first:
        time.sleep(0.5)
        same(function(x), model(x))
    assert jobs()[1]["state"] == "finished"

    # As in a new process.
    torch.compiler.reset()
    monkeypatch.setattr(tuning, "translate", None)
    same(compiled(model, options={})(x), model(x))
    assert len(jobs()) == 2
    assert not [path for path in (state / "pytorch").iterdir() if path.is_dir()]


def test_a_tuned_module_has_ranges_and_a_c_library(tmp_path: Path) -> None:
    model = Attention()
    length = torch.export.Dim("length", min=1, max=40)
    tuned = hone.tune(model, {"ids": torch.ones(1, 7, dtype=torch.int64)}, dynamic_shapes=[{1: length}], time=0)
    tuned.export(tmp_path / "out")
    library = hone.load(tmp_path / "out")
    assert (library.name, library.ranges, library.parameters[0].name) == ("attention", {"length": (1, 40)}, "ids")
    for count in (1, 2, 40):
        ids = torch.randint(50, (1, count))
        same(tuned(ids=ids), model(ids))
        same(library(ids), model(ids))
    for wrong, message in [
        (torch.ones(1, 41, dtype=torch.int64), "length is 41, outside"),
        (torch.ones(2, 4, dtype=torch.int64), "2 long where 1"),
        (torch.ones(1, 4), "expected torch.int64"),
        (None, "must be a tensor"),
    ]:
        with pytest.raises(hone.InputError, match=message):
            tuned(ids=wrong)


def test_bad_requests_are_refused() -> None:
    model, x = perceptron(), torch.randn(5, 24)
    for arguments, options, message in [
        ((), {}, "example inputs"),
        (((x, x),), {}, "do not fit Sequential.forward"),
        ((x,), {"tiem": 1}, "no option 'tiem'"),
        ((x,), {"target": "cuda"}, "CPU"),
        ((x,), {"sizes": {"batch": (1, 4)}}, "such as input_0"),
    ]:
        with pytest.raises(hone.InputError, match=message):
            hone.tune(model, *arguments, **options)


def test_a_kernel_is_an_operator_of_compiled_and_exported_models() -> None:
    kernel = hone.tune(ROOT / "examples/dense.hone", sizes={"M": (1, 16), "N": 20, "K": 12}, time=0)
    dense = hone.register_operator("tests::dense", kernel)

    class Layer(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.weight, self.bias = nn.Parameter(torch.randn(12, 20)), nn.Parameter(torch.randn(20))

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return torch.ops.tests.dense(x.sin(), self.weight, self.bias) + 1

    layer, x = Layer(), torch.randn(12, 5).T
    torch.library.opcheck(dense, (x, layer.weight.detach(), layer.bias.detach()))
    exported = torch.export.export(layer, (x,), dynamic_shapes=[{0: torch.export.Dim("rows", max=16)}]).module()
    for function in (layer, compiled(layer), exported):
        for _ in range(3):
            same(function(x), (x.sin() @ layer.weight + layer.bias).relu() + 1)
        layer.weight.data[2, 3] += 5
    assert exported(x[:3]).shape == (3, 20)


def test_the_manual(monkeypatch: pytest.MonkeyPatch) -> None:
    # The package is not installed here, so its entry point is not known.
    monkeypatch.setitem(torch._dynamo.backends.registry._COMPILER_FNS, "hone", hone_backend.backend)
    monkeypatch.setitem(torch._dynamo.backends.registry._BACKENDS, "hone", None)
    names: dict[str, object] = {}
    for example in examples_in("pytorch.md"):
        exec(example, names)
    assert names["fast"]
