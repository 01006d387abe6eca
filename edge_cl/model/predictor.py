"""A solved model, for answering."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge_cl.backbones.pipeline import process
from edge_cl.backbones.runtime import Runner, open_graph
from edge_cl.classifier.readout import Readout
from edge_cl.classifier.solving import Solution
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

    @classmethod
    def of(cls, path: str, answer: Samples, labels: list[str], top: int) -> "Prediction":
        probabilities, familiarity = answer["probabilities"][0], float(answer["familiarity"][0])
        best = np.argsort(-probabilities, kind="stable")[:top]
        ranked = tuple((labels[index], min(float(probabilities[index]), 1.0)) for index in best)
        return cls(path, *ranked[0], top=ranked, unknown=familiarity < 1, familiarity=familiarity)

    def document(self, *, with_top: bool) -> dict[str, object]:
        ranked = [{"label": label, "confidence": confidence} for label, confidence in self.top]
        answer = {name: getattr(self, name) for name in DOCUMENTED}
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
        readout, device = Readout(*snapshot.read_columns(Role.READOUT)), compute.device
        backbone = open_graph(snapshot.verified_path(Role.BACKBONE), device)
        reads_top = readout.reads_top(snapshot.facts.footprint.features)
        top = open_graph(snapshot.read(Role.TOP), device) if reads_top else None
        release_freed_memory()  # Loading leaves a copy of the weights behind, which no plan counts.
        preprocessing = snapshot.facts.settings.preprocessing
        return cls(snapshot.labels, Solution(readout), backbone, top, preprocessing, compute)

    def predict(self, items: list[Item], top: int) -> Iterator[Prediction]:
        for item, _, answer, problem in process(
            items, self.preprocessing, self.answer, self.compute
        ):
            if answer is None:
                yield Prediction(item.path, None, 0.0, problem=problem)
            else:
                yield Prediction.of(item.path, answer, self.labels, top)

    def answer(self, pixels: np.ndarray) -> Samples:
        return self.read_out(self.inputs(*self.backbone.run(pixels)))

    def inputs(self, features: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """What the read-out takes, given the backbone's outputs."""
        return np.concatenate([features, *(self.top.run(latent) if self.top else ())], axis=1)

    def read_out(self, inputs: np.ndarray) -> Samples:
        assert self.solution is not None
        with self._lock:
            return self.solution.readout.answer(inputs)

    def teach(self, inputs: np.ndarray, label: str, *, is_correction: bool) -> None:
        """Take a lesson between solves, or note that only a solve can."""
        # A corrected image has shaped the covariance too, which discounts what tells it apart.
        is_early = self._solved_images < FEWEST_TO_GO_ON or len(self.labels) < 2
        self.needs_solving |= is_correction or is_early
        if self.solution and self.solution.branches and not is_correction:
            class_id = self._class_ids.setdefault(identity(label), len(self.labels))
            column = self.solution.moved_column(inputs, class_id)
            with self._lock:
                if class_id == len(self.labels):
                    self.labels.append(label)
                self.solution.readout.set_column(class_id, column)
