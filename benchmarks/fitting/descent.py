"""Fitting a `Network` by gradient descent."""

import numpy as np

from recognition.networks.perceptron import Network, Singles


class Learner:
    """Adam with weight decay, and a rate that rises quickly and falls to nothing over `steps`."""

    def __init__(
        self, shape: tuple[int, int, int], steps: int, rate: float, decay: float, rng: np.random.Generator
    ) -> None:
        inputs, hidden, outputs = shape
        first = np.hstack([rng.normal(0, inputs**-0.5, (inputs, hidden)), np.zeros((inputs, outputs))])
        second = rng.normal(0, 0.1 * hidden**-0.5, (hidden, outputs))
        self._layers = [np.asarray(layer, np.float32) for layer in (first, np.zeros(hidden + outputs), second)]
        self.network = Network(*self._layers)
        self._moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in self._layers]
        self._steps, self._done, self._rate, self._decay = steps, 0, rate, decay

    def forward(self, inputs: Singles) -> Singles:
        mixed, hidden = inputs @ self.network.first, len(self.network.second)
        mixed += self.network.bias
        self._inputs, self._hidden = inputs, np.maximum(mixed[:, :hidden], 0)
        return self._hidden @ self.network.second + mixed[:, hidden:]

    def learn(self, slopes: Singles) -> None:
        """One step, given the loss's slopes against the outputs of the last `forward`."""
        hidden = slopes @ self.network.second.T
        hidden *= self._hidden > 0
        gradients = (
            np.hstack([self._inputs.T @ hidden, self._inputs.T @ slopes]),
            np.concatenate([hidden.sum(axis=0), slopes.sum(axis=0)]),
            self._hidden.T @ slopes,
        )
        self._done += 1
        rate = self._rate * min(self._done / 100, 1) * (1 - self._done / (self._steps + 1))
        for layer, gradient, (mean, square) in zip(self._layers, gradients, self._moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += max(0.03, 1 / self._done) * (gradient * gradient - square)
            layer -= rate * (mean / (np.sqrt(square) + 1e-9) + (self._decay * layer if layer.ndim > 1 else 0))


def sigmoid(values: Singles) -> Singles:
    return 1 / (1 + np.exp(-np.clip(values, -30, 30)))
