"""Memory budgets and rates on grocery, measured from outside the process."""

import shutil
from pathlib import Path

import common
import splits

MEMORIES = ("200MB", "400MB", "1.2GB")
RATES = (100, 300)


def main() -> None:
    """Run it twice on a new machine: a first conversion is outside the budget."""
    grocery = common.parser(__doc__).parse_args().data / "grocery"
    results = common.Results("budgets")
    with common.scratch() as scratch:
        model = Path(scratch, "model")
        few = splits.write_manifest(
            Path(scratch, "few.csv"), splits.sample(splits.by_class(grocery / "test"), 2, 0)
        )
        accuracies = {}
        for option, value in [
            *(("--memory", size) for size in MEMORIES),
            *(("--rate", rate) for rate in RATES),
        ]:
            shutil.rmtree(model, ignore_errors=True)
            learnt = common.edge_cl(
                "learn", model, grocery / "train", "--order", "given", option, value
            )
            plan = learnt.json["plan"]
            # Two budgets can give the same model, file for file; it is scored once.
            readout = (model / "manifest.json").read_text().partition('"readout"')[2][:40]
            scored = common.edge_cl(
                "evaluate", model, few if readout in accuracies else grocery / "test"
            )
            results.add(
                budget=f"{option} {value}",
                plan="{method}, {backbone}, {image_size} px, {buffer} slots, batch {batch}".format(
                    **plan
                ),
                predicted_mb=plan["predicted_memory_bytes"] / 1e6,
                learn_mb=learnt.peak_mb,
                evaluate_mb=scored.peak_mb,
                images_per_second=learnt.json["learned"] / learnt.seconds,
                accuracy=accuracies.setdefault(readout, scored.json["accuracy"]),
            )


if __name__ == "__main__":
    main()
