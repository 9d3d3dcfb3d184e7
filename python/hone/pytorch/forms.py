"""What a traced graph says about its tensors and sizes."""

from collections.abc import Mapping
from typing import NamedTuple

import sympy
import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_symbols, has_free_unbacked_symbols
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def formula_of(number: object) -> sympy.Basic:
    return number.node.expr if isinstance(number, SYMBOLIC) else sympy.sympify(number)


def example_of(number: int | torch.SymInt) -> int:
    """Its value when it was traced. Unlike `int`, this does not tie the graph to that value."""
    return number if isinstance(number, int) else int(number.node.hint)


def evaluate(formula: sympy.Basic, sizes: Mapping[sympy.Symbol, int | torch.SymInt]) -> int | torch.SymInt:
    return int(formula) if formula.is_Integer else sympy_interp(PythonReferenceAnalysis, sizes, formula)


def is_size(node: Node) -> bool:
    """Whether it is a number that follows from the shapes of the graph's inputs."""
    value = node.meta.get("val")
    return (
        isinstance(value, SYMBOLIC)
        and not has_free_unbacked_symbols(value)
        and all(symbol.is_integer for symbol in free_symbols(value))
    )


def memory_order(tensor: torch.Tensor) -> tuple[int, ...] | None:
    """Its dimensions from the outermost in memory inward, or None if its elements have gaps or overlap."""
    shape, strides = [*map(example_of, tensor.shape)], [*map(example_of, tensor.stride())]
    rising = tuple(range(len(shape)))
    for order in (rising, tuple(sorted(rising, key=lambda dim: -strides[dim]))):
        elements = 1
        for dim in reversed(order):
            if shape[dim] > 1 and strides[dim] != elements:
                break
            elements *= shape[dim]
        else:
            return order
    return None


class Form(NamedTuple):
    """A tensor as a library sees it: dense, with its dimensions in the order in which they lie in memory.

    So a channels-last tensor is neither copied on its way in nor on its way out.
    """

    dtype: torch.dtype
    order: tuple[int, ...]
    lengths: tuple[sympy.Basic, ...]

    @staticmethod
    def of(tensor: torch.Tensor, *, row_major: bool = False) -> "Form":
        order = (None if row_major else memory_order(tensor)) or tuple(range(tensor.dim()))
        return Form(tensor.dtype, order, tuple(formula_of(tensor.shape[dim]) for dim in order))

    def is_permuted(self) -> bool:
        return [*self.order] != sorted(self.order)

    def inverse_order(self) -> list[int]:
        return [self.order.index(dim) for dim in range(len(self.order))]

    def shape_at(self, sizes: Mapping[sympy.Symbol, int]) -> tuple[int, ...]:
        return tuple(int(evaluate(length, sizes)) for length in self.lengths)

    def layout_at(self, sizes: Mapping[sympy.Symbol, int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """PyTorch's shape and strides."""
        shape = self.shape_at(sizes)
        strides = [1] * len(shape)
        for dim in reversed(range(1, len(shape))):
            strides[dim - 1] = strides[dim] * max(shape[dim], 1)
        back = self.inverse_order()
        return tuple(shape[dim] for dim in back), tuple(strides[dim] for dim in back)


class Size(NamedTuple):
    """A length that the graph leaves open. `high` may be infinite."""

    name: str
    example: int
    low: int
    high: float
    is_declared: bool = False
    """Whether the user has given its range, which a library then covers whole."""
