"""Plain tables of what each method and backbone is and needs."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from edge_cl.errors import EdgeCLError

SHORT_NAMES = {
    "mobilenetv3-l": "mobilenetv3_large_100.ra_in1k",
    "mobilenetv4-s": "mobilenetv4_conv_small.e2400_r224_in1k",
    "resnet-18": "resnet18.a1_in1k",
    "dinov2-s": "vit_small_patch14_dinov2.lvd142m",
}
DEFAULT_BACKBONE = "mobilenetv3-l"
DEFAULT_IMAGE_SIZE = 224
SMALL_IMAGE_SIZES = {"mobilenetv3-l": 128, "mobilenetv4-s": 128, "resnet-18": 128, "dinov2-s": 112}
WIDE_IMAGE_SIZES = {"mobilenetv3-l": 320}
FROM_SCRATCH, FROM_SCRATCH_IMAGE_SIZE = "reduced-resnet-18", 32
SMALL_NET = "small-net"
UNTRAINED = (FROM_SCRATCH, SMALL_NET)
INSPECTING_BACKBONE, INSPECTING_IMAGE_SIZE = "dinov2-s", 280
SMALLEST_IMAGE_SIZE, LARGEST_IMAGE_SIZE = 32, 1024


RETRIEVALS = ("aser", "mir", "uniform")
PRECISIONS = ("int8", "fp16", "fp32")
TARGETS = ("cpu", "tensorrt")
OPSETS = (17, 13)


class Sources(Enum):
    """What a model's first images are like, which sets its input size."""

    USUAL = "usual"
    SMALL = "small"  # A large input would only blow them up.
    WIDE = "wide"  # A camera's whole frame, in which a small detail may decide.


class Holds(Enum):
    """What a model keeps of its images, in the words of `status`."""

    FEATURES = "statistics and features; no latents and no pictures"
    LATENTS = "statistics, features and 8-bit latents; no pictures"
    PATCHES = "the features of some patches of its images; no pictures"
    PICTURES = "the pictures in its buffer, at the network's input size"


@dataclass(frozen=True)
class Method:
    file: str  # In model/methods, which supplies the method's parts.
    holds: Holds
    backbone: str  # The default.
    retrieval: str | None = None  # Where the method allows no other.
    # As published: no discriminant, a step as each batch arrives, and slots by its own rule.
    steps_on_arrival: bool = False
    memory_batch: int = 0  # For those: the batch of `adapt` that takes as much memory.

    @property
    def trains(self) -> bool:
        return self.holds in (Holds.LATENTS, Holds.PICTURES)

    @property
    def inspects(self) -> bool:
        """Whether it learns good parts patch by patch, and says where an image differs."""
        return self.holds is Holds.PATCHES

    @property
    def has_statistics(self) -> bool:
        return not (self.steps_on_arrival or self.inspects)

    @property
    def holds_latents(self) -> bool:
        return self.holds is Holds.LATENTS

    @property
    def holds_pictures(self) -> bool:
        return self.holds is Holds.PICTURES


# The methods that a MODEL can hold. The published ones' memory counts their scoring passes, and the
# tracing of their network at each commit.
METHODS = {
    "adapt": Method("adapt", Holds.LATENTS, DEFAULT_BACKBONE),
    "frozen": Method("frozen", Holds.FEATURES, DEFAULT_BACKBONE),
    "scratch": Method("scratch", Holds.PICTURES, SMALL_NET, "uniform"),
    "inspect": Method("inspect", Holds.PATCHES, INSPECTING_BACKBONE),
    "er": Method("published", Holds.PICTURES, FROM_SCRATCH, "uniform", True, 32),
    "mir": Method("published", Holds.PICTURES, FROM_SCRATCH, "mir", True, 40),
    "aser": Method("published", Holds.PICTURES, FROM_SCRATCH, "aser", True, 40),
    "scr": Method("published", Holds.PICTURES, FROM_SCRATCH, "uniform", True, 160),
}
DEFAULT_METHOD, LIGHTEST_METHOD, INSPECTING_METHOD = "adapt", "frozen", "inspect"
GOOD_LABEL, DEFECT_LABEL = "good", "defect"  # For images that are inspected, and have no other.


def methods_that(test: Callable[[Method], bool]) -> list[str]:
    return [name for name, method in METHODS.items() if test(method)]


@dataclass(frozen=True)
class BackboneSpec:
    name: str  # As `canonical` returns it.
    image_size: int
    depth: int  # Blocks above the cut; 0 for one that gives patches, and has nothing to train.

    @property
    def folder(self) -> Path | None:
        return Path(self.name) if Path(self.name).is_absolute() else None

    @property
    def is_catalogued(self) -> bool:
        """These are known to train."""
        return self.name in (*SHORT_NAMES, *UNTRAINED)

    @property
    def timm_name(self) -> str:
        return SHORT_NAMES.get(self.name, self.name)

    @property
    def public_name(self) -> str:
        return public_name(self.name)


@dataclass(frozen=True)
class Footprint:
    """The sizes of a converted backbone, from which its memory and work follow."""

    features: int
    embedding: int
    latent_bytes: int
    backbone_bytes: int
    top_bytes: int
    trained_bytes: int
    largest_activation_bytes: int  # This and the next are for one image.
    top_activation_bytes: int
    backbone_flops: int
    top_flops: int
    window_share: float = 1.0  # How much of a latent the top sees in training; 0 if unmeasured.
    grid: int = 0  # How many of the first features say where things are.
    patches: int = 0  # Of an image, where they are the latent. Each has all the features.

    @property
    def replayed_for_each(self) -> int:
        """Stored latents that go with a new one, by default. Windows pay for a second."""
        return 2 if self.window_share < 0.6 else 1

    def training_flops(self, latents: float) -> float:
        return 3 * latents * self.window_share * self.top_flops


def public_name(backbone: str) -> str:
    """Holds no path, so it may be stored and exported."""
    return Path(backbone).name


def default_image_size(name: str, sources: Sources) -> int:
    if name in UNTRAINED:
        return FROM_SCRATCH_IMAGE_SIZE
    sizes = {Sources.SMALL: SMALL_IMAGE_SIZES, Sources.WIDE: WIDE_IMAGE_SIZES}.get(sources, {})
    return sizes.get(name, DEFAULT_IMAGE_SIZE)


def default_depth(name: str, image_size: int) -> int:
    """MobileNetV3's blocks are cheap, and it is cut where its map has 12 to 16 cells a side.

    That is stride 8 for a small input, and otherwise the end of stride 16.
    """
    if name != "mobilenetv3-l":
        return 2
    return 9 if 12 <= image_size / 8 <= 16 else 3


def canonical(backbone: str) -> str:
    """A short name, a timm name, or the absolute path of a folder."""
    if (Path(backbone) / "config.json").is_file():
        return str(Path(backbone).resolve())
    name = backbone.removeprefix("hf-hub:").removeprefix("timm/")
    if "/" in name or name.startswith("."):
        raise EdgeCLError(
            f"The backbone folder {backbone} has no config.json. It needs the config.json and "
            "model.safetensors of a timm model."
        )
    for short, full in SHORT_NAMES.items():
        if _plain(name) in (_plain(short), _plain(full), _plain(full.partition(".")[0])):
            return short
    return name


def _plain(name: str) -> str:
    return name.casefold().replace("-", "").replace("_", "")
