"""A schedule rule that offers vectors of half the width, for processors that lower their clock for the widest."""

import random

import hone


class NarrowVectors(hone.ScheduleRule):
    def apply(self, trace: hone.Trace, rng: random.Random) -> hone.Trace:
        for step in trace.steps:
            if step.kind == "vectorize" and step.args[1] >= 8:
                step.args[1] //= trace.choose(step.tensor, 0, [1, 2], rng)
        return trace
