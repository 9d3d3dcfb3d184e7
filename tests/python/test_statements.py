"""Scans, scatters, recurrences, masks and bits in the kernel language, against numpy."""

import re
from pathlib import Path

import numpy
import pytest
from graphs import assert_close

import hone
from support import ROOT, cli

random = numpy.random.default_rng(1)


def test_a_scan_takes_linear_time() -> None:
    text = """size N = 50001
    input X: f32[2, N]
    output Sums[b < 2, i < N] = sum(k < i + 1) X[b, k]
    output Tops[b < 2, i < N] = max(k < i) X[b, k]"""
    status = hone.submit(text, trials=3).wait()
    assert status["tasks"][0]["flop"] < 100 * 2 * 50001
    x = random.standard_normal((2, 50001), numpy.float32)
    sums, tops = hone.load(text)(x)
    assert_close(sums, [x.astype("float64").cumsum(1)], 1e-6)
    assert (tops[:, 0] == -numpy.inf).all()
    assert (tops[:, 1:] == numpy.maximum.accumulate(x, 1)[:, :-1]).all()


def test_argmax_gives_the_first_of_equals_and_the_first_nan() -> None:
    text = "input X: f32[3, 50]\noutput A[i < 3] = argmax(k < 50) X[i, k]\noutput B[i < 3] = argmin(k < 50) X[i, k]"
    x = random.integers(0, 4, (3, 50)).astype("float32")
    x[1, [17, 30]] = numpy.nan
    x[2] = -numpy.inf
    assert numpy.array_equal(hone.tune(text, trials=4)(x), (x.argmax(1), x.argmin(1)))


def test_scatters_add_up_keep_the_last_and_drop_what_is_outside() -> None:
    text = """size N = 1..999
    input Ids: i64[N]
    input Rows: f32[N, 24]
    output Counts[b < 10] = 0
    scatter(k < N) Counts[Ids[k]] += 1
    output Last[b < 10, d < 24] = -1.0
    scatter(k < N, d < 24) Last[Ids[k], d] = Rows[k, d]"""
    ids, rows = random.integers(-2, 9, 301), random.standard_normal((301, 24), numpy.float32)
    ids[:2] = 10, 2**62
    counts, last = hone.tune(text, trials=24)(ids, rows)
    assert (counts == numpy.bincount(ids[(ids >= 0) & (ids < 10)], minlength=10)).all()
    assert (last[:9] == [rows[ids == each][-1] for each in range(9)]).all()
    assert (last[9] == -1).all()


def test_an_output_is_updated_in_place_at_an_offset() -> None:
    text = """input Start: i64[]
    input New: f32[2, 3, 8]
    output Cache: f32[2, 20, 8]
    scatter(h < 2, i < 3, d < 8) Cache[h, Start[] + i, d] = New[h, i, d]"""
    function = hone.tune(text, trials=6)
    cache, new = random.standard_normal((2, 20, 8), numpy.float32), numpy.ones((2, 3, 8), "float32")
    expected = cache.copy()
    expected[:, 5:8] = expected[:, 18:] = 1
    for start in (5, 18):
        function(numpy.array(start), new, out=cache)
    assert (cache == expected).all()
    with pytest.raises(hone.InputError, match="updates Cache in place"):
        function(numpy.array(0), new)


def test_the_lstm_of_the_examples_takes_every_length() -> None:
    function = hone.tune(ROOT / "examples/lstm.hone", sizes={"T": (1, 60), "I": 5, "N": 24}, trials=12)
    w, r, bias = (0.3 * random.standard_normal(each.shape, numpy.float32) for each in function.parameters[1:4])
    for steps in (1, 2, 59):
        x = random.standard_normal((steps, 5), numpy.float32)
        hidden, cell, expected = numpy.zeros(24), numpy.zeros(24), []
        for row in x:
            gates = w @ row + r @ hidden + bias
            admit, keep, emit = 1 / (1 + numpy.exp(-gates[:3]))
            cell = keep * cell + admit * numpy.tanh(gates[3])
            expected.append(hidden := emit * numpy.tanh(cell))
        assert_close(function(x, w, r, bias), [numpy.array(expected)])


@pytest.mark.parametrize("fill", ["-inf", "-1e30"])
def test_rows_that_are_wholly_masked_give_what_the_statements_say(fill: str) -> None:
    text = (ROOT / "examples/attention.hone").read_text().replace("j <= i", "j < i - 9").replace("-1e30", fill)
    Path("masked.hone").write_text(text)
    sizes = {"H": 2, "S": 99, "D": 16}
    function = hone.tune("masked.hone", sizes=sizes, trials=12, seed=1)
    assert "skip_masked" in hone.Client().show("masked.hone", "trace", sizes=sizes)
    q, k, v = random.standard_normal((3, 2, 99, 16), numpy.float32)
    scores = numpy.where(numpy.tri(99, k=-10), q @ k.transpose(0, 2, 1) / 4, numpy.float32(fill))
    with numpy.errstate(invalid="ignore"):
        shares = numpy.exp(scores - scores.max(-1, keepdims=True))
    numpy.testing.assert_allclose(function(q, k, v), shares @ v / shares.sum(-1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize("type", ["u8", "i16", "u16", "i32", "u32", "i64"])
def test_bit_operators_are_numpys(type: str) -> None:
    text = f"""input A: {type}[70]
    input B: {type}[70]
    output Mixed[i < 70] = ~A[i] & B[i] | A[i] ^ B[i] << 1 + 2
    output Left[i < 70] = A[i] << B[i]
    output Right[i < 70] = A[i] >> B[i]
    output Narrowed[i < 70] = {type}(f64(A[i]) * 0.5)"""
    function = hone.tune(text, trials=3)
    dtype = function.parameters[0].dtype
    a = random.integers(numpy.iinfo(dtype).min, numpy.iinfo(dtype).max, 70, dtype)
    b = numpy.arange(-2, 68).astype(dtype)
    assert numpy.array_equal(function(a, b), (~a & b | a ^ b << 1 + 2, a << b, a >> b, (a * 0.5).astype(dtype)))


def test_truth_values_and_constants() -> None:
    text = """const half = 1 / 2.0, turn = 2 * pi
    input Keep: bool[4]
    input X: f32[4]
    output Y[i < 4] = select(Keep[i], X[i] * half + turn, -inf)
    output Large[i < 4] = X[i] > half and pad(Keep[i - 1], true)
    output Any[] = max(i < 4) not bool(X[i])"""
    y, large, any_zero = hone.tune(text, trials=2)(numpy.array([1, 0, 1, 1], bool), numpy.array([2, 1, 4, 0], "f4"))
    numpy.testing.assert_allclose(y, numpy.array([1, -numpy.inf, 2, 0]) + 2 * numpy.pi)
    assert (large.dtype, large.tolist(), any_zero.tolist()) == (bool, [True, True, False, False], True)


def test_the_new_words_still_serve_as_names() -> None:
    text = """size inf = 3, const = 2, pi = 4
    input state: f32[inf]
    input scatter: f32[inf]
    let argmax[true < inf] = state[true] * const
    output bool[nan < inf] = argmax[nan] + scatter[nan] + pi"""
    assert hone.tune(text, trials=1)(numpy.ones(3, "f4"), numpy.ones(3, "f4")).tolist() == [7, 7, 7]


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("output Y[i < 4] = f32(X[i]) & 1", "needs integers"),
        ("output Y[i < 4] = sum(k < i + 2) X[k]", "outside 0 to 3 of X"),
        ("output Y[] = argmax(i < 2, j < 2) X[i + j]", "take one range"),
        ("output Y[] = sum(i < 4) X[i] > 0", "to count"),
        ("const c = X[0]", "formula of literals"),
        ("scatter(k < 4) X[k] = 1", "declare it as an output"),
        ("output Y[i < 4] = 0\nscatter(k < 4) Y[X[k]] = Y[k]", "and read it too"),
        ("output Y[i < 4] = 0\noutput Z[] = Y[0]\nscatter Y[1] = 2", "an earlier statement has read"),
        ("output Y[i < 4] = 0\nscatter Y[4] = 2", "outside Y"),
        ("output Y[i < 4] = 0\nscatter(k < 4) Y[k] -= 2", "expected =, +="),
        ("output Y: i32[4]", "no scatter updates the output Y"),
        ("state Y: i32[4]\noutput Z[t < 4] = X[t]", "no statement defines the state Y"),
        ("state Y: i32[4]\noutput Y[t < 4] = Y[t]", "has not been computed yet"),
        ("state Y: i32[4]\noutput Y[t < 4] = f32(X[t])", "another type or shape"),
        ("state Y: i32[4]\nlet Z[j < 3] = X[j]", "run over the same steps"),
        ("state Y: i32[4]\nlet Z[t < 4] = X[t]\noutput Y[t < 4] = pad(Z[t - 1], 0)", "declare that with 'state'"),
    ],
)
def test_a_bad_statement_is_refused(statements: str, message: str) -> None:
    with pytest.raises(hone.InputError, match=re.escape(message)):
        hone.tune(f"input X: i32[4]\n{statements}")


def test_other_processors_take_them_and_a_gpu_refuses_by_name() -> None:
    Path("both.hone").write_text("""input X: i32[40]
    state S: i32[40]
    let S[t < 40] = 3 * pad(S[t - 1], 1) + X[t]
    output Y: i32[8]
    scatter(k < 40) Y[X[k] & 7] += S[k]""")
    for target in ("aarch64:cortex-a76", "hexagon:v66"):
        task = cli("tune", "both.hone", "--target", target, "--trials", 2)["tasks"][0]
        assert (task["unchecked"], sum(task["failed"].values())) == (0, 0)
    with pytest.raises(hone.InputError, match="has a recurrence, for S, which Hone cannot yet run on a GPU"):
        hone.Client().show("both.hone", "cuda", target="cuda:sm_90")
