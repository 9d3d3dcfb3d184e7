"""Draws kernels of the kinds that people write, in random sizes, layouts and types."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

WORKLOADS = Path(__file__).resolve().parents[2] / "workloads"
# A call then takes from a microsecond to a few milliseconds.
LEAST_POINTS, MOST_POINTS = 2e4, 3e8
MOST_ELEMENTS = 4e6


class Drawn(NamedTuple):
    text: str
    points: int
    elements: int
    """Of its largest tensor."""
    sizes: tuple[tuple[str, int], ...] = ()


def size(rng: Random, low: int, high: int) -> int:
    """Real sizes are mostly round, and now and then anything."""
    value = math.exp(rng.uniform(math.log(low), math.log(high)))
    unit = rng.choice([1, 8, 16, 2 ** max(0, int(math.log2(value)) - 1), 2 ** int(math.log2(value))])
    return max(low, round(value / unit) * unit if value >= unit else round(value))


def tensor(name: str, axes: Sequence[str]) -> str:
    return f"{name}[{', '.join(axes)}]"


def ranges(axes: Sequence[str], extents: dict[str, int]) -> str:
    return ", ".join(f"{axis} < {extents[axis]}" for axis in axes)


def product(
    rng: Random, left: str, right: str, shapes: Sequence[list[int]], is_weight: bool
) -> tuple[str, str, str]:
    """Gives the declarations, a term, and the type of the sum."""
    types, summed = rng.choices(
        [(("f32", "f32"), "f32"), (("u8", "i8"), "i32"), (("f32", "f16"), "f32"), (("f64", "f64"), "f64")],
        [16, 3, 1, 0.5],
    )[0]
    factors = [
        each if kind == summed else f"{summed}({each})" for each, kind in zip((left, right), types, strict=True)
    ]
    role = "weight" if is_weight else "input"
    return f"input X: {types[0]}{shapes[0]}\n{role} W: {types[1]}{shapes[1]}\n", " * ".join(factors), summed


def with_epilogue(
    rng: Random, axes: list[str], channel: str, extents: dict[str, int], value: str, kind: str
) -> str:
    head = f"[{ranges(axes, extents)}]"
    if rng.random() < 0.35 or kind == "f64":
        return f"output Y{head} = {value}\n"
    text = f"weight Bias: f32[{extents[channel]}]\n"
    biased = f"f32({tensor('Sum', axes)}) {'*' if kind == 'i32' else '+'} Bias[{channel}]"
    if rng.random() < 0.25:
        text += f"input Skip: f32{[extents[axis] for axis in axes]}\n"
        biased += f" + {tensor('Skip', axes)}"
    form = rng.choice(["{0}", "max({0}, 0)", "max({0}, 0)", "{0} / (1 + exp(-{0}))", "{0} * (1 + erf({0})) / 2"])
    form = "u8(round({0}))" if kind == "i32" else form
    last = form.format(tensor("Biased", axes))
    return text + f"let Sum{head} = {value}\nlet Biased{head} = {biased}\noutput Y{head} = {last}\n"


def gemm(rng: Random) -> Drawn:
    extents = {"b": size(rng, 2, 32), "i": size(rng, 1, 4096), "j": size(rng, 4, 4096), "k": size(rng, 4, 4096)}
    batch = ["b"] if rng.random() < 0.25 else []
    left = [*batch, *(["k", "i"] if rng.random() < 0.15 else ["i", "k"])]
    right = [*batch, *(["j", "k"] if rng.random() < 0.35 else ["k", "j"])]
    if batch and rng.random() < 0.4:
        left[:2], right[:2] = left[1::-1], right[1::-1]
    result = [*batch, "i", "j"]
    shapes = [[extents[axis] for axis in each] for each in (left, right, result)]
    head, term, kind = product(rng, tensor("X", left), tensor("W", right), shapes, not batch and rng.random() < 0.6)
    body = with_epilogue(rng, result, "j", extents, f"sum(k < {extents['k']}) {term}", kind)
    return Drawn(head + body, math.prod(shapes[2]) * extents["k"], max(map(math.prod, shapes)))


def window(rng: Random, kind: str) -> Drawn:
    """A convolution, a depthwise one, or a pooling, in one or two dimensions."""
    places, taps = (["w"], ["s"]) if rng.random() < 0.2 else (["h", "w"], ["r", "s"])
    side = rng.choice([1, 3, 3, 3, 5, 7] if kind == "convolution" else [2, 3, 3, 3, 5, 7])
    stride, dilation = rng.choice([1, 1, 2]), rng.choice([1] * 7 + [2])
    padding = rng.choice([0, *[dilation * (side // 2)] * 4])
    length = size(rng, 16, 4096) if len(places) == 1 else rng.randint(5, size(rng, 8, 256))
    steps = (length + 2 * padding - dilation * (side - 1) - 1) // stride + 1
    extents = {
        "n": rng.choice([1, 1, 1, 2, 8]),
        "o": size(rng, 8, 1024),
        "c": rng.choice([3, *[size(rng, 4, 768)] * 5]),
    }
    extents |= dict.fromkeys(places, steps) | dict.fromkeys(taps, side)
    read = "c" if kind == "convolution" else "o"
    moved = [f"{place}*{stride} + {tap}*{dilation} - {padding}" for place, tap in zip(places, taps, strict=True)]
    reduced = [*taps, "c"] if kind == "convolution" else taps
    is_last = rng.random() < 0.75
    image = ["n", *moved, read] if is_last else ["n", read, *moved]
    result = ["n", *places, "o"] if is_last else ["n", "o", *places]
    weights = [*reduced, "o"] if is_last else ["o", *reversed(reduced)]
    shapes = [[extents.get(axis, length) for axis in each] for each in (image, weights, result)]
    pixel = f"pad({tensor('X', image)}, 0)"
    if kind == "pooling":
        value = f"{rng.choice(['max', 'sum'])}({ranges(taps, extents)}) {pixel}"
        text = f"input X: f32{shapes[0]}\noutput Y[{ranges(result, extents)}] = {value}\n"
    else:
        head, term, summed = product(rng, pixel, tensor("W", weights), shapes, rng.random() < 0.6)
        text = head + with_epilogue(rng, result, "o", extents, f"sum({ranges(reduced, extents)}) {term}", summed)
    points = math.prod(shapes[2]) * math.prod(extents[axis] for axis in reduced)
    return Drawn(text, points if steps > 0 else 0, max(map(math.prod, shapes)))


def reduction(rng: Random) -> Drawn:
    extents = {"i": size(rng, 1, 512), "j": size(rng, 4, 4096), "k": size(rng, 1, 1024)}
    reduced = sorted(rng.sample(list(extents), rng.randint(1, 2)))
    kept = [axis for axis in extents if axis not in reduced]
    reducer, term = rng.choice([("sum", "{0}"), ("max", "{0}"), ("sum", "{0} * {0}"), ("sum", "exp({0})")])
    value = f"{reducer}({ranges(reduced, extents)}) {term.format('X[i, j, k]')}"
    count = math.prod(extents.values())
    return Drawn(f"input X: f32{[*extents.values()]}\noutput Y[{ranges(kept, extents)}] = {value}\n", count, count)


def elementwise(rng: Random) -> Drawn:
    extents = {"i": size(rng, 1, 256), "j": size(rng, 3, 1024), "k": size(rng, 3, 1024)}
    axes = list(extents)
    orders = [rng.sample(axes, 3) if rng.random() < 0.4 else axes, sorted(rng.sample(axes, rng.randint(1, 3)))]
    text = "".join(
        f"input {name}: f32{[extents[a] for a in order]}\n" for name, order in zip("AB", orders, strict=True)
    )
    form = rng.choice(["{0} + {1}", "max({0} * {1}, 0)", "tanh({0}) * {1}", "{0} / (1 + exp(-{1}))"])
    value = form.format(tensor("A", orders[0]), tensor("B", orders[1]))
    count = math.prod(extents.values())
    return Drawn(f"{text}output Y[{ranges(axes, extents)}] = {value}\n", count, count)


def workload(name: str, points: int, elements: int, **sizes: int) -> Drawn:
    return Drawn((WORKLOADS / f"{name}.hone").read_text(), points, elements, tuple(sizes.items()))


def rows(rng: Random) -> Drawn:
    m, n = size(rng, 1, 4096), size(rng, 8, 8192)
    return workload(rng.choice(["softmax", "layer_norm"]), 8 * m * n, 2 * m * n, M=m, N=n)


def attention(rng: Random) -> Drawn:
    h, s, d = size(rng, 1, 16), size(rng, 16, 512), size(rng, 16, 128)
    return workload("attention", 2 * h * s * s * d, h * s * s, H=h, S=s, D=d)


def stencil(rng: Random) -> Drawn:
    h, w = size(rng, 16, 2048), size(rng, 16, 2048)
    return workload("stencil", 5 * h * w, h * w, H=h, W=w)


def special_convolution(rng: Random, name: str, terms: float, **sizes: int) -> Drawn:
    """`terms` is how many times as many points it has as a plain 3 x 3 convolution."""
    side, inputs, outputs = size(rng, 4, 64), 8 * size(rng, 1, 32), 8 * size(rng, 1, 32)
    points = int(terms * 9 * side * side * inputs * outputs)
    return workload(name, points, 0, H=side, W=side, CI=inputs, CO=outputs, **sizes)


# Each with how often it is drawn.
TRAINING: dict[str, tuple[int, Callable[[Random], Drawn]]] = {
    "gemm": (30, gemm),
    "convolution": (30, lambda rng: window(rng, "convolution")),
    "depthwise": (10, lambda rng: window(rng, "depthwise")),
    "pooling": (3, lambda rng: window(rng, "pooling")),
    "reduction": (5, reduction),
    "elementwise": (5, elementwise),
    "rows": (6, rows),
    "attention": (4, attention),
    "stencil": (1, stencil),
}
HELD_OUT: dict[str, tuple[int, Callable[[Random], Drawn]]] = {
    "grouped": (1, lambda rng: special_convolution(rng, "grouped_conv2d", 0.25, S=1, G=rng.choice([2, 4, 8]))),
    "transposed": (1, lambda rng: special_convolution(rng, "transposed_conv2d", 2)),
    "capsule": (1, lambda rng: special_convolution(rng, "capsule_conv2d", 16)),
    "3d": (1, lambda rng: special_convolution(rng, "conv3d", 12, T=4, R=3, S=1, P=1)),
}


def draw(rng: Random, families: dict[str, tuple[int, Callable[[Random], Drawn]]]) -> tuple[str, Drawn]:
    (family,) = rng.choices(list(families), [odds for odds, _ in families.values()])
    while True:
        drawn = families[family][1](rng)
        if LEAST_POINTS <= drawn.points <= MOST_POINTS and drawn.elements <= MOST_ELEMENTS:
            return family, drawn
