"""How often `unknown` is said of taught classes, untaught ones, other scenes and blocked views."""

import numpy as np
import splits
from harness import Bench
from PIL import Image, ImageFilter
from sklearn.metrics import roc_auc_score

from edge_cl import Learner, Prediction

SECONDS = {"grocery": 60, "sign-digits": 25}
OTHER_SCENES = {"sign-digits": 30, "cifar100": 3, "grocery": 3}  # Images a class.
DRAWS, HIGHER_RATE = 3, 0.1


def blocked(image: Image.Image) -> list[Image.Image]:
    """Black, a noisy night, glare, and something pressed against the lens."""
    noise = np.random.default_rng(0).normal(8, 4, (*image.size[::-1], 3)).clip(0).astype(np.uint8)
    flat = [Image.new("RGB", image.size, colour) for colour in ("black", "white", "grey")]
    return [*flat, Image.fromarray(noise), image.filter(ImageFilter.GaussianBlur(image.width / 3))]


def called(answers: list[Prediction]) -> float:
    return float(np.mean([answer.unknown for answer in answers]))


def trial(case: str, draw: int, bench: Bench) -> dict:
    train, test = (splits.by_class(bench.data / case / part) for part in ("train", "test"))
    left_out = np.random.default_rng(draw).permutation(list(train))[: round(len(train) / 4)]
    learner, lesson = Learner(bench.folder(), method="frozen"), splits.without(train, left_out)
    learner.learn(*splits.flat(lesson))
    own = splits.flat(splits.without(test, left_out))[0]
    taught, untaught = map(learner.predict, (own, splits.flat(splits.only(test, left_out))[0]))
    others = [
        splits.flat(splits.sample(splits.by_class(bench.data / name / "test"), each, seed=0))[0]
        for name, each in OTHER_SCENES.items()
        if name != case
    ]
    is_taught = [True] * len(taught) + [False] * len(untaught)
    row = {
        "auroc": roc_auc_score(is_taught, [answer.familiarity for answer in taught + untaught]),
        "taught": called(taught),
        "untaught": called(untaught),
        "other_scenes": called(learner.predict(others[0] + others[1])),
        "blocked": called(learner.predict(blocked(Image.open(own[0]).convert("RGB")))),
    }
    strict = Learner(learner.path, reject_rate=HIGHER_RATE)
    strict.learn(*splits.flat(splits.every(lesson, 100)))
    return row | {"taught_at_higher_rate": called(strict.predict(own[::3]))}


def measure(case: str, bench: Bench) -> list[dict]:
    trials = [trial(case, draw, bench) for draw in range(DRAWS)]
    return [{key: np.mean([row[key] for row in trials]) for key in trials[0]}]
