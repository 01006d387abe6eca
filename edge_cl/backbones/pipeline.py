"""Read, decode and run images on worker threads, while the caller works on the earlier ones."""

from collections import deque
from collections.abc import Callable, Container, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, closing
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from edge_cl.errors import UnreadableImageError
from edge_cl.samples import Samples, batched, join, take
from edge_cl.settings import Preprocessing
from edge_cl.sources.item import Item, load_square
from edge_cl.system.compute import Compute
from edge_cl.system.timing import stage

TASK_IMAGES = 4
FEWEST_IN_FLIGHT = 64
GPU_BATCH = 64
T = TypeVar("T")
R = TypeVar("R")
Transform = Callable[[np.ndarray], Samples]


class Outcome(NamedTuple):
    item: Item
    sample_id: int = 0
    rows: Samples | None = None  # One row; None for an image that is known or has a problem.
    problem: str | None = None


def images_in_flight(threads: int) -> int:
    """How far the workers may run ahead of the caller."""
    return max(FEWEST_IN_FLIGHT, 2 * TASK_IMAGES * threads)


def process(
    items: Iterable[Item],
    preprocessing: Preprocessing,
    transform: Transform,
    compute: Compute,
    known: Container[int] = (),
    overlap: bool = True,
) -> Generator[Outcome, None, None]:
    """Yield an outcome for each item, in order. `transform` takes uint8 (N, size, size, 3).

    It runs on the workers for a CPU, and in batches for a GPU. Sample ids in `known` skip it.
    Its rows get the column `source`, the width and height of the upright picture.
    """

    def read(item: Item) -> Outcome:
        try:
            with stage("decode"):
                sample_id, square = load_square(item, preprocessing, compute.decoding, known)
        except UnreadableImageError as error:
            return Outcome(item, problem=str(error))
        rows = square and {"image": square.pixels[None], "source": np.array([square.source_size])}
        return Outcome(item, sample_id, rows)

    def work(task: list[Item]) -> list[Outcome]:
        if compute.device == "cpu":
            return [done for item in task for done in _apply(transform, [read(item)])]
        return [read(item) for item in task]

    tasks = threaded_map(work, batched(items, TASK_IMAGES), compute.threads, overlap)
    with closing(tasks):
        outcomes = (outcome for task in tasks for outcome in task)
        if compute.device == "cpu":
            yield from outcomes
        else:
            for batch in batched(outcomes, GPU_BATCH):
                yield from _apply(transform, batch)


def threaded_map(
    work: Callable[[T], R], tasks: Iterable[T], threads: int, overlap: bool = True
) -> Generator[R, None, None]:
    """Like `map`, with a bounded look-ahead.

    Without `overlap` the workers rest while the caller runs. That suits a caller that fills the
    cores itself: torch's threads all stall when one of them loses its core.
    """
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[R]] = deque()
    try:
        with single_threaded_blas():
            for task in tasks:
                pending.append(pool.submit(work, task))
                if len(pending) * TASK_IMAGES >= images_in_flight(threads):
                    ready = 1 if overlap else len(pending)
                    yield from [pending.popleft().result() for _ in range(ready)]
            if not overlap:
                wait(pending)
            while pending:
                yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def single_threaded_blas() -> AbstractContextManager[object]:
    """Hold NumPy to one thread: idle BLAS threads spin on cores that other work needs."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # Finding the libraries takes longer than a prediction.


def _apply(transform: Transform, outcomes: list[Outcome]) -> Iterator[Outcome]:
    decoded = [outcome.rows for outcome in outcomes if outcome.rows]
    with stage("backbone"):
        results = transform(join(decoded)["image"]) if decoded else {}
    rows = (take(results, slice(index, index + 1)) for index in range(len(decoded)))
    for outcome in outcomes:
        if not outcome.rows:
            yield outcome
        elif _is_finite(row := next(rows)):
            yield outcome._replace(rows=row | {"source": outcome.rows["source"]})
        else:
            yield Outcome(outcome.item, problem="the network's output for it is not finite")


def _is_finite(row: Samples) -> bool:
    return all(np.isfinite(column).all() for column in row.values() if column.dtype.kind == "f")
