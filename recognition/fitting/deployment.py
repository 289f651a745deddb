"""Writes the comparator as it ships: an ONNX graph whose convolutions run in 8 bits."""

import copy
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_static
from torch import Tensor, nn
from torch.nn import functional

from recognition.fitting.layers import LEAST_SPREAD, Comparator, Convolution
from recognition.fitting.pairs import Pairs
from recognition.kernels.records import CELL, COVERAGE, PATCH_PLANES, PATCH_SIDE

INPUTS, OUTPUTS = ["views", "queries"], ["flow", "odds"]
BODY = ("/view", "/query", "/match", "/middle", "/coarse", "/fine")  # the colours' arithmetic and the heads stay exact


class _Deployed(nn.Module):
    """With the outputs that `networks.comparator` documents."""

    def __init__(self, network: Comparator) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).eval()
        for parent in list(self.network.modules()):
            for name, child in parent.named_children():
                if isinstance(child, Convolution):
                    setattr(parent, name, child.folded())

    def forward(self, views: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
        views = views.float()
        planes, odds = self.network(views, queries)
        covered = functional.avg_pool2d(views[:, COVERAGE : COVERAGE + 1] / 255, CELL)
        weights = covered.sqrt() / ((LEAST_SPREAD + planes[:, 2:4].exp()) ** 2 + 0.25)
        return torch.cat([CELL * planes[:, :2], weights], 1), odds


class _Samples:
    def __init__(self, batches: Iterable[Pairs]) -> None:
        self._batches = ({"views": each.views, "queries": each.queries.astype(np.float32)} for each in batches)

    def get_next(self) -> dict | None:
        return next(self._batches, None)


def export(network: Comparator, samples: Iterable[Pairs], path: Path) -> None:
    """The `samples` set the range of each layer's values."""
    shape = PATCH_SIDE, PATCH_SIDE
    examples = torch.zeros(2, PATCH_PLANES, *shape, dtype=torch.uint8), torch.zeros(2, 4, *shape)
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad(), warnings.catch_warnings(action="ignore"):
        exact, axes = Path(scratch, "exact.onnx"), {name: {0: "pairs"} for name in INPUTS + OUTPUTS}
        torch.onnx.export(
            _Deployed(network).eval(),
            examples,
            exact,
            input_names=INPUTS,
            output_names=OUTPUTS,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
        body = [
            node.name
            for node in onnx.load(exact).graph.node
            if node.op_type in ("Relu", "Resize")
            or (node.op_type in ("Conv", "Add") and any(part in node.name for part in BODY))
        ]
        # Weights of 7 bits, because processors without VNNI saturate on 8.
        quantize_static(
            exact,
            path,
            _Samples(samples),
            nodes_to_quantize=body,
            per_channel=True,
            reduce_range=True,
            activation_type=QuantType.QUInt8,
        )
