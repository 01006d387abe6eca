"""Seconds for each command and its Python twin, by the size of the input and of the model.

A command starts a new process. The cold twin is a new `Learner` in a running program, and the warm
twin is one that has just taught and asked. Each of the three has its own copy of the model.
"""

import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import common
import numpy as np
import splits
from PIL import Image

from edge_cl import Learner

LARGE_PHOTO, MANY = (4000, 3000), 3000


class Case(NamedTuple):
    name: str
    arguments: list  # After the command's name and MODEL.
    twin: Callable[[Learner], object]


def model_of(folder: Path, photos: list[Path], classes: int) -> Path:
    """Default settings. The labels mean nothing, and the time does not depend on them."""
    images = photos[: max(classes, 100)]
    Learner(folder).learn(images, np.arange(len(images)) % classes)
    return folder


def on_images(size: str, manifest: Path) -> list[Case]:
    return [
        Case(f"{verb}, {size}", [manifest], lambda twin, verb=verb: getattr(twin, verb)(manifest))
        for verb in ("predict", "evaluate", "learn")
    ]


def on_the_model(out: Path, photo: Path) -> list[Case]:
    def first_answer(twin: Learner) -> None:
        with twin.run() as live:
            live.predict(photo)

    return [
        Case("status", [], Learner.status),
        Case("run", [], first_answer),
        Case("rename", ["1", "one"], lambda twin: twin.rename("1", "one")),
        Case("undo", [], Learner.undo),
        Case("export", [out], lambda twin: twin.export(out)),
        Case("review", ["--seconds", 5], lambda twin: twin.review(5)),
        Case("profile", [], Learner.profile),
    ]


def time_case(case: Case, models: list[Path], warm: Learner, photo: Path) -> dict:
    command = [common.EDGE_CL, case.name.partition(",")[0], models[0], *case.arguments]
    question = json.dumps({"path": str(photo)}).encode()  # Only `run` reads it.
    warm.predict(photo)
    actions = {
        "command": lambda: subprocess.run(
            list(map(str, command)), input=question, capture_output=True, check=True
        ),
        "cold": lambda: case.twin(Learner(models[1])),
        "warm": lambda: case.twin(warm),
    }
    return {name: common.stopwatch(action) for name, action in actions.items()}


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", default="", help="just the cases with this in their name")
    arguments = parser.parse_args()
    photos = [path for part in ("train", "test") for path in _photos(arguments.data, part)]
    photos = list(np.random.default_rng(0).permutation(photos))
    taught, small, enlarged, many = photos[:1000], photos[-4:], photos[-7:-4], photos[1000:][:MANY]
    results = common.Results("width", ("case", "classes"))
    with common.scratch() as name:
        scratch, large = Path(name), [Path(name, f"{n}.jpg") for n in range(3)]
        for source, path in zip(enlarged, large, strict=True):
            Image.open(source).resize(LARGE_PHOTO).save(path, quality=92)

        def manifest(size: str, images: list[Path], classes: int) -> Path:
            labelled = {str(n): images[n::classes] for n in range(classes)}
            return splits.write_manifest(scratch / f"{size}.csv", labelled)

        for classes in (2, 1000):
            original = model_of(scratch / f"model-{classes}", taught, classes)
            models = [shutil.copytree(original, Path(f"{original}-{n}")) for n in range(3)]
            warm, photo = Learner(models[2]), small[3]
            warm.learn(photo, "1")
            cases = [
                *on_images("3 images", manifest("small", small[:3], classes)),
                *on_images("3 of 12 megapixels", manifest("large", large, classes)),
                *on_the_model(scratch / "out.onnx", photo),
                Case(
                    "merge",
                    [models[0], original],
                    lambda twin, other=original: twin.merge(twin.path, other),
                ),
                Case("forget", ["0"], lambda twin: twin.forget("0")),
                on_images("60 images", manifest("some", photos[-67:-7], classes))[-1],
                *on_images(f"{MANY:,} images", manifest("many", many, classes)),
            ]
            for case in (case for case in cases if arguments.only in case.name):
                results.add(case=case.name, classes=classes, **time_case(case, models, warm, photo))


def _photos(data: Path, part: str) -> list[Path]:
    return [path for paths in splits.by_class(data / "grocery" / part).values() for path in paths]


if __name__ == "__main__":
    main()
