"""The frozen features' discriminant: one for each block of them, each with a share of the score."""

from typing import NamedTuple

import numpy as np

from edge_cl.classifier.discriminant import Discriminant, Linear
from edge_cl.classifier.statistics import Statistics


class Part(NamedTuple):
    span: slice
    share: float
    discriminant: Discriminant


class Blend:
    """It stands in for a `Discriminant` of all the features."""

    def __init__(self, statistics: Statistics, shares: list[float]) -> None:
        """A block with no share is not solved."""
        self.parts = [
            Part(span, share, Discriminant(statistics.block(span)))
            for span, share in zip(statistics.spans, shares, strict=True)
            if share
        ]
        self.reshare(statistics, self.shares)

    @property
    def shares(self) -> list[float]:
        return [part.share for part in self.parts]

    def reshare(self, statistics: Statistics, shares: list[float]) -> None:
        """Give the parts other shares."""
        pairs = zip(self.parts, shares, strict=True)
        self.parts = [part._replace(share=share) for part, share in pairs if share]
        weights = np.zeros(statistics.means.shape[::-1], np.float32)
        self.linear = Linear(weights, np.zeros(len(statistics.means), np.float32))
        for span, share, discriminant in self.parts:
            weights[span], bias = discriminant.linear.times(share)
            self.linear.bias[:] += bias

    def of(self, means: np.ndarray) -> Linear:
        weights, bias = np.zeros(means.shape[::-1], np.float32), np.zeros(len(means), np.float32)
        for span, share, discriminant in self.parts:
            weights[span], offsets = discriminant.of(means[:, span]).times(share)
            bias += offsets
        return Linear(weights, bias)

    def small_sample_correction(self, images: np.ndarray) -> np.ndarray:
        each = [
            np.float32(share) * discriminant.small_sample_correction(images)
            for _, share, discriminant in self.parts
        ]
        return np.sum(each, 0)

    def halve(self) -> None:
        for part in self.parts:
            part.discriminant.factors.halve()
