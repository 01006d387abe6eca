"""Wrap a timm model so that it maps uint8 images to features and an embedding."""

import math

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

TOKEN_TAPS = 4
SPREAD_FLOOR = 1e-4
COARSEST_STRIDE_FOR_EXTREMES = 8
GRID_STRIDE, MOST_GRID_FEATURES = 16, 1800


class Tapped(nn.Module):
    """Returns the features, and the last stage's pooled, unit-length output.

    The features are a coarse grid of a middle stage, and then pooled statistics of several stages.
    The layers after the last stage are left out: they specialise in the pretraining classes.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        config = timm.data.resolve_model_data_config(model)
        mean, std = (torch.tensor(config[key]).view(1, 3, 1, 1) for key in ("mean", "std"))
        self.gain, self.offset = 1 / (255 * std), -mean / std
        self.channels_last = getattr(model, "output_fmt", None) == "NHWC"
        self.grid_features = 0  # Known after a pass.
        self._stage_outputs: list[Tensor] = []
        for stage in _stages(model):
            stage.register_forward_hook(lambda _, __, output: self._stage_outputs.append(output))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        self._stage_outputs.clear()
        # TensorRT can do nothing with uint8 but cast it.
        pixels = image.float().permute(0, 3, 1, 2) * self.gain + self.offset
        last = self.model.forward_features(pixels)  # type: ignore[operator]
        earlier = self._stage_outputs[:-1]
        if last.ndim == 3:
            pooled = torch.cat([last[:, 0], last[:, 1:].mean(1)], 1)
            taps = [_standard(tokens[:, 0]) for tokens in earlier[1 - TOKEN_TAPS :]]
            middle = [_as_map(tokens) for tokens in earlier[-TOKEN_TAPS:][:1]]
        else:
            pooled = _pool(self._channels_first(last)).flatten(1)
            maps = [self._channels_first(output) for output in earlier]
            fine_side = int(image.shape[1]) // COARSEST_STRIDE_FOR_EXTREMES
            taps = [_extremes(output) for output in maps if int(output.shape[2]) >= fine_side]
            taps += [_mean_and_spread(output) for output in maps]
            side = int(image.shape[1]) // GRID_STRIDE
            middle = [output for output in maps if int(output.shape[2]) >= side][-1:]
        grids = [_grid(output) for output in middle if _cells(output) > 1]
        self.grid_features = sum(int(grid.shape[1]) for grid in grids)
        length = (pooled * pooled).sum(1, keepdim=True).add(1e-12).sqrt()
        return torch.cat([*grids, *taps, pooled], 1), pooled / length

    def _channels_first(self, output: Tensor) -> Tensor:
        return output.permute(0, 3, 1, 2) if self.channels_last else output


def _stages(model: nn.Module) -> list[nn.Module]:
    blocks = getattr(model, "blocks", None)
    if isinstance(blocks, nn.Sequential | nn.ModuleList):
        return list(blocks)
    return [model.get_submodule(stage["module"]) for stage in getattr(model, "feature_info", ())]


def _pool(output: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(output, 1)


def _moments(output: Tensor) -> tuple[Tensor, Tensor]:
    mean = _pool(output)
    variance = _pool(output * output) - mean * mean
    return mean, (variance.relu() + SPREAD_FLOOR).sqrt()


def _mean_and_spread(output: Tensor) -> Tensor:
    return torch.cat(_moments(output), 1).flatten(1)


def _cells(output: Tensor) -> int:
    """Along a side of the grid."""
    return min(int(output.shape[2]), math.isqrt(MOST_GRID_FEATURES // int(output.shape[1])))


def _grid(output: Tensor) -> Tensor:
    """Where each channel is strong or weak, against its own mean and spread over the image."""
    side = int(output.shape[2])
    cell = math.ceil(side / _cells(output))
    padding = math.ceil(-side % cell / 2)
    means = functional.avg_pool2d(output, cell, cell, padding, count_include_pad=False)
    mean, spread = _moments(output)
    return ((means - mean) / spread).flatten(1)


def _as_map(tokens: Tensor) -> Tensor:
    """Without the class tokens, which come first."""
    side, channels = math.isqrt(int(tokens.shape[1])), int(tokens.shape[2])
    return tokens[:, -(side**2) :].transpose(1, 2).reshape(-1, channels, side, side)


def _extremes(output: Tensor) -> Tensor:
    """Each channel's maximum and minimum, which show a small detail that hardly moves a mean."""
    return torch.cat([output.amax((2, 3)), output.amin((2, 3))], 1)


def _standard(token: Tensor) -> Tensor:
    return functional.layer_norm(token, [int(token.shape[1])])
