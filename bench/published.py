"""The published methods and `scratch` on Split CIFAR-100, with 20 tasks."""

from dataclasses import replace
from statistics import mean
from typing import NamedTuple

import common

from edge_cl.benchmark.config import RunConfig
from edge_cl.benchmark.datasets import load_tasks
from edge_cl.benchmark.methods import recipe_for
from edge_cl.benchmark.stream import Stream
from edge_cl.published.contract import Setup


class Run(NamedTuple):
    method: str
    buffer: int = 5000
    tricks: tuple[str, ...] = ()
    settings: tuple[tuple[str, float], ...] = ()
    image_size: int = 32


SHORT_CNDPM = (("latent_samples", 1), ("autoencoder_steps", 300), ("classifier_steps", 200))
PLAIN = "finetune ewc lwf er er-ace mir gss icarl agem gdumb aser aser-cached scr"
RUNS = {
    **{method: Run(method) for method in PLAIN.split()},
    **{f"{method}-1000": Run(method, 1000) for method in ("er", "mir", "aser")},
    "er-review": Run("er", tricks=("review",)),
    "offline": Run("offline", settings=(("epochs", 4),)),
    "scratch": Run("scratch"),
    "scratch-1000": Run("scratch", 1000),
    "scratch-114": Run("scratch", settings=(("replayed", 114),)),
    "scratch-114-48px": Run("scratch", settings=(("replayed", 114),), image_size=48),
    "cndpm": Run("cndpm", 1000, settings=SHORT_CNDPM),
}


def measure(data: str, run: Run) -> dict:
    config = RunConfig(
        data,
        run.method,
        None,
        run.tricks,
        dict(run.settings),
        run.buffer,
        tasks=20,
        image_size=run.image_size,
        final_only=True,
    )
    tasks = load_tasks(config)
    setup = Setup(100, run.buffer, image_size=run.image_size)
    stream = Stream(tasks, config, lambda: recipe_for(config).build(setup), "cpu")
    trace, learner = stream.run(), stream.learners[0]
    row = {"accuracy": mean(trace.matrix[-1]), "gflop_per_image": trace.flops / 50_000 / 1e9}
    if run.method in ("er", "mir", "aser", "aser-cached"):
        # The trick changes only the read-out, so one training serves both.
        learner.recipe = replace(learner.recipe, nearest_mean=True)
        learner.pass_over(learner.memory.reservoir.rows)
        row["ncm_accuracy"] = mean(stream.test(len(tasks) - 1))
    return row


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("runs", nargs="*", help=f"any of {', '.join(RUNS)}; all by default")
    arguments = parser.parse_args()
    for name in arguments.runs or RUNS:
        row = measure(str(arguments.data / "cifar100"), RUNS[name])
        common.Results("published", ("run",)).add(run=name, **RUNS[name]._asdict(), **row)


if __name__ == "__main__":
    main()
