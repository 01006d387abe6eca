"""A solved model, for answering."""

import threading
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field

import numpy as np

from edge_cl.backbones.pipeline import process
from edge_cl.backbones.runtime import Runner, open_graph
from edge_cl.classifier import readouts
from edge_cl.classifier.patch_readout import PatchReadout
from edge_cl.classifier.readout import Readout
from edge_cl.classifier.solving import Solution
from edge_cl.model.heatmap import Box, Heatmap
from edge_cl.samples import Samples
from edge_cl.settings import Preprocessing
from edge_cl.sources.item import Item
from edge_cl.sources.labels import identity
from edge_cl.store.schema import Role
from edge_cl.store.snapshot import Snapshot
from edge_cl.system.compute import Compute
from edge_cl.system.process_memory import release_freed_memory


@dataclass(frozen=True)
class Prediction:
    path: str
    label: str | None  # None for an unreadable image, with the reason in `problem`.
    confidence: float
    top: tuple[tuple[str, float], ...] = ()
    problem: str | None = None
    unknown: bool = False
    familiarity: float = 0.0  # The image is unknown below 1.
    # From a model that inspects:
    box: Box | None = None  # Of the defect.
    heatmap: Heatmap | None = field(default=None, repr=False, compare=False)
    heatmap_file: str | None = None

    @classmethod
    def of(
        cls, path: str, answer: Samples, labels: list[str], top: int, how: Preprocessing
    ) -> "Prediction":
        """`answer` is one row of the read-out's, with the size of its `source`."""
        probabilities, familiarity = answer["probabilities"][0], float(answer["familiarity"][0])
        best = np.argsort(-probabilities, kind="stable")[:top]
        ranked = tuple((labels[index], min(float(probabilities[index]), 1.0)) for index in best)
        unknown, heatmap = familiarity < 1, None
        if "heat" in answer:
            heatmap = Heatmap.of(answer["heat"][0], tuple(answer["source"][0].tolist()), how)
        box = heatmap.box() if heatmap and unknown else None
        return cls(path, *ranked[0], ranked, None, unknown, familiarity, box, heatmap)

    def document(self, *, with_top: bool, with_heatmap: bool = False) -> dict[str, object]:
        ranked = [{"label": label, "confidence": confidence} for label, confidence in self.top]
        answer = {name: getattr(self, name) for name in DOCUMENTED}
        if self.heatmap:
            answer["box"] = self.box and list(self.box)
            answer |= {"heatmap": self.heatmap.document()} if with_heatmap else {}
            answer |= {"heatmap_file": self.heatmap_file} if self.heatmap_file else {}
        return answer | ({"top": ranked} if with_top else {})


DOCUMENTED = ("path", "label", "confidence", "unknown", "familiarity")
# With fewer images the covariance changes too much with each, so a question waits for a solve.
FEWEST_TO_GO_ON = 64


@dataclass
class Predictor:
    """Any thread may use it. `solution` is None while the model has no classes."""

    labels: list[str]
    solution: Solution | None
    backbone: Runner
    top: Runner | None
    preprocessing: Preprocessing
    compute: Compute

    def __post_init__(self) -> None:
        self._class_ids = {identity(label): index for index, label in enumerate(self.labels)}
        self._solved_images = self.solution.images if self.solution else 0
        self._lock = threading.Lock()
        self.needs_solving = False
        if self.solution:
            self.solution.lighten()

    @classmethod
    def load(cls, snapshot: Snapshot, compute: Compute) -> "Predictor":
        readout, device = readouts.load(snapshot), compute.device
        backbone = open_graph(snapshot.verified_path(Role.BACKBONE), device)
        reads_top = readout.reads_top(snapshot.facts.footprint.features)
        top = open_graph(snapshot.read(Role.TOP), device) if reads_top else None
        release_freed_memory()  # Loading leaves a copy of the weights behind, which no plan counts.
        preprocessing = snapshot.facts.settings.preprocessing
        return cls(snapshot.labels, Solution(readout), backbone, top, preprocessing, compute)

    @property
    def defects(self) -> list[str] | None:
        """The labels that name one, or None for a model that does not inspect."""
        readout = self.solution and self.solution.readout
        if not isinstance(readout, PatchReadout):
            return None
        return [self.labels[index] for index in np.flatnonzero(readout.is_defect)]

    def predict(self, items: list[Item], top: int) -> Iterator[Prediction]:
        for item, _, answer, problem in process(
            items, self.preprocessing, self.answer, self.compute
        ):
            if answer is None:
                yield Prediction(item.path, None, 0.0, problem=problem)
            else:
                yield Prediction.of(item.path, answer, self.labels, top, self.preprocessing)

    def answer(self, pixels: np.ndarray) -> Samples:
        return self.read_out(self.inputs(*self.backbone.run(pixels)))

    def inputs(self, features: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """What the read-out takes, given the backbone's outputs."""
        if self.solution and isinstance(self.solution.readout, PatchReadout):
            return np.concatenate([features, latent.reshape(len(latent), -1)], axis=1)
        return np.concatenate([features, *(self.top.run(latent) if self.top else ())], axis=1)

    def read_out(self, inputs: np.ndarray) -> Samples:
        assert self.solution is not None
        with self._lock if self.solution.branches else nullcontext():  # Only those take lessons.
            return self.solution.readout.answer(inputs)

    def teach(self, inputs: np.ndarray, label: str, *, is_correction: bool) -> None:
        """Take a lesson between solves, or note that only a solve can."""
        # A corrected image has shaped the covariance too, which discounts what tells it apart.
        is_early = self._solved_images < FEWEST_TO_GO_ON or len(self.labels) < 2
        self.needs_solving |= is_correction or is_early
        if self.solution and self.solution.branches and not is_correction:
            class_id = self._class_ids.setdefault(identity(label), len(self.labels))
            column = self.solution.moved_column(inputs, class_id)
            assert isinstance(self.solution.readout, Readout)
            with self._lock:
                if class_id == len(self.labels):
                    self.labels.append(label)
                self.solution.readout.set_column(class_id, column)
