"""The networks through which `suggest` sees a pool, whether or not there is a model yet."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge_cl.backbones.cache import converted
from edge_cl.backbones.runtime import Runner, open_graph
from edge_cl.budget import limits
from edge_cl.budget.answering import compute_for_answers
from edge_cl.budget.fitting import MARGIN, ROOM_FOR_A_PHOTO
from edge_cl.budget.memory_model import MB, Shape, Workload, predict_answering_memory
from edge_cl.budget.planner import Planner
from edge_cl.classifier.classifier import HALF_MOST
from edge_cl.classifier.cross_validation import SAMPLE_CAPACITY
from edge_cl.classifier.reservoir import Reservoir
from edge_cl.errors import BudgetError
from edge_cl.labelling.shortlist import CAPACITIES, bytes_needed
from edge_cl.labelling.spots import thumbnails_of
from edge_cl.model.predictor import Predictor
from edge_cl.samples import Samples
from edge_cl.settings import Options, Preprocessing
from edge_cl.sources.item import Item
from edge_cl.store import layout
from edge_cl.store.folder import ModelFolder
from edge_cl.store.ledger import Ledger
from edge_cl.store.schema import Role
from edge_cl.store.snapshot import Snapshot
from edge_cl.system.compute import Compute
from edge_cl.system.machine import detect
from edge_cl.system.process_memory import release_freed_memory
from edge_cl.system.units import format_size

BYTES_AN_IMAGE, BYTES_A_PICK = 20, 200
LEAST_TO_DECODE = 8 * MB


@dataclass
class Viewer:
    preprocessing: Preprocessing
    compute: Compute
    capacity: int  # Of the shortlist that the budget affords.
    backbone: Runner
    ledger: Ledger
    predictor: Predictor | None = None
    taught: np.ndarray | None = None  # The features of a sample of the learnt images.

    @classmethod
    def open(cls, folder: ModelFolder, options: Options, items: list[Item], count: int) -> "Viewer":
        """Without a model, it has the features of one that learnt `count` of these images."""
        if folder.holds_model():
            return folder.open(lambda stored: cls._of_model(stored, options, len(items), count))
        layout.refuse_unless_model_or_new(folder.root, "suggest")
        like = ModelFolder(Path(options.like)).open(Snapshot.verified) if options.like else None
        plan = Planner(options, detect(), Workload(count, 0, 0), items, like).plan(timed=False)
        graph = like.path(Role.BACKBONE) if like else converted(plan.spec).backbone
        planned = Snapshot(folder.root, plan.facts())
        compute, capacity = _share_out(planned, options.device, len(items), count)
        backbone = open_graph(graph, compute.device)
        release_freed_memory()
        return cls(plan.settings.preprocessing, compute, capacity, backbone, Ledger())

    @classmethod
    def _of_model(cls, stored: Snapshot, options: Options, images: int, count: int) -> "Viewer":
        options.check_against(stored.facts.settings)
        _, budget = limits.resolve(options, stored.facts.budget, detect())
        stored = replace(stored, facts=replace(stored.facts, budget=budget))
        compute, capacity = _share_out(stored, options.device, images, count)
        ledger, sample = Ledger(), Reservoir(Role.SAMPLE, SAMPLE_CAPACITY)
        ledger.load(stored)
        predictor = Predictor.load(stored, compute)
        sample.load(stored)
        taught = sample.rows["features"] if sample.used else None
        networks = predictor.preprocessing, compute, capacity, predictor.backbone
        return cls(*networks, ledger, predictor, taught)

    def view(self, pixels: np.ndarray) -> Samples:
        outputs = self.backbone.run(pixels)
        features = outputs[0].clip(-HALF_MOST, HALF_MOST).astype(np.float16)
        rows = {"features": features, "thumbnail": thumbnails_of(pixels)}
        if self.predictor:
            answer = self.predictor.read_out(self.predictor.inputs(*outputs))
            rows |= {name: answer[name] for name in ("probabilities", "familiarity")}
        return rows


def _share_out(snapshot: Snapshot, device: str, images: int, count: int) -> tuple[Compute, int]:
    """Divide what answering leaves of the budget between the shortlist and decoding."""
    facts, classes = snapshot.facts, len(snapshot.labels)
    compute = compute_for_answers(snapshot, detect(), device, images)
    limit, width = limits.memory_on(detect(), facts.budget) or math.inf, facts.footprint.features
    shape = Shape(facts.footprint, facts.settings.buffer, 0, compute.threads, compute.device)
    held = predict_answering_memory(shape, Workload(images, snapshot.images, classes))
    held += BYTES_AN_IMAGE * images + BYTES_A_PICK * count
    held += 2 * width * min(SAMPLE_CAPACITY, snapshot.images)
    spare = limit - MARGIN * held
    needs = {size: bytes_needed(min(size, images), width, classes) for size in CAPACITIES}
    room = max(spare - ROOM_FOR_A_PHOTO, spare / 3)
    capacity = next((size for size in CAPACITIES if needs[size] <= room), CAPACITIES[-1])
    if (missing := needs[capacity] + LEAST_TO_DECODE - spare) > 0:
        raise BudgetError(
            f"{format_size(int(limit))} is too little to choose among {images:,} images. Give "
            f"fewer at a time, or --memory {math.ceil((limit + missing) / (5 * MB)) * 5}MB."
        )
    compute.decoding.allowance = spare - needs[capacity]
    return compute, min(capacity, images)
