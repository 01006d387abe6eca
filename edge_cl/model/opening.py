"""Plan a command under the budget, and create or load the model for it."""

import logging
from dataclasses import replace
from pathlib import Path

from edge_cl.backbones.cache import converted
from edge_cl.backbones.support import check_supported
from edge_cl.budget.memory_model import INTERPRETER, Workload
from edge_cl.budget.plan import Plan
from edge_cl.budget.planner import Planner
from edge_cl.model.matching import choose_template
from edge_cl.model.model import Model, untrained
from edge_cl.model.top import Top
from edge_cl.settings import Options
from edge_cl.sources.item import Item
from edge_cl.store.folder import ModelFolder
from edge_cl.store.regions import Region
from edge_cl.store.schema import Role
from edge_cl.store.snapshot import Snapshot
from edge_cl.system import process_memory
from edge_cl.system.machine import detect
from edge_cl.system.pacer import START_SECONDS, Pacer

STEADY_IMAGES = 10_000
log = logging.getLogger(__name__)


class Opener:
    def __init__(self, options: Options, *, steady: bool = False, live: bool = False) -> None:
        """`steady` plans for a model that has long been learning, and always measures speeds.

        `live` plans for one that will learn for long, and answer meanwhile.
        """
        self._options, self._steady, self.is_live = options, steady, live
        self.beside = 0  # Bytes of a live budget that other things take.
        # In a user's program, the budget comes on top of what that program holds.
        self._host_bytes = max(0, process_memory.resident_bytes() - INTERPRETER)

    def plan(self, items: list[Item], stored: Snapshot | None, *, must_fit: bool = True) -> Plan:
        labels = {item.label for item in items}.union(stored.labels if stored else ())
        known = max(stored.images if stored else 0, STEADY_IMAGES * (self._steady or self.is_live))
        work = Workload(len(items), known, len(labels), self.is_live, self.beside)
        planner = Planner(self._options, detect(), work, items, stored)
        plan = planner.plan(timed=self._steady, must_fit=must_fit)
        is_news = not (self._steady or (stored and stored.facts.settings == plan.settings))
        if plan.reasons and is_news:
            log.info("Plan: %s", " ".join([plan.describe(), *plan.reasons]))
        if plan.compute.decoding.is_tight:
            process_memory.stop_hoarding(training=bool(plan.settings.replay_steps))
        return plan

    def pacer(self, plan: Plan, images: int = 0) -> Pacer:
        """With no images to keep up with, it only watches the memory."""
        most_memory = plan.memory_limit and plan.memory_limit + self._host_bytes
        if not (plan.budget.rate and images):
            return Pacer(None, most_memory)
        # Every image pays its share of the start and of the last commit.
        overhead = START_SECONDS + (plan.speeds.commit(plan.filled_slots) if plan.speeds else 0)
        return Pacer(1 / plan.budget.rate - overhead / images, most_memory)

    def create(self, folder: ModelFolder, items: list[Item], like: Snapshot | None = None) -> Model:
        """An empty model, with the features, settings and budget of `like` or of `--like`."""
        if like := like or self._like():
            like = replace(like, facts=replace(like.facts, classes={}))
        plan = self.plan(items, like)
        if not self._options.crop and (crop := Region.read(folder.root).crop):
            # It was drawn on the page of `run`, before any lesson.
            plan = replace(plan, settings=replace(plan.settings, crop=crop))
        if like:
            backbone = like.read(Role.BACKBONE)
            top = untrained(like.read(Role.TOP), like) if plan.settings.traits.trains else b""
        else:
            check_supported(plan.spec, plan.settings.method, plan.compute.device)
            graphs = converted(plan.spec)
            backbone = graphs.backbone.read_bytes()
            top = graphs.top.read_bytes() if plan.settings.traits.trains else b""
        with folder.drafting(Snapshot(folder.root, plan.facts())) as snapshot:
            snapshot.write(Role.BACKBONE, backbone)
        model = Model(plan, snapshot)
        model.top = Top(top)
        return model

    def load(self, snapshot: Snapshot, items: list[Item], *, must_fit: bool) -> Model:
        snapshot.verify()  # Also the files that learning only passes on, or only rewrites.
        if like := self._like():
            choose_template([snapshot, like])
        return Model(self.plan(items, snapshot, must_fit=must_fit), snapshot).load(snapshot)

    def _like(self) -> Snapshot | None:
        if not self._options.like:
            return None
        return choose_template([ModelFolder(Path(self._options.like)).open(Snapshot.verified)])
