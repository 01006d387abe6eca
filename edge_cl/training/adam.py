"""Adam over named tensors that may gain rows, with its state as plain arrays."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from edge_cl.training.moments import Moments

IS_FUSED = torch.__version__ >= "2.4"  # One pass over the weights, in place of eight.


class Adam:
    """Calls torch's functional form: its optimiser classes take a second to import a compiler."""

    def __init__(
        self, rate: float, name: str, state: Mapping[str, np.ndarray], weight_decay: float = 0
    ) -> None:
        self._rate, self._weight_decay, self._steps_key = rate, weight_decay, f"{name}/steps"
        self.steps = int(state.get(self._steps_key, 0))
        self._means = Moments(f"{name}/mean/", state)
        self._squares = Moments(f"{name}/square/", state)

    def step(self, parameters: Mapping[str, Tensor], gains: Sequence[float] = ()) -> None:
        """Apply the parameters' gradients, and clear them. `gains` scale the rate of each."""
        gradients = [p.grad for p in parameters.values() if p.grad is not None]
        means, squares = self._means.like(parameters), self._squares.like(parameters)
        place = gradients[0].device if IS_FUSED else "cpu"
        steps = list(torch.full((len(parameters),), float(self.steps), device=place))
        groups = [(slice(n, n + 1), gain) for n, gain in enumerate(gains)] or [(slice(None), 1)]
        with torch.no_grad():
            for own, gain in groups:
                adamw(
                    list(parameters.values())[own], gradients[own], means[own], squares[own], [],
                    steps[own], fused=IS_FUSED, foreach=not IS_FUSED,
                    amsgrad=False, beta1=0.9, beta2=0.999, lr=gain * self._rate, eps=1e-8,
                    weight_decay=self._weight_decay, maximize=False,
                )  # fmt: skip
        self.steps += 1
        for parameter in parameters.values():
            parameter.grad = None

    def state(self) -> dict[str, np.ndarray]:
        return {self._steps_key: np.array(self.steps)} | self._means.state() | self._squares.state()
