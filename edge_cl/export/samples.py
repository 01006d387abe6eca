"""The images that an export is tuned on, and the separate ones that it is checked on."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw

from edge_cl.backbones.pipeline import process
from edge_cl.backbones.runtime import Session
from edge_cl.errors import EdgeCLError
from edge_cl.predictor import Predictor
from edge_cl.sources.item import Item, Skipped, nothing_usable

MOST_TUNING, MOST_CHECKING = 256, 1000
DRAWN_IMAGES, DRAWN_SHAPES = 96, 400


@dataclass
class Samples:
    """Holds paths and the learner's answers; pixels are decoded again for each pass."""

    items: list[Item]
    reference: np.ndarray
    size: int
    skipped: list[Skipped] = field(default_factory=list)

    def pixels(self) -> Iterator[np.ndarray]:
        return self._each(lambda image: image)

    def answers_of(self, session: Session) -> np.ndarray:
        return np.concatenate(list(self._each(lambda image: session.run(image)[0])))

    def _each(self, run: Callable[[np.ndarray], np.ndarray]) -> Iterator[np.ndarray]:
        # A NaN must reach the check as a wrong answer, where the pipeline would skip it.
        for outcome in process(
            self.items, self.size, lambda image: {"out": np.nan_to_num(run(image))}, "cpu"
        ):
            if outcome.rows is None:
                raise EdgeCLError(
                    f"{outcome.item.path} changed during the export: {outcome.problem}"
                )
            yield outcome.rows["out"]


def split(items: list[Item], learner: Predictor) -> tuple[Samples, Samples]:
    """Return (tuning, checking): a random choice of distinct, readable images."""
    shuffled = [items[index] for index in np.random.default_rng(0).permutation(len(items))]
    distinct: dict[int, tuple[Item, np.ndarray]] = {}
    skipped = []
    size = learner.image_size
    with closing(
        process(shuffled, size, lambda image: {"out": learner.probabilities(image)}, "cpu")
    ) as outcomes:
        for outcome in outcomes:
            if outcome.rows is None:
                skipped.append(Skipped(outcome.item.path, str(outcome.problem)))
            else:
                distinct[outcome.sample_id] = outcome.item, outcome.rows["out"][0]
            if len(distinct) == MOST_TUNING + MOST_CHECKING:
                break
    if not distinct:
        raise nothing_usable(skipped)
    if len(distinct) == 1:
        raise EdgeCLError(
            "Calibration needs different images to tune on and to check on, and there is only "
            "one. Give a hundred or so, or leave --calibrate out."
        )
    kept = [item for item, _ in distinct.values()]
    reference = np.stack([answer for _, answer in distinct.values()])
    cut = min(MOST_TUNING, len(kept) // 2)
    return Samples(kept[:cut], reference[:cut], size, skipped), Samples(
        kept[cut:], reference[cut:], size
    )


def drawn(size: int) -> list[Item]:
    """Synthetic "dead leaves": overlapping shapes, whose statistics are like those of photos."""
    rng = np.random.default_rng(0)
    items = []
    for index in range(DRAWN_IMAGES):
        palette = (rng.uniform(20, 235, (6, 1)) + rng.normal(0, 35, (6, 3))).clip(0, 255)
        canvas = Image.new("RGB", (2 * size, 2 * size), "grey")
        pen = ImageDraw.Draw(canvas)
        for order in range(1, DRAWN_SHAPES + 1):
            centre = rng.uniform(0, 2 * size, 2)
            radii = size * rng.uniform(0.3, 1.2, 2) / order**0.6
            colour = (rng.choice(palette) + rng.normal(0, 15)).clip(0, 255).astype(int).tolist()
            shape = pen.ellipse if order % 3 else pen.rectangle
            shape([*(centre - radii), *(centre + radii)], tuple(colour))
        items.append(Item(f"<drawn image {index}>", picture=canvas.reduce(2)))
    return items
