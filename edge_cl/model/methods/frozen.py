"""`frozen`: the discriminant on the frozen backbone's features, and no training."""

from edge_cl.classifier.solving import Solution
from edge_cl.model.model import Model


def read_out(model: Model) -> Solution:
    return model.classifier.solve(model.plan.settings.reject_rate)
