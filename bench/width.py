"""Seconds for each command and its Python twin, by the size of the input and of the model.

A command starts a new process. Its twin is a second call, on a learner that has made a like one.
"""

import shutil
from functools import partial
from pathlib import Path

import common
import numpy as np
import splits
from PIL import Image

from edge_cl import Learner

LARGE_PHOTO = (4000, 3000)


def model_of(folder: Path, photos: list[Path], classes: int) -> Path:
    """Default settings. The labels mean nothing, and the time does not depend on them."""
    images = photos[: max(classes, 100)]
    Learner(folder).learn(images, np.arange(len(images)) % classes)
    return folder


def main() -> None:
    data = common.parser(__doc__).parse_args().data
    train, test = (
        [path for paths in splits.by_class(data / "grocery" / part).values() for path in paths]
        for part in ("train", "test")
    )
    results = common.Results("width")
    with common.scratch() as name:
        scratch, large = Path(name), [Path(name, f"{n}.jpg") for n in range(6)]
        for source, path in zip(test[::300], large, strict=False):
            Image.open(source).resize(LARGE_PHOTO).save(path, quality=92)
        inputs = {"3 images": test[::400][:6], "3 of 12 megapixels": large}
        for classes in (2, 1000):
            original = model_of(scratch / f"model-{classes}", train[::2], classes)
            by_command, by_twin = (shutil.copytree(original, f"{original}-{n}") for n in "ab")
            twin = Learner(by_twin)

            def report(case: str, command: list, call, classes: int = classes) -> None:
                seconds = common.edge_cl(*command).seconds
                results.add(
                    case=case, classes=classes, command=seconds, twin=common.stopwatch(call)
                )

            for size, photos in inputs.items():
                first, second, label = photos[:3], photos[3:], ["--label", "1"]
                twin.learn(first, "1")
                report(
                    f"learn, {size}",
                    ["learn", by_command, *second, *label],
                    partial(twin.learn, second, "1"),
                )
                twin.predict(first)
                report(
                    f"predict, {size}",
                    ["predict", by_command, *second],
                    partial(twin.predict, second),
                )
                report(
                    f"evaluate, {size}",
                    ["evaluate", by_command, *second, *label],
                    partial(twin.evaluate, second, "1"),
                )
            out, merged = scratch / "out.onnx", f"{original}-merged"
            report("status", ["status", by_command], twin.status)
            report("rename", ["rename", by_command, "1", "one"], partial(twin.rename, "1", "one"))
            report("undo", ["undo", by_command], twin.undo)
            report("export", ["export", by_command, out], partial(twin.export, out))
            report(
                "merge",
                ["merge", merged, original, by_command],
                partial(Learner(f"{merged}-2").merge, original, by_twin),
            )
            report("forget", ["forget", by_command, "0"], partial(twin.forget, "0"))


if __name__ == "__main__":
    main()
