"""Fit each branch's weight, and with them the confidence, on the holdout."""

from collections.abc import Sequence

import numpy as np

# The priors decide while the holdout is small or has no mistakes to learn from.
USUAL_SHARPNESS, SHARPNESS_LOG_SPREAD = 6.5, 0.25
USUAL_TOP_SHARE, TOP_SHARE_SPREAD = 0.4, 0.15
HALF_TRAINED_IMAGES = 300  # A top that has barely trained only repeats the backbone's last map.
SHARPNESSES = USUAL_SHARPNESS * np.exp(np.linspace(-1.5, 1.0, 26))
TOP_SHARES = np.linspace(0, 0.7, 15)


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def branch_weights(scores: Sequence[np.ndarray], labels: np.ndarray, images: int) -> list[float]:
    """`scores` holds the holdout's (samples, classes) scores from one branch or two."""
    trust = images / (images + HALF_TRAINED_IMAGES)

    def cost(share: float, sharpness: float) -> float:
        mixed = (
            np.float32(sharpness * (1 - share)) * scores[0]
            + np.float32(sharpness * share) * scores[-1]
        )
        log_probabilities = log_softmax(mixed)
        right = log_probabilities[np.arange(len(labels)), labels].sum()
        # One imagined mistake keeps a flawless holdout from meaning certainty.
        unseen_mistake = log_probabilities.mean() if len(labels) else 0
        sharpness_prior = (np.log(sharpness / USUAL_SHARPNESS) / SHARPNESS_LOG_SPREAD) ** 2
        share_prior = ((share / trust - USUAL_TOP_SHARE) / TOP_SHARE_SPREAD) ** 2
        return float(0.5 * (sharpness_prior + share_prior) - right - unseen_mistake)

    shares = trust * TOP_SHARES if len(scores) == 2 else [0.0]
    share, sharpness = 0.0, USUAL_SHARPNESS
    for _ in range(len(scores)):
        share = min(shares, key=lambda share: cost(share, sharpness))
        sharpness = min(SHARPNESSES, key=lambda sharpness: cost(share, sharpness))
    return [float(sharpness * (1 - share)), float(sharpness * share)][: len(scores)]
