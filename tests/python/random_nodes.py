"""How to add each operator to a random graph, with odd attributes and in the form of the graph's opset.

A `require` leaves out what ONNX leaves undefined, or where ONNX Runtime differs from PyTorch and the standard.
`test_model_values.py` has the right values for the latter.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy
from onnx import helper, numpy_helper
from random_graphs import F16, F32, F64, RandomGraph, Value, require

Maker = Callable[[RandomGraph, str], object]
MAKERS: dict[str, Maker] = {}
I64 = numpy.dtype("int64")
ANY = "fiub"
RANKED = range(1, 5)


def makes(operators: str) -> Callable[[Maker], Maker]:
    def register(maker: Maker) -> Maker:
        MAKERS.update(dict.fromkeys(operators.split(), maker))
        return maker

    return register


def ints(values: object) -> numpy.ndarray[Any, Any]:
    return numpy.array(values, I64)


def maybe(g: RandomGraph, *options: Any) -> Any:  # noqa: ANN401
    return g.pick([None, *options])


def some_axis(g: RandomGraph, rank: int) -> int:
    return g.between(-rank if g.opset >= 11 else 0, rank - 1)


def some_axes(g: RandomGraph, rank: int, least: int = 0) -> list[int]:
    axes = g.random.permutation(rank)[: g.between(least, rank)].tolist()
    return [axis - rank * (g.opset >= 11 and g.chance(0.3)) for axis in axes]


def with_list(g: RandomGraph, operator: str, x: Value, name: str, values: Any, since: int, **rest: Any) -> None:  # noqa: ANN401
    """For an attribute that became an input."""
    if g.opset < since:
        g.node(operator, x, **{name: values}, **rest)
    else:
        g.node(operator, x, *([] if values is None else [ints(values)]), **rest)


def is_small(x: Value, limit: float = 1000) -> bool:
    return bool((abs(x.array.astype(F64)) < limit).all())


def require_no_computed_zero(g: RandomGraph, divisor: Value) -> None:
    """Engines differ in its sign, which decides that of an infinity."""
    require(divisor not in g.results or divisor.array.all())


@makes("Acos Acosh Asin Asinh Atan Atanh Cosh Sinh Swish Tan")
@makes("Ceil Cos Erf Exp Floor HardSwish IsNaN Log Mish Reciprocal Round Sigmoid Sin Softplus Softsign Sqrt Tanh")
def function(g: RandomGraph, operator: str) -> None:
    x = g.operand("f")
    # For a double, ONNX Runtime takes log(exp(x) + 1) as written, which overflows where the answer is x.
    require(operator != "Softplus" or x.type != F64 or is_small(x, 700))
    if operator == "Reciprocal":
        require_no_computed_zero(g, x)
    g.node(operator, x)


@makes("Abs Neg Relu Sign Identity Size Not")
def plain(g: RandomGraph, operator: str) -> None:
    g.node(operator, g.operand("b" if operator == "Not" else "fiu"))


@makes("Celu Elu HardSigmoid LeakyRelu Selu ThresholdedRelu Gelu")
def activation(g: RandomGraph, operator: str) -> None:
    names = {"HardSigmoid": ["alpha", "beta"], "Selu": ["alpha", "gamma"], "Gelu": []}.get(operator, ["alpha"])
    attributes = {name: maybe(g, 0.3, 1.0, 2.5, -0.5) for name in names}
    g.node(operator, g.operand("f"), **attributes or {"approximate": maybe(g, "none", "tanh")})


@makes("Add Sub Mul Div Mod Equal Greater GreaterOrEqual Less LessOrEqual And Or Xor PRelu")
def binary(g: RandomGraph, operator: str) -> None:
    x = g.operand("b" if operator in ("And", "Or", "Xor") else "fiu")
    y = g.partner(x)
    x, y = (y, x) if operator != "PRelu" and g.chance(0.3) else (x, y)
    is_float = x.type.kind == "f"
    if operator in ("Div", "Mod") and not is_float:
        require(y.array.all() and (is_small(x) or (y.array != -1).all()))
    if operator == "Div":
        require_no_computed_zero(g, y)
    if operator == "Mul" and is_float:
        # A product that is fused with an addition does not overflow.
        require((numpy.isfinite(x.array * y.array) == (numpy.isfinite(x.array) & numpy.isfinite(y.array))).all())
    g.node(operator, x, y, fmod=(1 if is_float else maybe(g, 0, 1)) if operator == "Mod" else None)


@makes("Pow")
def power(g: RandomGraph, operator: str) -> None:
    x = g.operand("fi")
    require_no_computed_zero(g, x)
    if x.type.kind == "i":
        require(is_small(x, 20))
        g.node(operator, x, g.given(g.random.integers(0, 5, x.shape).astype(g.pick([x.type, I64, F32]))))
    elif g.chance(0.6):
        g.node(operator, x, numpy.array(g.pick([2, 3, 0.5, -1, 0, 1, -0.5, 1.7]), x.type))
    else:
        g.node(operator, x, g.partner(x, g.pick([x.type, I64, F32])))


@makes("Max Min Sum Mean")
def variadic(g: RandomGraph, operator: str) -> None:
    x = g.operand()
    g.node(operator, x, *(g.partner(x) for _ in range(g.between(0, 3))))


@makes("Where")
def where(g: RandomGraph, operator: str) -> None:
    x = g.operand()
    g.node(operator, g.partner(x, numpy.dtype(bool)), x, g.partner(x))


@makes("Clip")
def clip(g: RandomGraph, operator: str) -> None:
    x = g.operand()
    low, high = maybe(g, 0.0, -1.5, 2.0), maybe(g, 6.0, 0.5, 1.0)
    # The bound that is left out is that of the halves, which a single step in f32 does not show.
    require(x.type != F16 or is_small(x, 6e4))
    if g.opset < 11:
        g.node(operator, x, min=low, max=high)
    else:
        bounds = (
            b if b is None else g.given(numpy.array(b).astype(x.type), is_input=g.chance(0.3)) for b in (low, high)
        )
        g.node(operator, x, *bounds)


@makes("Cast CastLike")
def cast(g: RandomGraph, operator: str) -> None:
    x = g.operand(ANY)
    to = numpy.dtype(g.pick(["f2", "f4", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "?"]))
    require(x.type.kind != "f" or to != "u4" or (x.array >= 0).all())
    require(x.type.kind != "f" or to.kind in "fb" or is_small(x, 2e9))
    require(to != F16 or x.type != F16)
    if operator == "CastLike":
        g.node(operator, x, g.fresh([1], to))
    else:
        g.node(operator, x, to=helper.np_dtype_to_tensor_dtype(to))


@makes("Dropout")
def dropout(g: RandomGraph, operator: str) -> None:
    if g.opset < 12:
        g.node(operator, g.operand("f"), ratio=maybe(g, 0.3))
    else:
        g.node(operator, g.operand("f"), maybe(g, numpy.float32(0.3)), outputs=g.between(1, 2))


@makes("Constant ConstantOfShape")
def constant(g: RandomGraph, operator: str) -> None:
    shape = g.some_shape(g.between(0, 3))
    if operator == "ConstantOfShape":
        g.node(operator, ints(shape), value=maybe(g, numpy_helper.from_array(g.numbers([1], g.type, g.is_extreme))))
    else:
        tensor = numpy_helper.from_array(g.numbers(shape, g.type, g.is_extreme))
        forms = {
            "value": tensor,
            "value_int": -3,
            "value_ints": [],
            "value_float": 0.1,
            "value_floats": [1.5, -2.0],
        }
        g.node(operator, **dict([g.pick(list(forms.items()))]))


@makes("If")
def branch(g: RandomGraph, operator: str) -> None:
    def body() -> object:
        value, name = numpy_helper.from_array(g.numbers([3], F32, g.is_extreme)), g.new_name()
        nodes = [helper.make_node("Constant", [], [name], value=value)]
        return helper.make_graph(nodes, name, [], [helper.make_tensor_value_info(name, value.data_type, [3])])

    g.node(operator, numpy.array(g.chance(0.5)), then_branch=body(), else_branch=body())


@makes("Range")
def steps(g: RandomGraph, operator: str) -> None:
    type = g.pick([F32, F64, I64, numpy.dtype("int32")])
    step = g.pick([0.1, -0.3, 0.7, 2] if type.kind == "f" else [1, -2, 3])
    start = g.pick([0, -3, 5])
    g.node(operator, *(numpy.array(each, type) for each in (start, start + g.between(-1, 12) * step, step)))


@makes("Shape")
def shape_of(g: RandomGraph, operator: str) -> None:
    g.node(
        operator, g.operand(ANY), **{name: maybe(g, -9, -1, 0, 1, 9) for name in ("start", "end") if g.opset >= 15}
    )


@makes("Reshape")
def reshape(g: RandomGraph, operator: str) -> None:
    x = g.operand(ANY)
    left, extents = x.array.size, []
    for _ in range(g.between(0, 3)):
        extents.append(g.pick([n for n in range(1, 18) if left % n == 0]))
        left //= extents[-1]
    extents.append(g.pick([left, -1]))
    extents = [
        0 if x.shape[at : at + 1] == [extent] and g.chance(0.5) else extent for at, extent in enumerate(extents)
    ]
    g.node(operator, x, ints(extents), allowzero=maybe(g, 1) if g.opset >= 14 else None)


@makes("Flatten")
def flatten(g: RandomGraph, operator: str) -> None:
    x = g.operand(ANY, RANKED)
    g.node(operator, x, axis=maybe(g, some_axis(g, len(x.shape)), len(x.shape)))


@makes("Squeeze Unsqueeze")
def squeeze(g: RandomGraph, operator: str) -> None:
    x = g.operand(ANY)
    if operator == "Squeeze":
        axes = [axis for axis in some_axes(g, len(x.shape)) if x.shape[axis] == 1] or None
    else:
        axes = some_axes(g, len(x.shape) + 1, 1)[:2]
    with_list(g, operator, x, "axes", axes, 13)


@makes("Transpose")
def transpose(g: RandomGraph, operator: str) -> None:
    x = g.operand(ANY, range(6))
    g.node(operator, x, perm=None if g.chance(0.2) else g.random.permutation(len(x.shape)).tolist())


@makes("Expand Tile")
def repeat(g: RandomGraph, operator: str) -> None:
    x = g.operand(ANY)
    if operator == "Tile":
        g.node(operator, x, ints([g.pick([0] + [1, 1, 2, 3] * 5) for _ in x.shape]))
    else:
        shape = [g.between(1, 3) if extent == 1 else g.pick([1, extent]) for extent in [1, *x.shape]]
        g.node(operator, x, ints(shape[g.between(0, len(shape)) :]))


@makes("DepthToSpace SpaceToDepth")
def move_blocks(g: RandomGraph, operator: str) -> None:
    block = g.between(1, 3)
    factors = [1, block * block, 1, 1] if operator == "DepthToSpace" else [1, 1, block, block]
    (x,) = g.node("Tile", g.operand("fu", [4]), ints(factors))
    g.node(operator, x, blocksize=block, mode=maybe(g, "DCR", "CRD") if operator == "DepthToSpace" else None)


@makes("Concat")
def concat(g: RandomGraph, operator: str) -> None:
    x = g.operand(ANY, RANKED)
    axis, parts = some_axis(g, len(x.shape)), [x] * g.between(1, 2)
    for _ in range(g.pick([0, 1, 1, 2, 19])):
        shape = x.shape
        shape[axis] = g.between(0, 3)
        parts.insert(g.between(0, len(parts)), g.fresh(shape, x.type))
    g.node(operator, *parts, axis=axis)


@makes("Split")
def split(g: RandomGraph, operator: str) -> None:
    x = g.operand(ANY, RANKED)
    axis, count = some_axis(g, len(x.shape)), g.between(1, 3)
    if g.chance(0.4):
        g.node(operator, x, axis=axis, outputs=count, num_outputs=count if g.opset >= 18 else None)
    else:
        cuts = sorted(g.between(0, x.shape[axis]) for _ in range(count - 1))
        with_list(
            g, operator, x, "split", numpy.diff([0, *cuts, x.shape[axis]]).tolist(), 13, axis=axis, outputs=count
        )


@makes("Slice")
def cut(g: RandomGraph, operator: str) -> None:
    x = g.operand(ANY, RANKED)
    axes = some_axes(g, len(x.shape), 1)
    strides = [g.pick([1, 1, 2, 3, -1, -2, 2**40]) if g.opset >= 10 else 1 for _ in axes]
    starts = [g.pick([0, 1, 2, -3, -99, -(2**63)] if step > 0 else [-1, -2, 3, 99, 2**63 - 1]) for step in strides]
    ends = [g.pick([-1, 3, 99, 2**31 - 1, 2**63 - 1] if step > 0 else [0, -99, -(2**63), 1]) for step in strides]
    if g.opset < 10:
        g.node(operator, x, starts=starts, ends=ends, axes=axes)
    else:
        g.node(operator, x, ints(starts), ints(ends), ints(axes), ints(strides))


@makes("Pad")
def pad(g: RandomGraph, operator: str) -> None:
    x = g.operand(ANY, RANKED)
    mode = maybe(g, "constant", "edge", "reflect", "wrap")
    axes = some_axes(g, len(x.shape), 1) if g.opset >= 18 and g.chance(0.3) else None
    extents = x.shape if axes is None else [x.shape[axis] for axis in axes]
    is_constant = mode in (None, "constant")
    require((is_constant or x.array.size) and (mode != "wrap" or g.opset >= 19))
    pads = [g.between(-(n > 2), 2) if is_constant else g.between(0, min(n - 1, 3)) for n in extents * 2]
    if g.opset < 11:
        g.node(operator, x, pads=pads, mode=mode, value=maybe(g, 1.5))
    else:
        tiny = [numpy.array(1e-10).astype(x.type)]
        filler = maybe(g, g.fresh([], x.type), *tiny)
        g.node(operator, x, ints(pads), filler, *([] if axes is None else [ints(axes)]), mode=mode)


@makes("Trilu")
def triangle(g: RandomGraph, operator: str) -> None:
    diagonal = maybe(g, ints(g.between(-5, 5)), ints(g.pick([2**50, -(2**50)])))
    g.node(operator, g.operand(ANY, range(2, 5)), diagonal, upper=maybe(g, 0, 1))


@makes("Gather GatherElements GatherND")
def gather(g: RandomGraph, operator: str) -> None:
    x = g.operand(ANY, RANKED)
    require(x.array.size)
    axis = some_axis(g, len(x.shape))

    def indices(shape: list[int], extents: object, type: str) -> Value:
        drawn = g.random.integers(-numpy.array(extents), extents, shape)
        return g.given(numpy.array(drawn, type), is_input=g.chance(0.6))

    if operator == "GatherND":
        batch = g.between(0, len(x.shape) - 1) * (g.opset >= 12)
        extents = x.shape[batch : g.between(batch + 1, len(x.shape))]
        picks = indices([*x.shape[:batch], g.between(1, 3), len(extents)], extents, "i8")
        g.node(operator, x, picks, batch_dims=batch or None)
    else:
        shape = g.some_shape(g.between(0, 2)) if operator == "Gather" else [g.between(1, n) for n in x.shape]
        g.node(operator, x, indices(shape, x.shape[axis], g.pick(["i4", "i8"])), axis=axis)


@makes("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum")
@makes("ReduceSumSquare")
def reduction(g: RandomGraph, operator: str) -> None:
    x = g.operand("f" if "Log" in operator else "fiu")
    if operator in ("ReduceMax", "ReduceMin", "ReduceLogSumExp"):
        # ONNX Runtime drops a NaN, unless it comes first.
        require(not numpy.isnan(x.array).any())
    elif x.type.kind != "f":
        # ONNX Runtime sums integers as doubles, and saturates.
        require(is_small(x, 100) and x.type.itemsize >= 4 and (operator != "ReduceProd" or x.array.size < 5))
    require(x.array.size or operator != "ReduceMean")
    require(operator != "ReduceProd" or x.array.size < 30)
    since = 13 if operator == "ReduceSum" else 18
    no_op = maybe(g, 0, 1) if g.opset >= since else None
    axes = None if g.chance(0.15) else some_axes(g, len(x.shape))
    with_list(g, operator, x, "axes", axes, since, keepdims=maybe(g, 0, 1), noop_with_empty_axes=no_op)


@makes("ArgMax ArgMin")
def position(g: RandomGraph, operator: str) -> None:
    x = g.operand(ranks=RANKED)
    require(x.array.size and not numpy.isnan(x.array).any())
    last = maybe(g, 0, 1) if g.opset >= 12 else None
    g.node(operator, x, axis=maybe(g, some_axis(g, len(x.shape))), keepdims=maybe(g, 0), select_last_index=last)


@makes("CumSum")
def running_sum(g: RandomGraph, operator: str) -> None:
    x = g.operand(ranks=RANKED)
    g.node(operator, x, ints(some_axis(g, len(x.shape))), exclusive=maybe(g, 1), reverse=maybe(g, 1))


@makes("Softmax LogSoftmax Hardmax")
def softmax(g: RandomGraph, operator: str) -> None:
    x = g.operand("f", RANKED)
    # In f64, ONNX Runtime does not spread a NaN over its row.
    require(x.type != F64 or numpy.isfinite(x.array).all())
    require(operator != "Hardmax" or not numpy.isnan(x.array).any())
    if g.chance(0.5):
        (x,) = g.node("Mul", x, numpy.array(g.pick([0.3, 48**-0.5]), x.type))
    g.node(operator, x, axis=maybe(g, some_axis(g, len(x.shape))))


@makes("BatchNormalization GroupNormalization InstanceNormalization LayerNormalization")
def norm(g: RandomGraph, operator: str) -> None:
    x = g.operand("f", range(2, 5))
    require(x.array.size and (operator != "InstanceNormalization" or math.prod(x.shape[2:]) > 1))
    shape, attributes = [x.shape[1]], {"epsilon": maybe(g, 1e-3, 0.5)}
    if operator == "LayerNormalization":
        require(g.opset >= 17)
        attributes["axis"] = some_axis(g, len(x.shape))
        shape = x.shape[attributes["axis"] :]
    if operator == "GroupNormalization":
        attributes["num_groups"] = g.pick([n for n in range(1, 9) if shape[0] % n == 0])
        shape = shape if g.opset >= 21 else [attributes["num_groups"]]
    if operator == "BatchNormalization":
        # ONNX Runtime subtracts two products here, so an infinite parameter gives a NaN.
        parameters = [g.numbers(shape, x.type, False) for _ in range(4)]
        g.node(operator, x, *parameters[:3], abs(parameters[3]) + x.type.type(0.1), **attributes)
    else:
        count = g.between(1, 2) if operator == "LayerNormalization" else 2
        g.node(operator, x, *(g.numbers(shape, x.type, False) for _ in range(count)), **attributes)


@makes("MatMul Gemm")
def product(g: RandomGraph, operator: str) -> None:
    x = g.operand("fi", [2] if operator == "Gemm" else RANKED)
    (columns,) = g.some_shape(1)
    if operator == "MatMul":
        batch = [g.pick([1, extent]) for extent in x.shape[g.between(0, 2) : -2]]
        g.node(operator, x, g.fresh(x.shape[-1:] if g.chance(0.1) else [*batch, x.shape[-1], columns], x.type))
        return
    flip_a, flip_b = g.between(0, 1), g.between(0, 1)
    rows, depth = x.shape[:: -1 if flip_a else 1]
    y = g.fresh([depth, columns][:: -1 if flip_b else 1], x.type)
    bias = g.fresh(g.pick([[], [columns], [rows, 1], [rows, columns]]), x.type) if g.chance(0.7) else None
    g.node(operator, x, y, bias, transA=flip_a, transB=flip_b, alpha=maybe(g, 0.3, -2.0), beta=maybe(g, 0.0, 0.7))


@makes("Einsum")
def einsum(g: RandomGraph, operator: str) -> None:
    x = g.operand("fi", RANKED)
    require(x.array.size and (x.type.kind == "f" or is_small(x)))
    extents = dict(zip("aBcd", x.shape, strict=False))
    terms, operands = ["".join(extents)], [x]
    extents["e"] = g.between(1, 5)
    for _ in range(g.between(0, 2)):
        terms.append("".join(g.random.choice(list(extents), g.between(1, 3))))
        operands.append(g.given(g.numbers([extents[letter] for letter in terms[-1]], x.type, False)))
    # Whether an infinity meets one of the other sign depends on what is summed first.
    require(len(terms) == 1 or not numpy.isinf(x.array).any())
    letters = g.random.permutation(sorted(set("".join(terms))))
    equation = ",".join(terms) + g.pick(["", "->" + "".join(letters[: g.between(0, len(letters))])])
    g.node(
        operator, *operands, equation=equation.replace("a", "...") if "a" not in "".join(terms[1:]) else equation
    )


def window(g: RandomGraph, size: list[int], dilates: bool = True) -> dict[str, Any]:
    mode = g.pick([None] * 4 + ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
    pads = [g.between(0, extent - 1) for extent in size * 2] if mode in (None, "NOTSET") else None
    # ONNX Runtime leaves dilations out of the padding that it works out.
    dilations = [g.between(1, 2) for _ in size] if dilates and pads and g.chance(0.3) else None
    strides = maybe(g, [g.between(1, min(3, 9 if pads else extent)) for extent in size])
    return {"auto_pad": mode, "pads": pads, "strides": strides, "dilations": dilations}


@makes("Conv ConvTranspose")
def convolution(g: RandomGraph, operator: str) -> None:
    x = g.operand("f", [3, 4, 4, 4, 5])
    require(all(x.shape[1:]))
    size = [g.between(1, 3) for _ in x.shape[2:]]
    groups = g.pick([n for n in (1, 1, 2, x.shape[1]) if x.shape[1] % n == 0])
    outputs, attributes = g.pick([1, 2, 5]), window(g, size)
    if operator == "Conv" and g.chance(0.1):
        # This is large enough for Winograd's algorithm, which would spread a NaN over its tile.
        x, size, groups, outputs = g.given(g.numbers([1, 32, 12, 13], F32, False), is_input=True), [3, 3], 1, 48
        attributes = {"pads": [g.between(0, 1) for _ in range(4)]}
    filter = [groups * outputs, x.shape[1] // groups] if operator == "Conv" else [x.shape[1], outputs]
    if operator == "ConvTranspose" and attributes["strides"] and attributes["pads"]:
        attributes["output_padding"] = [g.between(0, stride - 1) for stride in attributes["strides"]]
        if g.chance(0.3):
            attributes["output_shape"] = [
                n * stride for n, stride in zip(x.shape[2:], attributes["strides"], strict=True)
            ]
            attributes["pads"] = None
    weights = g.given(g.numbers(filter + size, x.type, False), is_input=g.chance(0.2))
    bias = maybe(g, g.fresh([groups * outputs], x.type))
    (y,) = g.node(operator, x, weights, bias, group=groups, kernel_shape=maybe(g, size), **attributes)
    require(y.array.size or not x.array.size)


@makes("AveragePool MaxPool GlobalAveragePool GlobalMaxPool")
def pool(g: RandomGraph, operator: str) -> None:
    x = g.operand("fu", [3, 4, 4, 5])
    # ONNX Runtime's maximum starts from the least finite value, and drops a NaN.
    require(all(x.shape[1:]) and ("Max" not in operator or (x.array > -numpy.inf).all()))
    if operator.startswith("Global"):
        g.node(operator, x)
        return
    size = [g.between(1, min(3, (extent + 1) // 2)) for extent in x.shape[2:]]
    attributes = window(g, size, g.opset >= (10 if operator == "MaxPool" else 19))
    attributes["ceil_mode"] = maybe(g, 1) if attributes["pads"] and g.opset >= 10 else None
    if operator == "MaxPool":
        # It gives no position for the least value.
        outputs = (
            g.between(1, 2)
            if (x.array > (numpy.finfo(x.array.dtype).min if x.type.kind == "f" else 0)).all()
            else 1
        )
        attributes |= {"outputs": outputs, "storage_order": maybe(g, 1)}
    else:
        attributes["count_include_pad"] = maybe(g, 1)
    g.node(operator, x, kernel_shape=size, **attributes)


@makes("Resize")
def resize(g: RandomGraph, operator: str) -> None:
    x = g.operand("fu", [4])
    mode = g.pick(["nearest", "nearest", "linear", "cubic"]) if x.type.kind == "f" else "nearest"
    # Engines differ in which neighbours they multiply by 0.
    require(x.array.size and (mode == "nearest" or numpy.isfinite(x.array).all()))
    scales = numpy.array([1, 1, *(g.pick([0.3, 0.5, 0.7, 1, 1.2, 1.5, 2, 7 / 3, 3]) for _ in range(2))], F32)
    if g.opset < 11:
        g.node(operator, x, scales, mode=mode)
        return
    frames = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]
    frame = maybe(g, *frames, "half_pixel_symmetric" if g.opset >= 19 else "tf_half_pixel_for_nn")
    attributes = {"mode": mode, "coordinate_transformation_mode": frame}
    region = numpy.zeros(0, F32)
    if frame == "tf_crop_and_resize":
        region, attributes["extrapolation_value"] = (
            numpy.array([0, 0, 0.1371, -0.2113, 1, 1, 0.8719, 1.0937], F32),
            maybe(g, 7.0),
        )
    if mode == "nearest":
        attributes["nearest_mode"] = maybe(g, "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    if mode == "cubic":
        attributes |= {"cubic_coeff_a": maybe(g, -0.5), "exclude_outside": maybe(g, 1)}
    if mode != "nearest" and g.opset >= 18 and frame != "tf_crop_and_resize":
        # Its smoothing filter always leaves out what is outside, as Pillow's does.
        attributes |= g.pick([{}, {}, {"antialias": 1, "exclude_outside": 1}])
    by_size = g.chance(0.5)
    sizes = [max(1, math.floor(extent * scale)) for extent, scale in zip(x.shape, scales.tolist(), strict=True)]
    if by_size and mode == "nearest":
        # It divides by a rounded scale, and so misses some whole positions. It cannot where the scale is exact.
        require(
            all(
                float(F32.type(after / before)) == after / before
                for after, before in zip(sizes, x.shape, strict=True)
            )
        )
    # It does not move or crop an axis whose scale is 1.
    moves_in_place = frame in ("tf_crop_and_resize", "tf_half_pixel_for_nn")
    require(
        not moves_in_place or all(after != before for after, before in zip(sizes[2:], x.shape[2:], strict=True))
    )
    g.node(operator, x, region, *([numpy.zeros(0, F32), ints(sizes)] if by_size else [scales]), **attributes)
