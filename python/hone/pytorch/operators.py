"""Registers tuned kernels with `torch.library`."""

from collections.abc import Sequence

import torch

from hone.errors import InputError
from hone.function import Function, Parameter
from hone.kernel import NUMPY_TYPES
from hone.pytorch.weights import Watch, address_of, bytes_of
from hone.ranges import NAME, arithmetic_of


def dtype_of(parameter: Parameter) -> torch.dtype:
    return torch.bool if parameter.dtype == bool else getattr(torch, NUMPY_TYPES[parameter.type])


def readable(tensor: torch.Tensor) -> torch.Tensor:
    """A dense view that numpy may have, without the weight's own storage being given to it."""
    return torch.frombuffer(bytes_of(tensor), dtype=tensor.dtype).view(tensor.shape)


def register_operator(name: str, function: Function) -> torch.library.CustomOpDef:
    """Makes a tuned function the operator `torch.ops.NAMESPACE.NAME`, given as "NAMESPACE::NAME", and gives it."""
    if not all(word.isidentifier() for word in name.split("::")) or name.count("::") != 1:
        raise InputError(f"an operator's name is NAMESPACE::NAME, not '{name}'")
    inputs = [each for each in function.parameters if each.role != "output"]
    outputs = [each for each in function.parameters if each.role == "output"]
    if updated := [each.name for each in outputs if each.in_place]:
        raise InputError(f"{function.name} updates {updated[0]} in place, and an operator must return new tensors")
    function.use_openmp()
    packed: list[tuple[object, Watch, Function | None]] = []

    def with_weights(weights: Sequence[torch.Tensor]) -> Function | None:
        """Weights are packed once they have been the same in two calls."""
        key = [(address_of(weight), weight.shape, weight.stride(), weight.dtype) for weight in weights]
        for known, watch, prepared in packed[:]:
            if known == key and (watch.is_untouched(weights) or not watch.has_changed(weights)):
                packed[:] = [(key, watch, prepared := prepared or function.prepare(*map(readable, weights)))]
                return prepared
        packed[:] = [(key, Watch(weights), None)]
        return None

    def run(*tensors: torch.Tensor) -> object:
        weights = [tensor for each, tensor in zip(inputs, tensors, strict=True) if each.role == "weight"]
        prepared = with_weights(weights) if weights else None
        given = [
            tensor for each, tensor in zip(inputs, tensors, strict=True) if not prepared or each.role != "weight"
        ]
        return (prepared or function)(*map(readable, given))

    def shapes(*tensors: torch.Tensor) -> object:
        sizes = {
            length: extent
            for each, tensor in zip(inputs, tensors, strict=True)
            for length, extent in zip(each.lengths, tensor.shape, strict=False)
            if NAME.fullmatch(length)
        }
        results = tuple(
            tensors[0].new_empty(
                [arithmetic_of(n, sizes) for n in each.lengths] or each.shape, dtype=dtype_of(each)
            )
            for each in outputs
        )
        return results[0] if len(results) == 1 else results

    arguments = ", ".join(f"Tensor operand{at}" for at in range(len(inputs)))
    results = "Tensor" if len(outputs) == 1 else f"({', '.join(['Tensor'] * len(outputs))})"
    operator = torch.library.custom_op(
        name, run, mutates_args=(), device_types="cpu", schema=f"({arguments}) -> {results}"
    )
    operator.register_fake(shapes)
    return operator
