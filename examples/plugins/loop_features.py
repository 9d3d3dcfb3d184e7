"""A feature extractor with a dozen columns from each nest's loops. So few train quickly, and are easy to add to."""

import math

import hone

INNER_LOOPS = 3


def row_of(nest: hone.Nest) -> list[float]:
    tile = math.prod(axis.tile for axis in nest.axes if not axis.reduce)
    unrolled = math.prod(axis.tile for axis in nest.axes if axis.reduce)
    useful = math.prod(axis.extent / (axis.tile * math.ceil(axis.extent / axis.tile)) for axis in nest.axes)
    shared = math.prod(loop.extent for loop in nest.loops if loop.parallel)
    row: list[float] = [
        nest.is_copy,
        math.log2(1 + nest.runs),
        tile / nest.lanes,
        unrolled,
        useful,
        nest.vector_axis,
        shared,
    ]
    for loop in nest.loops[: -INNER_LOOPS - 1 : -1]:
        row += [loop.axis, math.log2(loop.extent)]
    return row + [-1.0] * 2 * max(0, INNER_LOOPS - len(nest.loops))


class LoopFeatures(hone.FeatureExtractor):
    def extract(self, traces: list[hone.Trace]) -> list[list[list[float]]]:
        return [list(map(row_of, nests)) for nests in self.task.loops(traces)]
