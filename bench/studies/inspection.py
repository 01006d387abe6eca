"""Defects found from good parts alone, beside anomalib's PatchCore."""

from pathlib import Path
from statistics import mean

import numpy as np
from harness import Bench, edge_cl

FEW, DRAWS = 4, 3
OPTIONS = {"all": [], "four": [], "light": ["--backbone", "mobilenetv3-l"]}
SECONDS = {
    f"{data}-{learner}": seconds
    for data, times in {
        "bottle": (20, 20, 5, 180),
        "transistor": (20, 20, 5, 180),
        "magnetic-tile": (45, 75, 10, 450),
    }.items()
    for learner, seconds in zip([*OPTIONS, "patchcore"], times, strict=True)
}


def learn_and_evaluate(model: Path, good: list[Path], test: Path, options: list) -> dict:
    learnt = edge_cl("learn", model, *good, *options)
    scored = edge_cl("evaluate", model, test)
    return {key: scored.json[key] for key in ("auroc", "caught", "false_alarms")} | {
        "images": len(good),
        "learn_seconds": learnt.seconds,
        "answers_per_second": scored.json["images"] / scored.seconds,
        "peak_mb": learnt.peak_mb,
    }


def measure(case: str, bench: Bench) -> list[dict]:
    name, _, learner = case.rpartition("-")
    data = bench.data / "inspection" / name
    if learner == "patchcore":
        peer = bench.run_peer("anomalib_patchcore.py", data).json
        return [{"data": name, "learner": "anomalib `Patchcore`", **peer}]
    options, good = ["--inspect", *OPTIONS[learner]], sorted(data.glob("train/good/*"))
    bench.convert_backbone(data / "train", *options)
    lessons = [good]
    if learner == "four":
        lessons = [np.random.default_rng(n).permutation(good)[:FEW].tolist() for n in range(DRAWS)]
    runs = [learn_and_evaluate(bench.folder(), each, data / "test", options) for each in lessons]
    row = {"data": name, "learner": f"`edge-cl learn {' '.join(options)}`"}
    row |= {key: mean(run[key] for run in runs) for key in runs[0]}
    return [row | {"auroc_by_draw": [round(run["auroc"], 4) for run in runs]}]
