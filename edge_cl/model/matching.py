"""Whether models can be merged: their features must mean the same."""

import numpy as np

from edge_cl.backbones.runtime import Session
from edge_cl.catalogue import methods_that
from edge_cl.errors import EdgeCLError
from edge_cl.sources.drawn import drawn_images
from edge_cl.store.schema import Role
from edge_cl.store.snapshot import Snapshot

FEATURE_TOLERANCE = 1e-3


def choose_template(snapshots: list[Snapshot]) -> Snapshot:
    """The model whose settings the result takes. Raises if another does not match it."""
    template = next((s for s in snapshots if s.facts.settings.traits.trains), snapshots[0])
    for snapshot in snapshots:
        ours, theirs = template.facts.settings, snapshot.facts.settings
        if theirs.traits.holds_pictures:
            able = ", ".join(methods_that(lambda method: not method.holds_pictures))
            raise EdgeCLError(
                f"{snapshot.root} has the method {theirs.method}, whose buffer holds pictures. "
                f"The methods that merge are {able}."
            )
        names = ["backbone", "image_size", "crop", "fit"]
        if theirs.traits.trains:
            names += ["method", "depth"]
        elif snapshot.facts.ancestry.has_all_digests:  # Statistics alone suit either method.
            names += ["method"]
        differences = [
            f"{name.replace('_', ' ')} ({getattr(ours, name)} and {getattr(theirs, name)})"
            for name in names
            if getattr(ours, name) != getattr(theirs, name)
        ]
        if differences or not _have_equal_features(template, snapshot):
            raise EdgeCLError(
                f"{template.root} and {snapshot.root} cannot merge. They differ in "
                f"{', '.join(differences) or 'the features that their backbones give'}. "
                "Start a model that will merge with: edge-cl learn NEW PHOTOS --like MODEL"
            )
    return template


def common_white_level(snapshots: list[Snapshot]) -> int | None:
    levels = {level for each in snapshots if (level := each.facts.settings.white_level)}
    if len(levels) > 1:
        raise EdgeCLError(
            "These models cannot merge. They scale images of more than 8 bits differently: white "
            f"is {' and '.join(map(str, sorted(levels)))}."
        )
    return next(iter(levels), None)


def _have_equal_features(one: Snapshot, other: Snapshot) -> bool:
    """Two conversions of the same weights need not give the same file."""
    if one.files[Role.BACKBONE] == other.files[Role.BACKBONE]:
        return True
    image = np.asarray(drawn_images(1, one.facts.settings.image_size)[0].picture)[None]
    ours, theirs = (Session(s.verified_path(Role.BACKBONE)).run(image)[0] for s in (one, other))
    return ours.shape == theirs.shape and bool(
        np.linalg.norm(ours - theirs) <= FEATURE_TOLERANCE * np.linalg.norm(ours)
    )
