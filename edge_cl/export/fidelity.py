"""Compare the answers of an exported graph with the learner's."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

TOP_CLASSES = 5
LEAST_AGREEMENT = 0.95
LEAST_CLASS_AGREEMENT, LEAST_CLASS_IMAGES = 0.5, 5
TIE = 0.95  # A class with this share of the best one's probability is as good an answer.
# Makes an error of 0.03 in familiarity count like one of 0.19 in the logits.
FAMILIARITY_WEIGHT = 40


class Answers(NamedTuple):
    """The graph's outputs, in its order, with a row for each image."""

    probabilities: np.ndarray
    unknown: np.ndarray
    familiarity: np.ndarray

    @classmethod
    def joined(cls, batches: Iterable[Sequence[np.ndarray]]) -> "Answers":
        outputs = list(zip(*batches, strict=True))[: len(cls._fields)]  # An inspection has more.
        return cls(*map(np.concatenate, outputs))

    def take(self, rows: slice) -> "Answers":
        return Answers(*(output[rows] for output in self))


def noise(answers: Answers, reference: Answers) -> float:
    """The squared error in the logits or in familiarity, whichever is worse.

    Where the logits are flat, only familiarity shows damage.
    """
    return max(_logit_noise(answers, reference), _familiarity_noise(answers, reference))


def _logit_noise(answers: Answers, reference: Answers) -> float:
    """The variance of the error in the logits of each image's likeliest classes.

    Unlike agreement, it also shows damage on easy images, such as those that the model was taught.
    """
    likeliest = np.argsort(-reference.probabilities, axis=1)[:, :TOP_CLASSES]
    ours, theirs = (
        np.log(np.take_along_axis(p, likeliest, 1) + 1e-30)
        for p in (answers.probabilities, reference.probabilities)
    )
    errors = ours - theirs
    variances = errors.var(1, ddof=1) if likeliest.shape[1] > 1 else np.square(errors)
    return float(np.nan_to_num(variances.mean(), nan=np.inf))


def _familiarity_noise(answers: Answers, reference: Answers) -> float:
    # Near 1 this is the plain error. The roots also show it in drawn images, which score near 0.
    ours, theirs = (np.sqrt(each.familiarity.clip(0)) for each in (answers, reference))
    errors = 2 * (ours - theirs) / np.maximum(theirs, 1)
    return float(np.nan_to_num(FAMILIARITY_WEIGHT * np.square(errors).mean(), nan=np.inf))


def agreement(answers: Answers, reference: Answers) -> float:
    """The fraction of images that get the same label from both."""
    return float((answers.probabilities.argmax(1) == reference.probabilities.argmax(1)).mean())


def label_fault(answers: Answers, reference: Answers, labels: Sequence[str]) -> str | None:
    """Say so if too many labels differ, overall or in one class. Near ties may fall either way."""
    chosen, expected = answers.probabilities.argmax(1), reference.probabilities.argmax(1)
    of_chosen = reference.probabilities[np.arange(len(chosen)), chosen]
    passes = of_chosen >= TIE * reference.probabilities.max(1)
    if passes.mean() < LEAST_AGREEMENT:
        share = agreement(answers, reference)
        return f"it agrees with the learner on only {share:.1%} of the images"
    images, passing = np.bincount(expected), np.bincount(expected, passes)
    lost = (images >= LEAST_CLASS_IMAGES) & (passing < LEAST_CLASS_AGREEMENT * images)
    return f"it loses the class {labels[int(lost.argmax())]!r}" if lost.any() else None


def output_fault(answers: Answers, reference: Answers, most_noise: float) -> str | None:
    """Name the first output that is too far from the reference, if there is one."""
    if (variance := _logit_noise(answers, reference)) > most_noise:
        return f"its logits differ from the learner's by {variance**0.5:.2f}"
    if (weighted := _familiarity_noise(answers, reference)) > most_noise:
        error = (weighted / FAMILIARITY_WEIGHT) ** 0.5
        return f"its familiarity differs from the learner's by {error:.2f}"
    # Images at the threshold may fall either way, so it is held to the graph's own familiarity.
    if not np.array_equal(answers.unknown, answers.familiarity < 1):
        return "its output `unknown` does not follow from its familiarity"
    return None
