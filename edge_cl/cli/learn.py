from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from edge_cl.cli import shared
from edge_cl.cli.options import defect_option, learner_options, like_option, seed_option
from edge_cl.learner import Learner
from edge_cl.model.lesson import ORDERS, LessonReport

NEW_CLASSES_NAMED = 8


@click.command()
@shared.model_argument
@shared.sources_argument
@shared.label_option
@defect_option
@learner_options
@click.option(
    "--order",
    type=click.Choice(ORDERS),
    default="shuffled",
    show_default=True,
    help="The order in which to learn.",
)
@like_option
@seed_option
@shared.json_option
def learn(
    model: Path,
    sources: tuple[Path, ...],
    label: str | None,
    defect: bool,
    order: str,
    as_json: bool,
    **settings: Any,
) -> None:
    """Teach MODEL new images, creating it if need be.

    \b
    edge-cl learn shop/ photos/
    edge-cl learn shop/ a.jpg b.jpg --label mango
    edge-cl learn line/ good-parts/ --inspect
    """
    report = Learner(model, progress=True, **settings).learn(
        sources, label, order=order, defect=defect
    )
    shared.print_report(report, _lines(report), as_json)


def _lines(report: LessonReport) -> Iterator[str]:
    counts = {
        "moved from another label": report.corrected,
        "were near-duplicates": report.thinned,
        "already seen": report.already_seen,
        "skipped": len(report.skipped),
    }
    others = "".join(f"; {count:,} {what}" for what, count in counts.items() if count)
    yield f"Learnt {shared.counted(report.learned, 'image')} in {report.seconds:.1f} s{others}."
    if len(report.new_classes) > NEW_CLASSES_NAMED:
        yield f"{len(report.new_classes):,} new classes."
    elif report.new_classes:
        yield f"New: {', '.join(report.new_classes)}."
