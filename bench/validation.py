"""Compare settings on validation images cut from `train`. Defaults are chosen here."""

from pathlib import Path
from statistics import mean

import common
import splits

CANDIDATES = ["--method frozen", "--retrieval uniform", "--retrieval aser", "--retrieval mir"]


def validation_folds(data: Path, name: str, work: Path) -> list[tuple[Path, Path]]:
    classes = splits.by_class(data / name / "train")
    pairs = {
        "grocery": lambda: splits.scene_folds(classes),
        "sign-digits": lambda: [splits.tail_split(classes, 90, 50)],
        "cifar100": lambda: [splits.tail_split(splits.sample(classes, 150, seed=0), 100, 50)],
    }[name]()
    return [
        (
            splits.write_manifest(work / f"{name}-{fold}-train.csv", train),
            splits.write_manifest(work / f"{name}-{fold}-validation.csv", validation),
        )
        for fold, (train, validation) in enumerate(pairs)
    ]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--candidate", action="append", help="options for learn, in quotes")
    parser.add_argument("--sets", nargs="+", default=list(common.SETS))
    arguments = parser.parse_args()
    results = common.Results("validation", ("data", "options"))
    with common.scratch() as work:
        for name in arguments.sets:
            options = common.SETS[name]
            folds = validation_folds(arguments.data, name, Path(work))
            for index, candidate in enumerate(arguments.candidate or CANDIDATES):
                scores = []
                for train, validation in folds:
                    model = Path(work, f"{train.stem}-{index}")
                    common.edge_cl(
                        "learn", model, train, "--order", "given", *options, *candidate.split()
                    )
                    scores.append(common.edge_cl("evaluate", model, validation).json)
                means = {
                    key: mean(s[key] for s in scores) for key in ("accuracy", "calibration_error")
                }
                results.add(data=name, options=candidate, **means)


if __name__ == "__main__":
    main()
