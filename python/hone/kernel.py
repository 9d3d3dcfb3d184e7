import operator
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeAlias

from hone.errors import InputError

# A value, or the lowest and the highest of one that is set at run time.
Size: TypeAlias = int | tuple[int, int]
MOST_SOURCE_BYTES = 1 << 20
NUMPY_TYPES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "u16": "uint16",
    "i32": "int32",
    "u32": "uint32",
    "i64": "int64",
}


@dataclass(frozen=True)
class Kernel:
    """Text in the kernel language. `path` names it, and `sizes` replace its own, as `-D` does."""

    text: str
    path: str = "kernel.hone"
    sizes: Mapping[str, Size] = field(default_factory=dict)

    @staticmethod
    def read(path: str | os.PathLike[str], /, **sizes: Size) -> "Kernel":
        try:
            with Path(path).open("rb") as file:
                source = file.read(MOST_SOURCE_BYTES + 1)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        if len(source) > MOST_SOURCE_BYTES:
            kind = " a binary file, not a kernel, and" if b"\0" in source else ""
            raise InputError(f"{path} is{kind} larger than the limit of {MOST_SOURCE_BYTES} bytes")
        return Kernel(source.decode(errors="replace"), os.fspath(path), sizes)


class Array(Protocol):
    @property
    def shape(self) -> Sequence[int]: ...
    @property
    def dtype(self) -> object: ...


def type_named(dtype: object) -> str:
    """Takes Hone's, numpy's and torch's names and types."""
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    for own, theirs in NUMPY_TYPES.items():
        if name in (own, theirs):
            return own
    raise InputError(f"Hone has no type for {name}; it has {', '.join(NUMPY_TYPES.values())}")


def subscripts_of(formula: str, count: int) -> tuple[list[str], str]:
    parts = re.fullmatch(r"([a-zA-Z,]*)(?:->([a-zA-Z]*))?", "".join(formula.split()))
    if not parts:
        raise InputError(f"'{formula}' is no einsum such as 'ik,kj->ij'; each axis needs a letter of its own")
    terms = parts[1].split(",")
    if len(terms) != count:
        raise InputError(f"'{formula}' has {len(terms)} operand(s), but {count} were given")
    uses = Counter("".join(terms))
    result = parts[2] if parts[2] is not None else "".join(sorted(axis for axis in uses if uses[axis] == 1))
    if len(set(result)) < len(result) or not set(result) <= set(uses):
        raise InputError(f"in '{formula}', each letter of the result must be an operand's, and occur once")
    return terms, result


def einsum(
    formula: str,
    *operands: Sequence[int] | Array,
    dtype: object = None,
    accumulate: object = None,
    weights: Collection[int] = (),
) -> Kernel:
    """A kernel from numpy's notation, and for each operand a shape or an array.

    `dtype` is that of the operands given as shapes, by default f32. The sum and the result have the type
    `accumulate`, by default that of the operands. `weights` are the positions of those that may be packed once.
    """
    terms, result = subscripts_of(formula, len(operands))
    types = [type_named(getattr(operand, "dtype", "f32" if dtype is None else dtype)) for operand in operands]
    if accumulate is None and len(set(types)) > 1:
        raise InputError(
            f"the operands mix {' and '.join(sorted(set(types)))}; say which to sum in, as accumulate="
        )
    if not set(weights) <= set(range(len(operands))):
        raise InputError(f"weights are positions among the {len(operands)} operand(s), counted from 0")
    summed_in = types[0] if accumulate is None else type_named(accumulate)

    extents: dict[str, int] = {}
    lines, factors = [], []
    for position, (term, operand) in enumerate(zip(terms, operands, strict=True)):
        shape = [operator.index(extent) for extent in (operand if isinstance(operand, Sequence) else operand.shape)]
        if len(shape) != len(term):
            raise InputError(f"operand {position} has {len(shape)} axes, but '{term}' names {len(term)}")
        for axis, extent in zip(term, shape, strict=True):
            if extents.setdefault(axis, extent) != extent:
                raise InputError(f"axis '{axis}' is both {extents[axis]} and {extent} long")
        lines.append(f"{'weight' if position in weights else 'input'} X{position}: {types[position]}{shape}")
        read = f"X{position}[{', '.join(term)}]"
        factors.append(read if types[position] == summed_in else f"{summed_in}({read})")

    def ranges(axes: Collection[str]) -> str:
        return ", ".join(f"{axis} < {extents[axis]}" for axis in axes)

    reduced = [axis for axis in extents if axis not in result]
    lines.append(
        f"output Result[{ranges(result)}] = {f'sum({ranges(reduced)}) ' if reduced else ''}{' * '.join(factors)}"
    )
    return Kernel("\n".join(lines) + "\n", "einsum.hone")
