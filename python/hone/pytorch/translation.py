"""Turns a piece of a graph into an ONNX model, with PyTorch's own exporter."""

import contextlib
import hashlib
import logging
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import onnx
import sympy
import torch
from torch.fx import Graph, GraphModule
from torch.utils._python_dispatch import _disable_current_modes

from hone.errors import InputError
from hone.pytorch.forms import Form, Size, evaluate, formula_of, is_size
from hone.pytorch.partition import Piece, tensors_of
from hone.pytorch.rewrites import as_written
from hone.pytorch.weights import bytes_of

# The first with `Attention`, whose causal mask lets a kernel skip work.
OPSET = 23
WEIGHTS_FILE = "weights.bin"


class Standalone(torch.nn.Module):  # type: ignore[misc]
    """A piece as a function of dense tensors alone: its inputs, its rulers and its weights.

    A library reads its sizes off the shapes of its inputs. A ruler is an input of bytes that are never read, whose
    length is a size that no other input shows.
    """

    def __init__(self, piece: Piece, sizes: Mapping[sympy.Symbol, Size]) -> None:
        super().__init__()
        self.sizes = {symbol: sizes[symbol] for symbol in piece.symbols()}
        self.inputs = [Form.of(node.meta["val"]) for node in piece.inputs]
        self.outputs = [Form.of(node.meta["val"]) for node in piece.outputs]
        self.weights = [Form.of(node.meta["val"], row_major=True) for node in piece.weights]
        shown = {length for form in self.inputs for length in form.lengths}
        self.rulers = [Form(torch.uint8, (0,), (symbol,)) for symbol in self.sizes if symbol not in shown]
        self.names = [
            *(node.name for node in piece.inputs),
            *(f"{self.sizes[form.lengths[0]].name}_ruler" for form in self.rulers),
            *(f"weight.{at}" for at in range(len(self.weights))),
        ]
        # Those whose size varies.
        self.intermediates = {
            form
            for node in piece.nodes
            for form in map(Form.of, tensors_of(node))
            if any(n.free_symbols for n in form.lengths)
        }
        self.formulas = [formula_of(node.meta["val"]) for node in piece.nodes if is_size(node)]

        graph = Graph()
        given = [*piece.inputs, *piece.weights, *filter(is_size, piece.nodes)]
        copies = {node: graph.placeholder(f"given_{at}") for at, node in enumerate(given)}
        for node in piece.nodes:
            if node not in copies:
                copy = graph.create_node(
                    node.op, node.target, *torch.fx.map_arg((node.args, node.kwargs), copies.get)
                )
                copies[node] = as_written(graph, node, copy)
        graph.output([copies[node] for node in piece.outputs])
        self.body = GraphModule({}, graph)

    def forms(self) -> list[Form]:
        return [*self.inputs, *self.rulers, *self.weights]

    def rulers_at(self, sizes: Mapping[sympy.Symbol, int]) -> list[torch.Tensor]:
        return [torch.empty(form.shape_at(sizes), dtype=form.dtype) for form in self.rulers]

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        sizes = {
            length: extent
            for form, tensor in zip(self.forms(), tensors, strict=True)
            for length, extent in zip(form.lengths, tensor.shape, strict=True)
            if length.is_Symbol
        }
        inputs = [
            permuted(tensor, form.inverse_order()) for form, tensor in zip(self.inputs, tensors, strict=False)
        ]
        numbers = [evaluate(formula, sizes) for formula in self.formulas]
        results = self.body(*inputs, *tensors[len(inputs) + len(self.rulers) :], *numbers)
        return tuple(permuted(result, form.order) for form, result in zip(self.outputs, results, strict=True))

    def text_of(self, formula: sympy.Basic) -> str:
        return str(formula.xreplace({symbol: sympy.Symbol(size.name) for symbol, size in self.sizes.items()}))

    def identity(self) -> str:
        """The same in any process, for a piece that gives the same model."""
        forms = [
            (form.dtype, form.order, [*map(self.text_of, form.lengths)]) for form in self.forms() + self.outputs
        ]
        limits = sorted((size.name, size.low, size.high) for size in self.sizes.values())
        described = (
            torch.__version__,
            self.body.code,
            self.names,
            forms,
            [*map(self.text_of, self.formulas)],
            limits,
        )
        return hashlib.sha256(repr(described).encode()).hexdigest()[:32]


def permuted(tensor: torch.Tensor, order: Sequence[int]) -> torch.Tensor:
    return tensor if [*order] == sorted(order) else tensor.permute(order)


@contextlib.contextmanager
def exporting() -> Iterator[None]:
    """The caller's modes are in the graph already, and the exporter's messages are not about their code."""
    loggers = {logger: logger.level for logger in map(logging.getLogger, ("torch.onnx", "torch.export"))}
    try:
        for logger in loggers:
            logger.setLevel(logging.CRITICAL)
        with (
            _disable_current_modes(),
            torch.inference_mode(False),
            torch.no_grad(),
            torch.autocast("cpu", enabled=False),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            yield
    finally:
        for logger, level in loggers.items():
            logger.setLevel(level)


def translate(piece: Standalone) -> onnx.ModelProto:
    """The weights are still inputs of the result. Raises InputError."""
    examples = {symbol: size.example for symbol, size in piece.sizes.items()}
    forms = piece.forms()
    open_dims = [
        {dim: torch.export.Dim.AUTO for dim, n in enumerate(form.lengths) if n.free_symbols} for form in forms
    ]
    try:
        with exporting():
            tensors = tuple(torch.empty(form.shape_at(examples), dtype=form.dtype) for form in forms)
            program = torch.export.export(piece, tensors, dynamic_shapes=(tuple(open_dims),) if examples else None)
            model = torch.onnx.export(
                program, input_names=piece.names, opset_version=OPSET, optimize=False, verbose=False
            ).model_proto
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        summary = str(cause).strip().partition("\n")[0]
        raise InputError(f"PyTorch cannot write it as ONNX: {summary}") from error
    for form, port in zip(forms, model.graph.input, strict=True):
        for length, dim in zip(form.lengths, port.type.tensor_type.shape.dim, strict=True):
            if length.free_symbols and not dim.dim_param:
                raise InputError("PyTorch can write it as ONNX only for one size")
            if length.free_symbols:
                dim.dim_param = piece.text_of(length)
    del model.graph.value_info[:]
    for node in model.graph.node:
        del node.metadata_props[:]
    assert isinstance(model, onnx.ModelProto)
    return model


def with_only(model: onnx.ModelProto, outputs: Sequence[int]) -> onnx.ModelProto:
    """A copy that computes just the outputs at those positions."""
    kept = onnx.ModelProto()
    kept.CopyFrom(model)
    del kept.graph.output[:], kept.graph.node[:]
    kept.graph.output.extend(model.graph.output[at] for at in outputs)
    needed = {port.name for port in kept.graph.output}
    nodes = []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    kept.graph.node.extend(reversed(nodes))
    return kept


def write_model(
    model: onnx.ModelProto, piece: Standalone, weights: Sequence[torch.Tensor] | None, folder: Path
) -> Path:
    """With no weights it gets zeros, which take no room, to see whether Hone can read it."""
    bound = onnx.ModelProto()
    bound.CopyFrom(model)
    first = len(bound.graph.input) - len(piece.weights)
    with (folder / WEIGHTS_FILE).open("wb") as file:
        offset = 0
        for at, (form, port) in enumerate(zip(piece.weights, bound.graph.input[first:], strict=True)):
            shape = form.shape_at({})
            constant = bound.graph.initializer.add(
                name=port.name,
                data_type=port.type.tensor_type.elem_type,
                dims=shape,
                data_location=onnx.TensorProto.EXTERNAL,
            )
            constant.external_data.add(key="location", value=WEIGHTS_FILE)
            constant.external_data.add(key="offset", value=str(offset))
            offset += math.prod(shape) * form.dtype.itemsize
            if weights is not None:
                file.write(bytes_of(weights[at]))
        file.truncate(offset)
    del bound.graph.input[first:]
    path = folder / "model.onnx"
    path.write_bytes(bound.SerializeToString())
    return path
