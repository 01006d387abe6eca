"""Fit the read-out's few free numbers to scores of images that were left out."""

import numpy as np

from edge_cl.classifier.cross_validation import OutOfFold

USUAL_INVERSE_TEMPERATURE, LOG_SPREAD = 6.5, 0.25
INVERSE_TEMPERATURES = USUAL_INVERSE_TEMPERATURE * np.exp(np.arange(-60, 7) / 10)
# The prior odds that the images decide nothing, and that they decide less than is usual.
USELESS, WEAK = 0.2, 0.03
LABEL_NOISE = 0.01
CORRECTION_BOOSTS = np.linspace(0, 1, 9)
GRID_SHARES = np.linspace(0, 1, 11)
GRID_PRIOR = np.array([6, *[1] * 10])  # In a hand-held photo, position says nothing.
SHARE_TEMPERATURES = USUAL_INVERSE_TEMPERATURE * 1.5 ** np.arange(-1, 4)
LEAST_GRID_SHARE = 0.05  # A smaller one is not worth solving for.
# With no grid, and with the grid alone. The top pools away the positions that then decide.
USUAL_TOP_SHARES, TOP_SHARE_SPREAD = (0.85, 0.25), 0.15
HALF_TRAINED_IMAGES = 300  # A top that has barely trained only repeats the backbone's last map.
TOP_SHARES = np.linspace(0, 0.9, 19)
# Only near misses count toward the share. Margins on the taught scenes say little about new ones.
STRICT_INVERSE_TEMPERATURE, FORGIVEN = 20, 0.1


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def inverse_temperature(tested: OutOfFold) -> float:
    """The posterior median of the factor under which the confidence foretells a right answer.

    It is near 0 where the answers are at chance, and the usual one where nothing was tested.
    """
    scores, _, folds = tested
    is_right, behind = tested.is_right, scores - scores.max(1, keepdims=True)
    evidence = np.bincount(folds)[folds] ** -0.5  # The images of one scene err together.

    def log_likelihood(factor: float) -> float:
        confidence = 1 / np.exp(np.float32(factor) * behind).sum(1)
        return float(
            evidence @ np.log(np.where(is_right, confidence, 1 - confidence) + LABEL_NOISE)
        )

    fits = np.array([log_likelihood(factor) for factor in INVERSE_TEMPERATURES])
    mass = np.cumsum(_temperature_prior() * np.exp(fits - fits.max()))
    return float(INVERSE_TEMPERATURES[np.searchsorted(mass, mass[-1] / 2)])


def grid_share(grid: OutOfFold, pooled: OutOfFold) -> float:
    """The grid's part in the frozen scores: its posterior mean, each at its best temperature."""
    rows, evidence = np.arange(len(grid.labels)), np.bincount(grid.folds)[grid.folds] ** -0.5

    def log_likelihood(share: float) -> float:
        mixed = pooled.scores + np.float32(share) * (grid.scores - pooled.scores)
        tried = (log_softmax(np.float32(factor) * mixed) for factor in SHARE_TEMPERATURES)
        return max(
            evidence @ np.log(np.exp(each[rows, grid.labels]) + LABEL_NOISE) for each in tried
        )

    fits = np.array([log_likelihood(share) for share in GRID_SHARES])
    share = float(np.average(GRID_SHARES, weights=GRID_PRIOR * np.exp(fits - fits.max())))
    return share if share >= LEAST_GRID_SHARE else 0.0


def correction_boost(tested: OutOfFold, correction: np.ndarray) -> np.ndarray:
    """More of the small-sample correction, as far as that loses no right answer.

    A rare class has been seen in few conditions, so it varies more than the covariance says.
    """
    scores, labels, chosen = tested.scores[tested.is_right], tested.labels[tested.is_right], 0.0
    for boost in CORRECTION_BOOSTS if len(labels) else ():
        if ((scores + boost * correction).argmax(1) != labels).any():
            break
        chosen = boost
    return np.float32(chosen) * (correction - correction.min())


def top_share(
    frozen: np.ndarray, top: np.ndarray, labels: np.ndarray, slots: int, grid: float = 0
) -> float:
    """The top's part in the scores, given both branches' scores of the holdout and the grid's."""
    usual = np.interp(grid, (0, 1), USUAL_TOP_SHARES)
    trust = slots / (slots + HALF_TRAINED_IMAGES)

    def cost(share: float) -> float:
        mixed = frozen + np.float32(trust * share) * (top - frozen)
        right = log_softmax(STRICT_INVERSE_TEMPERATURE * mixed)[np.arange(len(labels)), labels]
        fit = np.log(np.exp(right) + FORGIVEN).sum()
        return float(0.5 * ((share - usual) / TOP_SHARE_SPREAD) ** 2 - fit)

    return float(trust * min(TOP_SHARES, key=cost))


def _temperature_prior() -> np.ndarray:
    offsets = np.log(INVERSE_TEMPERATURES / USUAL_INVERSE_TEMPERATURE)
    usual, weak = np.exp(-0.5 * (offsets / LOG_SPREAD) ** 2), offsets < 0
    prior = (1 - USELESS - WEAK) * usual / usual.sum() + WEAK * weak / weak.sum()
    prior[0] += USELESS
    return prior
