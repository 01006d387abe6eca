"""Uniform, ASER and MIR retrieval in `adapt` with few slots, on validation images."""

import time

import numpy as np
import splits
from harness import Bench
from scipy import stats

from edge_cl import Learner

SECONDS = dict.fromkeys(("grocery", "meter-digits", "traffic-signs", "parking"), 70)
SIDE, SLOTS, SEEDS, TAUGHT, ASKED = 128, 200, 3, 700, 500
# Uniform replays three more images a step, for the time that the others spend scoring.
REPLAYED = {"uniform": 35, "aser": 32, "mir": 32}


def measure(case: str, bench: Bench) -> list[dict]:
    accuracies, seconds = np.zeros((2, len(REPLAYED), SEEDS))
    for seed in range(SEEDS):
        train, validation = splits.validation_pair(bench.data / case, TAUGHT, ASKED, fold=seed)
        order = np.random.default_rng(seed).permutation(list(train)).tolist()
        shared = {"image_size": SIDE, "buffer": SLOTS, "seed": seed}
        for index, (retrieval, replayed) in enumerate(REPLAYED.items()):
            learner = Learner(bench.folder(), retrieval=retrieval, replay=replayed, **shared)
            started = time.process_time()
            learner.learn(*splits.flat(splits.only(train, order)), order="given")
            seconds[index, seed] = time.process_time() - started
            accuracies[index, seed] = learner.evaluate(*splits.flat(validation)).accuracy
    rows = []
    for retrieval, own, spent in zip(REPLAYED, accuracies, seconds, strict=True):
        row = {"retrieval": retrieval, "accuracy": own.mean()}
        if retrieval != "uniform":
            points = 100 * (own - accuracies[0])
            row["points_over_uniform"] = points.mean()
            row["interval"] = stats.t.ppf(0.975, SEEDS - 1) * stats.sem(points)
        rows.append(row | {"cpu_seconds": np.median(spent)})
    return rows
