"""Wrap a timm model so that it describes each patch of an image."""

import math

import onnx
from torch import Tensor
from torch.nn import functional

from edge_cl.backbones.taps import Tapped

TOKEN_DEPTH = 0.75  # Later blocks describe the whole object, and lose its small flaws.
STRIDE = 16


class PatchTapped(Tapped):
    """Returns the patches' mean and maximum. The network is cut at the patches, row by row."""

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        super().forward(image)  # Tracing drops what the patches do not need.
        stages = self._stage_outputs
        if stages[-1].ndim == 3:
            tokens = stages[round(TOKEN_DEPTH * len(stages)) - 1]
            side = math.isqrt(int(tokens.shape[1]))  # Class tokens come first.
            patches = self.model.norm(tokens[:, -(side**2) :])  # type: ignore[operator]
        else:
            maps = [self._channels_first(output) for output in stages]
            fine = [each for each in maps if each.shape[2] >= int(image.shape[1]) // STRIDE][-1]
            around = functional.avg_pool2d(fine, 3, 1, 1, count_include_pad=False)
            patches = around.flatten(2).transpose(1, 2)
        return patches.mean(1), patches.amax(1)


def patches_in(graph: onnx.GraphProto) -> str:
    """The name of the patches in the trace of a `PatchTapped`: (images, patches, channels)."""
    return next(str(node.input[0]) for node in graph.node if "embedding" in node.output)
