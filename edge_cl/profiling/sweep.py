"""Try a ladder of budgets on the user's images, each in a process of its own."""

import logging
import tempfile
import time
from dataclasses import asdict, replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from edge_cl.budget.answering import compute_for_answers
from edge_cl.errors import BudgetError
from edge_cl.evaluation.report import Evaluation
from edge_cl.model.opening import Opener
from edge_cl.model.predictor import Predictor
from edge_cl.model.writer import Writer
from edge_cl.settings import Options
from edge_cl.sources.item import Item
from edge_cl.sources.splits import Classes, train_and_test
from edge_cl.store.folder import ModelFolder
from edge_cl.system import subprocesses
from edge_cl.system.machine import detect
from edge_cl.system.process_memory import peak_bytes
from edge_cl.system.units import format_size, parse_size

MEMORIES = tuple(map(parse_size, ("200MB", "400MB", "1.2GB", "2GB")))
RATES = (1000.0, 300.0, 100.0, 30.0)
MOST_TAUGHT, MOST_TESTED = 2000, 1000
log = logging.getLogger(__name__)


def sweep(data: Path, options: Options) -> list[dict[str, Any]]:
    """A budget in `options` is the largest, or the slowest, that is tried."""
    train, test = train_and_test(data)
    taught, tested = _evenly(train, MOST_TAUGHT), _evenly(test, MOST_TESTED)
    most = options.memory or MEMORIES[-1]
    budgets = [(memory, options.rate) for memory in (*(m for m in MEMORIES if m < most), most)]
    budgets += [(most, rate) for rate in RATES if rate > (options.rate or 0)]
    points: list[dict[str, Any]] = []
    tried, refusal = set(), None
    for memory, rate in budgets:
        with tempfile.TemporaryDirectory(prefix="edge-cl-") as root:
            budgeted = replace(options, memory=memory, rate=rate)
            try:
                plan = Opener(budgeted, steady=True).plan(taught, None)
            except BudgetError as error:
                refusal = error
                continue
            identity = plan.settings, rate if plan.settings.replay_steps else None
            if identity in tried:
                continue
            tried.add(identity)
            name = format_size(memory) + (f" at {rate:g} images a second" if rate else "")
            log.info("Trying %s: %s", name, plan.describe())
            request = {
                "root": root,
                "options": asdict(plan.pin_features(budgeted)),
                "taught": [item[:2] for item in taught],
                "tested": [item[:2] for item in tested],
            }
            points.append(subprocesses.call(__name__, request, f"The learner died under {name}."))
    if refusal and not points:
        raise refusal
    return points


def _evenly(classes: Classes, most: int) -> list[Item]:
    in_turn = chain.from_iterable(zip_longest(*classes.values()))
    return list(islice(filter(None, in_turn), most))


def _trial(
    root: str, options: dict[str, Any], taught: list[list[str]], tested: list[list[str]]
) -> dict[str, Any]:
    writer, started = Writer(ModelFolder(Path(root)), Options(**options)), time.perf_counter()
    report = writer.learn([Item(path, label) for path, label in taught], "shuffled")
    seconds, state = time.perf_counter() - started, writer.model.snapshot
    writer.release()
    items = [Item(path, label) for path, label in tested]
    compute = compute_for_answers(state, detect(), options["device"], len(items))
    predictor = Predictor.load(state, compute)
    answers = zip(items, predictor.predict(items, 1), strict=True)
    return {
        "plan": report.plan,
        "accuracy": Evaluation.of(answers, predictor, []).accuracy,
        "images_per_second": report.learned / seconds,
        "peak_memory_bytes": peak_bytes(),
    }


if __name__ == "__main__":
    subprocesses.serve(_trial, logging.ERROR)
