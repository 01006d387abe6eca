"""What the benchmarks share: running a command under measurement, and keeping results."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

EDGE_CL = Path(sys.executable).with_name("edge-cl")
RESULTS = Path(__file__).parent / "results"
SETS = {"grocery": [], "sign-digits": [], "cifar100": ["--image-size", "128"]}


class Measured(NamedTuple):
    output: str
    seconds: float
    peak_mb: float

    @property
    def json(self):
        return json.loads(self.output.splitlines()[-1])


def measure(*command, env=None) -> Measured:
    """Wall time and peak resident memory of the whole process, as the kernel counts it."""
    with tempfile.NamedTemporaryFile("r") as report:
        # Started straight from here, the command would inherit this process's peak as its own.
        launcher = [sys.executable, "-S", Path(__file__).with_name("launch.py"), report.name]
        done = subprocess.run(
            [*launcher, *map(str, command)], capture_output=True, text=True, env=env
        )
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr}")
        return Measured(done.stdout, *json.load(report))


def edge_cl(*arguments) -> Measured:
    return measure(EDGE_CL, *arguments, "--json")


def accuracy(model, images) -> float:
    return edge_cl("evaluate", model, images).json["accuracy"]


def parser(description: str) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument(
        "data",
        type=Path,
        help="a folder with grocery, sign-digits and cifar100, each with train and test",
    )
    return arguments


class Results:
    """Prints each row, and keeps bench/results/NAME.json up to date.

    With `identity`, the file's rows stay until one with the same values under those keys comes.
    """

    def __init__(self, name: str, identity: tuple[str, ...] = ()) -> None:
        self.path, self.identity = RESULTS / f"{name}.json", identity
        self.rows = (
            json.loads(self.path.read_text())["rows"] if identity and self.path.exists() else []
        )

    def add(self, **row) -> None:
        row = {
            key: round(value, 4) if isinstance(value, float) else value
            for key, value in row.items()
        }
        print(json.dumps(row), flush=True)
        if self.identity:
            self.rows = [
                old
                for old in self.rows
                if any(old.get(key) != row.get(key) for key in self.identity)
            ]
        self.rows.append(row)
        lines = ",\n".join(f"  {json.dumps(row)}" for row in self.rows)
        self.path.write_text(f'{{"machine": {json.dumps(machine())},\n "rows": [\n{lines}\n]}}\n')


def machine() -> dict:
    cpu = Path("/proc/cpuinfo").read_text().partition("model name")[2].split("\n")[0].strip("\t: ")
    libraries = {name: version(name) for name in ("torch", "onnxruntime", "numpy")}
    return {"cpu": cpu, "cores": os.cpu_count(), "python": platform.python_version(), **libraries}


def scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="edge-cl-bench-")


def stopwatch(action) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started
