"""From the lesson of a new class to the answers that name it, beside Frigate's recipe."""

import sys

import splits
from harness import HERE, Bench, edge_cl
from harness import measure as run

SECONDS = {"grocery": 60}


def measure(case: str, bench: Bench) -> list[dict]:
    new, model, data = bench.untaught[0], bench.copy(bench.partial_model), bench.folder()
    photos, asked = bench.grocery_train[new], bench.grocery_test[new]
    learnt = edge_cl("learn", model, *photos, "--label", new)
    seconds = learnt.seconds + edge_cl("predict", model, asked[0]).seconds
    recall = edge_cl("evaluate", model, *asked, "--label", new).json["accuracy"]

    labels = sorted(splits.without(bench.grocery_train, bench.untaught[1:]))
    for part in ("train", "test"):
        (data / part).mkdir()
        for label in labels:
            (data / part / label).symlink_to(bench.data / case / part / label)
    peer = run(sys.executable, HERE / "peer/frigate_recipe.py", data, 224).json
    rows = {
        "`edge-cl learn`, then `predict`": (seconds, recall),
        "Frigate's recipe": (peer["lesson_seconds"], peer["recalls"][labels.index(new)]),
    }
    return [
        {"learner": name, "photos": len(photos), "seconds": seconds, "recall": recall}
        for name, (seconds, recall) in rows.items()
    ]
