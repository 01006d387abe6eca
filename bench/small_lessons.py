"""`adapt` beside `frozen` with few images a class, and with one class taught at a time."""

import shutil
from pathlib import Path

import common
import splits

from edge_cl import Learner

TEST_EACH = {"grocery": 20, "sign-digits": 60, "cifar100": 20}


def main() -> None:
    data = common.parser(__doc__).parse_args().data
    results = common.Results("small_lessons")
    with common.scratch() as scratch:
        model, manifest = Path(scratch, "model"), Path(scratch, "lesson.csv")
        for name in common.SETS:
            train = splits.by_class(data / name / "train")
            test = splits.sample(splits.by_class(data / name / "test"), TEST_EACH[name], seed=0)
            test_manifest = splits.write_manifest(Path(scratch, "test.csv"), test)
            cases = {f"{each} a class": [splits.sample(train, each, seed=0)] for each in (1, 5, 20)}
            if name != "cifar100":
                cases["a class a lesson"] = [{label: images} for label, images in train.items()]
            for case, lessons in cases.items():
                row = {}
                for method in ("frozen", "adapt"):
                    shutil.rmtree(model, ignore_errors=True)
                    size = 128 if name == "cifar100" else None
                    for lesson in lessons:
                        # A new Learner reloads everything from the folder, as a new command does.
                        learner = Learner(model, method=method, image_size=size)
                        learner.learn(splits.write_manifest(manifest, lesson), order="given")
                    scored = learner.evaluate(test_manifest)
                    row |= {
                        method: scored.accuracy,
                        f"{method}_calibration_error": scored.calibration_error,
                    }
                results.add(data=name, case=case, **row)


if __name__ == "__main__":
    main()
