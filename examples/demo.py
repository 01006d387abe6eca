"""Teach classes one after another, and watch the early ones hold.

Usage: demo.py [FOLDER], where FOLDER has a sub-folder of photos for each class, or holds
train/ and test/ folders of that kind. Without it, the demo uses the real handwritten digits that
scikit-learn ships (Alpaydin and Kaynak, UCI Machine Learning Repository).
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from edge_cl import EdgeCLError, Learner
from edge_cl.sources.gather import gather_labelled

MOST_LESSONS = 10


def digits() -> tuple[dict, dict]:
    scans = load_digits()
    images = (255 - scans.images * 255 / 16).astype(np.uint8)
    return hold_out({f"digit {n}": list(images[scans.target == n][:100]) for n in range(10)})


def photos(folder: Path) -> tuple[dict, dict]:
    if (folder / "train").is_dir() and (folder / "test").is_dir():
        return by_class(folder / "train"), by_class(folder / "test")
    return hold_out(by_class(folder))


def by_class(folder: Path) -> dict:
    classes = {}
    for item in gather_labelled(folder):
        if item.label:
            classes.setdefault(item.label, []).append(item.path)
    return classes


def hold_out(classes: dict) -> tuple[dict, dict]:
    """Keep the last quarter of each class for testing."""
    if min(map(len, classes.values())) < 2:
        raise EdgeCLError("The demo needs two photos of each class: one to learn, one to test.")
    cuts = {label: len(images) * 3 // 4 for label, images in classes.items()}
    return (
        {label: images[: cuts[label]] for label, images in classes.items()},
        {label: images[cuts[label] :] for label, images in classes.items()},
    )


def stream(classes: dict, labels: list[str]) -> tuple[list, list[str]]:
    pairs = [(image, label) for label in labels for image in classes.get(label, ())]
    return [image for image, _ in pairs], [label for _, label in pairs]


def teach(learner: Learner, train: dict, test: dict) -> None:
    labels = list(train)
    step = -(-len(labels) // MOST_LESSONS)
    first = labels[: max(2, step)]
    print("Each image is taught once. Accuracy is on images that were never taught.\n")
    heading = f"First {len(first)} classes"
    print(f"{'Lesson':<28}{'Images':>7}{'Seconds':>9}{heading:>18}{'All so far':>12}")
    taught = 0
    for end in range(len(first), len(labels) + step, step):
        lesson, taught = labels[taught:end], end
        report = learner.learn(*stream(train, lesson))
        result = learner.evaluate(*stream(test, labels[:end]))
        early = np.mean([result.per_class[label] for label in first if label in result.per_class])
        taught_now = f"{', '.join(lesson)[:27]:<28}{report.learned:>7}{report.seconds:>9.1f}"
        print(
            f"{taught_now}{early:>18.1%}{result.accuracy:>12.1%}",
            flush=True,
        )


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edge_cl").setLevel(logging.INFO)
    own = Path(sys.argv[1]).expanduser() if len(sys.argv) > 1 else None
    try:
        with tempfile.TemporaryDirectory() as model:
            learner = Learner(model, image_size=None if own else 128, progress=True)
            teach(learner, *(photos(own) if own else digits()))
    except EdgeCLError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
