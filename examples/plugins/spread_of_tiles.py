"""A search callback that opens with one schedule for each of several register tiles, so the model sees a spread."""

import random

import hone

TRIED = 8


class SpreadOfTiles(hone.SearchCallback):
    def before_search(self) -> list[hone.Trace]:
        traces = self.task.sample(200, random.Random(0))
        best_by_tile: dict[str, hone.Trace] = {}
        for _, trace in sorted(zip(self.task.predict(traces), traces, strict=True), key=lambda pair: -pair[0]):
            tile = [each.value for each in trace.decisions if each.kind in ("register_tile", "vector_axis")]
            best_by_tile.setdefault(repr(tile), trace)
        return list(best_by_tile.values())[:TRIED]
