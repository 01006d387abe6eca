"""Predict a learner's peak memory. `python bench budgets` holds these figures to measurements."""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from edge_cl.backbones.pipeline import GPU_BATCH, images_in_flight
from edge_cl.budget import patch_memory
from edge_cl.catalogue import Footprint
from edge_cl.classifier import buffer, sub_prototypes
from edge_cl.classifier.cross_validation import SAMPLE_CAPACITY
from edge_cl.classifier.statistics import STRIP

MB = 10**6
INTERPRETER = 72 * MB  # Python, NumPy, Pillow and ONNX Runtime.
ANSWERS = 10 * MB  # What the decoding threads keep between images, and the answers in flight.
SOLVER = 20 * MB  # Mostly the buffers of the linear algebra library.
TORCH_CUDA_BUILD, TORCH_CPU_BUILD = 560 * MB, 260 * MB
CUDA_CONTEXT = 1000 * MB  # From reports by others; not measured.
BYTES_A_LISTED_IMAGE, BYTES_A_DIGEST = 260, 40
# A longer line of `run` takes its memory from that for decoding.
SHORT_LINE, LINE_COPIES = MB, 3


class Workload(NamedTuple):
    images: int  # In this command.
    known_images: int
    classes: int  # After this command.
    is_live: bool = False  # Whether it answers while it learns.
    beside: int = 0  # Bytes that the process holds for other things: more models, or a server.


@dataclass(frozen=True)
class Shape:
    """What memory depends on. `slots` is 0 for `frozen`, and `batch` is 0 without replay."""

    footprint: Footprint
    slots: int
    batch: int
    threads: int
    device: str


def predict_memory(shape: Shape, work: Workload) -> dict[str, int]:
    """Bytes by part; their sum is the peak, with images that are small to decode."""
    return _held(shape, work) | {"working": _streaming(shape) + predict_commit_memory(shape, work)}


def predict_streaming_memory(shape: Shape, work: Workload) -> int:
    """What is in use while images are decoded, which is never during a commit."""
    return sum(_held(shape, work).values()) + _streaming(shape)


def _held(shape: Shape, work: Workload) -> dict[str, int]:
    sizes, images = shape.footprint, work.images + work.known_images
    slots = min(shape.slots, images)
    activations = shape.threads * 4 * sizes.largest_activation_bytes
    held_out = (
        bool(slots)
        * min(buffer.HOLDOUT_CAPACITY, images // buffer.HELD_OUT_EVERY)
        * _sample_bytes(shape)
    )
    held_out += _sampled_bytes(sizes, work)
    parts = {
        "runtime": INTERPRETER + BYTES_A_LISTED_IMAGE * work.images + BYTES_A_DIGEST * images,
        "networks": int(1.2 * sizes.backbone_bytes) + activations + bool(slots) * sizes.top_bytes,
        "statistics": _scatter_bytes(sizes) + _means_bytes(sizes, work) + held_out,
        "buffer": slots * (sizes.latent_bytes + 2 * sizes.embedding),
        "torch": 0,
    }
    parts["statistics"] += (patches := patch_memory.stored(sizes, images, work.classes))
    if work.is_live:
        parts["statistics"] += (
            2 * patches + patch_memory.waiting(sizes) + patch_memory.comparing(sizes)
        )
        parts["runtime"] += LINE_COPIES * SHORT_LINE + work.beside
        # The factors, in half precision for the features, and what a lesson moves.
        top = bool(slots) * sizes.embedding
        parts["statistics"] += _scatter_bytes(sizes) // 2 + _triangle_bytes(top)
        parts["statistics"] += 16 * work.classes * (sizes.features + top)
        parts["networks"] += 2 * bool(slots) * sizes.top_bytes
    if shape.batch or shape.device == "cuda":
        parts["torch"] = _torch_bytes() + 3 * sizes.top_bytes + 7 * sizes.trained_bytes
        # Each training thread has gradients and kernels of its own.
        parts["torch"] += min(shape.threads, 4) * 3 * sizes.trained_bytes
        parts["buffer"] += 4 * slots * sizes.embedding
    if shape.device == "cuda":
        on_gpu = 2 * sizes.backbone_bytes + shape.slots * sizes.latent_bytes
        parts["torch"] += CUDA_CONTEXT + on_gpu + 3 * GPU_BATCH * sizes.largest_activation_bytes
    return parts


def _streaming(shape: Shape) -> int:
    sizes = shape.footprint
    before_cutting = 8 * sizes.latent_bytes * (sizes.window_share < 1)  # Two copies in float.
    each = sizes.window_share * sizes.top_activation_bytes + before_cutting
    training = int((1 + sizes.replayed_for_each) * shape.batch * each)
    return (
        3 * images_in_flight(shape.threads) * _sample_bytes(shape)
        + training
        + patch_memory.adding(sizes)
    )


def predict_commit_memory(shape: Shape, work: Workload) -> int:
    """The larger of loading the backbone and of a commit."""
    sizes, slots = shape.footprint, min(shape.slots, work.images + work.known_images)
    cross_validating = 3 * _sampled_bytes(sizes, work) // 2  # One block, in full precision.
    reading_out = 24 * work.classes * sizes.features + 24 * work.classes**2
    solving = SOLVER + _scatter_bytes(sizes) + max(cross_validating, reading_out)
    solving += 4 * patch_memory.stored(sizes, work.images + work.known_images, work.classes)
    embedding = 3 * sizes.top_bytes + 4 * slots * sizes.embedding if slots else 0
    return max(int(0.45 * sizes.backbone_bytes), solving + embedding)


def _sub_prototypes(work: Workload) -> int:
    return min(
        sub_prototypes.KEPT * work.classes, (work.images + work.known_images) // sub_prototypes.RUN
    )


def _means_bytes(sizes: Footprint, work: Workload) -> int:
    return (6 * work.classes + 2 * _sub_prototypes(work)) * sizes.features


def _sampled_bytes(sizes: Footprint, work: Workload) -> int:
    return 2 * sizes.features * min(SAMPLE_CAPACITY, work.images + work.known_images)


def _sample_bytes(shape: Shape) -> int:
    sizes = shape.footprint
    return 4 * sizes.features + bool(shape.slots or sizes.patches) * sizes.latent_bytes


def _scatter_bytes(sizes: Footprint) -> int:
    return _triangle_bytes(sizes.grid) + _triangle_bytes(sizes.features - sizes.grid)


def _triangle_bytes(width: int) -> int:
    return 2 * width * (width + STRIP)


def predict_answering_memory(shape: Shape, work: Workload) -> int:
    parts, sizes = _held(shape, work), shape.footprint
    readout = 4 * work.classes * (2 * sizes.features + sizes.embedding)
    readout += patch_memory.stored(sizes, 10**9, work.classes)
    top = 2 * sizes.top_bytes * bool(shape.slots) + shape.threads * patch_memory.comparing(sizes)
    return parts["runtime"] + parts["networks"] + parts["torch"] + top + 2 * readout + ANSWERS


@cache
def _torch_bytes() -> int:
    """Importing a CUDA build costs twice as much, whether or not there is a GPU."""
    package = find_spec("torch")
    has_cuda = (
        package and package.origin and any(Path(package.origin).parent.glob("lib/*torch_cuda*"))
    )
    return TORCH_CUDA_BUILD if has_cuda else TORCH_CPU_BUILD
