"""Accuracy, speed and memory of whole `learn` commands, beside Avalanche, on the test splits."""

import shutil
import sys
from pathlib import Path
from statistics import mean, median

import common

LEARNERS = {
    "frozen": ["--method", "frozen"],
    "adapt": ["--method", "adapt"],
    "rate-650": ["--rate", 650],
    "dinov2": ["--backbone", "dinov2-s"],
    "dinov2-frozen-98px": ["--backbone", "dinov2-s", "--method", "frozen", "--image-size", 98],
}


def learn_and_evaluate(model: Path, data: Path, options: list) -> dict:
    shutil.rmtree(model, ignore_errors=True)
    learnt = common.edge_cl("learn", model, data / "train", "--order", "given", *options)
    scored = common.edge_cl("evaluate", model, data / "test").json
    return {
        "accuracy": scored["accuracy"],
        "calibration_error": scored["calibration_error"],
        "images_per_second": learnt.json["learned"] / learnt.seconds,
        "peak_mb": learnt.peak_mb,
    }


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--peer-python", help="a Python that has avalanche-lib")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the last models")
    parser.add_argument("--sets", nargs="+", default=list(common.SETS))
    parser.add_argument("--methods", nargs="+", choices=LEARNERS, default=["frozen", "adapt"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    results = common.Results("learning", ("data", "method", "command"))
    photo = next((arguments.data / "grocery/test").glob("*/*"))
    with common.scratch() as scratch:
        work = arguments.keep or Path(scratch)
        for name in arguments.sets:
            options = common.SETS[name]
            common.edge_cl(
                "learn", Path(scratch, f"cache-{name}"), photo, "--label", "warm", *options
            )
            if arguments.peer_python:
                script = Path(__file__).with_name("avalanche_slda.py")
                peer = common.measure(arguments.peer_python, script, arguments.data / name)
                results.add(data=name, method="avalanche", **peer.json, peak_mb=peer.peak_mb)
            for method in arguments.methods:
                runs = [
                    learn_and_evaluate(
                        work / f"{name}-{method}",
                        arguments.data / name,
                        [*options, *LEARNERS[method], "--seed", seed],
                    )
                    for seed in range(arguments.seeds)
                ]
                means = {key: mean(run[key] for run in runs) for key in runs[0]}
                by_seed = [round(run["accuracy"], 4) for run in runs]
                results.add(data=name, method=method, **means, accuracy_by_seed=by_seed)
        if not (work / "grocery-adapt").exists():
            return
        for label, command in {
            "predict one photo": (common.EDGE_CL, "predict", work / "grocery-adapt", photo),
            "import torch": (sys.executable, "-c", "import torch"),
        }.items():
            runs = [common.measure(*command) for _ in range(7)]
            results.add(
                command=label,
                seconds=median(run.seconds for run in runs),
                peak_mb=max(run.peak_mb for run in runs),
            )


if __name__ == "__main__":
    main()
