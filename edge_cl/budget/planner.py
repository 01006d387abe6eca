"""Choose the most accurate learner that fits a budget."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from edge_cl.backbones.cache import converted
from edge_cl.backbones.runtime import choose_device
from edge_cl.budget import candidates, limits
from edge_cl.budget.candidates import Candidate
from edge_cl.budget.fitting import (
    BATCHES,
    CLASSES_TO_GROW_TO,
    MARGIN,
    PUBLISHED_BATCH,
    ROOM_FOR_A_PHOTO,
    Fitter,
)
from edge_cl.budget.memory_model import (
    MB,
    Shape,
    Workload,
    predict_memory,
    predict_streaming_memory,
)
from edge_cl.budget.plan import Plan
from edge_cl.budget.ranking import Option, best_at_rate, merit
from edge_cl.budget.sizing import sources_of
from edge_cl.budget.speeds import Speeds, time_backbone, time_decoding
from edge_cl.catalogue import METHODS, RETRIEVALS, BackboneSpec, Footprint, Sources
from edge_cl.errors import BudgetError
from edge_cl.settings import USUAL_FIT, USUAL_REJECT_RATE, Options, Settings
from edge_cl.sources.camera_level import white_level_of
from edge_cl.sources.item import Item
from edge_cl.store.schema import Role
from edge_cl.store.snapshot import Snapshot
from edge_cl.system import subprocesses
from edge_cl.system.compute import Compute, DecodingMemory
from edge_cl.system.machine import Machine
from edge_cl.system.units import format_size

MOST_REPLAY_STEPS = 3
FEWEST_WORTH_TIMING = 64


class Planner:
    def __init__(
        self,
        options: Options,
        machine: Machine,
        work: Workload,
        items: Sequence[Item],
        snapshot: Snapshot | None = None,
    ) -> None:
        self._snapshot, stored = snapshot, snapshot.facts if snapshot else None
        self._explicit_buffer = options.buffer is not None
        self._options, self._budget = limits.resolve(
            options, stored.budget if stored else None, machine
        )
        self._machine, self._work, self._items = machine, work, items
        self._stored = stored
        self._limit = limits.memory_on(machine, self._budget)
        self._fitter = Fitter(
            self._limit,
            work,
            limits.threads_on(machine, self._budget),
            self._budget.buffer,
            self._explicit_buffer,
            self._budget.replay,
        )
        self._measured: dict[BackboneSpec, Speeds] = {}
        self._reasons: list[str] = []

    def plan(self, *, timed: bool, must_fit: bool = True) -> Plan:
        """`timed` asks for speeds, which otherwise are measured only if the choice needs them.

        Without `must_fit`, a stored model that has outgrown its budget is planned all the same.
        """
        allowed = self._allowed()
        try:
            chosen = self._best(self._fitting(allowed))
        except BudgetError:
            if must_fit or not self._stored:
                raise
            (only,), slots = allowed, self._stored.settings.buffer
            chosen = Option(only, self._fitter.leanest(only.footprint, only.method, slots), slots)
        self._explain(chosen, allowed)
        shape = chosen.shape
        paces_replay = self._budget.rate and shape.batch and self._work.images > FEWEST_WORTH_TIMING
        speeds = self._measure(chosen) if timed or paces_replay or self._measured else None
        memory = predict_memory(shape, self._work)
        limit = self._limit if self._fitter.need(shape) <= (self._limit or 0) else None
        return Plan(
            self._settings(chosen), chosen.candidate.spec, self._budget, shape, self._work,
            self._compute(shape), limit, memory, speeds, self._reasons,
        )  # fmt: skip

    @cached_property
    def _sources(self) -> Sources:
        return sources_of(self._items, self._options, self._budget, self._machine)

    def _allowed(self) -> list[Candidate]:
        if self._snapshot:
            settings = self._snapshot.facts.settings
            self._options.check_against(settings)
            spec = BackboneSpec(settings.backbone, settings.image_size, settings.depth)
            return [Candidate(settings.method, spec, _measured_footprint(self._snapshot))]
        allowed = candidates.allowed_by(self._options, self._sources)
        if self._budget.memory or self._budget.rate:
            return allowed
        # Without a budget, only a machine that is too small for the default changes it.
        usual = candidates.default_spec(self._options, self._sources)
        same_features = [candidate for candidate in allowed if candidate.spec == usual]
        for candidate in same_features:
            if self._fitter.fit(candidate.footprint, candidate.method, "cpu", may_pause=False):
                return [candidate]
        return allowed

    def _fitting(self, allowed: list[Candidate]) -> list[Option]:
        # Replay may pause where the method cannot change: in a stored model, or under a profile.
        may_pause = bool(self._stored or (self._budget.profile and self._options.method))
        fitter, requested = self._fitter, self._options.device
        place = "cuda" if requested == "cuda" else "cpu"
        fitting = []
        for candidate in allowed:
            footprint, method = candidate.footprint, candidate.method
            if shape := fitter.fit(footprint, method, place, may_pause=may_pause):
                on_gpu = fitter.fit(footprint, method, "cuda", may_pause=may_pause)
                worth_torch = bool(on_gpu and on_gpu.batch)
                device = choose_device(
                    requested, worth_torch=worth_torch, is_jetson=self._machine.is_jetson
                )
                shape = on_gpu if on_gpu and device == "cuda" else shape
                fitting.append(Option(candidate, shape, fitter.wanted_slots(footprint)))
        if not fitting:
            raise self._refusal(
                min(
                    fitter.least_need(c.footprint, c.method, place, may_pause=may_pause)
                    for c in allowed
                )
            )
        return fitting

    def _refusal(self, least: int) -> BudgetError:
        owner = "The budget" if self._limit == self._budget.memory else "This machine's limit"
        lesson = f" and these {self._work.images:,} images" if self._work.images else ""
        if self._work.classes > CLASSES_TO_GROW_TO:
            lesson += f", with {self._work.classes:,} classes"
        return BudgetError(
            f"{owner} of {format_size(self._limit or 0)} is too small for this model{lesson}. "
            "The smallest that would do is --memory "
            f"{math.ceil(least / (5 * MB)) * 5}MB."
        )

    def _best(self, fitting: list[Option]) -> Option:
        if not self._budget.rate or len(fitting) == 1:
            return max(fitting, key=Option.worth)
        # Timing starts with the default, the likeliest to be converted already, or the cheapest.
        usual = candidates.default_spec(self._options, self._sources)
        first = min(
            fitting, key=lambda o: (o.candidate.spec != usual, o.shape.footprint.backbone_flops)
        )
        return best_at_rate(fitting, first, self._measure, self._budget.rate, self._work.images)

    def _measure(self, option: Option) -> Speeds:
        spec, compute = option.candidate.spec, self._compute(option.shape)
        if spec not in self._measured:
            graph = (
                self._snapshot.path(Role.BACKBONE) if self._snapshot else converted(spec).backbone
            )
            self._measured[spec] = Speeds(
                time_decoding(self._items, spec.image_size, compute),
                time_backbone(graph, spec.image_size, compute),
                option.candidate.footprint,
            )
        return self._measured[spec]

    def _compute(self, shape: Shape) -> Compute:
        spare = (self._limit or math.inf) - MARGIN * predict_streaming_memory(shape, self._work)
        return Compute(shape.device, shape.threads, DecodingMemory(max(spare, ROOM_FOR_A_PHOTO)))

    def _settings(self, chosen: Option) -> Settings:
        (candidate, shape, _), options = chosen, self._options
        traits = METHODS[candidate.method]
        retrieval, seed = traits.retrieval or RETRIEVALS[0], 0
        if self._stored:
            retrieval, seed = self._stored.settings.retrieval, self._stored.settings.seed
        batch = shape.batch or BATCHES[-1]
        steps = MOST_REPLAY_STEPS if self._budget.rate or traits.holds_latents else 1
        replayed = self._budget.replay or batch * shape.footprint.replayed_for_each
        if traits.steps_on_arrival:
            batch, replayed, steps = PUBLISHED_BATCH, PUBLISHED_BATCH, 1
        elif traits.holds_pictures:
            batch, replayed = PUBLISHED_BATCH, self._budget.replay or 2 * batch - PUBLISHED_BATCH
        elif self._budget.replay:
            batch = BATCHES[0]
        return Settings(
            method=candidate.method,
            backbone=candidate.spec.public_name,
            image_size=candidate.spec.image_size,
            depth=candidate.spec.depth,
            retrieval=options.retrieval or retrieval,
            buffer=shape.slots,
            batch=batch,
            replayed=replayed,
            replay_steps=steps if shape.batch else 0,
            seed=seed if options.seed is None else options.seed,
            crop=self._stored.settings.crop if self._stored else options.crop,
            fit=self._stored.settings.fit if self._stored else options.fit or USUAL_FIT,
            white_level=(self._stored and self._stored.settings.white_level)
            or white_level_of(self._items, self._compute(shape).decoding),
            is_moved=bool(self._stored and self._stored.settings.is_moved),
            reject_rate=options.reject_rate
            or (self._stored.settings.reject_rate if self._stored else USUAL_REJECT_RATE),
        )

    def _explain(self, chosen: Option, allowed: list[Candidate]) -> None:
        (candidate, shape, wanted), budget, say = chosen, self._budget, self._reasons.append
        within = f"fit in {format_size(self._limit or 0)}"
        if budget.profile and not self._stored:
            say(f"The profile {budget.profile} sets what no flag did.")
        if len(allowed) > 1:
            holding = f" at {budget.rate:g} images a second" if budget.rate else ""
            if (
                budget.rate
                and not merit(
                    chosen, self._measure(chosen), budget.rate, self._work.images
                ).keeps_up
            ):
                say(f"No learner that can {within} keeps up{holding} here; this is the fastest.")
            else:
                say(f"Of {len(allowed)} learners, it is the most accurate to {within}{holding}.")
        if METHODS[candidate.method].trains and not shape.batch:
            say(f"Replay is paused, since torch does not {within}.")
        if 0 < shape.slots < wanted:
            say(f"Only {shape.slots:,} of {wanted:,} slots {within}.")
        if (
            not METHODS[candidate.method].trains
            and not self._options.method
            and not (self._stored or budget.memory or budget.rate)
        ):
            say(f"The default method, adapt, does not {within}.")


def _measured_footprint(snapshot: Snapshot) -> Footprint:
    """Release 0.1.0 stored no `window_share`. A subprocess keeps onnx out of the budget."""
    if (footprint := snapshot.facts.footprint).window_share:
        return footprint
    top = snapshot.path(Role.TOP)
    request = {"top": str(top), "size": snapshot.facts.settings.image_size}
    share = subprocesses.call("edge_cl.backbones.windows", request, f"Cannot read {top}.")
    return replace(footprint, window_share=share)
