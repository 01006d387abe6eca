"""Train on the buffer for a while, and keep only what the holdout shows to be better."""

import time
from collections.abc import Callable

import numpy as np

from edge_cl.classifier.solving import Marks
from edge_cl.model.model import Model
from edge_cl.model.reports import Reviewed
from edge_cl.model.schedule import CHUNK
from edge_cl.model.top import Top
from edge_cl.samples import take
from edge_cl.system.pacer import Pacer
from edge_cl.system.signals import deferred_interrupts

FEWEST_TO_JUDGE = 10
LEAST_GAIN, STANDARD_ERRORS = 0.01, 2  # Of the mean loss. Smaller gains may be luck.
PATIENCE = 5  # Passes without a gain.
FEWEST_BETWEEN_CHECKS = 1024


def review(model: Model, seconds: float, pacer: Pacer, may_go_on: Callable[[], bool]) -> Reviewed:
    started, buffer = time.perf_counter(), model.buffer.slots
    if reason := _obstacle(model):
        return Reviewed(False, 0, time.perf_counter() - started, reason=reason)

    def marks() -> Marks:
        return model.solve().marks or Marks(0, np.empty(0))

    first = best = marks()
    best_top, rehearsed, fruitless, check_seconds = (model.top.graph, model.top.state), 0, 0, 0.0
    between_checks = max(buffer.used, FEWEST_BETWEEN_CHECKS)
    with deferred_interrupts(passed_on=False) as interrupts:

        def has_time() -> bool:
            # Room for a last check and for the commit.
            in_time = time.perf_counter() + 2 * check_seconds < started + seconds
            return in_time and not interrupts and may_go_on()

        while fruitless < PATIENCE and has_time():
            slots = np.resize(model.rng.permutation(buffer.used), between_checks)
            for start in range(0, len(slots), CHUNK):
                some = slots[start : start + CHUNK]
                model.train_on(take(buffer.rows, some[some < buffer.used]), pacer)
                rehearsed += len(some)
                if not has_time():
                    break
            checked_at = time.perf_counter()
            now, fruitless = marks(), fruitless + 1
            check_seconds = time.perf_counter() - checked_at
            if _is_better(now, best):
                best, best_top, fruitless = now, (model.top.graph, model.top.state), 0
    if fruitless:
        model.top = Top(*best_top)
    model.top.stop_training()
    passes, spent = rehearsed / buffer.used, time.perf_counter() - started
    return Reviewed(best is not first, passes, spent, first.accuracy, best.accuracy)


def _is_better(now: Marks, before: Marks) -> bool:
    if now.accuracy < before.accuracy or len(now.losses) != len(before.losses):
        return False  # Under `run`, new lessons can change the holdout.
    gains = before.losses - now.losses
    return bool(gains.mean() >= max(LEAST_GAIN, STANDARD_ERRORS * gains.std() / len(gains) ** 0.5))


def _obstacle(model: Model) -> str | None:
    if model.traits.steps_on_arrival or not model.traits.trains:
        return (
            f"the method {model.plan.settings.method} has no buffer with a holdout to judge it by"
        )
    if not model.plan.settings.replay_steps:
        return "torch does not fit in the budget"
    if not model.can_train or model.buffer.holdout.used < FEWEST_TO_JUDGE:
        return "there are too few images yet to tell whether it helps"
    return None
