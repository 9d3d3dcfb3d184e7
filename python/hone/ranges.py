"""Calls libraries whose sizes are set at run time. The sizes are read off the shapes of the inputs."""

import bisect
import ctypes
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any

from hone.decoder import Decoder
from hone.errors import InputError
from hone.function import Function, Parameter, Plan
from hone.gpu import GpuFunction
from hone.library import Library

# Each has the checks for one set of shapes ready. A server sees far fewer sets than this.
MOST_KEPT_FUNCTIONS = 4096
NAME = re.compile(r"[A-Za-z_]\w*")


def arithmetic_of(formula: str, sizes: Mapping[str, Any]) -> Any:  # noqa: ANN401
    """The sizes may be anything that computes as integers do."""
    if not re.fullmatch(r"[\d ()*/%+-]+", NAME.sub("0", formula)):
        raise InputError(f"the library has a shape that is no formula: {formula}")
    return eval(NAME.sub(r"sizes['\g<0>']", formula).replace("/", "//"), {"sizes": sizes})


def length_of(formula: str, sizes: Mapping[str, int]) -> int:
    return int(arithmetic_of(formula, sizes))


class RangedFunction(Function):
    fixed: type[Function] = Function

    def __init__(
        self,
        library: ctypes.CDLL,
        name: str,
        parameters: Sequence[Parameter],
        seconds: float,
        plan: Plan | None = None,
        sizes: tuple[int, ...] = (),
        stream: int | None = None,
    ) -> None:
        super().__init__(library, name, parameters, seconds, plan, sizes, stream)
        assert isinstance(library, Library)
        self.ranges = library.ranges()
        self._by_shapes: dict[tuple[object, ...], Function] = {}

    def __call__(self, /, *inputs: object, out: object = None, **named: object) -> Any:  # noqa: ANN401
        if named or (inputs and isinstance(inputs[0], Mapping)):
            inputs = self._in_order(inputs, named)
        shapes = tuple([getattr(value, "shape", None) for value in inputs])
        function = self._by_shapes.get(shapes)
        if function is None:
            if len(self._by_shapes) >= MOST_KEPT_FUNCTIONS:
                self._by_shapes = {}
            function = self._by_shapes[shapes] = self.at(**self._sizes_in(shapes))
        return function(*inputs, out=out)

    def at(self, /, **sizes: int) -> Function:
        if sizes.keys() != self.ranges.keys():
            raise InputError(f"{self!r} needs a value for each of {', '.join(self.ranges)}, and for no other size")
        values = {name: operator.index(sizes[name]) for name in self.ranges}
        for name, (low, high) in self.ranges.items():
            if not low <= values[name] <= high:
                raise InputError(f"{name} is {values[name]}, outside the range {low}..{high} of {self.name}")
        parameters = [
            each._replace(
                shape=tuple(length_of(length, values) for length in each.lengths) or each.shape, lengths=()
            )
            for each in self.parameters
        ]
        return self.fixed(
            self._library, self.name, parameters, self.seconds, self._plan, tuple(values.values()), self._stream
        )

    def _sizes_in(self, shapes: Sequence[Any]) -> dict[str, int]:
        if len(shapes) != len(self._inputs):
            raise InputError(f"{self!r} takes {len(self._inputs)} argument(s), not {len(shapes)}")
        equations: list[tuple[str, int]] = []
        for parameter, shape in zip(self._inputs, shapes, strict=True):
            if parameter.lengths and (shape is None or len(shape) != len(parameter.lengths)):
                raise InputError(
                    f"{parameter.name} must be an array or a tensor of [{', '.join(parameter.lengths)}]"
                )
            equations += zip(parameter.lengths, shape or (), strict=False)

        # The first input that has a size as a dimension tells it. Others are then checked as for fixed sizes.
        sizes = {formula: length for formula, length in reversed(equations) if formula in self.ranges}
        for formula, length in equations * len(self.ranges):
            if len(unknown := set(NAME.findall(formula)) - sizes.keys()) == 1:
                sizes |= self._solve(formula, length, sizes, unknown.pop())
        if missing := [name for name in self.ranges if name not in sizes]:
            raise InputError(
                f"the shapes of the inputs give no single {missing[0]} in its range; set it with .at()"
            )
        return sizes

    def _solve(self, formula: str, length: int, known: dict[str, int], name: str) -> dict[str, int]:
        """Empty unless just one value gives that length."""
        values = range(self.ranges[name][0], self.ranges[name][1] + 1)

        def length_at(value: int) -> int:
            return length_of(formula, known | {name: value})

        first = bisect.bisect_left(values, length, key=length_at)
        fitting = [value for value in values[first : first + 2] if length_at(value) == length]
        return {name: fitting[0]} if len(fitting) == 1 else {}


class RangedGpuFunction(RangedFunction, GpuFunction):
    fixed = GpuFunction


def function_of(library: Library, seconds: float) -> Function:
    parameters = [*map(Parameter.described_by, library.arguments())]
    kind: type[Function]
    if library.is_for_gpu():
        kind = RangedGpuFunction if library.ranges() else GpuFunction
    else:
        kind = Decoder if library.context() else RangedFunction if library.ranges() else Function
    return kind(library, library.name, parameters, seconds)
