"""A batch of samples: named arrays that share their first axis."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np

Rows = dict[str, np.ndarray]
T = TypeVar("T")


def count(rows: Rows) -> int:
    return len(next(iter(rows.values()), ()))


def take(rows: Rows, which: np.ndarray | slice) -> Rows:
    return {name: column[which] for name, column in rows.items()}


def join(parts: Sequence[Rows]) -> Rows:
    parts = [part for part in parts if part]
    names = parts[0] if parts else ()
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def even_batches(rows: Rows, most: int) -> list[Rows]:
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
