"""Compare each --candidate on images cut from `train`, to choose a default. Only prints."""

import shlex
from statistics import mean

import splits
from harness import Bench, edge_cl

SECONDS = dict.fromkeys(splits.SETS, 120)  # For the usual two candidates.
CANDIDATES = ("--method adapt", "--method frozen")
TAUGHT, ASKED = 4000, 2000


def measure(case: str, bench: Bench) -> list[dict]:
    data = bench.data / case
    folds = [splits.validation_pair(data, TAUGHT, ASKED, fold) for fold in range(splits.FOLDS)]
    for candidate in bench.candidates or CANDIDATES:
        scores, options = [], ["--order", "given", *shlex.split(candidate)]
        for train, validation in folds:
            edge_cl("learn", model := bench.folder(), bench.manifest(train), *options)
            scores.append(edge_cl("evaluate", model, bench.manifest(validation)).json)
        accuracy, error = (
            mean(s[key] for s in scores) for key in ("accuracy", "calibration_error")
        )
        print(f"{candidate}: accuracy {accuracy:.1%}, calibration error {error:.3f}", flush=True)
    return []
