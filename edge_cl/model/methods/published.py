"""A published recipe as a stored model. It answers from its head, or from the nearest mean."""

import numpy as np
import torch

from edge_cl.backbones import latents
from edge_cl.catalogue import FROM_SCRATCH
from edge_cl.classifier.discriminant import ABSENT_LOGIT
from edge_cl.classifier.novelty import prototypes, unit
from edge_cl.classifier.readout import Readout
from edge_cl.classifier.solving import Solution
from edge_cl.classifier.statistics import Statistics
from edge_cl.model.knowledge import InTheWeights
from edge_cl.model.model import Model, Outputs
from edge_cl.published.classifier import PretrainedBody
from edge_cl.published.contract import Setup
from edge_cl.published.learner import Recipe, RecipeLearner
from edge_cl.published.recipes import METHODS
from edge_cl.samples import Samples
from edge_cl.store.schema import Role

NEAREST_MEAN_INVERSE_TEMPERATURE = 10.0


def encode(pixels: np.ndarray, outputs: Outputs) -> Samples:
    return latents.of_pixels(pixels)


def knowledge(model: Model) -> InTheWeights:
    return InTheWeights()


def trainer(model: Model) -> RecipeLearner:
    settings, device, top = model.plan.settings, model.plan.compute.device, model.top
    recipe, body = METHODS[settings.method], None
    assert isinstance(recipe, Recipe)
    if settings.backbone != FROM_SCRATCH:
        backbone = model.snapshot.read(Role.BACKBONE)
        body = PretrainedBody(backbone, top.graph, model.plan.shape.footprint, device)
    rows = len(top.state["head.bias"]) if top.state else 1
    setup = Setup(rows, image_size=settings.image_size, seed=settings.seed, device=device)
    network = setup.network(projects=recipe.projects, body=body)
    if top.state:
        network.load_state_dict({name: torch.tensor(value) for name, value in top.state.items()})
        counters = (int(n) for name, n in top.state.items() if name.endswith("num_batches_tracked"))
        network.passes = max(counters, default=0)
        network.taught[:] = True
    return RecipeLearner(recipe, setup, network, model.buffer.slots, model.rng)


def read_out(model: Model) -> Solution:
    sizes, classes = model.plan.shape.footprint, np.arange(len(model.labels))
    seen = Statistics(sizes.embedding).means_only()
    seen.grow(len(classes))
    with model.training() as learner:
        assert isinstance(learner, RecipeLearner)
        learner.network.note_labels(classes)  # After `forget`, one may have had no slot.
        weights, bias = learner.readout()
        for embeddings, labels in learner.embedded_memory():
            seen.add(unit(embeddings.cpu().numpy()), labels.cpu().numpy())
    recipe, is_pretrained = learner.recipe, isinstance(learner.network.body, PretrainedBody)
    gain = recipe.embedding_gain if is_pretrained else 1
    gain = NEAREST_MEAN_INVERSE_TEMPERATURE if recipe.nearest_mean else gain
    weights = np.pad(gain * weights, ((sizes.features, 0), (0, 0)))  # The features have no say.
    known, first = prototypes(seen, seen.means, classes), np.array(sizes.features)
    return Solution(Readout(weights, bias.clip(ABSENT_LOGIT), classes, known, first))
