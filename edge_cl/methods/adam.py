"""Adam over named tensors that may gain rows, with its state as plain arrays."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

MOMENTS = ("mean", "square")
IS_FUSED = torch.__version__ >= "2.4"  # One pass over the weights, in place of eight.


class Adam:
    """Calls torch's functional form: its optimiser classes take a second to import a compiler."""

    def __init__(
        self, rate: float, name: str, state: Mapping[str, np.ndarray], weight_decay: float = 0
    ) -> None:
        self._rate, self._weight_decay, self._prefix = rate, weight_decay, f"{name}/"
        self.steps = int(state.get(f"{name}/steps", 0))
        self._moments = {
            key: torch.tensor(value)
            for key, value in state.items()
            if key.startswith(tuple(f"{name}/{moment}/" for moment in MOMENTS))
        }

    def step(self, parameters: Mapping[str, Tensor]) -> None:
        """Apply the parameters' gradients, and clear them."""
        gradients = [p.grad for p in parameters.values() if p.grad is not None]
        means, squares = (
            [
                self._moment(f"{self._prefix}{moment}/{name}", like)
                for name, like in parameters.items()
            ]
            for moment in MOMENTS
        )
        place = gradients[0].device if IS_FUSED else "cpu"
        steps = list(torch.full((len(parameters),), float(self.steps), device=place))
        with torch.no_grad():
            adamw(
                list(parameters.values()), gradients, means, squares, [], steps, fused=IS_FUSED,
                foreach=not IS_FUSED,
                amsgrad=False, beta1=0.9, beta2=0.999, lr=self._rate, eps=1e-8,
                weight_decay=self._weight_decay, maximize=False,
            )  # fmt: skip
        self.steps += 1
        for parameter in parameters.values():
            parameter.grad = None

    def state(self) -> dict[str, np.ndarray]:
        moments = {key: moment.cpu().numpy().copy() for key, moment in self._moments.items()}
        return {f"{self._prefix}steps": np.array(self.steps), **moments}

    def _moment(self, key: str, like: Tensor) -> Tensor:
        moment = self._moments.get(key)
        # The fused kernel walks the memory as it lies, so even the strides must agree.
        if moment is None or _layout(moment) != _layout(like):
            self._moments[key] = torch.zeros_like(like)
            if moment is not None:
                self._moments[key][: len(moment)] = moment
        return self._moments[key]


def _layout(tensor: Tensor) -> tuple[object, ...]:
    return tensor.shape, tensor.stride(), tensor.device
