"""The learners that a plan chooses among, as `python bench candidates` measured them."""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from edge_cl import catalogue
from edge_cl.backbones.cache import converted
from edge_cl.catalogue import (
    DEFAULT_METHOD,
    LIGHTEST_METHOD,
    BackboneSpec,
    Footprint,
    Sources,
    methods_that,
)
from edge_cl.errors import EdgeCLError
from edge_cl.settings import Options

TABLE = Path(__file__).with_name("candidates.json")
USUAL_GAIN_FROM_ADAPTING = 0.01


@dataclass(frozen=True)
class Candidate:
    method: str
    spec: BackboneSpec
    footprint: Footprint
    frozen_accuracy: float = 0.0  # Zero where it was never measured.
    adapt_accuracy: float = USUAL_GAIN_FROM_ADAPTING
    backbone_seconds: float | None = None  # For an image, on one core of the table's machine.

    def accuracy(self, replay_share: float) -> float:
        gain = self.adapt_accuracy - self.frozen_accuracy
        return self.frozen_accuracy + min(replay_share, 1) * gain


@cache
def measured(sources: Sources = Sources.USUAL) -> list[Candidate]:
    """Large inputs were not tried on small sources, which have nothing to fill them with."""
    group = "small" if sources is Sources.SMALL else "large"
    return [
        Candidate(
            DEFAULT_METHOD,
            BackboneSpec(row["backbone"], row["image_size"], row["depth"]),
            Footprint(**row["footprint"]),
            row[group]["frozen"],
            row[group]["adapt"],
            row["backbone_seconds"],
        )
        for row in json.loads(TABLE.read_bytes())
        if group in row
    ]


def default_spec(options: Options, sources: Sources = Sources.USUAL) -> BackboneSpec:
    name = catalogue.canonical(options.backbone or options.traits.backbone)
    if options.traits.inspects:
        return BackboneSpec(name, options.image_size or catalogue.INSPECTING_IMAGE_SIZE, 0)
    size = options.image_size or catalogue.default_image_size(name, sources)
    return BackboneSpec(name, size, options.depth or catalogue.default_depth(name, size))


def allowed_by(options: Options, sources: Sources = Sources.USUAL) -> list[Candidate]:
    """Those that agree with every explicit option, always including `default_spec`."""
    usual = default_spec(options, sources)
    if options.method and options.traits.holds_pictures:
        footprint = replace(
            converted(usual).footprint(), latent_bytes=3 * usual.image_size**2, window_share=1.0
        )
        return [Candidate(options.method, usual, footprint)]
    if usual.name in catalogue.UNTRAINED:
        able = ", ".join(methods_that(lambda method: method.holds_pictures))
        raise EdgeCLError(f"{usual.name} is not pretrained. Add --method {able}.")
    if options.traits.inspects:
        # A budget that the user gave may leave room only for a lighter, less accurate backbone.
        may_lighten = (options.memory or options.rate) and not options.backbone
        specs = [usual, *([replace(usual, name=catalogue.DEFAULT_BACKBONE)] if may_lighten else [])]
        return [
            Candidate(catalogue.INSPECTING_METHOD, spec, converted(spec).footprint(), spec == usual)
            for spec in specs
        ]
    rows = [
        row
        for row in measured(sources)
        if (not options.backbone or row.spec.name == usual.name)
        and options.image_size in (None, row.spec.image_size)
        and options.depth in (None, row.spec.depth)
    ]
    if usual not in (row.spec for row in rows):
        rows.append(Candidate(DEFAULT_METHOD, usual, converted(usual).footprint()))
    wants_replay = options.retrieval or options.buffer or options.replay
    methods = [options.method or DEFAULT_METHOD]
    methods += [] if options.method or wants_replay else [LIGHTEST_METHOD]
    return [replace(row, method=method) for row in rows for method in methods]
