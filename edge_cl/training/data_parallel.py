"""Share a batch among CPU threads, each with whole passes of its own.

torch's own threads meet at every operation, and a small network's are so short that they mostly
wait. Beside another busy program, they wait ten times as long.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

MOST_WORKERS = 4  # More would get too few samples each, so further threads join these.


class DataParallel:
    def __init__(
        self, function: Callable[[Tensor], Tensor], weights: Sequence[Tensor], threads: int
    ) -> None:
        """`function` treats each sample alone, and may read `weights`."""
        self.function, self.weights, self.workers = function, weights, min(threads, MOST_WORKERS)
        self.pool = ThreadPoolExecutor(
            self.workers, initializer=torch.set_num_threads, initargs=(threads // self.workers,)
        )

    def __call__(self, inputs: Tensor) -> Tensor:
        if self.workers == 1 or not torch.is_grad_enabled():
            return self.function(inputs)
        return _Passes.apply(self, inputs, *self.weights)


class _Passes(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, owner: DataParallel, inputs: Tensor, *_: Tensor) -> Tensor:
        ctx.owner = owner
        ctx.outputs = list(owner.pool.map(owner.function, inputs.chunk(owner.workers)))
        return torch.cat(ctx.outputs)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        def gradients(output: Tensor, part: Tensor) -> tuple[Tensor, ...]:
            return torch.autograd.grad(output, ctx.owner.weights, part)

        parts = upstream.split([len(output) for output in ctx.outputs])
        total, *others = ctx.owner.pool.map(gradients, ctx.outputs, parts)
        for other in others:
            torch._foreach_add_(total, other)
        return None, None, *total
