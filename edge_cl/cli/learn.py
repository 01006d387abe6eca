from pathlib import Path
from typing import Any

import click

from edge_cl.backbones.catalog import DEFAULT_BACKBONE, DEFAULT_IMAGE_SIZE, SHORT_NAMES
from edge_cl.cli import shared
from edge_cl.learner import Learner
from edge_cl.lesson import ORDERS
from edge_cl.settings import DEFAULT_BUFFER, METHODS, RETRIEVALS

NEW_CLASSES_NAMED = 8


@click.command()
@shared.model_argument
@shared.sources_argument
@shared.label_option
@click.option(
    "--method",
    type=click.Choice(METHODS),
    help="adapt (default) also trains the last blocks; frozen is faster and smaller.",
)
@click.option(
    "--retrieval",
    type=click.Choice(RETRIEVALS),
    help="How adapt picks what to replay.  [default: aser]",
)
@click.option(
    "--backbone",
    help=f"{', '.join(SHORT_NAMES)}, a timm name or a folder.  [default: {DEFAULT_BACKBONE}]",
)
@click.option(
    "--image-size", type=int, help=f"Side of the network's input.  [default: {DEFAULT_IMAGE_SIZE}]"
)
@click.option("--buffer", type=int, help=f"Slots for replay.  [default: {DEFAULT_BUFFER}]")
@shared.device_option
@click.option(
    "--order",
    type=click.Choice(ORDERS),
    default="shuffled",
    show_default=True,
    help="The order in which to learn.",
)
@click.option("--seed", type=int, help="Seeds every random choice.  [default: 0]")
@shared.json_option
def learn(
    model: Path,
    sources: tuple[Path, ...],
    label: str | None,
    order: str,
    as_json: bool,
    **settings: Any,
) -> None:
    """Teach MODEL new images, creating it if need be.

    \b
    edge-cl learn shop/ photos/
    edge-cl learn shop/ a.jpg b.jpg --label mango
    """
    report = Learner(model, progress=True, **settings).learn(sources, label, order=order)
    shared.report_skipped(report.skipped)
    if as_json:
        shared.print_report(report)
        return
    parts = [f"Learnt {shared.counted(report.learned, 'image')} in {report.seconds:.1f} s"]
    parts += [f"{report.already_seen:,} already seen"] if report.already_seen else []
    parts += [f"{len(report.skipped):,} skipped"] if report.skipped else []
    click.echo("; ".join(parts) + ".")
    if len(report.new_classes) > NEW_CLASSES_NAMED:
        click.echo(f"{len(report.new_classes):,} new classes.")
    elif report.new_classes:
        click.echo(shared.printable(f"New: {', '.join(report.new_classes)}."))
