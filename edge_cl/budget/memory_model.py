"""Predict a learner's peak memory. `bench/budgets.py` holds these figures to measurements."""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from edge_cl.backbones.footprint import Footprint
from edge_cl.backbones.pipeline import GPU_BATCH, images_in_flight
from edge_cl.memory import holdout
from edge_cl.methods.discriminant import STRIP

MB = 10**6
INTERPRETER = 62 * MB  # Python, NumPy, Pillow and ONNX Runtime.
TORCH_CUDA_BUILD, TORCH_CPU_BUILD = 560 * MB, 260 * MB
CUDA_CONTEXT = 1000 * MB  # From reports by others; not measured.
BYTES_A_LISTED_IMAGE, BYTES_A_DIGEST = 260, 40


class Workload(NamedTuple):
    images: int  # In this command.
    known_images: int
    classes: int  # After this command.


@dataclass(frozen=True)
class Shape:
    """What memory depends on. `slots` is 0 for `frozen`, and `batch` is 0 without replay."""

    footprint: Footprint
    slots: int
    batch: int
    threads: int
    device: str


def predict_memory(shape: Shape, work: Workload) -> dict[str, int]:
    """Bytes by part; their sum is the peak."""
    sizes, has_top = shape.footprint, shape.slots > 0
    images = work.images + work.known_images
    slots = min(shape.slots, images)
    sample = 4 * sizes.features + has_top * sizes.latent_bytes
    scatter = 2 * sizes.features * (sizes.features + STRIP)
    class_means = 4 * work.classes * sizes.features
    activations = shape.threads * 4 * sizes.largest_activation_bytes
    parts = {
        "runtime": INTERPRETER + BYTES_A_LISTED_IMAGE * work.images + BYTES_A_DIGEST * images,
        "networks": int(1.2 * sizes.backbone_bytes) + activations + has_top * 3 * sizes.top_bytes,
        "statistics": scatter
        + class_means
        + min(holdout.CAPACITY, images // holdout.EVERY) * sample,
        "buffer": slots * (sizes.latent_bytes + 2 * sizes.embedding),
        "torch": 0,
    }
    stream = 3 * images_in_flight(shape.threads) * sample
    solving = 3 * scatter + 6 * class_means + 12 * work.classes**2 + 8 * slots * sizes.embedding
    solving += has_top * (sizes.top_bytes + activations)
    # ONNX Runtime holds the weights twice while it loads them.
    loading = sizes.backbone_bytes - parts["buffer"] * (not work.known_images)
    training = 0
    if shape.batch or shape.device == "cuda":
        parts["torch"] = _torch_bytes() + 3 * sizes.top_bytes + 4 * sizes.trained_bytes
        parts["buffer"] += 4 * slots * sizes.embedding
        training = 2 * shape.batch * sizes.top_activation_bytes + 2 * sizes.trained_bytes
    if shape.device == "cuda":
        on_gpu = 2 * sizes.backbone_bytes + shape.slots * sizes.latent_bytes
        parts["torch"] += CUDA_CONTEXT + on_gpu + 3 * GPU_BATCH * sizes.largest_activation_bytes
    return parts | {"working": max(loading, stream + solving + training)}


def predict_answering_memory(shape: Shape, work: Workload) -> int:
    parts = predict_memory(shape, work)
    readout = 4 * work.classes * (shape.footprint.features + shape.footprint.embedding)
    loading = shape.footprint.backbone_bytes
    return parts["runtime"] + parts["networks"] + parts["torch"] + 2 * readout + loading


@cache
def _torch_bytes() -> int:
    """Importing a CUDA build costs twice as much, whether or not there is a GPU."""
    package = find_spec("torch")
    has_cuda = (
        package and package.origin and any(Path(package.origin).parent.glob("lib/*torch_cuda*"))
    )
    return TORCH_CUDA_BUILD if has_cuda else TORCH_CPU_BUILD
