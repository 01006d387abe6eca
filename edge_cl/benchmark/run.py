"""One run, from its configuration to its row of results. A cluster's workers call this too."""

import gc
import threading
import time
from statistics import mean
from typing import Any

import numpy as np

from edge_cl import catalogue
from edge_cl.backbones.runtime import choose_device
from edge_cl.backbones.support import check_supported
from edge_cl.benchmark import metrics
from edge_cl.benchmark.config import RunConfig, code_hash
from edge_cl.benchmark.datasets import load_tasks
from edge_cl.benchmark.embedding import retrieval_map
from edge_cl.benchmark.methods import describe, recipe_for
from edge_cl.benchmark.search import SEARCH_TASKS, search
from edge_cl.benchmark.stream import Stream
from edge_cl.benchmark.subsets import Task
from edge_cl.errors import EdgeCLError
from edge_cl.published.contract import Setup
from edge_cl.published.learner import RecipeLearner
from edge_cl.published.recipes import replays
from edge_cl.system import process_memory
from edge_cl.system.machine import detect

# Runs would disturb each other's time and memory, so a worker, and its GPU, has one at a time.
_one_at_a_time = threading.Lock()
FEWEST_TO_MAP = 20


def run(config: RunConfig, *, with_map: bool = False, progress: bool = False) -> dict[str, Any]:
    """Never raises: a failed run's row has an `error`."""
    with _one_at_a_time:
        try:
            return identity(config) | _measure(config, with_map, progress)
        except Exception as error:
            cause = (
                str(error) if isinstance(error, EdgeCLError) else f"{type(error).__name__}: {error}"
            )
            return identity(config) | {"error": cause}


def identity(config: RunConfig) -> dict[str, Any]:
    return {
        "name": config.name,
        "method": config.method,
        "retrieval": config.retrieval,
        "buffer": config.buffer,
        "seed": config.seed,
        "key": config.key(),
        "code_hash": code_hash(),
        "config": config.record(),
    }


def _measure(config: RunConfig, with_map: bool, progress: bool) -> dict[str, Any]:
    gc.collect()
    process_memory.release_freed_memory()
    process_memory.reset_peak()
    tasks = load_tasks(config)
    device = choose_device(config.device, worth_torch=True, is_jetson=detect().is_jetson)
    classes = 1 + max(int(part.labels.max()) for task in tasks for part in task)
    name = config.backbone_name
    side = tasks[0].train.side if name == catalogue.FROM_SCRATCH else config.most_side
    depth = catalogue.default_depth(name, side)
    check_supported(catalogue.BackboneSpec(name, side, depth), config.method, device)

    def stream_of(chosen: RunConfig, over: list[Task]) -> Stream:
        setup = Setup(classes, chosen.buffer, side, name, depth, chosen.seed, device)
        return Stream(over, chosen, lambda: recipe_for(chosen).build(setup), device)

    started = time.perf_counter()
    if config.search:
        config = search(
            config, tasks, lambda trial, over: mean(stream_of(trial, over).run().matrix[-1])
        )
        tasks = tasks[SEARCH_TASKS:]
    stream = stream_of(config, tasks)
    trace = stream.run(progress=progress)
    row: dict[str, Any] = {
        **metrics.summarise(np.array(trace.matrix)),
        "train_seconds": trace.train_seconds,
        "run_seconds": time.perf_counter() - started,
        "step_ms": trace.step_ms,
        "steps": len(trace.steps),
        "flops": trace.flops,
        "peak_memory_bytes": process_memory.peak_bytes(),
        "mean_memory_bytes": int(mean(trace.memory)),
        "disk_bytes": max(trace.disk),
        "mean_disk_bytes": int(mean(trace.disk)),
        "device": device,
        "image_size": side,
        "recipe": describe(recipe_for(config)),
        "seconds_by_task": trace.seconds_by_task,
        "accuracy_matrix": [None if np.isnan(line[0]) else line for line in trace.matrix],
    }
    learner = stream.learners[-1]
    if (
        with_map
        and isinstance(learner, RecipeLearner)
        and replays(learner.recipe)
        and len(learner.memory) >= FEWEST_TO_MAP
    ):
        row["retrieval_map"] = retrieval_map(learner, tasks[len(trace.matrix) - 1])
    return row
