"""`edge-cl run --http`: what it adds to an answer, many clients, more models, and live teaching."""

import base64
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import takewhile
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import psutil
import splits
from harness import EDGE_CL, Bench, edge_cl, stopwatch

from edge_cl import Learner

SECONDS = {"overhead": 15, "clients": 15, "models": 30, "reaction": 40}
QUESTIONS, WARM_UP, GAP_SECONDS = 300, 20, 0.015
CLIENTS, LESSONS_EACH = 8, 50
MODELS, CLASSES, PHOTOS = 5, 2, 30
TRIALS, PATIENCE_SECONDS = 5, 20
CLIP = "formats/video/bottle-detection.mp4"


@contextmanager
def serving(*arguments, stdout=subprocess.PIPE):
    """Yields the process, and a function that opens a connection to it."""
    command = [EDGE_CL, "run", *map(str, arguments), "--http", "0"]
    pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            notices = "".join(takewhile("Ready.\n".__ne__, process.stderr))
            port = int(re.search(r"Open http://127.0.0.1:(\d+)", notices)[1])
            yield process, lambda: closing(HTTPConnection("127.0.0.1", port))
        finally:
            process.terminate()


def ask(connection: HTTPConnection, method: str, route: str, body=None, **query) -> dict:
    connection.request(method, f"{route}?{urlencode(query)}", body)
    answer = json.load(response := connection.getresponse())
    assert response.status == 200, answer
    return answer


def photos(bench: Bench, count: int) -> list[tuple[Path, str]]:
    pairs = list(zip(*splits.flat(bench.grocery_test), strict=True))
    np.random.default_rng(0).shuffle(pairs)
    return pairs[:count]


def overhead(bench: Bench) -> list[dict]:
    """The three ways take turns in one process, so that a change in the load is shared."""
    with serving(bench.copy(bench.partial_model)) as (process, connect), connect() as kept:

        def by_line(line: str) -> None:
            print(line, file=process.stdin, flush=True)
            assert "label" in json.loads(process.stdout.readline())

        def connecting(image: bytes) -> None:
            with connect() as connection:
                ask(connection, "POST", "/predict", image)

        taken = []
        for path, _ in photos(bench, WARM_UP + QUESTIONS):
            image = path.read_bytes()
            ways = {
                "Standard input": partial(
                    by_line, json.dumps({"bytes": base64.b64encode(image).decode()})
                ),
                "HTTP": partial(ask, kept, "POST", "/predict", image),
                "HTTP, a new connection each time": partial(connecting, image),
            }
            taken.append(
                [time.sleep(GAP_SECONDS) or 1000 * stopwatch(way) for way in ways.values()]
            )
    medians, tails = np.percentile(taken[WARM_UP:], [50, 99], axis=0)
    return [
        {"way": way, "p50_ms": median, "p99_ms": tail, "added_ms": median - medians[0]}
        for way, median, tail in zip(ways, medians, tails, strict=True)
    ]


def clients(bench: Bench) -> list[dict]:
    model, lessons = bench.copy(bench.partial_model), photos(bench, CLIENTS * LESSONS_EACH)
    before = sum(Learner(model).status().classes.values())
    with serving(model) as (_, connect), ThreadPoolExecutor(CLIENTS) as threads:

        def teach(own: list[tuple[Path, str]]) -> list[float]:
            with connect() as connection:
                return [
                    stopwatch(
                        partial(ask, connection, "POST", "/learn", path.read_bytes(), label=label)
                    )
                    for path, label in own
                ]

        started = time.perf_counter()
        taken = list(threads.map(teach, [lessons[n::CLIENTS] for n in range(CLIENTS)]))
        rate = len(lessons) / (time.perf_counter() - started)
    saved = sum(Learner(model).status().classes.values()) - before
    median, tail = 1000 * np.percentile(taken, [50, 99])
    row = {"clients": CLIENTS, "sent": len(lessons), "saved": saved, "images_per_second": rate}
    return [row | {"p50_ms": median, "p99_ms": tail}]


def models(bench: Bench) -> list[dict]:
    """Each model takes a lesson and saves, so that it holds all that it will."""
    taught = splits.only(bench.grocery_train, list(bench.grocery_train)[:CLASSES])
    edge_cl("learn", first := bench.folder(), bench.manifest(taught), "--method", "frozen")
    rows = []
    for count in (1, MODELS):
        folders = [bench.copy(first) for _ in range(count)]
        folders = [folder.rename(folder.with_name(f"m{n}")) for n, folder in enumerate(folders)]
        with serving(*folders) as (process, connect), connect() as connection:
            for folder in folders:
                for path, _ in photos(bench, PHOTOS):
                    ask(connection, "POST", "/predict", path.read_bytes(), model=folder.name)
                ask(connection, "POST", "/learn", path.read_bytes(), model=folder.name, label="new")
                ask(connection, "POST", "/save", model=folder.name)
            rows.append(
                {
                    "models": count,
                    "resident_mb": psutil.Process(process.pid).memory_info().rss / 1e6,
                }
            )
    rows[1]["further_mb"] = (rows[1]["resident_mb"] - rows[0]["resident_mb"]) / (MODELS - 1)
    return rows


def reaction(bench: Bench) -> list[dict]:
    """From pressing a new class's button to the first live answer with that label."""
    rows = []
    for known in (CLASSES, 3 * CLASSES):
        taught = splits.only(bench.grocery_train, list(bench.grocery_train)[:known])
        edge_cl("learn", first := bench.folder(), bench.manifest(splits.every(taught, 2)))
        taken = []
        for trial in range(TRIALS):
            arguments = bench.copy(first), "--camera", bench.data / CLIP
            with serving(*arguments, stdout=subprocess.DEVNULL) as (_, connect), connect() as page:
                time.sleep(1 + trial / TRIALS / 5)  # The press falls anywhere between two frames.
                started, view = time.perf_counter(), ask(page, "GET", "/live")
                ask(page, "POST", "/teach", label="belt")
                while (view["models"][0]["answer"] or {}).get("label") != "belt":
                    assert time.perf_counter() - started < PATIENCE_SECONDS
                    view = ask(page, "GET", "/live", after=view["tick"])
                taken.append(1000 * (time.perf_counter() - started))
        images = sum(Learner(first).status().classes.values())
        rows.append({"images": images, "p50_ms": np.median(taken), "slowest_ms": max(taken)})
    return rows


def measure(case: str, bench: Bench) -> list[dict]:
    cases = {"overhead": overhead, "clients": clients, "models": models, "reaction": reaction}
    return cases[case](bench)
