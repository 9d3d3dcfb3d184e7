"""Cuts a graph into the parts that Hone takes and the nodes that stay in PyTorch."""

import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

import sympy
import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from hone.kernel import NUMPY_TYPES
from hone.pytorch.forms import evaluate, formula_of, is_size, memory_order

aten = torch.ops.aten
TYPES = {torch.bool, *(getattr(torch, name) for name in NUMPY_TYPES.values())}
# These read a tensor's memory as it lies, which ONNX cannot say.
STRIDED = (aten.as_strided, aten.as_strided_scatter, aten.as_strided_copy)
# Outside training these draw nothing, whatever their tags say.
ATTENTION = (aten.scaled_dot_product_attention, aten._scaled_dot_product_flash_attention_for_cpu)


def tensors_of(node: Node) -> list[torch.Tensor]:
    return [value for value in tree_leaves(node.meta.get("val")) if isinstance(value, torch.Tensor)]


def packet_of(node: Node) -> object:
    return getattr(node.target, "overloadpacket", None)


def is_item(node: Node) -> bool:
    return node.target is operator.getitem


def is_view(node: Node) -> bool:
    return is_view(node.args[0]) if is_item(node) else getattr(node.target, "is_view", False)


def is_random(node: Node) -> bool:
    if packet_of(node) in ATTENTION:
        names = [argument.name for argument in node.target._schema.arguments]
        return bool((dict(zip(names, node.args, strict=False)) | node.kwargs).get("dropout_p"))
    tags = getattr(node.target, "tags", ())
    return torch.Tag.nondeterministic_seeded in tags and packet_of(node) not in (aten.lstm, aten.gru)


def obstacle_to(node: Node) -> str:
    """Why no library could compute it, as far as that shows without trying."""
    if getattr(node.target, "namespace", "") not in ("aten", "prims"):
        return "it is not one of PyTorch's own tensor operators"
    if is_random(node):
        return "it draws random numbers"
    if packet_of(node) in STRIDED:
        return "it depends on how a tensor lies in memory"
    if node.target._schema.is_mutable or not tensors_of(node):
        return "it has an effect, or gives no tensor"
    for each in (node, *node.all_input_nodes):
        if not tensors_of(each) and not is_size(each):
            return "it takes a number that is computed from data"
        for tensor in tensors_of(each):
            if has_free_unbacked_symbols(tensor):
                return "a shape depends on data"
            if tensor.device.type != "cpu" or tensor.layout != torch.strided:
                return "a tensor is not a dense one on the CPU"
            if tensor.dtype not in TYPES:
                return f"Hone has no type for {tensor.dtype}"
    return ""


def views_to_keep(graph: Graph) -> set[Node]:
    """A result that shares memory with an input, or whose strides matter and are not dense, must be a real view."""
    kept: set[Node] = set()
    for node in graph.nodes:
        if node.op != "output" and packet_of(node) not in STRIDED:
            continue
        for result in node.all_input_nodes:
            chain = []
            while is_view(result):
                chain.append(result)
                result = result.args[0]
            has_gaps = any(
                has_free_unbacked_symbols(tensor) or memory_order(tensor) is None
                for each in chain[:1]
                for tensor in tensors_of(each)
            )
            if result.op == "placeholder" or has_gaps or node.op != "output":
                kept.update(chain)
    return kept


@dataclass
class Piece:
    """Nodes that run as one library call, in their order."""

    nodes: list[Node]
    inputs: list[Node] = field(default_factory=list)
    weights: list[Node] = field(default_factory=list)
    outputs: list[Node] = field(default_factory=list)

    def operators(self) -> list[Node]:
        return [node for node in self.nodes if not is_item(node) and not is_size(node)]

    def symbols(self) -> list[sympy.Symbol]:
        numbers = [
            number
            for node in (*self.inputs, *self.weights, *self.nodes)
            for number in ([node.meta["val"]] if is_size(node) else [n for t in tensors_of(node) for n in t.shape])
        ]
        return sorted({symbol for number in numbers for symbol in formula_of(number).free_symbols}, key=str)


class Partition:
    """Each node gets the earliest stage that its operands allow. PyTorch has the even stages and Hone the odd ones.

    What follows from weights and sizes alone has no stage. Each piece that needs it gets a copy, which the importer
    then computes ahead of time.
    """

    def __init__(self, module: GraphModule, weights: Collection[Node], refused: Mapping[Node, str]) -> None:
        self.module = module
        self.reasons: dict[Node, str] = {}
        self._stages: dict[Node, int] = {}
        self._weights = {*weights, *(node for node in module.graph.nodes if node.op == "get_attr")}
        self._assign_stages(refused)
        stages = sorted({stage for stage in self._stages.values() if stage % 2})
        pieces = {stage: self._piece_at(stage) for stage in stages}
        # A call of a library would only copy what views give for nothing.
        self.pieces = {
            stage: piece
            for stage, piece in pieces.items()
            if piece.outputs and not all(is_view(node) for node in piece.nodes if node in self._stages)
        }

    def _assign_stages(self, refused: Mapping[Node, str]) -> None:
        kept = views_to_keep(self.module.graph)
        last_effect = 0
        for node in self.module.graph.nodes:
            if node in self._weights or is_size(node) or packet_of(node) is aten._assert_tensor_metadata:
                continue
            stage = max((self._stages.get(each, -1) for each in node.all_input_nodes), default=-1)
            if node.op != "call_function":
                self._stages[node] = 0 if node.op == "placeholder" else 2 * len(self._stages)
            elif is_item(node):
                if stage >= 0:
                    self._stages[node] = stage
            elif (reason := refused.get(node) or obstacle_to(node)) or node in kept:
                stage = max(0, stage + stage % 2)
                if node.is_impure() or is_random(node):
                    stage = last_effect = max(stage, last_effect)
                self._stages[node] = stage
                if reason and tensors_of(node):
                    self.reasons[node] = reason
            elif stage >= 0:
                self._stages[node] = stage | 1

    def _with_operands(self, nodes: Iterable[Node]) -> set[Node]:
        """Adds those with no stage that they need."""
        found, waiting = set(nodes), list(nodes)
        while waiting:
            node = waiting.pop()
            for operand in [] if is_size(node) else node.all_input_nodes:
                if operand not in self._stages and operand not in found:
                    found.add(operand)
                    waiting.append(operand)
        return found

    def _piece_at(self, stage: int) -> Piece:
        members = self._with_operands([node for node, own in self._stages.items() if own == stage])
        piece = Piece([node for node in self.module.graph.nodes if node in members and node not in self._weights])
        for node in self.module.graph.nodes:
            readers = [user for user in node.users if not is_size(user)]
            if node in members and node in self._weights:
                piece.weights.append(node)
            elif node not in members and any(user in members for user in readers):
                piece.inputs.append(node)
            elif self._stages.get(node) == stage and any(
                self._stages.get(user, stage) != stage for user in readers
            ):
                piece.outputs.append(node)
        return piece

    def join(self, calls: Mapping[int, Callable[..., object]]) -> GraphModule:
        """The graph with each piece replaced by a call of its sizes, its inputs and its weights."""
        graph = Graph()
        copies: dict[Node, Node] = {}
        symbols: dict[sympy.Symbol, Node] = {}
        for node in self.module.graph.find_nodes(op="placeholder"):
            copies[node] = graph.placeholder(node.name)
        for symbol, (node, dim) in sources_of_sizes(self.module.graph).items():
            symbols[symbol] = copies[node] if dim is None else graph.call_method("size", (copies[node], dim))

        def size_from(formula: sympy.Basic) -> Node:
            own = list(formula.free_symbols)

            def size(*values: int) -> object:
                return evaluate(formula, dict(zip(own, values, strict=True)))

            return symbols.get(formula) or graph.call_function(size, tuple(symbols[each] for each in own))

        def copy(node: Node) -> Node:
            if node not in copies and is_size(node):
                copies[node] = size_from(formula_of(node.meta["val"]))
            elif node not in copies:
                copies[node] = graph.node_copy(node, copy)
                # A library's result may have other strides than the traced one.
                if node.target is aten.view.default:
                    copies[node].target = aten.reshape.default
            return copies[node]

        for node, stage in sorted(self._stages.items(), key=operator.itemgetter(1)):
            if stage not in calls:
                copy(node)
            elif (piece := self.pieces[stage]).outputs[0] not in copies:
                sizes = tuple(symbols[symbol] for symbol in piece.symbols())
                results = graph.call_function(
                    calls[stage], (sizes, tuple(map(copy, piece.inputs)), tuple(map(copy, piece.weights)))
                )
                for at, output in enumerate(piece.outputs):
                    copies[output] = graph.call_function(operator.getitem, (results, at))
        return GraphModule(self.module, graph)


def sources_of_sizes(graph: Graph) -> dict[sympy.Symbol, tuple[Node, int | None]]:
    """For each symbol, the input that is that number, or else an input and its dimension of that length."""
    sources: dict[sympy.Symbol, tuple[Node, int | None]] = {}
    for node in graph.find_nodes(op="placeholder"):
        value = node.meta.get("val")
        places: list[tuple[int | None, object]]
        places = [*enumerate(value.shape)] if isinstance(value, torch.Tensor) else [(None, value)] * is_size(node)
        for dim, number in places:
            if formula_of(number).is_Symbol:
                sources.setdefault(formula_of(number), (node, dim))
    return sources
