"""Choose the most accurate learner that fits a budget."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from edge_cl.backbones.cache import converted
from edge_cl.backbones.catalog import BackboneSpec
from edge_cl.backbones.runtime import choose_device
from edge_cl.budget import candidates, limits
from edge_cl.budget.candidates import Candidate
from edge_cl.budget.fitting import BATCHES, MARGIN, ROOM_FOR_A_PHOTO, Fitter
from edge_cl.budget.machine import Machine
from edge_cl.budget.memory_model import (
    MB,
    Shape,
    Workload,
    predict_memory,
    predict_streaming_memory,
)
from edge_cl.budget.pacer import START_SECONDS, TORCH_START_SECONDS
from edge_cl.budget.plan import Plan, Stored
from edge_cl.budget.speeds import Speeds, time_backbone, time_decoding
from edge_cl.budget.units import format_size
from edge_cl.compute import Compute, DecodingMemory
from edge_cl.errors import BudgetError
from edge_cl.settings import PIXEL_METHODS, Options, Settings
from edge_cl.sources.item import Item

MOST_REPLAY_STEPS, PUBLISHED_BATCH = 3, 10
# With a smaller share of its steps or slots, or a smaller gain, replay is not worth torch.
LEAST_REPLAY_SHARE, LEAST_REPLAY_GAIN = 0.25, 0.003
FEWEST_WORTH_TIMING = 64
TYPICAL_LESSON = 2000  # A first lesson of three photos says nothing about the ones to come.


class Option(NamedTuple):
    candidate: Candidate
    shape: Shape


class Planner:
    def __init__(
        self,
        options: Options,
        machine: Machine,
        work: Workload,
        items: Sequence[Item],
        stored: Stored | None = None,
    ) -> None:
        self._explicit_buffer = options.buffer is not None
        self._options, self._budget = limits.resolve(
            options, stored.budget if stored else None, machine
        )
        self._machine, self._work, self._items = machine, work, items
        self._stored = stored
        self._limit = self._budget.memory_on(machine)
        self._fitter = Fitter(
            self._limit,
            work,
            self._budget.threads_on(machine),
            self._budget.buffer,
            self._explicit_buffer,
        )
        self._measured: dict[BackboneSpec, Speeds] = {}
        self._reasons: list[str] = []

    def plan(self, *, timed: bool) -> Plan:
        """`timed` asks for speeds, which otherwise are measured only if the choice needs them."""
        allowed = self._allowed()
        fitting = self._fitting(allowed)
        if self._budget.rate and len(fitting) > 1:
            chosen = self._best_at_rate(fitting)
        else:
            chosen = max(fitting, key=lambda option: self._accuracy(option, 1))
        self._explain(chosen, allowed)
        shape = chosen.shape
        paces_replay = self._budget.rate and shape.batch and self._work.images > FEWEST_WORTH_TIMING
        speeds = self._measure(chosen) if timed or paces_replay or self._measured else None
        memory = predict_memory(shape, self._work)
        return Plan(
            self._settings(chosen), chosen.candidate.spec, self._budget, shape, self._work,
            self._compute(shape), self._limit, memory, speeds, self._reasons,
        )  # fmt: skip

    def _allowed(self) -> list[Candidate]:
        if self._stored:
            settings = self._stored.settings
            self._options.check_against(settings)
            spec = BackboneSpec(settings.backbone, settings.image_size, settings.depth)
            return [Candidate(settings.method, spec, self._stored.footprint)]
        allowed = candidates.allowed_by(self._options)
        if self._budget.memory or self._budget.rate:
            return allowed
        # Without a budget, only a machine that is too small for the default changes it.
        usual = candidates.default_spec(self._options)
        same_features = [candidate for candidate in allowed if candidate.spec == usual]
        for candidate in same_features:
            if self._fitter.fit(candidate.footprint, candidate.method, "cpu", may_pause=False):
                return [candidate]
        return allowed

    def _fitting(self, allowed: list[Candidate]) -> list[Option]:
        # Replay may pause where the method cannot change: in a stored model, or under a profile.
        may_pause = bool(self._stored or (self._budget.profile and self._options.method))
        fitting = []
        for candidate in allowed:
            if shape := self._fitter.fit(
                candidate.footprint, candidate.method, "cpu", may_pause=may_pause
            ):
                fitting.append(Option(candidate, self._on_best_device(candidate, shape, may_pause)))
        if not fitting:
            least = min(
                self._fitter.least_need(c.footprint, c.method, may_pause=may_pause) for c in allowed
            )
            raise self._refusal(least)
        return fitting

    def _on_best_device(self, candidate: Candidate, on_cpu: Shape, may_pause: bool) -> Shape:
        on_gpu = self._fitter.fit(
            candidate.footprint, candidate.method, "cuda", may_pause=may_pause
        )
        gpu_fits = on_gpu is not None and on_gpu.device == "cuda"
        requested = self._options.device
        if requested == "cuda" and not gpu_fits:
            raise self._refusal(self._fitter.need(replace(on_cpu, device="cuda")))
        worth_torch = gpu_fits and bool(on_cpu.batch)
        device = choose_device(
            requested, worth_torch=worth_torch, is_jetson=self._machine.is_jetson
        )
        return on_gpu if on_gpu and device == "cuda" else on_cpu

    def _refusal(self, least: int) -> BudgetError:
        owner = "The budget" if self._limit == self._budget.memory else "This machine's limit"
        return BudgetError(
            f"{owner} of {format_size(self._limit or 0)} is too small for this model and these "
            f"{self._work.images:,} images. The smallest that would do is --memory "
            f"{math.ceil(least / (5 * MB)) * 5}MB."
        )

    def _best_at_rate(self, fitting: list[Option]) -> Option:
        """Time the cheapest, scale the table by it, and go on until the best one has been timed."""
        best = min(fitting, key=lambda option: option.candidate.footprint.backbone_flops)
        if default := [
            option
            for option in fitting
            if option.candidate.spec == candidates.default_spec(self._options)
        ]:
            best = default[0]  # It is the likeliest to be converted already.
        while best.candidate.spec not in self._measured:
            timed = best
            self._measure(timed)
            best = max(
                fitting, key=lambda option: self._merit(option, self._estimate(option, timed))
            )
        return best

    def _merit(self, option: Option, speeds: Speeds) -> tuple[bool, float]:
        """Any that holds the rate beats all that do not; among those, the fastest wins."""
        assert self._budget.rate
        shape, images = option.shape, max(self._work.images, TYPICAL_LESSON)
        fixed = (
            speeds.commit(min(shape.slots, images))
            + START_SECONDS
            + TORCH_START_SECONDS * bool(shape.batch)
        )
        spare = 1 / self._budget.rate - speeds.stream - fixed / images
        share = spare / speeds.replay if shape.batch else 0
        if spare < 0 or (shape.batch and share < LEAST_REPLAY_SHARE):
            return False, spare - LEAST_REPLAY_SHARE * speeds.replay * bool(shape.batch)
        return True, self._accuracy(option, share)

    def _accuracy(self, option: Option, replay_share: float) -> float:
        shape = option.shape
        if not shape.batch:
            return option.candidate.accuracy(0)
        slot_share = shape.slots / self._fitter.wanted_slots(shape.footprint)
        share = min(replay_share, math.sqrt(slot_share)) if slot_share >= LEAST_REPLAY_SHARE else 0
        return option.candidate.accuracy(share) - LEAST_REPLAY_GAIN

    def _estimate(self, option: Option, timed: Option) -> Speeds:
        ours, theirs = option.candidate, timed.candidate
        if ours.spec in self._measured:
            return self._measured[ours.spec]
        known = self._measured[theirs.spec]
        if ours.backbone_seconds and theirs.backbone_seconds:
            ratio = ours.backbone_seconds / theirs.backbone_seconds
        else:
            ratio = ours.footprint.backbone_flops / theirs.footprint.backbone_flops
        return Speeds(known.decode, known.backbone * ratio, ours.footprint)

    def _measure(self, option: Option) -> Speeds:
        spec, compute = option.candidate.spec, self._compute(option.shape)
        if spec not in self._measured:
            graph = self._stored.backbone if self._stored else converted(spec).backbone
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
        (candidate, shape), options = chosen, self._options
        is_published = candidate.method in PIXEL_METHODS
        before = self._stored.settings if self._stored else None
        return Settings(
            method=candidate.method,
            backbone=candidate.spec.public_name,
            image_size=candidate.spec.image_size,
            depth=candidate.spec.depth,
            retrieval=options.retrieval
            or (before.retrieval if before else PIXEL_METHODS.get(candidate.method, "aser")),
            buffer=shape.slots,
            batch=PUBLISHED_BATCH if is_published else shape.batch or BATCHES[-1],
            replay_steps=0
            if not shape.batch
            else MOST_REPLAY_STEPS
            if self._budget.rate and not is_published
            else 1,
            seed=options.seed if options.seed is not None else before.seed if before else 0,
        )

    def _explain(self, chosen: Option, allowed: list[Candidate]) -> None:
        (candidate, shape), budget, say = chosen, self._budget, self._reasons.append
        within = f"fit in {format_size(self._limit or 0)}"
        if budget.profile and not self._stored:
            say(f"The profile {budget.profile} sets what no flag did.")
        if len(allowed) > 1:
            holding = f" at {budget.rate:g} images a second" if budget.rate else ""
            if budget.rate and self._measured and not self._merit(chosen, self._measure(chosen))[0]:
                say(f"No learner that can {within} keeps up{holding} here; this is the fastest.")
            else:
                say(f"Of {len(allowed)} learners, it is the most accurate to {within}{holding}.")
        if candidate.method == "adapt" and not shape.batch:
            say(f"Replay is paused, since torch does not {within}.")
        if 0 < shape.slots < (wanted := self._fitter.wanted_slots(shape.footprint)):
            say(f"Only {shape.slots:,} of {wanted:,} slots {within}.")
        if (
            candidate.method == "frozen"
            and not self._options.method
            and not (self._stored or budget.memory or budget.rate)
        ):
            say(f"The default method, adapt, does not {within}.")
