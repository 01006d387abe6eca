"""Accuracy, speed and memory of whole `learn` commands, beside three peers."""

import shutil
import sys
from pathlib import Path
from statistics import mean

import numpy as np
import splits
from harness import HERE, Bench, edge_cl
from harness import measure as run

from edge_cl import Learner

OPTIONS = {
    "default": [],
    "frozen": ["--method", "frozen", "--memory", "200MB"],
    "frozen-unbounded": ["--method", "frozen"],
    "rate-650": ["--rate", "650"],
    "dinov2": ["--backbone", "dinov2-s"],
}
PEERS = {
    "avalanche": "Avalanche `StreamingLDA`",
    "fine-tuning": "Offline fine-tuning",
    "frigate": "Frigate's recipe",
}
# The size, the epochs, the rate, the least side of a crop, and whether a mirror keeps the class.
FINE_TUNING = {
    "grocery": (224, 5, 1e-3, 0.55, 1),
    "meter-digits": (128, 8, 1e-3, 0.8, 0),
    "traffic-signs": (128, 4, 1e-3, 0.8, 0),
    "parking": (128, 3, 1e-3, 0.8, 1),
    "sign-digits": (128, 6, 1e-3, 0.8, 0),
    "cifar100": (128, 1, 1e-3, 0.8, 1),
}
# Seconds for one seed of default and frozen, and for fine-tuning and Frigate's recipe.
USUAL = {
    "grocery": (30, 12, 150, 40),
    "meter-digits": (12, 4, 35, 15),
    "traffic-signs": (28, 7, 55, 35),
    "parking": (15, 7, 45, 35),
    "sign-digits": (16, 5, 40, 20),
    "cifar100": (230, 60, 220, 170),
}
LEARNERS = ("default", "frozen", "fine-tuning", "frigate")
# Data, learner, and the seconds of one run.
RUNS = [
    (data, learner, seconds)
    for data in splits.SETS
    for learner, seconds in zip(LEARNERS, USUAL[data], strict=True)
]
RUNS[4:4] = [
    ("grocery", "avalanche", 105),
    ("grocery", "frozen-unbounded", 14),
    ("grocery", "rate-650", 10),
    ("grocery", "dinov2", 250),
]
CASES = {
    f"{data}-{learner}": (data, learner, 3 if learner in LEARNERS[:2] and seconds < 50 else 1)
    for data, learner, seconds in RUNS
}
SECONDS = {case: CASES[case][2] * seconds for case, (*_, seconds) in zip(CASES, RUNS, strict=True)}


def learn_and_evaluate(model: Path, data: Path, options: list) -> dict:
    shutil.rmtree(model, ignore_errors=True)
    learnt = edge_cl("learn", model, data / "train", "--order", "given", *options)
    scored = edge_cl("evaluate", model, data / "test").json
    status = Learner(model).status()
    estimates = {label: share for label, share in status.accuracy.items() if share is not None}
    return {
        "images": learnt.json["learned"],
        "accuracy": scored["accuracy"],
        "estimate": np.average(
            list(estimates.values()), weights=[status.classes[label] for label in estimates]
        ),
        "calibration_error": scored["calibration_error"],
        "images_per_second": learnt.json["learned"] / learnt.seconds,
        "peak_mb": learnt.peak_mb,
    }


def run_peer(name: str, data: Path, bench: Bench) -> dict:
    if name == "avalanche":
        done = bench.run_peer("avalanche_slda.py", data)
    elif name == "frigate":
        size = 128 if data.name == "cifar100" else 224  # 224 px would take three times as long.
        done = run(sys.executable, HERE / "peer/frigate_recipe.py", data, size)
    else:
        done = run(sys.executable, HERE / "peer/fine_tuning.py", data, *FINE_TUNING[data.name])
    figures = {key: done.json[key] for key in ("images", "accuracy", "images_per_second")}
    return {"learner": PEERS[name], **figures, "peak_mb": done.peak_mb}


def measure(case: str, bench: Bench) -> list[dict]:
    name, learner, seeds = CASES[case]
    data, row = bench.data / name, {"data": name, "runs": seeds}
    if learner in PEERS:
        return [row | run_peer(learner, data, bench)]
    options = OPTIONS[learner]
    bench.convert_backbone(data / "train", *options)
    # Seed 0 comes last, so that its model is the one left for the other studies.
    runs = [
        learn_and_evaluate(bench.work / case, data, [*options, "--seed", seed])
        for seed in reversed(range(seeds))
    ]
    row["learner"] = f"`{' '.join(['edge-cl learn', *options])}`"
    row |= {key: mean(run[key] for run in runs) for key in runs[0]}
    return [row | {"accuracy_by_seed": [round(run["accuracy"], 4) for run in reversed(runs)]}]
