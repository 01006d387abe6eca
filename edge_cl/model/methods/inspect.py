"""`inspect`: the patches of good parts, and an image's distance from the nearest of them."""

import numpy as np

from edge_cl.backbones import latents
from edge_cl.classifier.patch_bank import PatchBank
from edge_cl.classifier.solving import Solution
from edge_cl.model.model import Model, Outputs
from edge_cl.samples import Samples


def knowledge(model: Model) -> PatchBank:
    return PatchBank(model.plan.shape.footprint)


def encode(pixels: np.ndarray, outputs: Outputs) -> Samples:
    _, patches = outputs()
    return latents.compress(patches) | {"defect": np.zeros(len(pixels), bool)}


def read_out(model: Model) -> Solution:
    assert isinstance(model.knowledge, PatchBank)
    return Solution(model.knowledge.solve(model.plan.settings.reject_rate))
