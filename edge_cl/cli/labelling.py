"""The commands that help to label images."""

from pathlib import Path
from typing import Any

import click

from edge_cl.cli import shared
from edge_cl.cli.options import learner_options, like_option
from edge_cl.labelling.suggesting import USUAL_COUNT
from edge_cl.learner import Learner

csv_option = shared.path_option("--csv", "FILE", "Write a new CSV, to edit and give to learn.")
sheet_option = shared.path_option("--sheet", "FILE", "Draw a contact sheet (.png, .jpg or .pdf).")


@click.command()
@shared.model_argument
@shared.sources_argument
@click.option(
    "--count",
    type=click.IntRange(1),
    metavar="N",
    help=f"How many images to pick.  [default: up to {USUAL_COUNT}]",
)
@csv_option
@sheet_option
@learner_options
@like_option
@shared.json_option
def suggest(
    model: Path,
    sources: tuple[Path, ...],
    count: int | None,
    csv: Path | None,
    sheet: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Pick the images most worth a label, the most useful first.

    MODEL need not exist, and is not changed. Until it does, give the options that you will give
    to learn, such as --crop.

    \b
    edge-cl suggest shop/ photos/ clip.mp4 --count 30 --csv round-1.csv --sheet round-1.png
    edge-cl learn shop/ round-1.csv
    """
    picks = Learner(model, progress=True, **settings).suggest(sources, count, csv=csv, sheet=sheet)
    shared.report_skipped(picks.skipped)
    for pick in picks:
        if as_json:
            shared.print_json(shared.document_of(pick))
        else:
            guess = [pick.label, f"{pick.confidence:.1%}"] if pick.label else []
            shared.print_columns(pick.path, *guess, *["unknown"] * bool(pick.unknown))


@click.command()
@shared.model_argument
@shared.sources_argument
@shared.label_option
@csv_option
@sheet_option
@click.option("--memory", metavar="SIZE", help="A budget for this command, in place of MODEL's.")
@shared.device_option
@shared.json_option
def audit(
    model: Path,
    sources: tuple[Path, ...],
    label: str | None,
    csv: Path | None,
    sheet: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Rank labelled images by how doubtful their label is, the most suspect first.

    Each line has the path, the label, the likeliest label and the suspicion. MODEL is not changed.

    \b
    edge-cl audit shop/ photos/ --csv doubts.csv --sheet doubts.png
    edge-cl learn shop/ doubts.csv
    """
    found = Learner(model, progress=True, **settings).audit(sources, label, csv=csv, sheet=sheet)
    shared.report_skipped(found.skipped)
    for each in found:
        if as_json:
            shared.print_json(shared.document_of(each))
        else:
            shared.print_columns(each.path, each.label, each.suggested, f"{each.suspicion:.1%}")
