"""Set up a scratch copy and its images, have them measured, and judge the budget."""

import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from edge_cl.budget.plan import Plan
from edge_cl.errors import EdgeCLError
from edge_cl.model.opening import Opener
from edge_cl.model.reports import RATE_TOLERANCE
from edge_cl.model.schedule import CHUNK
from edge_cl.profiling.forecast import forecast
from edge_cl.profiling.report import ProfileReport
from edge_cl.settings import Options
from edge_cl.sources.drawn import drawn_images
from edge_cl.sources.gather import Source, gather_labelled
from edge_cl.sources.item import Item, split_unlabelled
from edge_cl.sources.splits import has_splits
from edge_cl.store.folder import ModelFolder
from edge_cl.store.layout import CURRENT
from edge_cl.store.snapshot import Snapshot
from edge_cl.system import subprocesses
from edge_cl.system.machine import detect
from edge_cl.system.units import format_size

STREAM_SECONDS, FEWEST_CHUNKS, MOST_CHUNKS = 5, 2, 30
DRAWN_CLASSES, DRAWN_SIDE, DRAWN_PHOTO = 20, 400, (320, 240)


def profile(folder: ModelFolder | None, options: Options, data: Source | None) -> ProfileReport:
    with tempfile.TemporaryDirectory(prefix="edge-cl-") as name:
        scratch = Path(name)
        manifest = scratch / "model" / CURRENT
        manifest.parent.mkdir()
        copy = folder.open(lambda state: state.copy_to(manifest)) if folder else None
        if not data:  # Drawn images have no region.
            options = replace(options, crop=None)
            copy = copy and _without_crop(copy)
        source = (
            iter(_own_images(data)) if data else _drawn_files(scratch, copy.labels if copy else [])
        )
        items = list(islice(source, CHUNK))
        plan = Opener(options, steady=True).plan(items, copy)
        chunks = round(STREAM_SECONDS * forecast(plan, 1)["images_per_second"] / CHUNK)
        items += islice(source, CHUNK * min(max(chunks, FEWEST_CHUNKS), MOST_CHUNKS))
        options = options if copy else plan.pin_features(options)
        request = {
            "root": str(scratch / "model"),
            "options": asdict(options),
            "images": [item[:2] for item in items],
        }
        found = subprocesses.call(
            "edge_cl.profiling.measure", request, "The learner died while it was profiled."
        )

    notes = []
    if (device := plan.budget.profile) not in (None, detect().board):
        notes.append(f"The limits are those of {device}, but the speeds are this machine's.")
    if not data:
        notes.append(
            "The images were synthetic JPEGs of {} x {}; --data uses your own.".format(*DRAWN_PHOTO)
        )
    summary = found["plan"] | {"reasons": plan.reasons, "description": plan.describe()}
    return ProfileReport(
        summary, found["predicted"], found["measured"], _missed(plan, found["measured"]), notes
    )


def _missed(plan: Plan, measured: dict[str, Any]) -> list[str]:
    peak, rate, missed = measured["peak_memory_bytes"], measured["images_per_second"], []
    if plan.memory_limit and peak > plan.memory_limit:
        missed.append(f"Memory reached {format_size(peak)}, over {format_size(plan.memory_limit)}.")
    if plan.budget.rate and rate < RATE_TOLERANCE * plan.budget.rate:
        missed.append(f"It learnt {rate:.0f} images a second, short of {plan.budget.rate:g}.")
    return missed


def _without_crop(copy: Snapshot) -> Snapshot:
    copy.facts = replace(copy.facts, settings=replace(copy.facts.settings, crop=None))
    (copy.root / CURRENT).write_bytes(copy.to_manifest())
    return copy


def _own_images(data: Source) -> list[Item]:
    if isinstance(data, str | Path) and has_splits(Path(data)):
        data = Path(data, "train")
    items, _ = split_unlabelled(gather_labelled(data))
    if len(items) < 2 * CHUNK or any(item.picture is not None for item in items):
        raise EdgeCLError(
            f"Profiling needs {2 * CHUNK} or more image files. Give more, or leave --data out."
        )
    return [items[index] for index in np.random.default_rng(0).permutation(len(items))]


def _drawn_files(folder: Path, labels: list[str]) -> Iterator[Item]:
    """Endless distinct photos: random parts of a few drawn scenes."""
    rng = np.random.default_rng(0)
    names = labels if len(labels) > 1 else [f"drawn {n}" for n in range(DRAWN_CLASSES)]
    scenes = [item.picture for item in drawn_images(DRAWN_CLASSES, DRAWN_SIDE)]
    for index, (scene, label) in enumerate(zip(cycle(scenes), cycle(names))):
        assert isinstance(scene, Image.Image)
        left, top = rng.uniform(0, DRAWN_SIDE / 2, 2)
        path = folder / f"{index}.jpg"
        scene.resize(
            DRAWN_PHOTO,
            Image.Resampling.BILINEAR,
            (left, top, left + DRAWN_SIDE / 2, top + DRAWN_SIDE / 2),
        ).save(path, quality=90)
        yield Item(str(path), label)
