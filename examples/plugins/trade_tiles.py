"""A mutator that grows one cache tile and shrinks another of the same stage.

That keeps the footprint about the same, where one change at a time would first overflow the cache.
"""

import random

import hone


class TradeTiles(hone.Mutator):
    probability = 0.15

    def apply(self, trace: hone.Trace, rng: random.Random) -> hone.Trace | None:
        tiles = [each for each in trace.decisions if each.kind == "cache_tile" and each.options]
        pairs = [
            (grown, shrunk)
            for grown in tiles
            for shrunk in tiles
            if grown is not shrunk
            and grown.tensor == shrunk.tensor
            and grown.value < max(grown.options)
            and shrunk.value > min(shrunk.options)
        ]
        if not pairs:
            return None
        grown, shrunk = rng.choice(pairs)
        grown.value = min(size for size in grown.options if size > grown.value)
        shrunk.value = max(size for size in shrunk.options if size < shrunk.value)
        return trace
