"""The options that shape a learner, for `learn`, `run` and `profile`."""

from collections.abc import Callable
from typing import Any

import click

from edge_cl.catalogue import DEFAULT_BACKBONE, DEFAULT_IMAGE_SIZE, METHODS, RETRIEVALS, SHORT_NAMES
from edge_cl.cli.shared import device_option
from edge_cl.settings import FITS, SCRATCH_REPLAYED, USUAL_FIT, USUAL_REJECT_RATE, USUAL_SLOTS

OPTIONS = [
    click.option(
        "--profile", metavar="NAME|FILE", help="A device, such as raspberry-pi-5, or a TOML file."
    ),
    click.option(
        "--memory", metavar="SIZE", help="Peak memory of the whole process, such as 400MB."
    ),
    click.option("--rate", type=float, metavar="N", help="Images a second to keep up with."),
    click.option(
        "--inspect",
        is_flag=True,
        help="Create a model that learns good parts alone, and finds where a part differs.",
    ),
    click.option(
        "--method",
        type=click.Choice(tuple(METHODS)),
        help="adapt also trains the last blocks; frozen is faster and smaller; scratch needs "
        "no download. It and the published methods, from er on, store pictures.  "
        "[default: adapt]",
    ),
    click.option(
        "--retrieval",
        type=click.Choice(RETRIEVALS),
        help="How adapt picks what to replay.  [default: aser]",
    ),
    click.option(
        "--backbone",
        help=f"{', '.join(SHORT_NAMES)}, a timm name or a folder.  [default: {DEFAULT_BACKBONE}]",
    ),
    click.option(
        "--image-size",
        type=int,
        help=f"Side of the network's input.  [default: {DEFAULT_IMAGE_SIZE}, or by the images]",
    ),
    click.option(
        "--crop",
        metavar="LEFT,TOP,WIDTH,HEIGHT",
        help="Look only at this region, in pixels or as shares of the frame.",
    ),
    click.option(
        "--fit",
        type=click.Choice(FITS),
        help=f"How a frame that is not square becomes one.  [default: {USUAL_FIT}]",
    ),
    click.option(
        "--depth", type=int, help="Blocks that adapt trains.  [default: by the backbone and size]"
    ),
    click.option(
        "--buffer",
        type=int,
        help=f"Slots for replay.  [default: {USUAL_SLOTS[0]} to {USUAL_SLOTS[1]}]",
    ),
    click.option(
        "--replay",
        type=int,
        help=f"Images replayed at each step.  [default: 32 or 16; {SCRATCH_REPLAYED} for scratch]",
    ),
    click.option(
        "--reject-rate",
        type=float,
        metavar="SHARE",
        help="How many new images of taught classes may be called unknown.  "
        f"[default: {USUAL_REJECT_RATE}]",
    ),
    device_option,
]


like_option = click.option(
    "--like",
    metavar="MODEL",
    help="Start with this model's features, settings and budget, so that the two can merge.",
)
defect_option = click.option(
    "--defect", is_flag=True, help="These labels name defects, for a model made with --inspect."
)
seed_option = click.option("--seed", type=int, help="Seeds every random choice.  [default: 0]")


def learner_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(OPTIONS):
        command = option(command)
    return command
