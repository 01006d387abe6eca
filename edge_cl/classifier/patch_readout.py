"""The solved patch bank: from an image's patches to a label, a familiarity and a heat map."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_cl.classifier.calibration import log_softmax
from edge_cl.classifier.patches import Patches
from edge_cl.samples import Samples

WORST_PATCHES = 3  # An image is as strange as their mean.
# A patch repeats a taught defect's within this share of the way to the nearest good one.
CONDEMNING = 0.35
FOCUS = 10  # The power of its heat by which a patch counts in naming a defect.
HOTTEST_MATCH = 2  # The heat of a patch that repeats a taught defect.
INVERSE_TEMPERATURE, LEAST_LOGIT = 20, -12
FAR = 1e4  # Added to a distance, it rules a class out.
BOX_SHARE = 0.8  # Of the highest heat, for a patch to be in the box.


@dataclass
class PatchReadout:
    """A class is a product, whose patches are good ones, or a defect. Each has at least one."""

    patches: np.ndarray  # In the order of their classes.
    sizes: np.ndarray  # How many each class has.
    metrics: np.ndarray  # (classes, channels)
    gains: np.ndarray  # For a defect's patch, 1 / its distance to the nearest good one; else 1.
    limits: np.ndarray  # The score at which a product's image is unknown; 0 marks a defect.

    def __post_init__(self) -> None:
        self.patches = self.patches.astype(np.float32, copy=False)

    def columns(self) -> list[np.ndarray]:
        return [self.patches.astype(np.half), self.sizes, self.metrics, self.gains, self.limits]

    def reads_top(self, features: int) -> bool:
        return False

    @property
    def is_defect(self) -> np.ndarray:
        return self.limits == 0

    @property
    def unit(self) -> float:
        """A distance on the scale of the products' limits."""
        return float(self.limits.max()) or 1.0

    @cached_property
    def by_class(self) -> list[tuple[Patches, np.ndarray]]:
        """With their gains."""
        rows, gains = (np.split(a, np.cumsum(self.sizes)[:-1]) for a in (self.patches, self.gains))
        return list(zip(map(Patches, rows, self.metrics), gains, strict=True))

    def answer(self, inputs: np.ndarray) -> Samples:
        """A row of `inputs` has an image's features, then its patches. Heat above 1 is a defect."""
        images = inputs.reshape(len(inputs), -1, self.patches.shape[1])[:, 1:]
        # (images, patches, classes), and (images, patches)
        nearest, to_defects = map(np.stack, zip(*map(self._nearest, images), strict=True))
        is_defect = self.is_defect
        # The product is the one whose patches are nearest on the whole.
        remoteness = nearest.mean(1) / self.unit + FAR * is_defect
        remoteness -= remoteness.min(1, keepdims=True)
        shares = nearest / np.where(is_defect, 1 / FAR, self.limits)
        strangeness = (shares + FAR * (remoteness > 0)[:, None]).min(2)
        likeness = CONDEMNING / to_defects.clip(CONDEMNING / HOTTEST_MATCH)
        score = np.maximum(np.sort(strangeness)[:, -WORST_PATCHES:].mean(1), likeness.max(1))
        heat = np.maximum(strangeness, likeness)
        # An unknown image is named after the defect that its hot patches are nearest to, if they
        # are nearer to it than to the good patches.
        focus = ((heat / heat.max(1, keepdims=True)) ** FOCUS)[..., None]
        gaps = (focus * nearest).mean(1) / focus.mean(1) / self.unit
        to_good, least = (
            (gaps + FAR * others).min(1, keepdims=True) for others in (is_defect, ~is_defect)
        )
        lead = np.minimum(to_good - least, score[:, None] - 1)
        logits = np.where(is_defect, lead + least - gaps, -remoteness) * INVERSE_TEMPERATURE
        return {
            "probabilities": np.exp(log_softmax(logits.clip(LEAST_LOGIT))),
            "familiarity": 2 / (1 + score),
            "heat": heat,
        }

    def _nearest(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each patch's distance to each class, and to any defect's patch, times its gain."""
        nearest, to_defects = [], [np.full(len(image), FAR)]
        for (patches, gains), is_defect in zip(self.by_class, self.is_defect, strict=True):
            distances = patches.distances(image)
            nearest.append(distances.min(1))
            if is_defect:
                to_defects.append((distances * gains).min(1))
        return np.stack(nearest, 1).clip(0), np.min(to_defects, 0)
