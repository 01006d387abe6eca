"""A batch of samples: named arrays that share their first axis.

A sample on its way into a model has these columns, and each table keeps those that it declares.

    id        the image's content digest
    label     its class's id
    key       a random number, by which reservoirs choose
    features  the backbone's pooled outputs
    latent    8 bits for each value at the backbone's cut, or the picture itself
    scale     what turns those into floats
    defect    for a model that inspects, whether its label names a defect
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np

Samples = dict[str, np.ndarray]
T = TypeVar("T")


def count(rows: Samples) -> int:
    return len(next(iter(rows.values()), ()))


def take(rows: Samples, which: np.ndarray | slice) -> Samples:
    return {name: column[which] for name, column in rows.items()}


def join(parts: Sequence[Samples]) -> Samples:
    parts = [part for part in parts if part]
    names = parts[0] if parts else ()
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def marked(rows: Samples) -> Samples:
    """As images of a defect."""
    return rows | {"defect": np.ones(count(rows), bool)}


def relabelled(rows: Samples, new_ids: np.ndarray) -> Samples:
    """Without the rows whose class gets the id -1."""
    if not rows:
        return rows
    labels = new_ids[rows["label"]].astype(rows["label"].dtype)
    return take(rows | {"label": labels}, labels >= 0)


def first_of_each(by_class: np.ndarray, new_ids: np.ndarray) -> np.ndarray:
    """Under its new id, the row of the first class that gets it. Late classes may have no row."""
    ids, first = np.unique(new_ids[: len(by_class)], return_index=True)
    rows = np.zeros((new_ids.max() + 1, *by_class.shape[1:]), by_class.dtype)
    rows[ids[ids >= 0]] = by_class[first[ids >= 0]]
    return rows


def even_batches(rows: Samples, most: int) -> list[Samples]:
    """Batches of up to `most` rows, with no small one left at the end."""
    total = count(rows)
    batches = -(-total // most)
    return [
        take(rows, slice(n * total // batches, (n + 1) * total // batches)) for n in range(batches)
    ]


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
