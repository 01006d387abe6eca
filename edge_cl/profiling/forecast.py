"""What a plan predicts for each figure that the profiler measures."""

from typing import Any

from edge_cl.budget.plan import Plan
from edge_cl.model.schedule import CHUNK


def forecast(plan: Plan, images: int) -> dict[str, Any]:
    speeds, sizes, settings = plan.speeds, plan.shape.footprint, plan.settings
    assert speeds is not None
    # In an endless stream, only a rate leaves time for further steps.
    steps = float(settings.replay_steps if plan.budget.rate else min(settings.replay_steps, 1))
    latents_a_step = 1 + settings.replayed / settings.batch  # For each new image.
    if plan.budget.rate:
        spare = max(0, 1 / plan.budget.rate - speeds.stream)
        steps = min(steps, spare / speeds.training(latents_a_step))
    work = steps * latents_a_step
    each = speeds.stream + speeds.training(work)
    wait = each - speeds.stream / 2  # For the rest of its chunk, and for that chunk's replay.
    has_top = settings.buffer > 0
    alone = plan.compute.threads * (
        speeds.decode + speeds.backbone * (1 + has_top * sizes.top_flops / sizes.backbone_flops)
    )
    readout = 4 * plan.work.classes * (sizes.features + has_top * sizes.embedding)
    trained = (
        sizes.top_bytes
        + 2 * sizes.trained_bytes * bool(steps)
        + 2 * settings.buffer * sizes.embedding
    )
    rewritten = plan.memory["statistics"] + readout + has_top * trained
    latents = settings.buffer * sizes.latent_bytes
    return {
        "peak_memory_bytes": sum(plan.memory.values()),
        "memory_by_part": plan.memory,
        "images_per_second": 1 / each,
        "ms_per_image_by_stage": {
            "decode": 1000 * speeds.decode,
            "backbone": 1000 * speeds.backbone,
            "statistics": 1000 * speeds.statistics,
            "replay": 1000 * speeds.training(work),
        },
        "commit_seconds": speeds.commit(settings.buffer if steps else min(images, settings.buffer)),
        "learn_latency_ms": {"p50": 1000 * CHUNK * wait},
        "predict_latency_ms": {"p50": 1000 * alone},
        "flops_per_image": int(sizes.backbone_flops + sizes.training_flops(work)),
        "disk_bytes": sizes.backbone_bytes + rewritten + latents,
        "bytes_written": rewritten + min(images * sizes.latent_bytes, latents),
    }
