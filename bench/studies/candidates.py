"""Measure the rows of the planner's table, edge_cl/budget/candidates.json."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import splits
from harness import Bench

from edge_cl import Learner
from edge_cl.backbones.cache import converted
from edge_cl.budget.candidates import TABLE
from edge_cl.budget.speeds import time_backbone
from edge_cl.catalogue import SMALL_IMAGE_SIZES, BackboneSpec
from edge_cl.system.compute import Compute

# The backbone, the image size and the depth.
SECONDS = {
    "mobilenetv4-s/128/2": 30,
    "mobilenetv3-l/128/9": 55,
    "mobilenetv3-l/160/3": 12,
    "mobilenetv3-l/192/3": 14,
    "mobilenetv3-l/224/3": 16,
    "dinov2-s/112/2": 130,
    "dinov2-s/224/2": 120,
}
# Images to teach and to ask about. Grocery stands for large sources, and the others for small ones.
LARGE, SMALL = (1100, 700), (300, 250)


def accuracy(
    method: str, features: dict, data: Path, sizes: tuple[int, int], bench: Bench
) -> float:
    taught, asked = splits.validation_pair(data, *sizes)
    learner = Learner(bench.folder(), method=method, **features)
    learner.learn(*splits.flat(taught), order="given")
    return learner.evaluate(*splits.flat(asked)).accuracy


def measure(case: str, bench: Bench) -> list[dict]:
    name, size, depth = case.split("/")
    spec = BackboneSpec(name, int(size), int(depth))
    features = {"backbone": spec.name, "image_size": spec.image_size, "depth": spec.depth}
    groups, row = {"large": (splits.SETS[:1], LARGE)}, dict(features)
    if spec.image_size <= SMALL_IMAGE_SIZES[name]:
        groups["small"] = splits.SETS[1:], SMALL
    for group, (names, sizes) in groups.items():
        row[group] = {}
        for method in ("frozen", "adapt"):
            scores = [accuracy(method, features, bench.data / each, sizes, bench) for each in names]
            row[group][method] = round(np.mean(scores), 4)
    graphs = converted(spec)
    row["backbone_seconds"] = round(time_backbone(graphs.backbone, spec.image_size, Compute()), 5)
    print(json.dumps(row), flush=True)
    if bench.save:
        write(case, row | {"footprint": asdict(graphs.footprint())})
    return []


def write(case: str, row: dict) -> None:
    earlier = json.loads(TABLE.read_bytes())
    rows = {"{backbone}/{image_size}/{depth}".format_map(old): old for old in earlier} | {case: row}
    TABLE.write_text(json.dumps([rows[name] for name in SECONDS if name in rows], indent=1) + "\n")
