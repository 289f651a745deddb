"""Writes the graphs of `recognition.outlines.segmenter`, which name the published weights and hold none.

Run as `python -m recognition.fitting.segmenter`, with PyTorch, transformers and onnx installed.
"""

import io
import json
import math
import warnings
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from transformers import Sam2Model

from recognition.outlines.segmenter import GRAPHS, GRID, REPOSITORY, REVISION, SIDE, Embedding, Segments

MEAN, SPREAD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's red, green and blue
WEIGHT_LEVELS = 63  # 7 bits, because processors without VNNI saturate on 8


class _IntegerProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, levels: Tensor, steps: Tensor, bias: Tensor, sizes: list[int]) -> Tensor:
        return values @ (levels * steps) + bias

    @staticmethod
    def symbolic(graph: Any, values: Any, levels: Any, steps: Any, bias: Any, sizes: list[int]) -> Any:
        zero = graph.op("Constant", value_t=torch.tensor(0, dtype=torch.int8))
        product = graph.op("com.microsoft::DynamicQuantizeMatMul", values, levels, steps, zero, bias)
        return product.setType(values.type().with_sizes([*sizes, *bias.type().sizes()]))


class _IntegerLinear(nn.Module):
    """A linear layer in 8 bits. The graph rounds the weights itself, once, when onnxruntime folds its constants."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, values: Tensor) -> Tensor:
        steps = self.weight.abs().amax(1) / WEIGHT_LEVELS + 1e-12
        levels = (self.weight / steps[:, None]).round().to(torch.int8).T
        return _IntegerProduct.apply(values, levels, steps, self.bias, [int(size) for size in values.shape[:-1]])


class _Encoder(nn.Module):
    def __init__(self, sam: Any) -> None:
        super().__init__()
        self.sam = sam
        backbone = sam.vision_encoder.backbone
        backbone._get_pos_embed = lambda _: (  # the library's own is exported as branches
            nn.functional.interpolate(backbone.pos_embed, (GRID, GRID), mode="bicubic")
            + backbone.pos_embed_window.repeat(1, 1, GRID // 8, GRID // 8)
        ).permute(0, 2, 3, 1)
        for parent in list(backbone.blocks[1:].modules()):
            for name, child in parent.named_children():
                if isinstance(child, nn.Linear):
                    setattr(parent, name, _IntegerLinear(child))

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        pixels = (picture.float()[..., [2, 1, 0]] - torch.tensor(MEAN)) / torch.tensor(SPREAD)
        fine, middle, coarse = self.sam.vision_encoder(pixels.permute(2, 0, 1)[None]).fpn_hidden_states
        decoder = self.sam.mask_decoder
        return coarse + self.sam.no_memory_embedding.view(1, -1, 1, 1), decoder.conv_s1(middle), decoder.conv_s0(fine)


class _Decoder(nn.Module):
    """With all four masks, of which the library's own gives one or three."""

    def __init__(self, sam: Any) -> None:
        super().__init__()
        self.sam = sam

    def forward(self, coarse: Tensor, middle: Tensor, fine: Tensor, points: Tensor, labels: Tensor) -> tuple:
        prompts, decoder = self.sam.prompt_encoder, self.sam.mask_decoder
        marked = self._position(points) + prompts.point_embed(labels.clamp(min=0))
        marked = torch.where(labels[:, None] < 0, prompts.not_a_point_embed.weight, marked)
        tokens = torch.cat(
            [decoder.obj_score_token.weight, decoder.iou_token.weight, decoder.mask_tokens.weight, marked]
        )
        steps = (torch.arange(GRID // 4) + 0.5) / (GRID // 4)
        places = self._position(torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)).permute(2, 0, 1)
        cells = coarse + prompts.no_mask_embed.weight.view(1, -1, 1, 1)
        tokens, cells = decoder.transformer(tokens[None, None], cells, places[None], None)
        cells = cells[0].transpose(1, 2).reshape(1, -1, GRID // 4, GRID // 4)
        cells = decoder.activation(decoder.upscale_layer_norm(decoder.upscale_conv1(cells) + middle))
        cells = decoder.activation(decoder.upscale_conv2(cells) + fine)
        filters = torch.cat([head(tokens[0, :, 2 + k]) for k, head in enumerate(decoder.output_hypernetworks_mlps)])
        logits = filters @ cells.reshape(-1, GRID * GRID)
        return logits.reshape(-1, GRID, GRID), decoder.iou_prediction_head(tokens[0, :, 1])[0]

    def _position(self, shares: Tensor) -> Tensor:
        angles = 2 * math.pi * (2 * shares - 1) @ self.sam.shared_image_embedding.positional_embedding
        return torch.cat([angles.sin(), angles.cos()], -1)


def write_graphs() -> None:
    sam = Sam2Model.from_pretrained(REPOSITORY, revision=REVISION, attn_implementation="eager").eval()
    encoder, picture = _Encoder(sam), torch.zeros(SIDE, SIDE, 3, dtype=torch.uint8)
    prompt = {"points": torch.zeros(3, 2), "labels": torch.zeros(3, dtype=torch.int64)}
    _write("encoder", encoder, {"picture": picture}, Embedding._fields)
    _write("decoder", _Decoder(sam), Embedding(*encoder(picture))._asdict() | prompt, Segments._fields)


def _write(name: str, network: nn.Module, inputs: dict[str, Tensor], outputs: tuple[str, ...]) -> None:
    whole = io.BytesIO()
    torch.onnx.export(
        network.eval(),
        tuple(inputs.values()),
        whole,
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_axes={key: {0: "prompts"} for key in inputs.keys() & {"points", "labels"}},
        do_constant_folding=False,  # which would bake the weights in under other names
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load_from_string(whole.getvalue())
    for weight in model.graph.initializer:
        weight.name = weight.name.removeprefix("sam.")
        onnx.external_data_helper.set_external_data(weight, "given when loading")
        weight.ClearField("raw_data")
    short: dict[str, str] = {}  # the exporter's names of values would be most of the file
    for node in model.graph.node:
        node.name = ""
        for values in (node.input, node.output):
            values[:] = [
                short.setdefault(value, str(len(short))) if value.startswith("/") else value.removeprefix("sam.")
                for value in values
            ]
    del model.graph.value_info[:]
    (GRAPHS / f"{name}.onnx").write_bytes(model.SerializeToString())
    (GRAPHS / f"{name}.json").write_text(json.dumps([each.name for each in model.graph.initializer], indent=0) + "\n")


if __name__ == "__main__":
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        write_graphs()
