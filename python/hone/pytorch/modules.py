"""Tunes a module ahead of time, through `torch.export`."""

import inspect
import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import sympy
import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils._pytree import tree_unflatten

from hone.client import Client
from hone.errors import InputError
from hone.kernel import Size as Range
from hone.pytorch.forms import Size, formula_of
from hone.pytorch.graphs import Split, checked_options, sizes_of

Shapes = Mapping[str, Any]
MOST_KEPT_SHAPES = 256


def shapes_from(sizes: Mapping[str, Range], arguments: Mapping[str, object]) -> Shapes:
    """`x_0` is dimension 0 of the argument `x`. Equal ranges of equal lengths are one size."""
    shapes: dict[str, Any] = dict.fromkeys(arguments)
    known: dict[object, object] = {}
    for name, size in sizes.items():
        argument, _, dim = name.rpartition("_")
        tensor = arguments.get(argument)
        if not isinstance(tensor, torch.Tensor) or not dim.isdigit() or int(dim) >= tensor.dim():
            raise InputError(
                f"the size {name} is not an argument's name and a dimension, such as {next(iter(arguments), 'x')}_0"
            )
        if not isinstance(size, tuple | list) or len(size) != 2:
            raise InputError(
                f"the size {name} is a pair of the lowest and the highest; the example gives fixed sizes"
            )
        shared = known.setdefault((*size, tensor.shape[int(dim)]), torch.export.Dim(name, min=size[0], max=size[1]))
        shapes[argument] = (shapes[argument] or {}) | {int(dim): shared}
    return shapes


def dims_in(shapes: Shapes) -> dict[tuple[str, int], Any]:
    """The named ones, by argument and dimension."""
    return {
        (argument, dim): each
        for argument, dims in shapes.items()
        if isinstance(dims, dict | tuple | list)
        for dim, each in (dims.items() if isinstance(dims, dict) else enumerate(dims))
        if type(each) is torch.export.Dim
    }


def reader_of(module: torch.nn.Module, path: str, otherwise: object) -> Callable[[], object]:
    """A parameter may be replaced by another, so it is looked up at each call."""
    *parents, name = path.split(".")
    try:
        owner = module.get_submodule(".".join(parents))
    except AttributeError:
        return lambda: otherwise
    for table in (owner._parameters, owner._buffers, vars(owner)):
        if isinstance(table.get(name), torch.Tensor):
            return lambda: table[name]
    return lambda: otherwise


class TunedModule:
    """Takes the arguments of the module's `forward`, like the examples, and gives its results with no gradients."""

    def __init__(
        self,
        client: Client,
        module: torch.nn.Module,
        examples: object,
        dynamic_shapes: Shapes | Sequence[object] | None,
        progress: bool | None,
        options: Mapping[str, Any],
    ) -> None:
        self.name = options.get("name") or type(module).__name__.lower()
        checked = checked_options({name: value for name, value in options.items() if name != "name"})
        named = dict(examples) if isinstance(examples, Mapping) else {}
        inputs = () if named else tuple(examples) if isinstance(examples, tuple | list) else (examples,)
        try:
            arguments = inspect.signature(module.forward).bind(*inputs, **named).arguments
        except TypeError as error:
            raise InputError(f"the examples do not fit {type(module).__name__}.forward: {error}") from error
        if isinstance(dynamic_shapes, Sequence):
            dynamic_shapes = dict(zip(arguments, dynamic_shapes, strict=True))
        if sizes := checked.pop("sizes", None):
            if dynamic_shapes:
                raise InputError("give sizes or dynamic_shapes, not both")
            dynamic_shapes = shapes_from(sizes, arguments)
        # PyTorch would otherwise take a length that is 1 in the examples to be always 1.
        with torch.no_grad(), torch.fx.experimental._config.patch(backed_size_oblivious=bool(dynamic_shapes)):
            program = torch.export.export(module, inputs, named, dynamic_shapes=dynamic_shapes).run_decompositions(
                {}
            )
        self._read_signature(module, program)
        self._sizes = self._declared_sizes(program, dims_in(dynamic_shapes or {}))
        nodes = program.graph.find_nodes(op="placeholder")
        updated = {position for _, position in self._updates}
        weights = [nodes[at] for at in range(len(self._readers)) if at not in updated]
        self._split = Split(program.graph_module, weights, self._sizes, checked, client, ahead_of_time=True)
        self.explanation = self._split.explanation
        self._expected = [node.meta["val"] for node in nodes[len(self._readers) :]]
        self._checked: set[tuple[object, ...]] = set()
        for part in self._split.parts.values():
            part.progress = progress
        # This first call tunes each part. It leaves out the updates, so that the module stays as it was.
        with torch.no_grad():
            self._split.run(*self._flatten(inputs, named))

    def _read_signature(self, module: torch.nn.Module, program: torch.export.ExportedProgram) -> None:
        signature = program.graph_signature
        held = {**program.state_dict, **program.constants}
        own = [each for each in signature.input_specs if each.kind != InputKind.USER_INPUT]
        self._readers = [reader_of(module, each.target or "", held.get(each.target)) for each in own]
        positions = {each.target or each.arg.name: at for at, each in enumerate(signature.input_specs)}
        kinds = [*enumerate(signature.output_specs)]
        self._updates = [(at, positions[each.target]) for at, each in kinds if each.target in positions]
        self._results = [at for at, each in kinds if each.kind == OutputKind.USER_OUTPUT]
        self._input_tree, self._result_tree = program.call_spec
        self._keywords = self._input_tree.child(1).context
        self._is_flat = self._input_tree.num_leaves == self._input_tree.child(0).num_children and all(
            child.is_leaf() for child in self._input_tree.child(0).children()
        )

    @staticmethod
    def _declared_sizes(
        program: torch.export.ExportedProgram, dims: Mapping[tuple[str, int], Any]
    ) -> dict[sympy.Symbol, Size]:
        sizes = sizes_of(program.graph_module, {place: dim.__name__ for place, dim in dims.items()})
        for symbol, size in sizes.items():
            # PyTorch traces as if no size were below 2, but its graph holds for the range that was declared.
            low = max(1, int(program.range_constraints[symbol].lower)) if symbol in program.range_constraints else 1
            sizes[symbol] = size._replace(low=min(low, size.low), is_declared=size.high < math.inf)
        return sizes

    def _flatten(self, inputs: tuple[object, ...], named: Mapping[str, object]) -> list[Any]:
        if self._is_flat and not named and len(inputs) == len(self._expected):
            leaves = [*inputs]
        else:
            try:
                in_order = {name: named[name] for name in self._keywords} | dict(named)
                leaves = self._input_tree.flatten_up_to((inputs, in_order))
            except (KeyError, ValueError) as error:
                raise InputError(f"the arguments must be given as the examples were: {error}") from error
        key = tuple([getattr(leaf, "shape", leaf) for leaf in leaves])
        if key not in self._checked:
            self._check(leaves)
            self._checked = {key, *self._checked} if len(self._checked) < MOST_KEPT_SHAPES else {key}
        return [read() for read in self._readers] + leaves

    def _check(self, leaves: Sequence[Any]) -> None:
        equations: list[tuple[sympy.Basic, int]] = []
        for at, (leaf, expected) in enumerate(zip(leaves, self._expected, strict=True)):
            if isinstance(expected, torch.SymInt):
                equations.append((formula_of(expected), leaf))
            elif not isinstance(expected, torch.Tensor):
                if leaf != expected:
                    raise InputError(f"argument {at} was {expected!r} in the examples, and cannot be {leaf!r}")
            elif not isinstance(leaf, torch.Tensor) or leaf.dim() != expected.dim():
                raise InputError(f"argument {at} must be a tensor of {expected.dim()} dimensions")
            else:
                equations += zip(map(formula_of, expected.shape), leaf.shape, strict=True)
        values = {formula: length for formula, length in equations if formula.is_Symbol}
        for symbol, size in self._sizes.items():
            if not size.low <= values[symbol] <= size.high:
                raise InputError(f"{size.name} is {values[symbol]}, outside its range of {size.low}..{size.high}")
        for formula, length in equations:
            if (wanted := formula.subs(values)) != length:
                raise InputError(f"a dimension is {length} long where {wanted} is needed; sizes= gives one a range")

    def __call__(self, /, *inputs: object, **named: object) -> Any:  # noqa: ANN401
        if torch.is_grad_enabled():
            with torch.no_grad():
                return self(*inputs, **named)
        arguments = self._flatten(inputs, named)
        results: Any = self._split.run(*arguments)
        for result, position in self._updates:
            arguments[position].copy_(results[result])
        if self._result_tree.is_leaf():
            return results[self._results[0]]
        return tree_unflatten([results[at] for at in self._results], self._result_tree)

    def export(self, folder: str | os.PathLike[str], name: str | None = None) -> list[Path]:
        """Writes a C library, with the weights that the module has now."""
        partition = self._split.partition
        nodes = partition.module.graph.find_nodes(op="placeholder")
        (output,) = partition.module.graph.find_nodes(op="output")
        pieces = [*partition.pieces.values()]
        if (
            len(pieces) != 1
            or set(output.all_input_nodes) != set(pieces[0].outputs)
            or not set(pieces[0].inputs) <= set(nodes)
        ):
            raise InputError(f"only a module that runs wholly in Hone can be a C library, but {self.explanation}")
        if self._updates:
            raise InputError("a module that updates its buffers or inputs cannot be a C library")
        held = dict(zip(nodes, [read() for read in self._readers], strict=False))
        (part,) = self._split.parts.values()
        return part.export([held[node] for node in pieces[0].weights], Path(folder), name or self.name)
