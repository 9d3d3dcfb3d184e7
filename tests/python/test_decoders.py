"""Decoders with caches, against ONNX Runtime fed a token at a time."""

import ctypes
import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy
import onnx
import onnxruntime
import pytest
from graphs import Array, Graph, assert_close
from onnx import TensorProto, helper

import hone
from support import ROOT, cli, output_of

RUNTIME = "com.microsoft"
WORDS, HEADS, GROUPS, WIDTH, CONTEXT = 50, 4, 2, 32, 150
HIDDEN = HEADS * WIDTH


class Decoder(Graph):
    def __init__(self, groups: int) -> None:
        super().__init__(21)
        self.groups = groups
        self.tokens = self.input(numpy.zeros((1, 1), "int64"), ["batch", "new"], "input_ids")
        self.mask = self.input(numpy.ones((1, 1), "int64"), ["batch", "past + new"], "attention_mask")
        self.presents: list[str] = []

    def past(self, width: int | str = WIDTH) -> str:
        empty = numpy.zeros((1, self.groups, 0, WIDTH), numpy.float32)
        return self.input(empty, ["batch", self.groups, "past", width], f"past_key_values.{len(self.inputs)}")

    def dense(self, x: str, outer: int) -> str:
        return self.MatMul(x, self.noise(HIDDEN, outer, scale=HIDDEN**-0.5))

    def four_bits(self, x: str, outer: int) -> str:
        weights = self.random.integers(0, 256, (outer, HIDDEN // 32, 16), numpy.uint8)
        settings = {"K": HIDDEN, "N": outer, "block_size": 32, "accuracy_level": 4, "domain": RUNTIME}
        return self.MatMulNBits(x, weights, self.noise(outer, HIDDEN // 32, scale=0.02), **settings)

    def finish(self, logits: str) -> None:
        self.nodes.append(helper.make_node("Identity", [logits], ["logits"]))
        model = self.model("logits", *self.presents)
        model.ir_version = 10
        model.opset_import.append(helper.make_opsetid(RUNTIME, 1))
        onnx.save(model, "model.onnx")

    def expected(self, tokens: Array) -> Array:
        """The logits after each token."""
        session, inputs, rows = onnxruntime.InferenceSession("model.onnx"), dict(self.inputs), []
        pasts = [name for name in inputs if name.startswith("past")]
        for at, token in enumerate(tokens):
            inputs |= {"input_ids": numpy.array([[token]]), "attention_mask": numpy.ones((1, at + 1), "int64")}
            if "position_ids" in inputs:
                inputs["position_ids"] = numpy.array([[at]])
            logits, *presents = session.run(None, inputs)
            inputs |= zip(pasts, presents, strict=True)
            rows.append(logits[0, -1])
        return numpy.array(rows)


def grouped(
    is_packed: bool = True, pairs: int = WIDTH // 2, has_blocks: bool = False, **settings: object
) -> Decoder:
    """As ONNX Runtime GenAI's builder writes them."""
    g = Decoder(GROUPS)
    dense = g.four_bits if has_blocks else g.dense
    last = g.Cast(g.Sub(g.ReduceSum(g.mask, [1], keepdims=0), [1]), to=TensorProto.INT32)
    total = g.Cast(g.Gather(g.Shape(g.mask), 1), to=TensorProto.INT32)
    angles = numpy.outer(numpy.arange(CONTEXT), 100.0 ** -numpy.linspace(0, 1, pairs)).astype(numpy.float32)
    x = g.Gather(g.noise(WORDS, HIDDEN), g.tokens)
    for _ in range(2):
        sizes = [HIDDEN + 2 * GROUPS * WIDTH] if is_packed else [HIDDEN, GROUPS * WIDTH, GROUPS * WIDTH]
        projections = [*(dense(x, size) for size in sizes), "", ""][:3]
        inputs = *projections, g.past("width"), g.past("width"), last, total, numpy.cos(angles), numpy.sin(angles)
        mixed = g.GroupQueryAttention(
            *inputs, num_heads=HEADS, kv_num_heads=GROUPS, do_rotary=1, domain=RUNTIME, **settings
        )
        g.nodes[-1].output.extend(presents := [f"{mixed} keys", f"{mixed} values"])
        g.presents += presents
        x = g.SkipSimplifiedLayerNormalization(
            x, dense(mixed, HIDDEN), 1 + g.noise(HIDDEN, scale=0.1), domain=RUNTIME
        )
    g.finish(dense(x, WORDS))
    return g


def plain(is_causal: bool = True, is_merged: bool = False) -> Decoder:
    """As GPT-2 is exported: its mask is cut from a triangle that is just as large as the context."""
    g = Decoder(HEADS)
    positions = g.input(numpy.zeros((1, 1), "int64"), ["batch", "new"], "position_ids")
    x = g.Add(g.Gather(g.noise(WORDS, HIDDEN), g.tokens), g.Gather(g.noise(CONTEXT, HIDDEN), positions))
    for _ in range(2):
        queries, keys, values = (
            g.Transpose(g.Reshape(g.dense(x, HIDDEN), [0, 0, HEADS, WIDTH]), perm=[0, 2, 1, 3]) for _ in range(3)
        )
        past = g.past()
        g.presents += [g.Concat(past, keys, axis=-2), g.Concat(g.past(), values, axis=-2)]
        keys, values = g.presents[-2:]
        scores = g.Div(g.MatMul(queries, g.Transpose(keys, perm=[0, 1, 3, 2])), WIDTH**0.5)
        scores = g.Add(scores, g.Mul(g.Sub(1.0, g.Cast(g.mask, to=TensorProto.FLOAT)), -1e30))
        if is_causal:
            before, total = (g.Shape(each, start=2, end=3) for each in (past, keys))
            triangle = numpy.tri(CONTEXT, dtype=bool)
            scores = g.Where(g.Slice(g.Slice(triangle, before, total, [0]), [0], total, [1]), scores, -1e30)
        mixed = g.Reshape(g.Transpose(g.MatMul(g.Softmax(scores), values), perm=[0, 2, 1, 3]), [0, 0, HIDDEN])
        x = g.LayerNormalization(g.Add(x, g.dense(mixed, HIDDEN)), 1 + g.noise(HIDDEN, scale=0.1))
    logits = g.Add(g.dense(x, WORDS), g.noise(WORDS))
    if is_merged:
        results = [helper.make_empty_tensor_value_info(name) for name in (logits, *g.presents)]
        branch, g.nodes = helper.make_graph(g.nodes, "with_past", [], results), []
        flag = g.input(numpy.array([True]), name="use_cache_branch")
        logits, *g.presents = outputs = [f"merged {each.name}" for each in results]
        g.nodes.append(helper.make_node("If", [flag], outputs, then_branch=branch, else_branch=branch))
    g.finish(logits)
    return g


@pytest.mark.parametrize(
    ("build", "tolerance"),
    [
        (grouped, 1e-4),
        (partial(grouped, is_packed=False, pairs=8, rotary_interleaved=1, local_window_size=20, softcap=3.0), 1e-4),
        (partial(grouped, has_blocks=True), 3e-2),
        (partial(plain, is_merged=True), 1e-4),
        (partial(plain, is_causal=False), 1e-4),
    ],
)
def test_a_text_gives_the_same_logits_however_it_is_fed(build: Callable[[], Decoder], tolerance: float) -> None:
    g = build()
    tokens = g.random.integers(0, WORDS, CONTEXT)
    expected = g.expected(tokens)
    with hone.tune("model.onnx", context=CONTEXT, trials=40, seed=1).open() as sequence:
        assert_close(sequence.feed(tokens), [expected[-1]], tolerance)
        sequence.rewind(0)
        for piece in numpy.split(tokens, [1, 2, 9, 26, 149]):
            assert_close(sequence.feed(piece), [expected[len(sequence) - 1]], tolerance)
        sequence.rewind(30)
        sequence.feed([1, 2, 3])
        sequence.rewind(30)
        assert_close(sequence.feed(tokens[30:41].tolist()), [expected[40]], tolerance)


@pytest.mark.parametrize(("is_causal", "is_chunked"), [(True, True), (False, False)])
def test_a_prompt_is_read_in_chunks_only_under_a_causal_mask(is_causal: bool, is_chunked: bool) -> None:
    plain(is_causal)
    texts = [task["text"] for task in cli("show", "model.onnx", "--context", CONTEXT, "--as", "kernel")["tasks"]]
    assert any("size tokens = 1..128" in text for text in texts) == is_chunked
    assert f"Y[i0 < {WORDS}]" in texts[-1]
    job = hone.submit("model.onnx", context=CONTEXT, trials=1)
    assert any("one token at a time" in each for each in job.status()["warnings"]) != is_chunked
    job.cancel()


def test_an_exported_decoder_serves_threads_and_c() -> None:
    g = grouped()
    cli("tune", "model.onnx", "--context", CONTEXT, "--trials", 1, "--name", "chat", "-o", "out")
    decoder = pickle.loads(pickle.dumps(hone.load("out")))
    texts = g.random.integers(0, WORDS, (6, 60))

    def logits_after(text: Array) -> Array:
        sequence = decoder.open()
        return numpy.array([sequence.feed([token]) for token in text])

    with ThreadPoolExecutor(len(texts)) as pool:
        assert_close(tuple(pool.map(logits_after, texts)), [g.expected(text) for text in texts])

    output_of(
        "cc",
        ROOT / "examples/chat/generate.c",
        "-Iout",
        "out/libchat.a",
        "-lm",
        "-pthread",
        "-ldl",
        "-o",
        "generate",
    )
    made = numpy.array(output_of("./generate", 8, 3, 1, 4).split(), int)
    assert made.tolist() == g.expected(numpy.array([3, 1, 4, *made]))[2:-1].argmax(1).tolist()

    tasks = cli("show", "model.onnx", "--context", CONTEXT, "--as", "kernel")["tasks"]
    assert len(Path("out/chat.winners.jsonl").read_text().splitlines()) == len(tasks)
    cli("export", "model.onnx", "--preload", "out/chat.winners.jsonl", "-o", "again")
    assert Path("again/libchat.so").read_bytes() == Path("out/libchat.so").read_bytes()

    library, tokens, logits = ctypes.CDLL("out/libchat.so"), texts.ravel().ctypes, numpy.zeros(WORDS, "float32")
    library.chat_open.restype = ctypes.c_void_p
    sequence = ctypes.c_void_p(library.chat_open())
    assert library.chat_feed(sequence, ctypes.c_int64(20), tokens, logits.ctypes) == 0
    before = logits.copy()
    for count in CONTEXT - 19, 0, -1, 2**63 - 1:
        assert library.chat_feed(sequence, ctypes.c_int64(count), tokens, logits.ctypes) == 6
    assert [library.chat_rewind(sequence, ctypes.c_int64(length)) for length in (21, -1, 20)] == [6, 6, 0]
    assert library.chat_feed(sequence, ctypes.c_int64(1), None, logits.ctypes) == 3 and (logits == before).all()
    assert library.chat_feed(sequence, ctypes.c_int64(1), texts[0, 20:].ctypes, logits.ctypes) == 0
    assert_close(logits, [g.expected(texts[0, :21])[-1]])
    library.chat_close(sequence)

    with decoder.open() as sequence:
        for wrong, message in (
            ([], "at least one"),
            ([WORDS], "a token is 0 to 49"),
            ([0] * 151, "pass the context"),
        ):
            with pytest.raises(hone.InputError, match=message):
                sequence.feed(wrong)
    with pytest.raises(hone.InputError, match="closed"):
        sequence.feed([1])


def test_what_is_no_decoder_is_refused() -> None:
    grouped()
    with pytest.raises(hone.InputError, match="its angles are for 150 positions"):
        hone.tune("model.onnx", context=CONTEXT + 1)
    with pytest.raises(hone.InputError, match="GroupQueryAttention without --context"):
        hone.tune("model.onnx", sizes={"batch": 1, "new": 1, "past": 1, "width": WIDTH})
    g = Decoder(HEADS)
    g.finish(g.Add(g.Gather(g.noise(WORDS, WIDTH), g.tokens), g.past()))
    with pytest.raises(hone.InputError, match="more with a past than append to it"):
        hone.tune("model.onnx", context=9)
    g.input(g.noise(3), name="image")
    g.finish(g.tokens)
    with pytest.raises(hone.InputError, match="the input 'image': with --context, an input is input_ids"):
        hone.tune("model.onnx", context=9)


def test_onnx_runtimes_rotary_positions() -> None:
    g = Decoder(HEADS)
    places = g.input(numpy.array([[4, 0, 2], [1, 1, 8]]))
    tables, narrow = (g.noise(9, 8), g.noise(9, 8)), (g.noise(9, 2), g.noise(9, 2))
    g.presents = [
        g.RotaryEmbedding(g.input(g.noise(2, 3, 32)), places, *tables, domain=RUNTIME),
        g.RotaryEmbedding(
            g.input(g.noise(2, 5, 3, 16)), g.input(numpy.array([5])), *tables, interleaved=1, domain=RUNTIME
        ),
    ]
    g.finish(
        g.RotaryEmbedding(
            g.input(g.noise(2, 3, 32)), places, *narrow, num_heads=4, rotary_embedding_dim=4, domain=RUNTIME
        )
    )
    function = hone.tune("model.onnx", sizes={"batch": 1, "new": 1, "past": 0}, trials=1)
    assert_close(function(g.inputs), onnxruntime.InferenceSession("model.onnx").run(None, g.inputs))
