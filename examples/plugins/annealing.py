"""A search policy: simulated annealing over the built-in mutators, with the cost model screening each move."""

import math
import random

import hone

COOLING = 0.99
MOVES_SCREENED = 12


class Annealing(hone.SearchPolicy):
    def __init__(self) -> None:
        self.current: hone.Trial | None = None
        self.temperature = 0.1
        self.rng = random.Random(0)
        self.proposed: set[str] = set()

    def propose(self, count: int, rng: random.Random) -> list[hone.Trace]:
        moves = self.task.sample(MOVES_SCREENED, rng)
        if self.current:
            moves += filter(None, self.task.mutate([self.current.trace] * MOVES_SCREENED * count, rng))
        moves = [move for move in moves if repr(move) not in self.proposed]
        ranked = sorted(zip(self.task.predict(moves), moves, strict=True), key=lambda pair: -pair[0])
        chosen = [move for _, move in ranked[:count]]
        self.proposed.update(map(repr, chosen))
        return chosen

    def observe(self, trials: list[hone.Trial]) -> None:
        for trial in trials:
            loss = math.log(trial.seconds / self.current.seconds) if self.current else 0
            if loss <= self.temperature * self.rng.expovariate(1):
                self.current = trial
            self.temperature *= COOLING
