"""What the patches of a model that inspects add to its memory. Each is 0 for any other model."""

from edge_cl.catalogue import Footprint
from edge_cl.classifier.patch_bank import (
    DEFECT_PATCHES,
    GOOD_PATCHES,
    PATCHES_A_PRODUCT,
)
from edge_cl.classifier.patches import ROWS_AT_ONCE

LESSONS_WAITING = 8  # In `run`, while it solves.


def stored(sizes: Footprint, images: int, classes: int) -> int:
    """The bank, in half precision. A read-out takes twice as much."""
    rows = min(sizes.patches * images, PATCHES_A_PRODUCT * classes, GOOD_PATCHES + DEFECT_PATCHES)
    return 2 * rows * sizes.features


def comparing(sizes: Footprint) -> int:
    """One image, or one strip of rows, against one product."""
    rows = max(sizes.patches, ROWS_AT_ONCE) if sizes.patches else 0
    return 4 * rows * (PATCHES_A_PRODUCT + 3 * sizes.features)


def adding(sizes: Footprint) -> int:
    return comparing(sizes) + 3 * stored(sizes, PATCHES_A_PRODUCT, 1)


def waiting(sizes: Footprint) -> int:
    return LESSONS_WAITING * 5 * sizes.patches * sizes.features
