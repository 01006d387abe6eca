"""What `suggest` gains on random labels, what it costs, and how many wrong labels `audit` finds."""

from collections import defaultdict
from pathlib import Path
from statistics import mean, median

import numpy as np
import splits
from harness import Bench, edge_cl
from PIL import Image

from edge_cl import Learner

SECONDS = {
    "grocery": 130,
    "traffic-signs": 70,
    "sign-digits": 35,
    "time": 80,
    "100000": 100,
    "audit": 35,
}
DRAWS, POOL_SHARE, TEST_IMAGES = 5, 0.8, 800
LABELS_A_CLASS = 2  # In each round.
RANDOM_ROUNDS = (1, 2, 3, 6)
SWAPPED_SHARE, READ_SHARE = 0.05, 0.1
BUDGET = ("--memory", "200MB", "--method", "frozen", "--image-size", 64)


def accuracy(data: str, bench: Bench) -> list[dict]:
    """Each draw has its own part of `train` as the pool, and its own part of `test`."""
    train, test = (splits.by_class(bench.data / data / part) for part in ("train", "test"))
    label_of = {str(path): label for path, label in zip(*splits.flat(train), strict=True)}
    count, scores = LABELS_A_CLASS * len(train), defaultdict(list)
    for draw in range(DRAWS):
        rng = np.random.default_rng(draw)
        pool = rng.permutation(list(label_of))[: int(POOL_SHARE * len(label_of))].tolist()
        asked = rng.permutation(np.transpose(splits.flat(test)))[:TEST_IMAGES].T.tolist()

        def score(learner: Learner, paths: list[str], asked: list = asked) -> float:
            learner.learn(paths, [label_of[path] for path in paths])
            return learner.evaluate(*asked).accuracy

        guided, at_random = (Learner(bench.folder(), method="frozen") for _ in "12")
        for rounds in (1, 2):
            picks = [pick.path for pick in guided.suggest(pool, count)]
            scores[f"suggested_{rounds}"].append(score(guided, picks))
        for rounds in RANDOM_ROUNDS:
            scores[f"random_{rounds}"].append(score(at_random, pool[: rounds * count]))
    return [{"round": count, **{name: mean(own) for name, own in scores.items()}}]


def time(bench: Bench) -> list[dict]:
    """On images that the model has not learnt, since `suggest` does not decode the others."""
    rows = []
    for data in ("grocery", "sign-digits"):
        train, pool, model = bench.data / data / "train", bench.data / data / "test", bench.folder()
        edge_cl("learn", model, bench.manifest(splits.sample(splits.by_class(train), 4, seed=0)))
        commands = {
            "predict": ("predict", model, pool),
            "suggest": ("suggest", model, pool, "--count", 100),
            "no_model": ("suggest", bench.folder(), pool, "--count", 100),
        }
        runs = [{name: edge_cl(*words).seconds for name, words in commands.items()} for _ in "123"]
        seconds = {name: median(run[name] for run in runs) for name in commands}
        rows.append({"data": data, **seconds, "ratio": seconds["suggest"] / seconds["predict"]})
    return rows


def many(bench: Bench, images: int = 100_000) -> list[dict]:
    """Small squares, cut at random from grocery's photos."""
    photos, pool, rng = splits.flat(bench.grocery_test)[0], bench.folder(), np.random.default_rng(0)
    for number, photo in enumerate(photos[:1000]):
        (folder := pool / str(number)).mkdir()
        picture = Image.open(photo).convert("RGB")
        for index, (left, top) in enumerate(rng.integers(0, 190, (images // 1000, 2)).tolist()):
            picture.crop((left, top, left + 32, top + 32)).save(folder / f"{index}.jpg")
    lesson = bench.manifest(splits.sample(bench.grocery_train, 4, seed=0))
    edge_cl("learn", model := bench.folder(), lesson, *BUDGET)
    done = edge_cl("suggest", model, pool, "--count", 100)
    return [
        {"images": images, "budget": BUDGET[1], "seconds": done.seconds, "peak_mb": done.peak_mb}
    ]


def audit(bench: Bench) -> list[dict]:
    """Only the discriminant audits, so `frozen` gives what the default method would."""
    rows = []
    for data in ("grocery", "meter-digits", "sign-digits"):
        paths, labels = splits.flat(classes := splits.by_class(bench.data / data / "train"))
        rng, right = np.random.default_rng(0), {}
        for n in rng.permutation(len(paths))[: round(SWAPPED_SHARE * len(paths))]:
            right[paths[n]] = labels[n]
            labels[n] = str(rng.choice([label for label in classes if label != labels[n]]))
        learner = Learner(bench.folder(), method="frozen")
        learner.learn(paths, labels)
        read = learner.audit(paths, labels)[: round(READ_SHARE * len(paths))]
        found = [each for each in read if Path(each.path) in right]
        mended = mean(each.suggested == right[Path(each.path)] for each in found)
        shares = {"found": len(found) / len(right), "suggested_rightly": mended}
        rows.append({"data": data, "swapped": len(right), **shares})
    return rows


def measure(case: str, bench: Bench) -> list[dict]:
    others = {"time": time, "100000": many, "audit": audit}
    return others[case](bench) if case in others else accuracy(case, bench)
