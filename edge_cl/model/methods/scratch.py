"""`scratch`: a small network that learns from pixels, with no pretrained weights."""

from functools import partial

import numpy as np

from edge_cl.backbones import latents
from edge_cl.classifier.head_vote import HeadAndDiscriminant, Vote
from edge_cl.classifier.solving import Solution
from edge_cl.model.methods import frozen
from edge_cl.model.model import Model, Outputs
from edge_cl.samples import Samples
from edge_cl.store.schema import AVERAGE_HEAD, BODY_ADAM
from edge_cl.training.trainer import Trainer

HEAD_SHARES, HALF_TRAINED_STEPS = (0.85, 0.55), 200
knowledge = frozen.knowledge


def encode(pixels: np.ndarray, outputs: Outputs) -> Samples:
    return frozen.encode(pixels, outputs) | latents.of_pixels(pixels)


def trainer(model: Model) -> Trainer:
    from edge_cl.training.scratch import ScratchTrainer, Training

    settings = model.plan.settings
    return ScratchTrainer(
        Training(settings.replayed, **model.hyperparameters),
        model.top.state,
        model.buffer.slots,
        model.rng,
        seed=settings.seed,
        image_size=settings.image_size,
        device=model.plan.compute.device,
    )


def read_out(model: Model) -> Solution:
    """The frozen features are only thumbnails, and answer while the top cannot."""
    steps = int(model.top.state.get(f"{BODY_ADAM}/steps", 0))
    vote = Vote(
        model.top.state.get(AVERAGE_HEAD), HEAD_SHARES, steps / (steps + HALF_TRAINED_STEPS)
    )
    embedded, reader = model.embedded(), partial(HeadAndDiscriminant, vote=vote)
    embedded = embedded and embedded._replace(reader=reader, decides_alone=True)
    return model.classifier.solve(model.plan.settings.reject_rate, embedded)
