"""The comparator's architecture: two encoders, a local correlation as in FlowNetC, and a small U-shaped decoder."""

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from recognition.kernels.records import CELLS
from recognition.networks.planes import CELL_PLANES, POINT, ZERO, planes_of

REACH = 2  # cells either way that are correlated
LEAST_SPREAD = 0.15  # of the flow, in patch pixels
FEATURES, KEY = 48, 32


class Convolution(nn.Module):
    """With batch normalisation. Its weights are kept as a matrix, as the Muon optimiser needs them."""

    def __init__(self, inputs: int, outputs: int, side: int = 3, stride: int = 1, *, rectified: bool = True) -> None:
        super().__init__()
        self.shape, self.stride, self.rectified = (outputs, side, side, inputs), stride, rectified
        self.matrix = nn.Parameter(torch.randn(outputs, side * side * inputs) / (side * inputs**0.5))
        self.norm = nn.BatchNorm2d(outputs, momentum=0.03)

    def forward(self, planes: Tensor) -> Tensor:
        weights = self.matrix.view(self.shape).permute(0, 3, 1, 2)
        planes = self.norm(functional.conv2d(planes, weights, None, self.stride, (self.shape[1] - 1) // 2))
        return planes.relu_() if self.rectified else planes

    def folded(self) -> nn.Module:
        """The same at test time, as one plain convolution."""
        outputs, side, _, inputs = self.shape
        plain = nn.Conv2d(inputs, outputs, side, self.stride, (side - 1) // 2, bias=False)
        plain.weight.data = self.matrix.data.view(self.shape).permute(0, 3, 1, 2).contiguous()
        fused = nn.utils.fuse_conv_bn_eval(plain.eval(), self.norm.eval())
        return nn.Sequential(fused, nn.ReLU()) if self.rectified else fused


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.inner = nn.Sequential(Convolution(width, width), Convolution(width, width, rectified=False))

    def forward(self, planes: Tensor) -> Tensor:
        return (planes + self.inner(planes)).relu_()


def _encoder() -> nn.Module:
    return nn.Sequential(Convolution(4, 32, 4, 2), Convolution(32, FEATURES, 3, 2), Convolution(FEATURES, FEATURES))


class Comparator(nn.Module):
    """From a view's patch and the query warped onto it to planes over the cells and to log odds."""

    def __init__(self) -> None:
        super().__init__()
        self.view, self.query = _encoder(), _encoder()
        self.view_key, self.query_key = (Convolution(FEATURES, KEY, 1, rectified=False) for _ in range(2))
        self.view_part, self.query_part = (Convolution(FEATURES, 64, 1, rectified=False) for _ in range(2))
        self.match_part = Convolution((2 * REACH + 1) ** 2 + CELL_PLANES, 64, 1, rectified=False)
        self.middle = nn.Sequential(Convolution(64, 96, 3, 2), Residual(96))
        self.coarse = nn.Sequential(Convolution(96, 128, 3, 2), Residual(128))
        self.coarse_up, self.middle_up = Convolution(128, 96, 1, rectified=False), Convolution(96, 64)
        self.fine, self.planes = Convolution(64, 48, 1), nn.Conv2d(48, 5, 1)
        self.odds = nn.Sequential(Convolution(256, 128, 1), nn.Conv2d(128, 3, 1))
        steps = torch.arange(-REACH, REACH + 1)
        rows, columns = ((torch.arange(CELLS) + steps[:, None]).clamp(0, CELLS - 1) for _ in range(2))
        partners = (rows[:, None, :, None] * CELLS + columns[None, :, None, :]).reshape(len(steps) ** 2, -1)
        self.register_buffer("partners", (partners + torch.arange(CELLS**2) * CELLS**2).flatten(), persistent=False)

    def forward(self, views: Tensor, queries: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The planes are the flow in x and y, the log of its spread in each, and the log odds that the cell shows."""
        view, query = self.view(views.permute(0, 3, 1, 2)), self.query(queries.permute(0, 3, 1, 2))
        every = self.view_key(view).flatten(2).transpose(1, 2) @ self.query_key(query).flatten(2)
        near = every.flatten(1).gather(1, self.partners.expand(every.shape[0], -1))
        correlation = near.view(-1, (2 * REACH + 1) ** 2, CELLS, CELLS) / KEY**0.5
        matches = _joined([correlation, cells])
        fine = (self.view_part(view) + self.query_part(query) + self.match_part(matches)).relu_()
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        odds = self.odds(torch.cat([coarse.mean((2, 3), keepdim=True), coarse.amax((2, 3), keepdim=True)], 1))
        middle = self.middle_up((middle + _doubled(self.coarse_up(coarse))).relu_())
        planes = self.planes(self.fine(fine + _doubled(middle)))
        return planes.float(), odds.flatten(1).float()


def _doubled(planes: Tensor) -> Tensor:
    """Nearest-neighbour enlargement, in the form that runs fastest: onnxruntime's own copies byte by byte."""
    if torch.is_grad_enabled():
        return functional.interpolate(planes, scale_factor=2.0)
    twice = torch.arange(2 * int(planes.shape[2])) // 2
    return planes.permute(0, 2, 3, 1).index_select(2, twice).index_select(1, twice).permute(0, 3, 1, 2)


def _joined(planes: list[Tensor]) -> Tensor:
    joined = torch.cat(planes, 1)
    return joined.contiguous(memory_format=torch.channels_last) if torch.is_grad_enabled() else joined


def inputs_of(views: NDArray, queries: NDArray) -> tuple[Tensor, Tensor, Tensor]:
    """For `Comparator`, from what `planes_of` takes."""
    *pictures, cells = map(torch.from_numpy, planes_of(views, queries))
    taught, seen = ((each.float() - ZERO) / POINT for each in pictures)
    return taught, seen, cells
