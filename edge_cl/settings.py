"""A model's settings: chosen when it is created, and stored with it."""

from dataclasses import dataclass, replace

from edge_cl.backbones import catalog
from edge_cl.errors import EdgeCLError

METHODS = ("adapt", "frozen")
RETRIEVALS = ("aser", "mir", "uniform")
DEFAULT_BUFFER = 2000


@dataclass(frozen=True)
class Settings:
    method: str
    backbone: str
    image_size: int
    depth: int
    retrieval: str
    buffer: int
    seed: int


@dataclass(frozen=True)
class Options:
    """What the user asked for. None leaves the stored setting, or the default."""

    method: str | None = None
    retrieval: str | None = None
    backbone: str | None = None
    image_size: int | None = None
    buffer: int | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("retrieval", self.retrieval, RETRIEVALS)
        _check_range(
            "image size", self.image_size, catalog.SMALLEST_IMAGE_SIZE, catalog.LARGEST_IMAGE_SIZE
        )
        _check_range("buffer", self.buffer, 1, 10**7)
        _check_range("seed", self.seed, 0, 2**63 - 1)

    def backbone_spec(self) -> catalog.BackboneSpec:
        name = catalog.canonical(self.backbone or catalog.DEFAULT_BACKBONE)
        return catalog.BackboneSpec(
            name, self.image_size or catalog.DEFAULT_IMAGE_SIZE, catalog.default_depth(name)
        )

    def for_new_model(self) -> Settings:
        spec = self.backbone_spec()
        defaults = Settings(
            self.method or "adapt",
            spec.public_name,
            spec.image_size,
            spec.depth,
            "aser",
            DEFAULT_BUFFER,
            0,
        )
        return self._with_changes(defaults)

    def for_stored_model(self, stored: Settings) -> Settings:
        # A backbone's folder may be gone by now; the model has its own copy.
        named_alike = self.backbone and catalog.public_name(self.backbone) == stored.backbone
        backbone = self.backbone_spec().public_name if self.backbone and not named_alike else None
        for option, asked, fixed in (
            ("--method", self.method, stored.method),
            ("--backbone", backbone, stored.backbone),
            ("--image-size", self.image_size, stored.image_size),
        ):
            if asked not in (None, fixed):
                raise EdgeCLError(
                    f"This model was created with {option} {fixed}, which cannot change to "
                    f"{asked}. Leave the option out, or name a new MODEL folder."
                )
        return self._with_changes(stored)

    def _with_changes(self, settings: Settings) -> Settings:
        if settings.method == "frozen" and (self.retrieval or self.buffer):
            raise EdgeCLError(
                "The frozen method does not replay, so it takes no --retrieval or --buffer. "
                "Leave them out, or use --method adapt."
            )
        return replace(
            settings,
            retrieval=self.retrieval or settings.retrieval,
            buffer=self.buffer or settings.buffer,
            seed=settings.seed if self.seed is None else self.seed,
        )


def check_choice(name: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise EdgeCLError(f"There is no {name} {value!r}. Choose {', '.join(choices)}.")


def _check_range(name: str, value: int | None, least: int, most: int) -> None:
    if value is not None and not (isinstance(value, int) and least <= value <= most):
        raise EdgeCLError(f"The {name} must be a whole number from {least} to {most}, not {value}.")
