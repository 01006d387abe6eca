"""What the studies share: commands under measurement, and models that several of them need."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import splits

from edge_cl import Learner, Prediction

EDGE_CL = Path(sys.executable).with_name("edge-cl")
HERE = Path(__file__).resolve().parent


class Measured(NamedTuple):
    output: str
    seconds: float
    peak_mb: float

    @property
    def json(self):
        return json.loads(self.output.splitlines()[-1])


def measure(*command) -> Measured:
    """Wall time and peak resident memory of the whole process, as the kernel counts it."""
    with tempfile.NamedTemporaryFile("r") as report:
        # Started straight from here, the command would inherit this process's peak as its own.
        launcher = [sys.executable, "-S", HERE / "launch.py", report.name]
        done = subprocess.run([*launcher, *map(str, command)], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr}")
        return Measured(done.stdout, *json.load(report))


def edge_cl(*arguments) -> Measured:
    return measure(EDGE_CL, *arguments, "--json")


def stopwatch(action, *arguments) -> float:
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


@dataclass
class Bench:
    """One call of `python bench`. `work` is a temporary folder that lasts as long as the call."""

    data: Path
    work: Path
    peer: str | None
    candidates: tuple[str, ...]
    save: bool

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work))

    def copy(self, model: Path) -> Path:
        return shutil.copytree(model, self.folder() / "model")

    def manifest(self, classes: splits.Classes) -> Path:
        return splits.write_manifest(self.folder() / "images.csv", classes)

    def run_peer(self, script: str, *arguments) -> Measured:
        if self.peer is None:
            raise RuntimeError("Give --peer, a Python that has avalanche-lib and timm.")
        return measure(self.peer, HERE / "peer" / script, *arguments)

    def convert_backbone(self, images: Path, *options) -> None:
        """A backbone is converted once on a machine, which no timing should include."""
        some = sorted(images.glob("*/*"))
        edge_cl("learn", self.folder(), *some[:: len(some) // 15], "--label", "any", *options)

    @cached_property
    def grocery_train(self) -> splits.Classes:
        return splits.by_class(self.data / "grocery/train")

    @cached_property
    def grocery_test(self) -> splits.Classes:
        return splits.by_class(self.data / "grocery/test")

    @cached_property
    def untaught(self) -> list[str]:
        """The quarter of grocery's classes that `partial_model` lacks."""
        labels = np.random.default_rng(0).permutation(list(self.grocery_train)).tolist()
        return labels[: len(labels) // 4]

    @cached_property
    def partial_model(self) -> Path:
        model, taught = self.folder(), splits.without(self.grocery_train, self.untaught)
        edge_cl("learn", model, self.manifest(taught), "--order", "given")
        return model

    def grocery_model(self, learner: str = "default", *options) -> Path:
        """All of grocery in class order. The `learning` study leaves these behind."""
        model = self.work / f"grocery-{learner}"
        if not model.exists():
            edge_cl("learn", model, self.data / "grocery/train", "--order", "given", *options)
        return model

    @cached_property
    def grocery_answers(self) -> list[Prediction]:
        """The default model's, for the images of `grocery_test` in order."""
        return Learner(self.grocery_model()).predict(splits.flat(self.grocery_test)[0])
