"""The default learner on a shuffled stream, a class a lesson, and five images a class."""

import splits
from harness import Bench

from edge_cl import Learner

SECONDS = {"grocery": 150, "meter-digits": 35}
FEW = 5


def measure(case: str, bench: Bench) -> list[dict]:
    train, rows = splits.by_class(bench.data / case / "train"), []
    lessons = {
        "Shuffled": [train],
        "A class a lesson": [{label: images} for label, images in train.items()],
        "Five images a class": [splits.sample(train, FEW, seed=0)],
    }
    for order, each in lessons.items():
        learner = Learner(bench.folder())
        for lesson in each:
            learner.learn(*splits.flat(lesson))
        scored = learner.evaluate(bench.data / case / "test")
        marks = {"accuracy": scored.accuracy, "calibration_error": scored.calibration_error}
        rows.append({"order": order, **marks})
    return rows
