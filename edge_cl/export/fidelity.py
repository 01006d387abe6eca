"""How closely an exported graph follows the learner."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

CONTENDERS = 5
LEAST_AGREEMENT = 0.95
LEAST_CLASS_AGREEMENT, LEAST_CLASS_IMAGES = 0.5, 5


def logit_noise(probabilities: np.ndarray, reference: np.ndarray) -> float:
    """The variance of the error in the logits of each image's likeliest classes.

    Unlike agreement, it also shows damage on easy images, such as those that the model was taught.
    """
    contenders = np.argsort(-reference, axis=1)[:, :CONTENDERS]
    if contenders.shape[1] == 1:
        return 0.0
    ours, theirs = (
        np.log(np.take_along_axis(p, contenders, 1) + 1e-30) for p in (probabilities, reference)
    )
    return float(np.nan_to_num((ours - theirs).var(1, ddof=1).mean(), nan=np.inf))


@dataclass(frozen=True)
class Fidelity:
    agreement: float
    noise: float
    fallen_class: str | None

    @classmethod
    def of(
        cls, probabilities: np.ndarray, reference: np.ndarray, labels: Sequence[str]
    ) -> "Fidelity":
        expected = reference.argmax(1)
        agrees = probabilities.argmax(1) == expected
        images, agreeing = np.bincount(expected), np.bincount(expected, agrees)
        fallen = np.flatnonzero(
            (images >= LEAST_CLASS_IMAGES) & (agreeing < LEAST_CLASS_AGREEMENT * images)
        )
        return cls(
            float(agrees.mean()),
            logit_noise(probabilities, reference),
            labels[fallen[0]] if len(fallen) else None,
        )

    def fault(self, most_noise: float, *, real_images: bool) -> str | None:
        """Drawn images belong to no class and are all near ties, so only their noise counts."""
        if real_images and self.agreement < LEAST_AGREEMENT:
            return f"it agrees with the learner on only {self.agreement:.1%} of the images"
        if real_images and self.fallen_class:
            return f"it loses the class {self.fallen_class!r}"
        if self.noise > most_noise:
            return f"its logits differ from the learner's by {self.noise**0.5:.2f}"
        return None
