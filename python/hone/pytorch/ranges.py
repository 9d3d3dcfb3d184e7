"""Chooses ranges for the sizes that a graph leaves open."""

import math
from collections.abc import Iterator, Mapping

from hone.pytorch.forms import Form
from hone.pytorch.translation import Standalone

Ranges = dict[str, tuple[int, int]]
# A range reaches twice as far as the size at hand. If tensors stay small it reaches further, up to this.
USUAL_TOP, SMALL_ELEMENTS = 512, 4 << 20


def ranges_to_try(piece: Standalone, values: Mapping[str, int], *, or_fixed: bool) -> Iterator[Ranges]:
    """The widest first."""
    sizes = piece.sizes
    tops = {symbol: 2 << (values[size.name] - 1).bit_length() for symbol, size in sizes.items()}
    forms: list[Form] = [*piece.inputs, *piece.intermediates]
    while (wider := {symbol: max(top, min(2 * top, USUAL_TOP)) for symbol, top in tops.items()}) != tops and all(
        math.prod(form.shape_at(wider)) <= SMALL_ELEMENTS for form in forms
    ):
        tops = wider
    highs = {
        size.name: int(size.high if size.is_declared else min(tops[symbol], size.high))
        for symbol, size in sizes.items()
    }
    yield {size.name: (min(size.low, values[size.name]), highs[size.name]) for size in sizes.values()}
    # A convolution, for one, needs its image to be no smaller than its window.
    yield {size.name: (max(size.low, values[size.name] // 2), highs[size.name]) for size in sizes.values()}
    if or_fixed:
        yield {name: (value, value) for name, value in values.items()}
