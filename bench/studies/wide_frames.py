"""What a larger input does for a small detail in a wide frame."""

import runpy
from statistics import mean

from harness import Bench
from PIL import ImageDraw

from edge_cl import Learner

SECONDS = {"6px": 25, "4px": 25}
SIZES, SEEDS = (224, 320), range(10, 14)


def measure(case: str, bench: Bench) -> list[dict]:
    def lamp(frame, label: str) -> None:
        colour, side = (255, 40, 30) if label == "on" else (70, 25, 25), int(case[:-2])
        ImageDraw.Draw(frame).ellipse((394, 54, 394 + side, 54 + side), colour)

    script = runpy.run_path(str((bench.data / "fixed_camera.py").resolve()))
    sets, scores = script["SETS"], {size: [] for size in SIZES}
    taught = sets["rare-lamp"][1]
    sets.clear()
    sets["lamp"] = lamp, taught
    for seed in SEEDS:
        script["write"](folder := bench.folder(), seed)
        for size in SIZES:
            learner = Learner(bench.folder(), method="frozen", image_size=size)
            learner.learn(folder / "lamp/train")
            scores[size].append(learner.evaluate(folder / "lamp/test").accuracy)
    return [{"image_size": size, "accuracy": mean(own)} for size, own in scores.items()]
