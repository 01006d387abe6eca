"""Turn off each part of the default learner, on validation images of every set."""

import time
from contextlib import ExitStack
from unittest.mock import patch

import splits
from harness import Bench

from edge_cl import Learner

SECONDS = dict.fromkeys(splits.SETS, 90)
TAUGHT, ASKED = 800, 600
# What to overwrite inside edge_cl, and options.
WITHOUT = {
    "nothing": ({}, {}),
    "the grid": ({"classifier.calibration.grid_share": lambda *_: 0.0}, {}),
    "the head's vote": ({"model.methods.adapt.HEAD_SHARES": (0, 0)}, {}),
    "the small input": ({}, {"image_size": 224}),
    "the cut at stride 8": ({}, {"depth": 3}),
    "windows": ({"training.top.random_windows": lambda latents, *_: latents}, {}),
    "slower early layers": ({"training.top.EARLY_GAIN": 1}, {}),
    "the moving average": ({"training.top.AVERAGING": 1}, {}),
    "further steps": ({"budget.planner.MOST_REPLAY_STEPS": 1}, {}),
    "stopping when settled": ({"training.top.SETTLED_LOSS": 0}, {}),
    "waiting for the whole lesson": ({"model.schedule.Schedule._can_wait": False}, {}),
}
ONLY_READ_OUT = ("the grid", "the head's vote")
ONLY_SMALL_SOURCES = ("the small input", "the cut at stride 8", "slower early layers")


def measure(case: str, bench: Bench) -> list[dict]:
    taught, asked = splits.validation_pair(bench.data / case, TAUGHT, ASKED)
    whole, rows = bench.folder(), []
    for part, (changes, options) in WITHOUT.items():
        if part in ONLY_SMALL_SOURCES and Learner(whole).status().image_size == 224:
            continue
        with ExitStack() as stack:
            for name, value in changes.items():
                stack.enter_context(patch(f"edge_cl.{name}", value))
            folder = bench.copy(whole) if part in ONLY_READ_OUT else bench.folder()
            # A new reject rate has the same images solved again, and changes no label.
            options = options | ({"reject_rate": 0.01} if part in ONLY_READ_OUT else {})
            learner = Learner(folder if rows else whole, **options)
            started = time.process_time()
            learner.learn(*splits.flat(taught), order="given")
            seconds = time.process_time() - started
        accuracy = learner.evaluate(*splits.flat(asked)).accuracy
        row = {"without": part, "accuracy": accuracy}
        rows.append(row | ({} if part in ONLY_READ_OUT else {"cpu_seconds": seconds}))
    return rows
