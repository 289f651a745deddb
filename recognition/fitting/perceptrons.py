"""A `networks.perceptron.Network` in PyTorch, and gradient descent on it."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from recognition.networks.perceptron import Network


class Perceptron(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Parameter(
            torch.cat([torch.randn(inputs, hidden) / inputs**0.5, torch.zeros(inputs, outputs)], 1)
        )
        self.bias = nn.Parameter(torch.zeros(hidden + outputs))
        self.second = nn.Parameter(0.1 * torch.randn(hidden, outputs) / hidden**0.5)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden, straight = nn.functional.linear(inputs, self.first.T, self.bias).tensor_split([len(self.second)], -1)
        return hidden.relu() @ self.second + straight

    def network(self) -> Network:
        return Network(*(each.detach().numpy() for each in (self.first, self.bias, self.second)))


def descend(
    perceptrons: Sequence[Perceptron], losses: Callable[[], Tensor], steps: int, rate: float, decay: float
) -> None:
    """Minimise the sum of `losses` with AdamW, at a rate that rises quickly and falls to nothing."""
    matrices = [matrix for each in perceptrons for matrix in (each.first, each.second)]
    groups = [{"params": matrices}, {"params": [each.bias for each in perceptrons], "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, rate, (0.9, 0.97), weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 100, 1 - step / steps))
    recent = []
    for step in range(1, steps + 1):
        (parts := losses()).sum().backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        recent.append(parts.detach())
        if step % 2000 == 0 or step == steps:
            print(f"  step {step}: losses {torch.stack(recent).mean(0).numpy().round(3)}", flush=True)
            recent.clear()
