"""A measure callback that ends the search at a speed, and can log every trial.

--param gflops=100 --param log=trials.csv. With no speed, it ends once 50 trials have gained nothing.
"""

import csv
import math

import hone

PATIENCE = 50


class GoodEnough(hone.MeasureCallback):
    best = math.inf
    since_gain = 0

    def after_trials(self, trials: list[hone.Trial]) -> bool:
        if "log" in self.task.params:
            with open(self.task.params["log"], "a", newline="") as log:
                csv.writer(log).writerows(
                    [self.task.name, each.outcome, each.seconds, each.trace] for each in trials
                )
        for trial in trials:
            self.since_gain += 1
            if trial.outcome == "ok" and trial.seconds < self.best:
                self.best, self.since_gain = trial.seconds, 0
        if "gflops" in self.task.params:
            return self.task.flop / self.best / 1e9 >= float(self.task.params["gflops"])
        return self.since_gain >= PATIENCE
