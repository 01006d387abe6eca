"""All that an inspecting model keeps: the good patches that differ most, and its defects'."""

from collections.abc import Callable

import numpy as np

from edge_cl.backbones import latents
from edge_cl.catalogue import Footprint
from edge_cl.classifier.patch_limits import left_out_scores, limit, sketch
from edge_cl.classifier.patch_readout import FAR, PatchReadout
from edge_cl.classifier.patches import TINY, Patches
from edge_cl.classifier.reservoir import Reservoir, rank_in_class
from edge_cl.errors import EdgeCLError
from edge_cl.samples import Samples, count, first_of_each, join, take
from edge_cl.store.schema import Role
from edge_cl.store.snapshot import Snapshot
from edge_cl.system.timing import stage

PATCHES_A_PRODUCT, GOOD_PATCHES, DEFECT_PATCHES, GOOD_IMAGES = 4096, 12_288, 2048, 4096
PATCHES_A_DEFECT = 16  # The worst of its image...
DEFECT_SHARE = 0.8  # ...that have this share of the worst one's distance. The rest may be good.


class PatchBank:
    """A good patch's key is minus its distance, on arrival, from its product's patches.

    A reservoir keeps the lowest keys, so it holds a coreset: a patch gets a row only if it is
    further from the others than the least novel of those was. An image that was just taught is
    therefore covered whole.
    """

    def __init__(self, sizes: Footprint) -> None:
        self._width = sizes.features
        self._places = np.arange(sizes.patches)  # A patch's id is its image's plus its place.
        self.good = Reservoir(Role.GOOD_PATCHES, GOOD_PATCHES)
        self.bad = Reservoir(Role.DEFECT_PATCHES, DEFECT_PATCHES)
        self.images = Reservoir(Role.GOOD_IMAGES, GOOD_IMAGES)  # To fit the threshold on.
        self._tables = self.good, self.bad, self.images
        self.is_defect = np.empty(0, bool)  # By class. Its first image decides.
        self._scores: dict[int, np.ndarray] = {}  # Of the products that have not changed since.

    @stage("statistics")
    def add(self, new: Samples) -> np.ndarray:
        """No image is passed over as a near-duplicate."""
        for index, label in enumerate(new["label"].tolist()):
            image = take(new, slice(index, index + 1))
            if label == len(self.is_defect):
                self.is_defect = np.append(self.is_defect, image["defect"])
            # As they will be stored, so that an image is at no distance from itself.
            patches = latents.expand(image)[0].astype(np.half)
            rows = {name: image[name].repeat(len(patches)) for name in ("id", "label")}
            rows |= {"image": rows["id"], "id": rows["id"] + self._places, "patch": patches}
            if self.is_defect[label]:
                self._add_defect(rows)
            else:
                self._add_good(rows, image)
        return np.zeros(count(new), bool)

    def remove(self, old: Samples) -> None:
        """Nothing is summed here, so `discard` does it all."""

    def discard(self, ids: np.ndarray) -> None:
        for table in (self.good, self.bad):
            table.discard((ids[:, None] + self._places).ravel())
        self.images.discard(ids)
        self._scores = {}

    def regroup(self, new_ids: np.ndarray) -> None:
        """Classes that get one id become one class, and those that get -1 go."""
        is_defect, stays = first_of_each(self.is_defect, new_ids), new_ids >= 0
        if (is_defect[new_ids[stays]] != self.is_defect[stays]).any():
            raise EdgeCLError(
                "A defect and a good part cannot become one class. To move images from one to "
                "the other, teach them again with --label."
            )
        for table in self._tables:
            table.regroup(new_ids)
        self.is_defect, self._scores = is_defect, {}
        self._admit({})

    def absorb(
        self, other: "PatchBank", new_ids: np.ndarray, wanted: Callable[[Samples], Samples]
    ) -> None:
        """Take in another bank. `wanted` gives its rows their classes here, or drops them."""
        self.is_defect = np.append(self.is_defect, other.is_defect[new_ids >= len(self.is_defect)])
        if (self.is_defect[new_ids] != other.is_defect).any():
            raise EdgeCLError(
                "These models cannot merge: a label is a defect in one and a good part in another. "
                "Rename it in one of them."
            )
        for ours, theirs in ((self.bad, other.bad), (self.images, other.images)):
            if theirs.used:
                ours.offer(wanted(theirs.rows))
        for label, new_id in enumerate(new_ids.tolist()):
            if theirs_good := other._rows_of(label):
                new = wanted(theirs_good)
                new = take(new, ~np.isin(new["id"], self.good.ids))
                if held := self._rows_of(new_id):  # What is novel there may be usual here.
                    distances = Patches.evened(held["patch"]).nearest(new["patch"])
                    is_free = np.isfinite(new["key"])
                    new["key"][is_free] = np.maximum(new["key"], -distances)[is_free]
                self._admit(new)
        self._scores = {}

    def solve(self, reject_rate: float) -> PatchReadout:
        limits, width = (~self.is_defect).astype(np.float32), self._width
        # Forgetting single images can leave a class with no patch. Nothing is near this one.
        nowhere = Patches(np.full((1, width), FAR, np.float32), np.ones(width, np.float32))
        classes, gains = [nowhere] * len(limits), {}
        for label in range(len(limits)):
            if rows := self._rows_of(label):
                classes[label] = patches = Patches.evened(rows.pop("patch"))
                if label not in self._scores:
                    images = self.images.rows
                    images = images and take(images, images["label"] == label)
                    self._scores[label] = left_out_scores(patches, rows, images)
                limits[label] = limit(self._scores[label], patches.variance, reject_rate)
        products = [patches for patches in classes if patches is not nowhere] or [nowhere]
        for label in np.unique(self.bad.rows.get("label", ())).tolist():
            rows = take(self.bad.rows, self.bad.rows["label"] == label)
            classes[label], gains[label] = _defect(rows, products)
        sizes = np.array([len(patches.rows) for patches in classes])
        return PatchReadout(
            np.concatenate([patches.rows for patches in classes]),
            sizes,
            np.stack([patches.metric for patches in classes]),
            np.concatenate([gains.get(k, np.ones(n, np.float32)) for k, n in enumerate(sizes)]),
            limits,
        )

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for table in self._tables for column in table.rows.values())

    def save(self, snapshot: Snapshot) -> None:
        for table in self._tables:
            table.save(snapshot)

    def load(self, snapshot: Snapshot) -> None:
        for table in self._tables:
            table.load(snapshot)
        self.is_defect = np.array([label in snapshot.facts.defects for label in snapshot.labels])

    def _rows_of(self, label: int) -> Samples:
        """A product's, or nothing if it has none."""
        rows = self.good.rows
        return take(rows, rows["label"] == label) if label in rows.get("label", ()) else {}

    def _add_good(self, new: Samples, image: Samples) -> None:
        label, patches = int(image["label"][0]), new["patch"].astype(np.float32)
        stored = Patches.evened((held := self._rows_of(label)).get("patch", patches))
        if held:
            distances = stored.nearest(patches)
        else:  # In the first image, each patch is compared with those before it.
            is_earlier = np.tri(len(patches), k=-1, dtype=bool)
            distances = stored.distances(patches).min(1, initial=np.inf, where=is_earlier)
        if self.bad.used:
            # Those that a taught defect might condemn must get a row, to show that they are good.
            defects = Patches(self.bad.rows["patch"].astype(np.float32), stored.metric)
            reach = -DEFECT_SHARE * self.bad.rows["key"]
            distances[(defects.distances(patches) < reach).any(1)] = np.inf
        sketched = sketch(patches)[None]
        self._admit(new | {"key": -distances, "sketch": sketched.repeat(len(patches), 0)})
        self.images.offer(image | {"sketch": sketched})
        self._scores.pop(label, None)

    def _add_defect(self, new: Samples) -> None:
        products = map(self._rows_of, np.flatnonzero(~self.is_defect).tolist())
        gaps = [Patches.evened(rows["patch"]).nearest(new["patch"]) for rows in products if rows]
        keys = -np.min(gaps or [np.zeros(len(self._places), np.float32)], 0)
        self.bad.offer(take(new | {"key": keys}, np.argsort(keys)[:PATCHES_A_DEFECT]))

    def _admit(self, new: Samples) -> None:
        """Offer good patches, and keep each product to its number."""
        parts = [rows for rows in (self.good.rows, new) if rows]
        if both := join([{name: rows[name] for name in ("label", "key")} for rows in parts]):
            is_surplus = rank_in_class(both["label"], both["key"]) >= PATCHES_A_PRODUCT
            held, offered = np.split(is_surplus, [self.good.used])
            self.good.remove(held)
            if new:
                self.good.offer(take(new, ~offered))


def _defect(rows: Samples, products: list[Patches]) -> tuple[Patches, np.ndarray]:
    """Its patches and their gains, without any that good parts have since shown to be good."""
    metric = np.mean([product.metric for product in products], 0)
    gaps = np.min([Patches(each.rows, metric).nearest(rows["patch"]) for each in products], 0)
    images, image_of = np.unique(rows["image"], return_inverse=True)
    worst = np.zeros(len(images))
    np.maximum.at(worst, image_of, gaps)
    stays = gaps >= DEFECT_SHARE * worst[image_of]
    return Patches(rows["patch"][stays].astype(np.float32), metric), 1 / gaps[stays].clip(TINY)
