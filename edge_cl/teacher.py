"""The writer's side of a MODEL: plan each lesson, open or create the model, and run it."""

import logging
import time

from edge_cl.budget import process_memory
from edge_cl.budget.machine import detect
from edge_cl.budget.memory_model import INTERPRETER, Workload
from edge_cl.budget.pacer import START_SECONDS, Pacer
from edge_cl.budget.plan import Plan, Stored
from edge_cl.budget.planner import Planner
from edge_cl.lesson import Lesson, LessonReport
from edge_cl.model import Model
from edge_cl.settings import Options
from edge_cl.sources.item import Item
from edge_cl.store.folder import ModelFolder
from edge_cl.store.snapshot import Snapshot

RATE_TOLERANCE = 0.9
STEADY_IMAGES = 10_000
FEWEST_TO_JUDGE_A_RATE = 32
log = logging.getLogger(__name__)


class Teacher:
    """Keeps the model loaded between lessons, until another process changes the folder."""

    def __init__(self, folder: ModelFolder, options: Options, *, steady: bool = False) -> None:
        """`steady` plans for a model that has long been learning, and always measures speeds."""
        self._steady = steady
        self._folder, self._options = folder, options
        self._kept: tuple[bytes | None, Model] | None = None
        # In a user's program, the budget comes on top of what that program holds.
        self._host_bytes = max(0, process_memory.resident_bytes() - INTERPRETER)

    def teach(self, items: list[Item], order: str, *, progress: bool) -> LessonReport:
        with self._folder.writing():
            model = self.open(items)
            started = time.perf_counter()
            lesson = Lesson(model, self._folder, self.pacer(model.plan, len(items)))
            report = lesson.teach(items, order, progress=progress)
            self._kept = self._folder.revision(), model
        _note_shortfall(report, model.plan.budget.rate, time.perf_counter() - started)
        return report

    def release(self) -> None:
        self._kept = None

    def open(self, items: list[Item]) -> Model:
        """The model, ready for these items. Call it with the folder locked for writing."""
        # A lesson that fails leaves the model ahead of its folder, so it is not kept meanwhile.
        kept, self._kept = self._kept, None
        if not self._folder.holds_model():
            return Model.create(self._folder, self.plan(items, None))
        if kept and kept[0] == self._folder.revision():
            model = kept[1]
            plan = self.plan(items, model.snapshot)
            if plan.settings == model.plan.settings:
                model.plan = plan
                return model
            del model, kept

        def load(snapshot: Snapshot) -> Model:
            snapshot.verify()  # Also the files that learning only passes on, or only rewrites.
            return Model.load(snapshot, self.plan(items, snapshot))

        return self._folder.open(load)

    def plan(self, items: list[Item], snapshot: Snapshot | None) -> Plan:
        stored = Stored.of(snapshot) if snapshot else None
        labels = {item.label for item in items}.union(snapshot.labels if snapshot else ())
        known = max(stored.images if stored else 0, STEADY_IMAGES * self._steady)
        work = Workload(len(items), known, len(labels))
        plan = Planner(self._options, detect(), work, items, stored).plan(timed=self._steady)
        is_news = not (self._steady or (stored and stored.settings == plan.settings))
        if plan.reasons and is_news:
            log.info("Plan: %s", " ".join([plan.describe(), *plan.reasons]))
        if plan.compute.decoding.is_tight:
            process_memory.stop_hoarding(training=bool(plan.settings.replay_steps))
        return plan

    def pacer(self, plan: Plan, images: int) -> Pacer:
        most_memory = plan.memory_limit and plan.memory_limit + self._host_bytes
        if not plan.budget.rate:
            return Pacer(None, most_memory)
        # Every image pays its share of the start and of the last commit.
        overhead = START_SECONDS + (plan.speeds.commit(plan.filled_slots) if plan.speeds else 0)
        return Pacer(1 / plan.budget.rate - overhead / images, most_memory)


def _note_shortfall(report: LessonReport, rate: float | None, seconds: float) -> None:
    achieved = (report.learned + report.already_seen) / seconds
    # A lesson of a few images is all start and commit, and says nothing about the rate.
    if rate and report.learned >= FEWEST_TO_JUDGE_A_RATE and achieved < RATE_TOLERANCE * rate:
        report.rate_shortfall = rate - achieved
        log.warning(
            "Learnt %.0f images a second, short of the %g asked for. The source was held back, "
            "and no image was dropped.",
            achieved,
            rate,
        )
