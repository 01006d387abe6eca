"""The reduced ResNet-18 of the online continual-learning papers. It has no pretrained weights."""

import math
from copy import deepcopy

import onnx
from torch import Tensor, nn
from torch.nn import functional

from edge_cl.backbones.precision import training_precision
from edge_cl.backbones.untrained import as_top

WIDTHS, STRIDES, POOL = (20, 40, 80, 160), (1, 2, 2, 2), 4


def conv_norm(
    inputs: int, outputs: int, kernel: int, stride: int, norm: type[nn.Module]
) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, norm(outputs, affine=True))


class Block(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, stride: int, norm: type[nn.Module] = nn.BatchNorm2d
    ) -> None:
        super().__init__()
        self.first = conv_norm(inputs, outputs, 3, stride, norm)
        self.second = conv_norm(outputs, outputs, 3, 1, norm)
        same_shape = stride == 1 and inputs == outputs
        self.shortcut = nn.Identity() if same_shape else conv_norm(inputs, outputs, 1, stride, norm)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


class ReducedResNet(nn.Module):
    """Maps RGB / 255 to features. Its last pooling is not global, so they grow with the image."""

    def __init__(self, image_size: int) -> None:
        super().__init__()
        self.image_size, self.mixed_precision = image_size, False
        self.width = WIDTHS[-1] * (math.ceil(image_size / 8) // POOL) ** 2
        self.stem = conv_norm(3, WIDTHS[0], 3, 1, nn.BatchNorm2d)
        blocks = []
        for inputs, outputs, stride in zip((WIDTHS[0], *WIDTHS), WIDTHS, STRIDES, strict=False):
            blocks += [Block(inputs, outputs, stride), Block(outputs, outputs, 1)]
        self.blocks = nn.Sequential(*blocks)

    def forward(self, images: Tensor) -> Tensor:
        with training_precision(images.device, mixed=self.mixed_precision):
            maps = self.blocks(self.stem(images).relu_())
        return functional.avg_pool2d(maps.float(), POOL).flatten(1)

    def to_top(self, *, normalised: bool) -> onnx.ModelProto:
        body = deepcopy(self)
        body.mixed_precision = False
        return as_top(body, self.image_size, self.width, normalised=normalised)
