"""The back end for `torch.compile`."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule, Node

from hone.client import Client, Options
from hone.errors import InputError
from hone.pytorch.graphs import Explanation, Split, checked_options, sizes_of
from hone.pytorch.part import building
from hone.pytorch.partition import tensors_of

Runner = Callable[..., object]
has_warned_of_gradients = False


def weights_of(module: GraphModule) -> list[Node]:
    """The parameters and buffers that the graph does not update."""
    facts = torch._guards.TracingContext.get().fw_metadata
    inputs = module.graph.find_nodes(op="placeholder")
    return [
        inputs[at]
        for at in facts.static_input_indices
        if not facts.input_info[at].mutates_data
        and all(isinstance(length, int) for tensor in tensors_of(inputs[at]) for length in tensor.shape)
    ]


def lowered(
    module: GraphModule, examples: Sequence[object], take: Callable[[GraphModule, list[Node]], Runner]
) -> Runner:
    """Gives `take` the graph as ATen operators that update nothing. PyTorch applies its updates afterwards."""
    global has_warned_of_gradients
    results = [node.meta.get("example_value") for node in module.graph.nodes if node.op != "placeholder"]
    if torch.is_grad_enabled() and any(getattr(each, "requires_grad", False) for each in results):
        if not has_warned_of_gradients:
            has_warned_of_gradients = True
            warnings.warn(
                "Hone computes no gradients, so this graph runs in PyTorch; for inference, call it under "
                "torch.no_grad() or torch.inference_mode()",
                stacklevel=2,
            )
        return module.forward  # type: ignore[no-any-return]

    def compile_graph(graph: GraphModule, _: object) -> Runner:
        return take(graph, weights_of(graph))

    runner: Runner = aot_autograd(fw_compiler=compile_graph)(module, examples)
    return runner


class Deferred:
    """Splits the graph at its first call, since PyTorch cannot export one graph while it compiles another."""

    _boxed_call = True

    def __init__(self, module: GraphModule, weights: Collection[Node], options: Options) -> None:
        self._arguments = module, weights, sizes_of(module, {}), options
        self.split: Split | None = None

    def __call__(self, inputs: list[object]) -> object:
        return (self.split or self.first_split()).run(*inputs)

    def first_split(self) -> Split:
        with building, Client() as client:
            self.split = self.split or Split(*self._arguments, client, ahead_of_time=False)
        return self.split


def backend(
    module: GraphModule, examples: Sequence[object], options: Mapping[str, object] | None = None, mode: str = ""
) -> Runner:
    if mode:
        raise InputError(f"Hone has no mode '{mode}'; give it options, such as {{'time': 30}}")
    checked = checked_options(options or {})
    if checked.keys() & {"sizes", "typical"}:
        raise InputError("torch.compile finds its sizes itself; torch._dynamo.mark_dynamic gives one a range")
    return lowered(module, examples, lambda graph, weights: Deferred(graph, weights, checked))


class Explanations(list[Explanation]):
    """One for each graph."""

    def __str__(self) -> str:
        return "\n".join(f"graph {number}: {each}" for number, each in enumerate(self, 1)) or "no graph"


def explain(function: Runner, /, *inputs: object, **named: object) -> Explanations:
    """Calls a module or a function once, in PyTorch, and says what `torch.compile` would give to Hone."""
    graphs: list[Deferred] = []

    def record(graph: GraphModule, weights: list[Node]) -> Runner:
        graphs.append(Deferred(graph, weights, {}))
        return make_boxed_func(graph.forward)  # type: ignore[no-any-return]

    with torch.no_grad():
        torch.compile(function, backend=lambda module, examples: lowered(module, examples, record))(
            *inputs, **named
        )
    return Explanations(graph.first_split().explanation for graph in graphs)
