"""Read, decode and run images on all cores, while the caller works on the earlier ones."""

from collections import deque
from collections.abc import Callable, Container, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from edge_cl.backbones.runtime import usable_cores
from edge_cl.errors import UnreadableImageError
from edge_cl.rows import Rows, batched, join, take
from edge_cl.sources.item import Item, load

TASK_IMAGES = 4
LOOK_AHEAD_TASKS = 48
GPU_BATCH = 64
T = TypeVar("T")
R = TypeVar("R")
Transform = Callable[[np.ndarray], Rows]


class Outcome(NamedTuple):
    item: Item
    sample_id: int = 0
    rows: Rows | None = None  # One row; None for an image that is known or has a problem.
    problem: str | None = None


def process(
    items: Iterable[Item],
    size: int,
    transform: Transform,
    device: str,
    known: Container[int] = (),
    overlap: bool = True,
) -> Generator[Outcome, None, None]:
    """Yield an outcome for each item, in order. `transform` takes uint8 (N, size, size, 3)."""

    def work(task: list[Item]) -> list[Outcome]:
        if device == "cpu":
            return [done for item in task for done in _apply(transform, [_read(item, size, known)])]
        return [_read(item, size, known) for item in task]

    with closing(map_on_all_cores(work, batched(items, TASK_IMAGES), overlap)) as tasks:
        outcomes = (outcome for task in tasks for outcome in task)
        if device == "cpu":
            yield from outcomes
        else:
            for batch in batched(outcomes, GPU_BATCH):
                yield from _apply(transform, batch)


def map_on_all_cores(
    work: Callable[[T], R], tasks: Iterable[T], overlap: bool = True
) -> Generator[R, None, None]:
    """Like `map`, with a bounded look-ahead.

    Without `overlap` the workers rest while the caller runs. That suits a caller that fills the
    cores itself: torch's threads all stall when one of them loses its core.
    """
    pool = ThreadPoolExecutor(usable_cores())
    pending: deque[Future[R]] = deque()
    try:
        # Idle BLAS threads spin, on the cores that the workers need.
        with threadpool_limits(1, user_api="blas"):
            for task in tasks:
                pending.append(pool.submit(work, task))
                if len(pending) >= LOOK_AHEAD_TASKS:
                    yield from [
                        pending.popleft().result() for _ in range(1 if overlap else len(pending))
                    ]
            if not overlap:
                wait(pending)
            while pending:
                yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _read(item: Item, size: int, known: Container[int]) -> Outcome:
    try:
        sample_id, pixels = load(item, size, known)
    except UnreadableImageError as error:
        return Outcome(item, problem=str(error))
    return Outcome(item, sample_id, None if pixels is None else {"image": pixels[None]})


def _apply(transform: Transform, outcomes: list[Outcome]) -> Iterator[Outcome]:
    decoded = [outcome.rows for outcome in outcomes if outcome.rows]
    results = transform(join(decoded)["image"]) if decoded else {}
    position = 0
    for outcome in outcomes:
        if outcome.rows:
            row = take(results, slice(position, position + 1))
            position += 1
            if all(
                np.isfinite(column).all() for column in row.values() if column.dtype.kind == "f"
            ):
                outcome = outcome._replace(rows=row)
            else:
                outcome = Outcome(outcome.item, problem="the network's output for it is not finite")
        yield outcome
