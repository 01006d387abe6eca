"""Choose a new model's input size from its first images."""

import logging
from collections.abc import Sequence

from edge_cl.backbones.cache import converted, is_converted
from edge_cl.budget.candidates import default_spec
from edge_cl.catalogue import Sources
from edge_cl.errors import EdgeCLError
from edge_cl.settings import Budget, Options
from edge_cl.sources.item import Item
from edge_cl.sources.resolution import typical_sides
from edge_cl.system.machine import Machine

SMALL_SIDE, WIDE_SIDE, WIDE_ASPECT = 160, 1280, 1.6
CONVERSION_BYTES = 2 * 10**9
log = logging.getLogger(__name__)


def sources_of(
    items: Sequence[Item], options: Options, budget: Budget, machine: Machine
) -> Sources:
    """Their kind, unless its size cannot be converted here and another has been."""
    if options.image_size or options.traits.holds_pictures:
        return Sources.USUAL
    longer, shorter = typical_sides(items, options.crop)
    kind = Sources.SMALL if longer <= SMALL_SIDE else Sources.USUAL
    # Under a budget, the planner's table decides what the time and the memory are best spent on.
    if longer >= max(WIDE_SIDE, WIDE_ASPECT * shorter) and not (budget.memory or budget.rate):
        kind = Sources.WIDE
    wanted = default_spec(options, kind)
    at_hand = [each for each in Sources if is_converted(default_spec(options, each))]
    if kind in at_hand or not at_hand:
        return kind
    try:
        if (machine.memory or CONVERSION_BYTES) < CONVERSION_BYTES:
            raise EdgeCLError("This machine has too little memory to convert a backbone.")
        converted(wanted)
    except EdgeCLError as error:
        size = default_spec(options, at_hand[0]).image_size
        log.warning("%s Using %d px, which is at hand, for %d.", error, size, wanted.image_size)
        return at_hand[0]
    return kind
