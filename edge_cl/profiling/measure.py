"""The profiler's own process: teach a scratch model in steady state, and measure it."""

import logging
import re
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edge_cl.budget.answering import compute_for_answers
from edge_cl.classifier.near_duplicates import NearDuplicates
from edge_cl.classifier.patch_bank import PatchBank
from edge_cl.model.model import Model
from edge_cl.model.predictor import Predictor
from edge_cl.model.schedule import CHUNK
from edge_cl.model.writer import Writer
from edge_cl.profiling import sensors
from edge_cl.profiling.forecast import forecast
from edge_cl.settings import Options
from edge_cl.sources.item import Item
from edge_cl.store.folder import ModelFolder
from edge_cl.store.ledger import Ledger
from edge_cl.system import subprocesses
from edge_cl.system.machine import detect, read_text
from edge_cl.system.pacer import Pacer
from edge_cl.system.process_memory import peak_bytes, resident_bytes
from edge_cl.system.timing import Span, recording

ENDLESS = 10**9  # Images in a stream whose start and end cost nothing.
PREDICTION_SECONDS, MOST_PREDICTIONS = 2.0, 300
ONCE_A_LESSON = ("commit", "starting torch")


def measure(root: str, options: dict[str, Any], images: list[list[str]]) -> dict[str, Any]:
    items = [Item(path, label) for path, label in images]
    folder, parts = ModelFolder(Path(root)), {"runtime": resident_bytes()}
    writer = Writer(folder, Options(**options), steady=True)
    with writer.holding(items) as model:
        plan = model.plan
        if not plan.budget.rate:  # Further steps follow the end of a lesson, and this has none.
            steps = min(plan.settings.replay_steps, 1)
            model.plan = replace(plan, settings=replace(plan.settings, replay_steps=steps))
        parts |= _warm_up(writer, items[:CHUNK])
        pacer, written = writer.opener.pacer(plan, ENDLESS), _bytes_written()
        with recording() as spans, sensors.watching(gpu=plan.compute.device == "cuda") as readings:
            learnt = writer.learn(items[CHUNK:], "given", pacer).learned
        written = _bytes_written() - written
    parts |= _held_by(model)
    del model, writer
    predicting = _prediction_seconds(folder, plan.compute.device, items)
    sizes, peak = plan.shape.footprint, peak_bytes()
    learnt = max(learnt, 1)
    replay_flops = sizes.training_flops(
        (plan.settings.batch + plan.settings.replayed) * pacer.steps
    )
    measured = {
        "peak_memory_bytes": peak,
        "memory_by_part": parts | {"working": max(0, peak - sum(parts.values()))},
        **_timings(spans, learnt, plan.compute.threads),
        "predict_latency_ms": _percentiles(predicting),
        "flops_per_image": int(sizes.backbone_flops + replay_flops / learnt),
        "disk_bytes": folder.open(lambda snapshot: snapshot.verify()),
        "bytes_written": written,
        "images": learnt,
        "joules_per_image": None if readings.joules is None else readings.joules / learnt,
        "energy_sensors": readings.sources,
        "temperature_celsius": readings.hottest_celsius,
    }
    return {"plan": plan.summary(), "predicted": forecast(plan, learnt), "measured": measured}


def _warm_up(writer: Writer, items: list[Item]) -> dict[str, int]:
    """Bring the model to where it stays for months: torch started and every slot in use."""
    model, before = writer.model, resident_bytes()
    size = model.plan.settings.image_size
    encoded = model.encode(np.full((1, size, size, 3), 128, np.uint8))
    parts = {"networks": resident_bytes() - before}
    before = resident_bytes()
    model.import_torch()
    parts["torch"] = resident_bytes() - before
    slots = model.buffer.slots
    free = 0 if model.traits.steps_on_arrival else slots.capacity - slots.used
    for first in range(0, free, CHUNK):
        ids = np.arange(first, min(first + CHUNK, free))
        copies = {name: column.repeat(len(ids), 0) for name, column in encoded.items()}
        slots.offer(copies | {"id": ids, "label": 0 * ids, "key": model.rng.random(len(ids))})
    # The images may be ones that the model has learnt.
    model.ledger = Ledger()
    if model.traits.has_statistics:
        model.classifier.near_duplicates = NearDuplicates()
    writer.learn(items, "given", Pacer())
    return parts


def _held_by(model: Model) -> dict[str, int]:
    held = model.knowledge.nbytes if isinstance(model.knowledge, PatchBank) else 0
    if model.traits.has_statistics:
        statistics, sample = model.classifier.statistics.to_arrays(), model.classifier.sample.rows
        held = sum(array.nbytes for array in (*statistics.values(), *sample.values()))
    return {"statistics": held, "buffer": model.buffer.use().bytes}


def _timings(spans: list[Span], images: int, threads: int) -> dict[str, Any]:
    seconds: Counter[str] = Counter()
    for span in spans:
        seconds[span.stage] += span.end - span.start  # type: ignore[assignment]
    read_at = sorted(span.start for span in spans if span.stage == "decode")
    learnt_at = [span.end for span in spans if span.stage == "chunk"] or [max(s.end for s in spans)]
    waits = [
        learnt_at[min(n // CHUNK, len(learnt_at) - 1)] - start for n, start in enumerate(read_at)
    ]
    pauses = sum(
        s.end - s.start for s in spans if s.stage in ONCE_A_LESSON and s.end <= learnt_at[-1]
    )
    commits = [span.end - span.start for span in spans if span.stage == "commit"]
    shares = {"decode": threads, "backbone": threads, "statistics": 1, "replay": 1}
    return {
        "images_per_second": images / (learnt_at[-1] - read_at[0] - pauses),
        "ms_per_image_by_stage": {
            name: 1000 * seconds[name] / images / n for name, n in shares.items()
        },
        "commit_seconds": max(commits, default=0.0),
        "learn_latency_ms": _percentiles(waits),
    }


def _prediction_seconds(folder: ModelFolder, device: str, items: list[Item]) -> list[float]:
    predictor = folder.open(
        lambda state: Predictor.load(state, compute_for_answers(state, detect(), device, 1))
    )
    seconds: list[float] = []
    for item in items[:MOST_PREDICTIONS]:
        started = time.perf_counter()
        list(predictor.predict([item], 1))
        seconds.append(time.perf_counter() - started)
        if sum(seconds[1:]) > PREDICTION_SECONDS:
            break
    return seconds[1:]  # The first warms up.


def _percentiles(seconds: list[float]) -> dict[str, float]:
    return {f"p{rank}": 1000 * float(np.percentile(seconds, rank)) for rank in (50, 99)}


def _bytes_written() -> int:
    found = re.search(r"wchar: (\d+)", read_text(Path("/proc/self/io")))
    return int(found[1]) if found else 0


if __name__ == "__main__":
    subprocesses.serve(measure, logging.WARNING)
