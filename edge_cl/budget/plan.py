"""What the planner decided, and why."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from edge_cl.budget.memory_model import Shape, Workload
from edge_cl.budget.speeds import Speeds
from edge_cl.catalogue import BackboneSpec
from edge_cl.settings import Budget, Options, Settings
from edge_cl.store.schema import Facts
from edge_cl.system.compute import Compute


@dataclass(frozen=True)
class Plan:
    settings: Settings
    spec: BackboneSpec
    budget: Budget
    shape: Shape
    work: Workload
    compute: Compute
    memory_limit: int | None  # The budget, or the machine's own limit if that is lower.
    memory: dict[str, int]  # Predicted bytes by part.
    speeds: Speeds | None  # Measured only where a rate matters.
    reasons: list[str]

    @property
    def filled_slots(self) -> int:
        return min(self.shape.slots, self.work.images + self.work.known_images)

    def pin_features(self, options: Options) -> Options:
        """Options under which a second plan, whatever it times, makes the same model."""
        spec, method = self.spec, self.settings.method
        return replace(
            options,
            method=method,
            backbone=spec.name,
            image_size=spec.image_size,
            depth=spec.depth or None,
        )

    def facts(self) -> Facts:
        """Those of an empty model."""
        return Facts(self.settings, self.budget, self.shape.footprint)

    def differs_from(self, stored: Facts) -> bool:
        return self.facts() != Facts(stored.settings, stored.budget, stored.footprint)

    def summary(self) -> dict[str, Any]:
        return asdict(self.settings) | {
            "device": self.compute.device,
            "threads": self.compute.threads,
            "profile": self.budget.profile,
            "memory_bytes": self.memory_limit,
            "predicted_memory_bytes": sum(self.memory.values()),
            "rate": self.budget.rate,
            "reasons": self.reasons,
        }

    def describe(self) -> str:
        chosen = self.settings
        text = f"{chosen.method} on {chosen.backbone} at {chosen.image_size} px"
        if chosen.traits.holds_latents:
            text += f", training {chosen.depth} blocks from {chosen.buffer:,} slots"
            steps = (
                f"up to {chosen.replay_steps} replay steps"
                if chosen.replay_steps > 1
                else "a replay step"
            )
            text += (
                f", {steps} for every {chosen.batch} images"
                if chosen.replay_steps
                else ", replay paused"
            )
        threads = f"{self.compute.threads} threads" if self.compute.threads > 1 else "1 thread"
        return f"{text}; {self.compute.device} with {threads}."
