"""Losses over a new batch and the batch replayed beside it."""

import torch
from torch import Tensor
from torch.nn import functional

from edge_cl.memory.replay_memory import Embedded
from edge_cl.memory.retrieval import Head


def prior_adjusted(head: Head, new: Embedded, old: Embedded) -> Tensor:
    """Cross-entropy that expects the new batch's classes to be over-represented.

    The network then gains nothing by favouring them. Limiting the new batch's softmax to its own
    classes does that too, but leaves a batch of one class without a gradient.
    """
    logits = head.logits(torch.cat([new.embeddings, old.embeddings]), head.weight)
    classes = logits.shape[1]
    expected = functional.one_hot(new.labels, classes).sum(0) + len(old.labels) / classes
    return functional.cross_entropy(logits + expected.log(), torch.cat([new.labels, old.labels]))
