"""`edge-cl run` on a grocery model: how soon a new class counts, latency, and a long soak."""

import base64
import io
import json
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import common
import numpy as np
import splits
import variations
from PIL import Image

NEW_CLASSES, PHOTOS, QUESTIONS, GAP_SECONDS, SOAK_MINUTES = 8, 5, 1000, 0.015, 30


@contextmanager
def running(original: Path):
    with common.scratch() as scratch:
        model = shutil.copytree(original, Path(scratch, "model"))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen([common.EDGE_CL, "run", model], text=True, **pipes) as process:
            assert any(line == "Ready.\n" for line in process.stderr)

            def send(**request) -> dict:
                print(json.dumps(request, default=str), file=process.stdin, flush=True)
                answer = json.loads(process.stdout.readline())
                assert "error" not in answer, answer
                return answer

            yield send, process.pid, model
            process.terminate()


def first_answer(model: Path, new: dict, test: dict) -> dict:
    seconds, first_right, right = [], 0, []
    with running(model) as (send, _, _):
        for label, photos in new.items():
            started = time.perf_counter()
            for path in photos[:PHOTOS]:
                send(path=path, label=label)
            first_right += send(path=photos[PHOTOS])["label"] == label
            seconds.append(time.perf_counter() - started)
            right += [send(path=path)["label"] == label for path in test[label]]
    return {
        "classes": len(new),
        "next_request_right": first_right,
        "test_recall": float(np.mean(right)),
        "slowest_seconds": max(seconds),
    }


def latencies(model: Path, questions: list, lessons: list, folder: Path) -> dict:
    def ask(send, between=lambda: None, count=QUESTIONS, until=lambda: False) -> list[float]:
        taken = []
        while len(taken) < count and not until():
            path = questions[len(taken) % len(questions)]
            taken.append(1000 * common.stopwatch(lambda path=path: send(path=path)))
            between()
            time.sleep(GAP_SECONDS)
        return taken

    with running(model) as (send, _, copy):
        ask(send, count=20)
        cases, taught = {"idle": ask(send, count=QUESTIONS // 2)}, iter(lessons)
        cases["labelled_lines"] = ask(send, lambda: send(**next(taught)))
        with subprocess.Popen([common.EDGE_CL, "learn", copy, folder]) as learning:
            cases["handed_lesson"] = ask(
                send, count=10**6, until=lambda: learning.poll() is not None
            )
    return {
        f"{case}_{name}_ms": float(np.percentile(taken, rank))
        for case, taken in cases.items()
        for name, rank in (("p50", 50), ("p99", 99), ("max", 100))
    }


def soak(model: Path, lessons: list):
    """Ten requests a second, every other one a new view of a photo with its label."""
    rng, sources = np.random.default_rng(0), cycle(lessons)
    with running(model) as (send, pid, _):
        status, started, requests = Path(f"/proc/{pid}/status"), time.monotonic(), 0
        for minute in range(5, SOAK_MINUTES + 1, 5):
            resident = []
            while time.monotonic() - started < 60 * minute:
                lesson, file = next(sources), io.BytesIO()
                variations.reframed(Image.open(lesson["path"]), rng, 224).save(file, "JPEG")
                send(bytes=base64.b64encode(file.getvalue()).decode(), label=lesson["label"])
                send(path=lesson["path"])
                requests += 2
                resident.append(int(re.search(r"VmRSS:\s*(\d+)", status.read_text())[1]) / 976.6)
                time.sleep(max(0, started + requests / 10 - time.monotonic()))
            yield {
                "minute": minute,
                "requests": requests,
                "median_mb": float(np.median(resident)),
                "most_mb": max(resident),
            }


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("parts", nargs="*", default=["first", "latency", "soak"])
    arguments = parser.parse_args()
    grocery = arguments.data / "grocery"
    train, test = (splits.by_class(grocery / part) for part in ("train", "test"))
    rng = np.random.default_rng(0)
    new = splits.sample(
        {name: train.pop(name) for name in rng.permutation(list(train))[:NEW_CLASSES]}, 6, 0
    )
    lessons = [{"path": path, "label": name} for name, paths in test.items() for path in paths]
    rng.shuffle(lessons)

    def report(part: str, row: dict) -> None:
        common.Results("living", ("part", "minute")).add(part=part, **row)

    with common.scratch() as scratch:
        model = Path(scratch, "model")
        common.edge_cl("learn", model, splits.write_manifest(Path(scratch, "known.csv"), train))
        if "first" in arguments.parts:
            report("first", first_answer(model, new, test))
        if "latency" in arguments.parts:
            questions = [lesson["path"] for lesson in lessons]
            report("latency", latencies(model, questions, lessons, grocery / "test"))
        for row in soak(model, lessons) if "soak" in arguments.parts else ():
            report("soak", row)


if __name__ == "__main__":
    main()
