"""A cost model with one hidden layer. It learns how far measured times are from Hone's analytic estimate."""

import numpy
import numpy.typing

import hone

HIDDEN = 32
STEPS = 60
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.01
MOST_KEPT = 512
Array = numpy.typing.NDArray[numpy.float64]


def pooled(candidates: list[hone.Candidate]) -> Array:
    return numpy.array([each.features.sum(axis=0) for each in candidates], numpy.float64)


class NeuralModel(hone.CostModel):
    def __init__(self) -> None:
        self.inputs: list[Array] = []
        self.errors: list[float] = []
        self.untrained = 0
        self.weights: list[Array] = []

    def hidden(self, inputs: Array) -> tuple[Array, Array]:
        scaled = numpy.clip((inputs - self.mean) / self.spread, -4, 4)
        return scaled, numpy.tanh(scaled @ self.weights[0])

    def predict(self, candidates: list[hone.Candidate]) -> Array:
        scores: Array = -numpy.log([each.estimated_cycles for each in candidates])
        return scores - self.hidden(pooled(candidates))[1] @ self.weights[1] if self.weights else scores

    def update(self, candidates: list[hone.Candidate], seconds: list[float]) -> None:
        self.inputs = [*self.inputs, *pooled(candidates)][-MOST_KEPT:]
        errors = numpy.log(seconds) - numpy.log([each.estimated_cycles for each in candidates])
        self.errors = [*self.errors, *errors][-MOST_KEPT:]
        self.untrained += len(candidates)
        if self.untrained >= max(16, len(self.errors) // 4):
            self.untrained = 0
            self.train(numpy.array(self.inputs), numpy.array(self.errors) - numpy.median(self.errors))

    def train(self, inputs: Array, wanted: Array) -> None:
        self.mean, self.spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-3
        first = numpy.random.default_rng(0).normal(0, inputs.shape[1] ** -0.5, (inputs.shape[1], HIDDEN))
        self.weights = [first, numpy.zeros(HIDDEN)]
        squares = [numpy.zeros_like(each) for each in self.weights]
        for step in range(1, STEPS + 1):
            scaled, hidden = self.hidden(inputs)
            # Clipping keeps a few very slow trials from outweighing the rest.
            miss = numpy.clip(hidden @ self.weights[1] - wanted, -0.3, 0.3) / len(wanted)
            gradients = [scaled.T @ (numpy.outer(miss, self.weights[1]) * (1 - hidden**2)), hidden.T @ miss]
            for weight, square, gradient in zip(self.weights, squares, gradients, strict=True):
                square += 0.1 * (gradient**2 - square)
                weight -= LEARNING_RATE * (
                    gradient / (numpy.sqrt(square / (1 - 0.9**step)) + 1e-6) + WEIGHT_DECAY * weight
                )
