"""Memory and step time over 500,000 images of 1,000 classes, in a process that this one watches.

The images are synthetic and the network's input is 32 px, so that the run takes minutes. What
could grow with the stream (digests, statistics, buffer, segments) does not depend on either.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from statistics import median

import common
import numpy as np

LESSONS, LESSON_IMAGES, CLASSES = 25, 20_000, 1000


def learn(model: str) -> None:
    from edge_cl import Learner

    rng = np.random.default_rng(0)
    patterns = rng.integers(30, 225, (CLASSES, 4, 4, 3))

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        labels = rng.integers(CLASSES, size=count)
        return (patterns[labels] + rng.integers(-30, 31, (count, 4, 4, 3))).astype(np.uint8), labels

    learner = Learner(model, backbone="mobilenetv4-s", image_size=32, method="adapt", memory="1GB")
    for _ in range(LESSONS):
        print(json.dumps({"seconds": learner.learn(*draw(LESSON_IMAGES)).seconds}), flush=True)
        input()
    print(
        json.dumps(
            {
                "accuracy": learner.evaluate(*draw(5000)).accuracy,
                "disk_mb": learner.status().disk_bytes / 1e6,
            }
        )
    )


def main() -> None:
    results, peaks, times = common.Results("long_stream"), [], []
    with common.scratch() as model:
        child = subprocess.Popen(
            [sys.executable, __file__, model],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        process = Path(f"/proc/{child.pid}")
        for _ in range(LESSONS):
            times.append(1000 * json.loads(child.stdout.readline())["seconds"] / LESSON_IMAGES)
            peaks.append(
                int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) * 1024 / 1e6
            )
            (process / "clear_refs").write_text("5")  # Starts a new peak.
            print(file=child.stdin, flush=True)
        last = json.loads(child.communicate()[0])
    # The first lesson fills the buffer.
    for first, end in ((1, 7), (7, 13), (13, 19), (19, LESSONS)):
        results.add(
            images=f"{first * LESSON_IMAGES}-{end * LESSON_IMAGES}",
            peak_mb=max(peaks[first:end]),
            ms_per_image=median(times[first:end]),
        )
    results.add(classes=CLASSES, **last)


if __name__ == "__main__":
    learn(sys.argv[1]) if sys.argv[1:] else main()
