"""The two graphs of a model that learns from pixels: an empty trunk, and a whole network on top."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_cl.backbones import graphs
from edge_cl.backbones.tracing import trace

THUMBNAIL_SIDE = 8


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers initialise from torch's global generator, which other learners share."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def as_top(body: nn.Module, image_size: int, width: int, *, normalised: bool) -> onnx.ModelProto:
    network = nn.Sequential(deepcopy(body).cpu(), *([_UnitLength()] if normalised else [])).eval()
    shape = (3, image_size, image_size)
    graph = trace(network, torch.zeros(2, *shape), "latent", ["embedding"]).graph
    inputs, outputs = graphs.batch_of("latent", shape), graphs.batch_of("embedding", [width])
    return graphs.build(graph.node, graph.initializer, [inputs], [outputs])


def empty_trunk(image_size: int) -> onnx.ModelProto:
    """Its latent is the image. Its features are a thumbnail, by which repeats are noticed."""
    example = torch.zeros((2, image_size, image_size, 3), dtype=torch.uint8)
    trunk = _Pixels(image_size // THUMBNAIL_SIDE)
    graph = trace(trunk, example, "image", ["features", "latent"]).graph
    image = graphs.batch_of("image", example.shape[1:], onnx.TensorProto.UINT8)
    outputs = [
        graphs.batch_of("features", trunk(example)[0].shape[1:]),
        graphs.batch_of("latent", [3, image_size, image_size]),
    ]
    return graphs.build(graph.node, graph.initializer, [image], outputs)


class _Pixels(nn.Module):
    def __init__(self, cell: int) -> None:
        super().__init__()
        self.cell = cell

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        latent = image.float().permute(0, 3, 1, 2) / 255
        # Without their mean colour, or all pictures on one background would be repeats.
        contrast = latent - functional.adaptive_avg_pool2d(latent, 1)
        return functional.avg_pool2d(contrast, self.cell).flatten(1), latent


class _UnitLength(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return features / (features * features).sum(1, keepdim=True).add(1e-12).sqrt()
