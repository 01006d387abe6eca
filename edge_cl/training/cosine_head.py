"""A cosine classifier that gains a row for each new class."""

import torch
from torch import Tensor
from torch.nn import functional

from edge_cl.classifier.discriminant import ABSENT_LOGIT
from edge_cl.training.batch import Embedded

SCALE = 16.0
ROW_LENGTH = 3.0  # Sets how fast a row turns under Adam's fixed step size.


class CosineHead:
    """A row of zeros belongs to a class that training has not met yet."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight.requires_grad_()

    def grow(self, classes: int) -> None:
        if classes > len(self.weight):
            padding = (0, 0, 0, classes - len(self.weight))
            self.weight = functional.pad(self.weight.detach(), padding).requires_grad_()

    @torch.no_grad()
    def imprint(self, samples: Embedded) -> None:
        """Point each unmet class's row at its samples."""
        sums = samples.class_sums(len(self.weight))
        self.weight += ROW_LENGTH * functional.normalize(sums) * ~self.has_met()[:, None]

    def logits(self, embeddings: Tensor, weight: Tensor) -> Tensor:
        cosines = embeddings @ functional.normalize(weight).T
        return (SCALE * cosines).masked_fill(~self.has_met(), ABSENT_LOGIT)

    def has_met(self) -> Tensor:
        return self.weight.detach().any(1)
