"""Fits the comparator."""

import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from recognition.fitting.labels import UNSURE
from recognition.fitting.layers import LEAST_SPREAD, Comparator, Convolution, inputs_of
from recognition.fitting.pairs import Pairs
from recognition.kernels.records import CELL
from recognition.kernels.sampling import LUMA

BATCH = 96
GREY_SHARE = 0.04


def fit(
    network: Comparator, batches: Iterator[Pairs], steps: int, rates: tuple[float, float], checkpoint: Path
) -> None:
    """`rates` are the first and last share of the full learning rate."""
    matrices = [each.matrix for each in network.modules() if isinstance(each, Convolution)]
    rest = [each for each in network.parameters() if all(each is not matrix for matrix in matrices)]
    optimisers = [
        torch.optim.Muon(matrices, 4e-3, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, 4e-3, weight_decay=0.0),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            each, lambda step: min(step / 50 + 0.02, 1) * (rates[0] + (rates[1] - rates[0]) * step / steps)
        )
        for each in optimisers
    ]
    totals, started = torch.zeros(5), time.monotonic()
    network.train()
    for step in range(1, steps + 1):
        batch = _varied(Pairs(*map(torch.from_numpy, next(batches))))
        inputs = inputs_of(batch.views.round().byte().numpy(), batch.queries.numpy())
        with torch.autocast("cpu", torch.bfloat16):
            planes, odds = network(*inputs)
        losses = _losses(planes, odds, batch)
        (losses @ torch.tensor([0.35, 0.5, 1, 1, 1])).backward()
        nn.utils.clip_grad_norm_(rest, 1.0)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        totals += losses.detach()
        if step % 250 == 0 or step == steps:
            means = (totals / ((step - 1) % 250 + 1)).numpy().round(3)
            print(
                f"step {step}, {time.monotonic() - started:.0f} s: flow, seen, near, there, exact {means}", flush=True
            )
            totals.zero_()
            torch.save(network.state_dict(), checkpoint)


def _varied(batch: Pairs) -> Pairs:
    """Mirrored or transposed, in other hues or grey; each side with its own tone curve, saturation and balance."""
    views, queries, flow, taught, seen, verdicts, twin = batch
    if torch.rand(()) < 0.5:
        views, queries, flow, taught, seen = (each.flip(-1) for each in (views, queries, flow, taught, seen))
        flow[:, 0] *= -1
    if torch.rand(()) < 0.5:
        views, queries, flow, taught, seen = (each.mT for each in (views, queries, flow.flip(1), taught, seen))
    count, channels = len(views), torch.randperm(3) if torch.rand(()) < 0.5 else torch.arange(3)
    grey, amount = torch.rand(count) < GREY_SHARE, torch.rand(count, 1, 1, 1)
    sides = []
    for planes in (views, queries):
        planes = planes.contiguous().float()
        gains = 0.2 * torch.randn(count, 1, 1, 1) + 0.04 * torch.randn(count, 3, 1, 1)
        logs = torch.log(planes[:, channels] + 8) - 4.8
        logs += 0.15 * amount * torch.randn(count, 1, 1, 1) * (logs - logs.mean(1, keepdim=True))
        colours = (
            torch.exp(logs * torch.exp(0.25 * amount * torch.randn(count, 1, 1, 1)) + 4.8 + amount * gains) - 8
        ).clamp_(0, 255)
        colours[grey] = (colours[grey] * torch.from_numpy(LUMA)[:, None, None]).sum(1, keepdim=True)
        planes[:, :3] = colours
        sides.append(planes)
    verdicts[grey & twin] = UNSURE
    return Pairs(sides[0], sides[1], flow, taught, seen, verdicts, twin)


def _losses(planes: Tensor, odds: Tensor, batch: Pairs) -> Tensor:
    """Laplace's negative log likelihood for the flow, and cross-entropy for the rest."""
    spread = LEAST_SPREAD + planes[:, 2:4].exp()
    share = batch.taught / (batch.taught.sum((1, 2), keepdim=True) + 10)
    share = share / (share.sum() + 1e-6)
    flow = (((CELL * planes[:, :2] - batch.flow).abs() / spread + spread.log()).sum(1) * share).sum()
    seen = (functional.binary_cross_entropy_with_logits(planes[:, 4], batch.seen, reduction="none") * share).sum()
    known = batch.verdicts != UNSURE
    verdicts = functional.binary_cross_entropy_with_logits(odds, batch.verdicts * known, reduction="none") * known
    return torch.cat([flow[None], seen[None], verdicts.sum(0) / known.sum(0)])
