import json
import subprocess
import sys
import time

import pytest
from PIL import Image
from support import EDGE_CL, REPOSITORY, SIZE, error_of, run, write_digits

from edge_cl.benchmark import config, search
from edge_cl.benchmark.api import bench

EXAMPLE = f"{REPOSITORY}/examples/nearest_other_class.py:NearestOtherClass"


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    write_digits(folder / "train", range(6), 0, 15)
    write_digits(folder / "test", range(6), 15, 20)
    return folder


def test_a_grid_with_a_plug_in_reports_draws_and_resumes(images, tmp_path):
    command = (
        "bench",
        "--data",
        images,
        "--retrieval",
        EXAMPLE,
        "--retrieval",
        "aser",
        "--buffer",
        30,
        "--out",
        tmp_path,
    )
    first = [json.loads(line) for line in run(*command, "--json").stdout.splitlines()]
    assert [(row["method"], row["buffer"], row["seed"], row["steps"]) for row in first] == [
        ("er", 30, 0, 9)
    ] * 2
    assert all(
        row["step_ms"] > 0 and row["flops"] > 1e10 and 0 <= row["forgetting"] <= 1 for row in first
    )
    assert first[0]["recipe"]["retrieve"] == {"kind": "NearestOtherClass", "pool": 50}

    with (tmp_path / "results.jsonl").open("a") as results:
        results.write('{"cut off by a ki')
    second = run(*command, "--seeds", 2)
    assert "Reusing 2 of 4" in second.stderr
    assert "Paired difference" in second.stdout
    assert second.stdout == (tmp_path / "table.md").read_text()
    assert len((tmp_path / "results.jsonl").read_text().splitlines()) == 5
    assert [Image.open(path).width > 600 for path in tmp_path.glob("*.png")] == [True] * 3


def test_a_row_is_stale_after_a_change_of_code_plug_in_or_data(tmp_path, monkeypatch):
    for part in ("train", "test"):
        write_digits(tmp_path / "set" / part, range(2), 0, 5)
    (tmp_path / "mine.py").write_text("from edge_cl.published.recipes import finetune as mine")

    def seconds():
        return bench(tmp_path / "set", [f"{tmp_path}/mine.py:mine"], out=tmp_path / "out")[0][
            "run_seconds"
        ]

    seen = [seconds(), seconds()]
    (tmp_path / "mine.py").write_text("from edge_cl.published.recipes import er as mine")
    seen.append(seconds())
    write_digits(tmp_path / "set/train", [0], 5, 6)
    seen.append(seconds())
    monkeypatch.setattr(config, "code_hash", lambda: "edited")
    seen.append(seconds())
    assert seen[0] == seen[1]
    assert len(set(seen)) == 4


def test_one_failed_run_does_not_end_the_grid(images, tmp_path):
    (tmp_path / "mine.py").write_text("def broken(*arguments):\n    return 1 / 0")
    done = run(
        "bench",
        "--data",
        images,
        "--retrieval",
        f"{tmp_path}/mine.py:broken",
        "--retrieval",
        "uniform",
        "--max-steps",
        4,
        "--json",
    )
    failed, finished = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 1
    assert "ZeroDivisionError" in failed["error"]
    assert (finished["steps"], len(finished["accuracy_matrix"])) == (4, 2)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--method", "magic"), "er-ace"),
        (("--data", "."), "cifar-100-python"),
        (("--set", "speed=2"), "weight_decay"),
        (("--method", "lwf", "--trick", "ncm"), "no buffer"),
        (("--retrieval", "gone.py:Mine"), "no file"),
    ],
)
def test_a_mistake_is_named_before_any_run(images, options, expected):
    data = () if "--data" in options else ("--data", images)
    assert expected in error_of("bench", *data, *options)


def test_pretrained_and_own_methods_share_the_benchmark(images):
    methods = ["er", "scr", "batch-replay", "frozen", "adapt"]
    rows = bench(
        images,
        methods,
        backbone="mobilenetv3-l",
        image_size=SIZE,
        scenario="multi-task",
        buffers=[20],
    )
    assert [row.get("error") for row in rows] == [None] * 5
    # Nine steps teach a linear head little, but are enough for class means.
    assert all(row["accuracy"] > 0.8 for row in rows if row["method"] in ("scr", "frozen", "adapt"))


def test_a_search_sets_its_tasks_aside(images, monkeypatch):
    monkeypatch.setitem(search.GRIDS, "er", {"rate": (1e30, 0.01), "replayed": (3, 4)})
    (row,) = bench(images, search=1, settings={"replayed": 5})
    assert (row["recipe"]["rate"], row["recipe"]["replayed"], len(row["accuracy_matrix"])) == (
        0.01,
        5,
        1,
    )


@pytest.mark.slow
def test_a_cluster_finishes_when_a_worker_is_killed(images, tmp_path):
    # Each worker leaves its process id as it retrieves, so that the one killed is in mid-run.
    (tmp_path / "mine.py").write_text(
        "import os, pathlib, time\nfrom edge_cl.training.retrieval import Uniform\n"
        "def marked(*arguments):\n"
        f"    pathlib.Path({str(tmp_path)!r}, f'{{os.getpid()}}.busy').touch()\n"
        "    time.sleep(0.05)\n    return Uniform()(*arguments)\n"
    )
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        options = [
            "--host",
            "127.0.0.1",
            "--nthreads",
            "1",
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            *options,
        ]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            grid = [
                "bench",
                "--data",
                images,
                "--retrieval",
                f"{tmp_path}/mine.py:marked",
                "--seeds",
                4,
                "--json",
            ]
            client = subprocess.Popen(
                [EDGE_CL, *map(str, grid), "--cluster", cluster.scheduler_address],
                stdout=subprocess.PIPE,
                text=True,
            )
            deadline = time.monotonic() + 120
            while not (busy := [w for w in workers if (tmp_path / f"{w.pid}.busy").exists()]):
                assert time.monotonic() < deadline
                time.sleep(0.01)
            busy[0].kill()
            rows = [json.loads(line) for line in client.communicate(timeout=180)[0].splitlines()]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert client.returncode == 0
    assert sorted(row["seed"] for row in rows) == [0, 1, 2, 3]


@pytest.mark.parametrize("method", ["scratch", "er"])
@pytest.mark.slow
def test_an_image_size_above_the_images_own_is_used(images, method):
    own, larger = (
        bench(str(images), [method], buffers=[10], image_size=size, tasks=1, max_steps=7)[0]
        for size in (None, 64)
    )
    assert (own["image_size"], larger["image_size"]) == (32, 64)
    assert larger["flops"] > 2 * own["flops"]
