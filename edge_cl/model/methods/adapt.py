"""`adapt`: the frozen discriminant, and another on a trained copy of the last blocks."""

from functools import partial

import numpy as np

from edge_cl.backbones import latents
from edge_cl.classifier.head_vote import HeadAndDiscriminant, Vote
from edge_cl.classifier.solving import Solution
from edge_cl.model.methods import frozen
from edge_cl.model.model import Model, Outputs, untrained
from edge_cl.samples import Samples
from edge_cl.store.schema import HEAD, TOP_ADAM
from edge_cl.training.trainer import Trainer

HEAD_SHARES, HALF_TRAINED_STEPS = (0.6, 0.6), 50
knowledge = frozen.knowledge


def encode(pixels: np.ndarray, outputs: Outputs) -> Samples:
    features, latent = outputs()
    return {"features": features, **latents.compress(latent)}


def trainer(model: Model) -> Trainer:
    top, slots, plan = model.top, model.buffer.slots, model.plan
    (embeddings,) = top.embed([slots], plan.compute)
    from edge_cl.training.top import TopTrainer

    return TopTrainer(
        top.graph,
        untrained(top.graph, model.snapshot),
        top.state,
        slots,
        embeddings,
        plan.settings,
        model.rng,
        plan.compute,
        window_share=plan.shape.footprint.window_share,
    )


def read_out(model: Model) -> Solution:
    steps = int(model.top.state.get(f"{TOP_ADAM}/steps", 0))
    vote = Vote(model.top.state.get(HEAD), HEAD_SHARES, steps / (steps + HALF_TRAINED_STEPS))
    embedded, reader = model.embedded(), partial(HeadAndDiscriminant, vote=vote)
    embedded = embedded and embedded._replace(reader=reader)
    return model.classifier.solve(model.plan.settings.reject_rate, embedded)
