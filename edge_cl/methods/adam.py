"""Adam over named tensors that may gain rows, with its state as plain arrays."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

MOMENTS = ("mean", "square")


class Adam:
    """Calls torch's functional form: its optimiser classes take a second to import a compiler."""

    def __init__(self, rate: float, name: str, state: Mapping[str, np.ndarray]) -> None:
        self._rate, self._prefix = rate, f"{name}/"
        self._steps = int(state.get(f"{name}/steps", 0))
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
        steps = [torch.tensor(float(self._steps)) for _ in parameters]
        with torch.no_grad():
            adam(
                list(parameters.values()), gradients, means, squares, [], steps, foreach=True,
                amsgrad=False, beta1=0.9, beta2=0.999, lr=self._rate, weight_decay=0, eps=1e-8,
                maximize=False,
            )  # fmt: skip
        self._steps += 1
        for parameter in parameters.values():
            parameter.grad = None

    def state(self) -> dict[str, np.ndarray]:
        moments = {key: moment.cpu().numpy() for key, moment in self._moments.items()}
        return {f"{self._prefix}steps": np.array(self._steps), **moments}

    def _moment(self, key: str, like: Tensor) -> Tensor:
        moment = self._moments.get(key)
        if moment is None or moment.shape != like.shape or moment.device != like.device:
            self._moments[key] = torch.zeros_like(like)
            if moment is not None:
                self._moments[key][: len(moment)] = moment
        return self._moments[key]
