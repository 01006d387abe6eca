"""The median step of published methods, beside Avalanche's, with 5,000 slots of CIFAR-100."""

from dataclasses import replace
from pathlib import Path
from statistics import median

import common
import numpy as np

from edge_cl.benchmark.image_files import read_folders
from edge_cl.published.contract import Setup, pixel_rows
from edge_cl.published.recipes import METHODS

SLOTS, STEPS = 5000, {"er": 80, "mir": 50, "scr": 20, "aser": 10, "aser-cached": 80}
PEERS = {"er": "er", "mir": "mir", "scr": "scr", "aser": "er", "aser-cached": "er"}


def our_step_ms(method: str, images: np.ndarray, labels: np.ndarray, *, mixed: bool) -> float:
    learner = replace(METHODS[method], mixed_precision=mixed).build(Setup(100, SLOTS))
    stored = {
        "id": -1 - np.arange(SLOTS),
        "label": labels[:SLOTS],
        "key": learner.rng.random(SLOTS),
    }
    learner.pass_over(pixel_rows(images[:SLOTS]) | stored)
    batches = np.arange(SLOTS, SLOTS + 10 * STEPS[method]).reshape(-1, 10)
    return 1000 * median(
        common.stopwatch(lambda n=n: learner.learn(images[n], labels[n])) for n in batches
    )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("peer_python", help="a Python that has avalanche-lib")
    arguments = parser.parse_args()
    train = read_folders(arguments.data / "cifar100", 32).train
    images, labels = next(
        train.pick(np.random.default_rng(0).permutation(len(train))).batches(6000)
    )
    results, peer_ms = common.Results("step_time"), {}
    with common.scratch() as scratch:
        for method, peer in PEERS.items():
            if peer not in peer_ms:
                # Two experiences of 50 classes, with STEPS batches each.
                picked = np.concatenate(
                    [np.flatnonzero(labels == n)[: STEPS[peer] // 5] for n in range(100)]
                )
                np.savez(Path(scratch, "images.npz"), images=images[picked], labels=labels[picked])
                script = Path(__file__).with_name("avalanche_steps.py")
                peer_ms[peer] = common.measure(
                    arguments.peer_python, script, Path(scratch, "images.npz"), peer
                ).json["step_ms"]
            ours, in_float32 = (
                our_step_ms(method, images, labels, mixed=mixed) for mixed in (True, False)
            )
            results.add(
                method=method,
                step_ms=ours,
                float32_step_ms=in_float32,
                peer=peer,
                peer_step_ms=peer_ms[peer],
                speed_up=peer_ms[peer] / ours,
                float32_speed_up=peer_ms[peer] / in_float32,
            )


if __name__ == "__main__":
    main()
