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

from recognition.fitting.layers import LEAST_SPREAD, Comparator, Convolution, inputs_of
from recognition.fitting.pairs import Pairs
from recognition.kernels.records import CELL, PATCH_PLANES, PATCH_SIDE
from recognition.networks.planes import COVERED, POINT, ZERO, Planes

INPUTS, OUTPUTS = list(Planes._fields), ["flow", "odds"]
BODY = ("/view", "/query", "/match", "/middle", "/coarse", "/fine")  # the heads stay exact


class _Deployed(nn.Module):
    """With the outputs that `networks.comparator` documents."""

    def __init__(self, network: Comparator) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).eval()
        for parent in list(self.network.modules()):
            for name, child in parent.named_children():
                if isinstance(child, Convolution):
                    setattr(parent, name, child.folded())

    def forward(self, views: Tensor, queries: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        planes, odds = self.network(views, queries, cells)
        covered = cells[:, COVERED : COVERED + 1]
        weights = covered.sqrt() / ((LEAST_SPREAD + planes[:, 2:4].exp()) ** 2 + 0.25)
        return torch.cat([CELL * planes[:, :2], weights], 1), odds


class _Samples:
    def __init__(self, batches: Iterable[Pairs]) -> None:
        inputs = (inputs_of(each.views, each.queries) for each in batches)
        self._batches = (dict(zip(Planes._fields, map(Tensor.numpy, each), strict=True)) for each in inputs)

    def get_next(self) -> dict | None:
        return next(self._batches, None)


def export(network: Comparator, samples: Iterable[Pairs], path: Path) -> None:
    """The `samples` set the range of each layer's values."""
    shape = PATCH_SIDE, PATCH_SIDE
    examples = inputs_of(np.zeros((2, PATCH_PLANES, *shape)), np.zeros((2, 4, *shape)))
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
        nodes = onnx.load(exact).graph.node
        body = [
            node.name
            for node in nodes
            if node.op_type in ("Relu", "Transpose", "Gather")
            or (node.op_type in ("Conv", "Add") and any(part in node.name for part in BODY))
        ]
        as_given = [{"scale": np.array(1 / POINT, np.float32), "zero_point": np.array(ZERO, np.uint8)}]
        pictures = {node.output[0]: as_given for node in nodes if set(node.input) & set(INPUTS[:2])}
        # Weights of 7 bits, because processors without VNNI saturate on 8.
        quantize_static(
            exact,
            path,
            _Samples(samples),
            nodes_to_quantize=body,
            per_channel=True,
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            extra_options={"TensorQuantOverrides": pictures},
        )
    onnx.save(_taking_bytes(onnx.load(path)), path)


def _taking_bytes(model: onnx.ModelProto) -> onnx.ModelProto:
    """The pictures come in 8 bits, so the graph need not round them itself."""
    graph = model.graph
    readers = {node.input[0]: node for node in graph.node if node.input}
    for picture in graph.input[:2]:
        turned = readers[picture.name]
        rounding = readers[turned.output[0]]
        picture.type.tensor_type.elem_type, turned.output[0] = onnx.TensorProto.UINT8, rounding.output[0]
        graph.node.remove(rounding)
    return model
