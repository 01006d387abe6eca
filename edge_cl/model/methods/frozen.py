"""`frozen`: the discriminant on the frozen backbone's features, and no training."""

import numpy as np

from edge_cl.classifier.classifier import Classifier
from edge_cl.classifier.solving import Solution
from edge_cl.model.model import Model, Outputs
from edge_cl.samples import Samples


def encode(pixels: np.ndarray, outputs: Outputs) -> Samples:
    return {"features": outputs()[0]}


def knowledge(model: Model) -> Classifier:
    return Classifier(model.plan.shape.footprint)


def read_out(model: Model) -> Solution:
    return model.classifier.solve(model.plan.settings.reject_rate)
