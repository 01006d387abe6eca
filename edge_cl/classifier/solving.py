"""Solve the statistics into a calibrated read-out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edge_cl.classifier import calibration, thresholds
from edge_cl.classifier.blend import Blend
from edge_cl.classifier.cross_validation import OutOfFold
from edge_cl.classifier.discriminant import Discriminant, Linear
from edge_cl.classifier.readout import Columns, Readout, absent
from edge_cl.classifier.readouts import AnyReadout
from edge_cl.classifier.statistics import Statistics
from edge_cl.classifier.thresholds import Familiar
from edge_cl.classifier.validation import Validated, scored_without, validate
from edge_cl.samples import Samples, even_batches, take
from edge_cl.settings import USUAL_REJECT_RATE

# A sub-prototype gets a column once it stands out both from chance and on the scale of the classes.
LEAST_SURPRISE, LEAST_GAIN = 1.5, 0.1
FEWEST_TO_CALIBRATE = 32
SUB_PROTOTYPES_AT_ONCE = 64
# Training pulls a few images close together, so the top cannot tell how noisy their mean is. It
# takes this much of the frozen branch's small-sample correction.
BORROWED_CORRECTION = 0.75


class Embedded(NamedTuple):
    """What the top makes of the buffer and of the holdout."""

    buffer: Samples  # embedding, label
    holdout: Samples  # embedding, label, features
    reader: Callable[[Statistics], Discriminant] = Discriminant
    decides_alone: bool = False  # Where the frozen features are not pretrained.


class Branch(NamedTuple):
    weight: float
    discriminant: Discriminant | Blend
    statistics: Statistics


class Marks(NamedTuple):
    """On the holdout, by a read-out that was fitted without it."""

    accuracy: float
    losses: np.ndarray
    gain: float = 0.0  # In accuracy over the frozen features alone, less its standard error.


@dataclass
class Solution:
    readout: AnyReadout
    branches: Sequence[Branch] = ()
    marks: Marks | None = None
    boost: np.ndarray = field(default_factory=absent)  # In each class's bias.
    familiar: Familiar = field(default_factory=Familiar)
    accuracy: np.ndarray = field(default_factory=absent)  # Estimated, by class; NaN if unknown.
    borrowed: float = 0.0  # The weight of the frozen correction in the top's scores.

    @property
    def images(self) -> int:
        return int(self.branches[0].statistics.counts.sum()) if self.branches else 0

    def lighten(self) -> None:
        """Halve its memory, where it is kept only for `moved_column`."""
        for _, discriminant, _ in self.branches:
            if isinstance(discriminant, Blend):
                discriminant.halve()

    def moved_column(self, inputs: np.ndarray, class_id: int) -> Columns:
        """Add an image to its class's means, and return that class's part of the read-out.

        The covariances stay, so this takes milliseconds where a solve takes hundreds.
        """
        assert isinstance(self.readout, Readout)
        ids, parts, start = np.array([class_id]), [], 0
        for weight, discriminant, statistics in self.branches:
            end = start + statistics.means.shape[1]
            statistics.add(inputs[:, start:end], ids)
            weights, bias = discriminant.of(statistics.means[ids])
            bias += discriminant.small_sample_correction(statistics.counts[ids])
            parts.append(Linear(weights, bias).times(weight))
            if end == self.readout.compared.stop:
                prototype = self.familiar.prototypes(statistics, statistics.means[ids], ids)
            start = end
        weights, bias = side_by_side(parts)
        boost = self.boost[class_id] if class_id < len(self.boost) else 0
        _, frozen, statistics = self.branches[0]
        counts = statistics.counts[ids]
        bias += np.float32(self.borrowed) * frozen.small_sample_correction(counts)
        # The subspace is not renewed, so it holds little of the noise in a new mean.
        most = self.familiar.least_correction + self.familiar.limit / (2 * counts)
        correction = np.minimum(frozen.small_sample_correction(counts), most)
        centre = self.familiar.centres(statistics.means[ids], ids, correction)
        return Columns(weights, bias + boost, prototype, *centre)


def solve(
    statistics: Statistics,
    sample: Samples,
    extra: Samples,
    embedded: Embedded | None,
    reject_rate: float = USUAL_REJECT_RATE,
) -> Solution:
    """`sample` has some of the images in `statistics`, and `extra` the sub-prototypes."""
    validated = validate(statistics, sample)
    frozen, marks = validated.blend, None
    branches = [Branch(validated.inverse_temperature, frozen, statistics)]
    if embedded:
        branches, marks = _with_top(validated, statistics, embedded)
    linear = side_by_side([part.discriminant.linear.times(part.weight) for part in branches])
    boost = validated.boost * branches[0].weight
    leading = int(bool(embedded and embedded.decides_alone))
    borrowed = BORROWED_CORRECTION * branches[1].weight if embedded and not leading else 0.0
    linear.bias[:] += boost + borrowed * validated.whole.correction
    leader, classes = branches[leading].statistics, np.arange(len(linear.bias))
    means, sizes = leader.means, leader.counts
    if leading:
        accuracy, familiar = absent(), Familiar()  # The frozen features say nothing of either.
    else:
        accuracy = validated.accuracy(marks.gain if marks else 0)
        familiar = thresholds.fit(statistics, sample, validated, reject_rate)
    if extra and not leading:
        extra, changes = _distinct(extra, branches[0])
        # The top has too few slots to know a sub-prototype, so it is taken to agree.
        gains, further = changes.times(sum(part.weight for part in branches)), extra["label"]
        columns = linear.weights[:, further]
        columns[: len(gains.weights)] += gains.weights
        linear = Linear(
            np.hstack([linear.weights, columns]),
            np.append(linear.bias, linear.bias[further] + gains.bias),
        )
        classes, means = np.append(classes, further), np.vstack([means, extra["mean"]])
        sizes = sizes[classes]
    end = sum(part.statistics.means.shape[1] for part in branches[: leading + 1])
    known, first = familiar.prototypes(leader, means, classes), np.array(end - leader.tail)
    centres = familiar.centres(means, classes, frozen.small_sample_correction(sizes))
    readout = Readout(*linear, classes, known, first, *familiar.place, *centres)
    branches = [part._replace(statistics=part.statistics.means_only()) for part in branches]
    return Solution(readout, branches, marks, boost, familiar, accuracy, borrowed)


def side_by_side(parts: Sequence[Linear]) -> Linear:
    return Linear(
        np.concatenate([part.weights for part in parts]),
        np.stack([part.bias for part in parts]).sum(0),
    )


def _with_top(
    validated: Validated, frozen: Statistics, embedded: Embedded
) -> tuple[list[Branch], Marks | None]:
    buffer, holdout = embedded.buffer, embedded.holdout
    statistics = Statistics.of(buffer["embedding"], buffer["label"])
    labels = holdout.get("label", np.empty(0, int))
    by_frozen = by_top = np.zeros((0, len(statistics.means)), np.float32)
    if len(labels):
        held_out, one_fold = holdout["embedding"].astype(np.float32), np.zeros_like(labels)
        features = holdout["features"]
        by_frozen = scored_without(validated.blend, frozen, features, labels, one_fold).scores
        by_top = embedded.reader(statistics).linear.scores(held_out)
        statistics.add(held_out, labels)
    share, inverse_temperature = 1.0, validated.inverse_temperature
    if not embedded.decides_alone:
        slots = len(buffer["label"])
        share = calibration.top_share(by_frozen, by_top, labels, slots, validated.grid_share)
    elif len(labels) >= FEWEST_TO_CALIBRATE:
        inverse_temperature = calibration.inverse_temperature(
            OutOfFold(by_top, labels, np.arange(len(labels)))
        )
    branches = [
        Branch(inverse_temperature * (1 - share), validated.blend, frozen),
        Branch(inverse_temperature * share, embedded.reader(statistics), statistics),
    ]
    return branches, _marks(by_frozen + np.float32(share) * (by_top - by_frozen), by_frozen, labels)


def _distinct(extra: Samples, frozen: Branch) -> tuple[Samples, Linear]:
    """The sub-prototypes that lie far from their class's mean, and how each changes its score."""
    _, discriminant, statistics = frozen
    correction, counts = discriminant.small_sample_correction, statistics.counts

    def changes_by(some: Samples) -> Linear:
        own, usual = discriminant.of(some["mean"].astype(np.float32)), discriminant.linear
        own.weights[:] -= usual.weights[:, some["label"]]
        own.bias[:] -= usual.bias[some["label"]]
        return own

    def gains_of(some: Samples) -> np.ndarray:
        weights, bias = changes_by(some)
        return np.einsum("lf,fl->l", some["mean"].astype(np.float32), weights) + bias

    labels, batches = extra["label"], even_batches(extra, SUB_PROTOTYPES_AT_ONCE)
    gains = np.concatenate([gains_of(batch) for batch in batches]) + correction(counts[labels])
    by_chance = 1 / extra["size"] - 1 / counts[labels]
    surprise = gains / np.maximum(by_chance, 0.25 / extra["size"])
    typical = np.quantile(surprise, 0.5, method="lower")
    kept = take(extra, (gains > LEAST_GAIN) & (surprise > LEAST_SURPRISE * typical))
    changes = changes_by(kept)
    changes.bias[:] += correction(kept["size"])
    return kept, changes


def _marks(scores: np.ndarray, frozen: np.ndarray, labels: np.ndarray) -> Marks | None:
    if not len(labels):
        return None
    logits = calibration.log_softmax(calibration.USUAL_INVERSE_TEMPERATURE * scores)
    is_right = logits.argmax(1) == labels
    gains = is_right.astype(float) - (frozen.argmax(1) == labels)
    gain = max(gains.mean() - gains.std() / len(gains) ** 0.5, 0)
    return Marks(float(is_right.mean()), -logits[np.arange(len(labels)), labels], float(gain))
