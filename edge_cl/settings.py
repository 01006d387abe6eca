"""A model's settings, and the options from which a plan derives them."""

import math
from dataclasses import dataclass

from edge_cl import catalogue
from edge_cl.catalogue import DEFAULT_METHOD, METHODS, RETRIEVALS, Method, methods_that
from edge_cl.errors import EdgeCLError

SCRATCH_REPLAYED = 38
DEVICES = ("auto", "cpu", "cuda")
FITS = ("stretch", "pad", "centre")
USUAL_FIT = "stretch"
USUAL_REJECT_RATE, MOST_REJECT_RATE = 0.02, 0.5
USUAL_SLOTS = (2000, 5000)  # The more, the smaller a latent is.


@dataclass(frozen=True)
class Preprocessing:
    """How a picture becomes the network's square input."""

    size: int
    crop: str | None = None
    fit: str = USUAL_FIT
    white_level: int | None = None  # Of images deeper than 8 bits that do not state their own.
    is_moved: bool = False


@dataclass(frozen=True)
class Settings:
    # Fixed when the model is created.
    method: str
    backbone: str
    image_size: int
    depth: int
    # Free to change from one lesson to the next.
    retrieval: str
    buffer: int
    batch: int
    replayed: int  # Beside each batch.
    replay_steps: int  # The most for one batch; 0 pauses replay.
    seed: int
    # Fixed too.
    crop: str | None = None
    fit: str = USUAL_FIT
    white_level: int | None = None  # From the first deep images that the model learns.
    is_moved: bool = False  # Whether it has learnt through another crop too.
    # Free to change: the share of new images of taught classes that are called unknown.
    reject_rate: float = USUAL_REJECT_RATE

    @property
    def traits(self) -> Method:
        return METHODS[self.method]

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(self.image_size, self.crop, self.fit, self.white_level, self.is_moved)


@dataclass(frozen=True)
class Budget:
    """What the user asked for. It is stored with the model, and holds until it is replaced."""

    profile: str | None = None
    memory: int | None = None
    rate: float | None = None
    threads: int | None = None
    buffer: int | None = None  # The slots wanted; a plan may afford fewer.
    replay: int | None = None  # Likewise, the images to replay in a step.


@dataclass(frozen=True)
class Options:
    """What the user asked for. None leaves the choice to the stored model, or to the planner."""

    method: str | None = None
    retrieval: str | None = None
    backbone: str | None = None
    image_size: int | None = None
    depth: int | None = None
    buffer: int | None = None
    seed: int | None = None
    profile: str | None = None
    memory: int | None = None
    rate: float | None = None
    device: str = "auto"
    crop: str | None = None
    replay: int | None = None
    fit: str | None = None
    like: str | None = None
    reject_rate: float | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, tuple(METHODS))
        check_choice("retrieval", self.retrieval, RETRIEVALS)
        check_choice("device", self.device, DEVICES)
        check_choice("fit", self.fit, FITS)
        check_range(
            "image size",
            self.image_size,
            catalogue.SMALLEST_IMAGE_SIZE,
            catalogue.LARGEST_IMAGE_SIZE,
        )
        check_range("depth", self.depth, 1, 100)
        check_range("buffer", self.buffer, 1, 10**7)
        check_range("number to replay", self.replay, 1, 10_000)
        check_range("seed", self.seed, 0, 2**63 - 1)
        if self.rate is not None and not (
            isinstance(self.rate, int | float) and 0 < self.rate < math.inf
        ):
            raise EdgeCLError(f"The rate must be above 0 images a second, not {self.rate}.")
        if self.reject_rate is not None and not (
            isinstance(self.reject_rate, int | float) and 0 < self.reject_rate <= MOST_REJECT_RATE
        ):
            raise EdgeCLError(
                f"The reject rate must be a share above 0 and at most {MOST_REJECT_RATE}, not "
                f"{self.reject_rate}. For 5%, give 0.05."
            )
        self._check_replay_options(self.method)
        if self.method and self.backbone in catalogue.UNTRAINED and not self.traits.holds_pictures:
            raise EdgeCLError(f"The method {self.method} needs a pretrained backbone.")
        if self.traits.inspects and self.depth:
            raise EdgeCLError("--inspect trains no blocks. Leave --depth out.")
        backbones = {self.backbone, self.traits.backbone}
        if (
            self.method
            and self.backbone
            and len(backbones) > 1
            and catalogue.SMALL_NET in backbones
        ):
            raise EdgeCLError(
                f"{catalogue.SMALL_NET} is the network of scratch, which takes no other. "
                "Leave --backbone out."
            )

    @property
    def traits(self) -> Method:
        return METHODS[self.method or DEFAULT_METHOD]

    def check_against(self, stored: Settings) -> None:
        if self.traits.inspects and not stored.traits.inspects:
            raise EdgeCLError(
                "This model tells classes apart, and cannot become one that inspects. Leave "
                "--inspect out, or name a new MODEL folder."
            )
        backbone = self.backbone and catalogue.public_name(self.backbone)
        # A backbone's folder may be gone by now; the model has its own copy.
        if self.backbone and backbone != stored.backbone:
            backbone = catalogue.public_name(catalogue.canonical(self.backbone))
        for option, asked, fixed in (
            ("--method", self.method, stored.method),
            ("--backbone", backbone, stored.backbone),
            ("--image-size", self.image_size, stored.image_size),
            ("--depth", self.depth, stored.depth),
            ("--crop", self.crop, stored.crop),
            ("--fit", self.fit, stored.fit),
        ):
            if asked not in (None, fixed):
                made_with = f"{option} {fixed}" if fixed else f"no {option}"
                raise EdgeCLError(
                    f"This model was created with {made_with}, which cannot change to {asked}. "
                    "Leave the option out, or name a new MODEL folder."
                )
        self._check_replay_options(stored.method)

    def _check_replay_options(self, method: str | None) -> None:
        traits = METHODS[method or DEFAULT_METHOD]
        if traits.retrieval and self.retrieval not in (None, traits.retrieval):
            raise EdgeCLError(f"The method {method} has its own retrieval. Leave --retrieval out.")
        takers = methods_that(lambda each: each.trains and not each.steps_on_arrival)
        if self.replay and method not in (None, *takers):
            raise EdgeCLError(f"Only {' and '.join(takers)} take --replay. Leave it out.")
        if not traits.trains and (self.retrieval or self.buffer):
            raise EdgeCLError(
                f"The {method} method does not replay, so it takes no --retrieval or --buffer. "
                f"Leave them out, or use --method {DEFAULT_METHOD}."
            )


def method_of(method: str | None, *, inspect: bool) -> str | None:
    """--inspect is short for a method."""
    if inspect and method not in (None, catalogue.INSPECTING_METHOD):
        raise EdgeCLError(f"--inspect is a method of its own. Leave out --method {method}.")
    return catalogue.INSPECTING_METHOD if inspect else method


def scratch_updates(replayed: int) -> tuple[int, int]:
    """How many updates a step of `scratch` makes, and the images replayed in each.

    Several show the new images in more views, where one large one would repeat only the buffer.
    """
    updates = max(1, round(replayed / SCRATCH_REPLAYED))
    return updates, math.ceil(replayed / updates)


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value is not None and value not in choices:
        raise EdgeCLError(f"There is no {name} {value!r}. Choose {', '.join(map(str, choices))}.")


def check_range(name: str, value: int | None, least: int, most: int) -> None:
    if value is not None and not (isinstance(value, int) and least <= value <= most):
        raise EdgeCLError(f"The {name} must be a whole number from {least} to {most}, not {value}.")
